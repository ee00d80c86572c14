"""Run methods under Apptainer, from the same images as Docker's."""

import functools
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sczoo.contract import environment
from sczoo.errors import BuildError, SczooError
from sczoo.methods.build_context import Source
from sczoo.methods.discovery import Method
from sczoo.progress import Progress
from sczoo.results.archive_manifest import SavedImage
from sczoo.runtimes.base import Exit, ImageRuntime, Launch, engine_is_installed
from sczoo.runtimes.processes import attached, stop_orphan, supervise
from sczoo.runtimes.registry import chosen_registry
from sczoo.runtimes.saved import SavedImages
from sczoo.runtimes.sif import (
    all_converted,
    as_overlay,
    convert_from_engine,
    convert_from_registry,
    convert_saved,
    converted,
    remove_converted,
    sif_file,
)
from sczoo.runtimes.steps import COPIES_IN_A_BUILD, require_space
from sczoo_datasets.locations import cache_home

if TYPE_CHECKING:
    from sczoo.runtimes.docker import DockerRuntime

# Neither the user's home and packages nor the folders that the site binds into every container.
CONTAINED = ["--containall", "--no-mount", "hostfs,bind-paths,cwd", "--no-privs", "--no-eval"]
NO_NETWORK = ["--net", "--network", "none"]
# What to ask for, best first. A site may forbid user namespaces, a network namespace or both.
SANDBOXES = [["--userns", *NO_NETWORK], NO_NETWORK, ["--userns"], []]
PROBE_SECONDS = 1800


def _host_environment() -> dict[str, str]:
    """Apptainer reads options from variables too, and a site's could bind any folder."""
    kept = ("APPTAINER_TMPDIR", "APPTAINER_CONFIGDIR")
    return {
        name: value
        for name, value in os.environ.items()
        if name in kept or not name.startswith(("APPTAINER", "SINGULARITY"))
    }


