"""Get the Debian base image: pull it or, where no registry can be reached, assemble it."""

import contextlib
import os
import re
import shutil
from pathlib import Path

import docker

from sczoo.errors import BuildError, SczooError
from sczoo.runtimes.commands import run_logged
from sczoo.runtimes.engine_traits import EngineTraits, inspect_image
from sczoo.runtimes.network import apt_mirror, last_line, patiently, proxy_settings
from sczoo.runtimes.steps import BuildSteps

PLATFORM = "linux/amd64"
BOOTSTRAPPED = "localhost/sczoo/debian-bootstrapped:bookworm-slim"
OPTIONS = ["--variant=minbase", "--include=ca-certificates", "--architectures=amd64"]
# Debian's slim images leave these out too.
OPTIONS += ['--customize-hook=cd "$1/usr/share" && rm -rf info/* locale/* man/*/*']
# mmdebstrap copies these from the host.
OPTIONS += ['--customize-hook=cd "$1/etc" && rm -f hostname resolv.conf']
FORGET_MIRROR = (
    '--customize-hook=cd "$1/etc/apt" && rm -f sources.list.d/* && '
    "echo deb http://deb.debian.org/debian bookworm main > sources.list"
)
# Go words a request that got no answer as `Get "URL": cause`. A firewall may answer 403 instead.
GOT_NO_ANSWER = re.compile(r'(?:Get|Head) "?https?://\S+: |\b40[37] (?:Forbidden|Proxy|response)')
WAS_ANSWERED = re.compile(
    r"(?i)too ?many ?requests|unauthorized|(?:HTTP|status|\S:) (?:429|5\d\d)\b"
)


def provide_debian(client: docker.DockerClient, pinned: str, steps: BuildSteps) -> str:
    """Return the name of the image to build on."""
    if inspect_image(client, pinned):
        return pinned
    traits = EngineTraits(client.info())
    pull = [*traits.command, "pull", "--platform", PLATFORM, pinned]
    steps.begin("pulling Debian")
    try:
        patiently(lambda: run_logged(pull, steps, failure="It gave no reason."), steps)
    except BuildError as refusal:
        reason = last_line(refusal)
        if not is_unreachable(reason):
            raise SczooError(
                f"The pinned Debian image could not be pulled: {reason}\nTry again later. "
                f"`{traits.command[0]} login` raises Docker Hub's limit on pulls."
            ) from refusal
        steps.progress.note(
            "The pinned Debian image is out of reach, so it is bootstrapped instead."
        )
        if not inspect_image(client, BOOTSTRAPPED):
            steps.begin("bootstrapping Debian")
            _bootstrap(traits, steps, refusal.log)
        return BOOTSTRAPPED
    return pinned


def is_unreachable(reason: str) -> bool:
    return bool(GOT_NO_ANSWER.search(reason)) and not WAS_ANSWERED.search(reason)


def _bootstrap(traits: EngineTraits, steps: BuildSteps, pull_log: str) -> None:
    failure = "The Debian base image could be neither pulled nor bootstrapped."
    with traits.readable_folder() as folder:
        program: list[str | Path] = ["mmdebstrap"]
        if not shutil.which("mmdebstrap"):
            program = _unpack_mmdebstrap(folder, steps, failure, pull_log)
        root = folder / "root.tar"
        command = [*program, *OPTIONS, "bookworm", root]
        if mirror := apt_mirror():
            # In a file, since other users can read a command's arguments.
            (folder / "mirror.list").write_text(f"deb {mirror} bookworm main\n")
            command += [folder / "mirror.list", FORGET_MIRROR]
        run_logged(command, steps, failure=failure, env=os.environ | proxy_settings())
        run_logged([*traits.command, "import", root, BOOTSTRAPPED], steps, failure=failure)


def _unpack_mmdebstrap(
    folder: Path, steps: BuildSteps, failure: str, pull_log: str
) -> list[str | Path]:
    """Get the one Perl script from the host's apt sources without installing anything."""
    advice = f"{failure} Make Docker Hub reachable, or install mmdebstrap."
    if not shutil.which("apt-get"):
        raise BuildError(advice, pull_log)
    (folder / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
    env = os.environ | proxy_settings()
    with contextlib.suppress(BuildError):  # One unreachable source need not hide Debian's own.
        run_logged([*apt, "update"], steps, failure=advice, env=env)
    run_logged(
        ["env", "-C", folder, *apt, "download", "mmdebstrap"], steps, failure=advice, env=env
    )
    package = next(folder.glob("mmdebstrap_*.deb"))
    run_logged(["dpkg-deb", "--extract", package, folder / "tool"], steps, failure=advice)
    return [folder / "tool/usr/bin/mmdebstrap"]
