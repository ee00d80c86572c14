"""Run a command other than the method's own in its sandbox, with no dataset."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sczoo.contract import Task
from sczoo.hardware import Gpu
from sczoo.methods.discovery import Method
from sczoo.records import Limits
from sczoo.runtimes.base import Exit, Launch, Runtime
from sczoo_datasets.atomic import scratch_folder
from sczoo_datasets.locations import cache_home

# A driver may first have to compile the framework's code for its card.
ERRAND_SECONDS = 1800


@contextlib.contextmanager
def errand_folder() -> Iterator[Path]:
    with scratch_folder(cache_home() / "gpus") as work:
        for name in ("input", "output", "tmp"):
            (work / name).mkdir()
        yield work


def run_errand(
    runtime: Runtime,
    method: Method,
    image: dict[str, Any],
    command: list[str],
    work: Path,
    gpu: Gpu | None = None,
) -> Exit:
    task = Task(
        task="cluster",
        seed=0,
        n_clusters=None,
        values="counts",
        species=None,
        params={},
        threads=1,
        device="gpu" if gpu else "cpu",
    )
    limits = Limits(timeout=ERRAND_SECONDS)
    return runtime.execute(
        Launch(method, image, task, work, None, limits, gpu, threading.Event(), command)
    )


def why_it_failed(ended: Exit) -> str:
    return (ended.lost or last_error(ended.log) or f"exit code {ended.code}").rstrip(".")


def last_error(log: str) -> str:
    """The last error that Python names, since PyTorch follows it with lines of advice."""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    errors = [line for line in lines if line.partition(":")[0].endswith("Error")]
    return next(reversed(errors or lines), "")
