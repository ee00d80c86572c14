"""The ways to run a method: in Docker, or as a plain process."""

import os
import shutil

from sczoo.errors import SczooError
from sczoo.runtimes.base import Runtime
from sczoo_datasets.errors import unknown_name


def engine_is_installed() -> bool:
    return bool(shutil.which("docker") or os.environ.get("DOCKER_HOST"))


def open_runtime(name: str | None = None) -> Runtime:
    """Docker where it is installed. An engine that refuses us is an error, never a fallback."""
    match name or ("docker" if engine_is_installed() else "local"):
        case "docker":
            from sczoo.runtimes.engine import DockerRuntime

            return DockerRuntime()
        case "local":
            from sczoo.runtimes.local import LocalRuntime

            return LocalRuntime()
        case other:
            raise SczooError(unknown_name("runtime", other, ["docker", "local"]))
