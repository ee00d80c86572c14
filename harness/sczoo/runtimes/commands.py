"""Run a build's command, whose log is kept for a failure."""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from sczoo.errors import BuildError
from sczoo.progress import Progress
from sczoo.runtimes.steps import BuildSteps
from sczoo_datasets.locations import cache_home

HEARTBEAT_SECONDS = 0.1


@contextlib.contextmanager
def waiting_for(name: str, title: str, progress: Progress) -> Iterator[BuildSteps]:
    """Hold a lock that is shared with other harnesses, so that a thing is built once."""
    lock, steps = FileLock(cache_home() / "locks" / f"{name}.lock"), BuildSteps(title, progress)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=HEARTBEAT_SECONDS)
        except Timeout:
            steps.begin("waiting for another build")
    try:
        yield steps
    finally:
        lock.release()


def run_logged(
    command: Sequence[str | Path],
    steps: BuildSteps | None = None,
    *,
    failure: str,
    env: Mapping[str, str] | None = None,
) -> str:
    """Return the command's output, or raise `BuildError` with the message `failure`."""
    with (
        tempfile.NamedTemporaryFile() as log,
        Path(log.name).open(encoding="utf-8", errors="replace") as reader,
    ):
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=subprocess.STDOUT, env=env
            )
        except FileNotFoundError as error:
            raise BuildError(f"{failure} `{command[0]}` is not installed.", "") from error
        with process:
            try:
                running = True
                while running:
                    time.sleep(HEARTBEAT_SECONDS)
                    running = process.poll() is None
                    if steps:
                        steps.read(reader.readlines())
            finally:
                process.terminate()
        reader.seek(0)
        output = reader.read()
    if process.returncode != 0:
        raise BuildError(failure, output)
    return output