def _try(*arguments: str, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["apptainer", *arguments],
            cwd=cwd,
            env=_host_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=PROBE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise SczooError(f"Apptainer gave no answer within {PROBE_SECONDS} s.") from error


class ApptainerRuntime(ImageRuntime):
    name = "apptainer"

    def __init__(self, saved: SavedImages | None = None) -> None:
        if not shutil.which("apptainer"):
            raise SczooError(
                "`apptainer` is not on PATH. On a cluster, try `module load apptainer` first."
            )
        self.saved = saved
        self._sandbox: list[str] | None = None

    @functools.cached_property
    def _engine(self) -> "DockerRuntime":
        from sczoo.runtimes.docker import DockerRuntime

        return DockerRuntime(self.saved)

    def _is_saved(self, source: Source) -> bool:
        return self.saved is not None and source.tag in self.saved.images

    def source_of(self, method: Method) -> Source:
        """What is converted: the stack, unless only the method's own image is at hand."""
        overlay = as_overlay(method.source)
        if overlay is None:
            return method.source
        candidates = [overlay.stack, method.source]
        at_hand = [
            *filter(self._is_saved, candidates),
            *(s for s in candidates if converted(s.tag)),
        ]
        return next(iter(at_hand), overlay.stack)

    def why_unavailable(self, method: Method) -> str | None:
        source = self.source_of(method)
        is_here = self._is_saved(source) or converted(source.tag)
        return None if is_here or chosen_registry() or engine_is_installed() else _absent(source)

    def require_space_for(self, sources: list[Source]) -> None:
        missing = [source for source in sources if not self._is_converted(source)]
        whole = [each for source in missing for each in source.lineage()]
        require_space(cache_home(), whole, COPIES_IN_A_BUILD, "Set SCZOO_HOME to a larger disk.")

    def is_built(self, method: Method) -> bool:
        return self._is_converted(self.source_of(method))

    def _is_converted(self, source: Source) -> bool:
        if self.saved and self._is_saved(source):
            return sif_file(self.saved.images[source.tag]).exists()
        return converted(source.tag) is not None

    def takes_from_archive(self, method: Method) -> bool:
        return self._is_saved(self.source_of(method))

    def still_to_build(self, method: Method) -> list[str]:
        source = self.source_of(method)
        if self.is_built(method):
            return []
        if self._is_saved(source):
            return [f"{source.tag}, converted from the archive"]
        if registry := chosen_registry():
            return [f"{source.tag}, converted for Apptainer from {registry} if it is there"]
        return [*self._engine.missing_images(source), f"{source.tag}, converted for Apptainer"]

    def build(self, method: Method, progress: Progress) -> dict[str, Any]:
        source, overlay = self.source_of(method), as_overlay(method.source)
        record = self.provide(source, progress)
        if overlay and source is not method.source:
            record |= {"command": overlay.command, "source_bound": True}
        return record

    def _convert(self, source: Source, progress: Progress) -> SavedImage:
        if self.saved and self._is_saved(source):
            return convert_saved(self.saved, source.tag, progress)
        if image := converted(source.tag) or convert_from_registry(source, progress):
            return image
        if not engine_is_installed():
            raise SczooError(_absent(source))
        return convert_from_engine(self._engine, source, progress)

    def kept_images(self) -> dict[str, int]:
        return {tag: sif_file(image).stat().st_size for tag, image in all_converted().items()}

    def remove_image(self, tag: str) -> None:
        remove_converted(tag)

    def provide(self, source: Source, progress: Progress) -> dict[str, Any]:
        image = self._convert(source, progress)
        if "--net" not in self._probe(str(sif_file(image))):
            progress.note("This site allows no network namespace, so methods see its network.")
        return {
            "tag": source.tag,
            "id": image.id,
            "base": image.base,
            "platform": image.platform,
            "engine": _try("--version").stdout.strip(),
            "sif": str(sif_file(image)),
            "command": image.command,
            "workdir": image.workdir or "/",
            "archived": self._is_saved(source),
            "source_bound": False,
        }

    def _probe(self, sif: str) -> list[str]:
        """Each machine is asked for itself: compute nodes may allow less than a login node."""
        if self._sandbox is not None:
            return self._sandbox
        logs = []
        for options in SANDBOXES:
            answer = _try("exec", *CONTAINED, *options, sif, "true")
            # An image without `true` has still been started.
            if answer.returncode == 0 or '"true": executable file not found' in answer.stdout:
                self._sandbox = options
                return self._sandbox
            logs.append(f"With {' '.join(options) or 'no options'}:\n{answer.stdout}")
        raise BuildError("Apptainer cannot start a container here.", "\n".join(logs))

    def execute(self, launch: Launch) -> Exit:
        try:
            command = self._command(launch)
        except BuildError as error:
            return Exit(lost=str(error), log=error.log)
        ended = supervise(command, launch, cwd=launch.work, env=_environment(launch))
        network = "none" if "--net" in self._probe(launch.image["sif"]) else "host"
        ended.sandbox = {"network": network, "memory_limit": "sampled"}
        return ended

    def interact(self, launch: Launch) -> int:
        return attached(
            self._command(launch), launch.work, cwd=launch.work, env=_environment(launch)
        )

    def _command(self, launch: Launch) -> list[str]:
        image, gpu = launch.image, launch.gpu
        options = [*CONTAINED, *self._probe(image["sif"]), *(["--nv"] if gpu else [])]
        if gpu and gpu.uuid not in (
            seen := _try("exec", *options, image["sif"], "nvidia-smi", "-L").stdout
        ):
            raise BuildError(f"A container cannot see GPU {gpu.index}.", seen)
        options += [*_bind_folders(launch, options), "--pwd", image["workdir"]]
        command = launch.command or image["command"]
        return ["apptainer", "--silent", "exec", *options, image["sif"], *command]

    def clean_up(self, work: Path) -> None:
        stop_orphan(work)


def _absent(source: Source) -> str:
    registry = chosen_registry()
    places = f"neither here nor in {registry}" if registry else "not here"
    return (
        f"The image {source.tag} is {places}, and building it takes Docker. On a machine with "
        "Docker, either run the method, pack that with `sczoo archive FILE` and give --images FILE "
        "here; or use `sczoo images build` and `sczoo images push`, and set SCZOO_REGISTRY here."
    )


def _copy_working_folder(launch: Launch, options: list[str]) -> bool:
    """Put the image's /app into the work folder, where the method may write beside its files."""
    copy = launch.work / "app"
    if launch.image["source_bound"]:
        launch.method.source.copy_to(copy)
        return True
    if not launch.method.source.stacks:
        return False
    copy.mkdir()
    command = [launch.image["sif"], "cp", "-R", "/app/.", "/mnt"]
    return _try("exec", *options, "--bind", "app:/mnt", *command, cwd=launch.work).returncode == 0


def _bind_folders(launch: Launch, options: list[str]) -> list[str]:
    """Paths are relative to the work folder, whose own may hold commas and colons."""
    # A contained /dev/shm has 64 MB, too little for PyTorch's data loaders.
    (launch.work / "shm").mkdir()
    binds = ["input:/input:ro", "output:/output", "shm:/dev/shm"]
    if launch.weights:
        (launch.work / "weights").symlink_to(launch.weights)
        binds.append("weights:/weights:ro")
    if _copy_working_folder(launch, options):
        binds.append("app:/app")
    return ["--bind", ",".join(binds), "--no-mount", "tmp", "--home", "tmp:/tmp"]


def _environment(launch: Launch) -> Mapping[str, str]:
    variables = environment(
        launch.task, inputs="/input", output="/output", weights="/weights", tmp="/tmp"
    )
    del variables["HOME"]  # Apptainer takes it from --home alone.
    variables["CUDA_VISIBLE_DEVICES"] = launch.gpu.uuid if launch.gpu else ""
    return _host_environment() | {f"APPTAINERENV_{key}": text for key, text in variables.items()}
