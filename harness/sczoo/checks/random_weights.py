"""Have a method write small random weights, which the harness cannot make without its framework."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from sczoo.errors import SczooError
from sczoo.methods.discovery import Method
from sczoo.progress import Progress
from sczoo.runtimes.base import Runtime
from sczoo.runtimes.errands import errand_folder, run_errand, why_it_failed
from sczoo.runtimes.steps import Activity


@contextlib.contextmanager
def random_weights(
    method: Method, command: list[str], symbols: Iterable[str], runtime: Runtime, progress: Progress
) -> Iterator[Path]:
    """A folder with the files that `command` writes for a model of these genes."""
    if reason := runtime.why_unavailable(method):
        raise SczooError(reason)
    runtime.require_space([method])
    with errand_folder() as work:
        (work / "input/genes.txt").write_text("\n".join(symbols), encoding="utf-8")
        with Activity(f"Making random weights for {method.name}", progress) as activity:
            ended = run_errand(runtime, method, runtime.build(method, activity), command, work)
        if ended.code != 0:
            raise SczooError(f"Its random weights were not written: {why_it_failed(ended)}.")
        # A link would have us copy a file of this machine into the method's sandbox.
        if any(path.is_symlink() for path in (work / "output").rglob("*")):
            raise SczooError("Its random weights must be plain files, not links.")
        yield work / "output"
