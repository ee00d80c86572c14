"""Take builds and pulls through the host's proxy and mirrors, and past a registry's bad moments."""

import os
import re
import time
from collections.abc import Callable
from urllib.parse import urlsplit

from sczoo.errors import BuildError, SczooError
from sczoo.runtimes.steps import BuildSteps

APT_MIRROR = "SCZOO_APT_MIRROR"
PACKAGE_MIRRORS = ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "SCZOO_CONDA_CHANNEL")
PAUSES_SECONDS = (5, 15, 45)
# How Docker, containerd, Podman and Apptainer word an answer of 429 or 5xx, and a broken transfer.
IS_PASSING = re.compile(
    r"(?i)too ?many ?requests|(?:HTTP|status|code|registry|\S:) (?:429|5\d\d)\b|internal server"
    r"|bad gateway|service unavailable|gateway time-?out|connection reset|\bEOF\b|handshake timeout"
)


def proxy_settings() -> dict[str, str]:
    """In both letter cases: apt reads only `http_proxy`, and Debian's archive is served by HTTP."""
    found = {
        name: os.environ.get(name) or os.environ.get(name.upper(), "")
        for name in ("http_proxy", "https_proxy", "no_proxy")
    }
    if found["https_proxy"] and not found["http_proxy"]:
        # The host reaches these without the proxy, so the build must too.
        mirrors = (urlsplit(os.environ.get(name, "")) for name in PACKAGE_MIRRORS)
        direct = [mirror.hostname for mirror in mirrors if mirror.scheme == "http"]
        found["http_proxy"] = found["https_proxy"]
        found["no_proxy"] = ",".join(filter(None, [found["no_proxy"], *direct]))
    return {key: value for name, value in found.items() if value for key in (name, name.upper())}


def logins() -> set[str]:
    """Each `//user:password@` in the address of a proxy or mirror."""
    mirrors = (os.environ.get(name, "") for name in (*PACKAGE_MIRRORS, APT_MIRROR))
    return set(re.findall(r"//[^/\s]+@", " ".join([*proxy_settings().values(), *mirrors])))


def apt_mirror() -> str | None:
    mirror = os.environ.get(APT_MIRROR, "").strip()
    if mirror and not re.fullmatch(r"https?://\S+", mirror):
        raise SczooError(
            f"{APT_MIRROR} must be the address of a mirror of Debian, such as "
            "https://mirror.example.org/debian."
        )
    return mirror or None


def last_line(error: BuildError) -> str:
    return error.log.strip().rpartition("\n")[2] or str(error)


def patiently(pull: Callable[[], object], steps: BuildSteps) -> None:
    """Pull again, after longer and longer pauses, while the failure is one that passes."""
    for pause in PAUSES_SECONDS:
        try:
            pull()
        except BuildError as refusal:
            if not IS_PASSING.search(last_line(refusal)):
                raise
        else:
            return
        for left in range(pause, 0, -1):
            steps.begin(f"the registry is busy; trying again in {left} s")
            time.sleep(1)
        steps.begin("pulling again")
    pull()
