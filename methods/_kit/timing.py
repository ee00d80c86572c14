"""Note what an epoch of each training stage costs."""

import time
from collections.abc import Iterator

from _kit.contract import Run


def timed(run: Run, stage: str, steps: range, per_epoch: float = 1) -> Iterator[int]:
    """Yield the steps, and keep the mean CPU time of `per_epoch` of them in `epoch_seconds`.

    The first step also compiles and allocates, so it counts only until a second has ended.
    """
    started = time.process_time()
    for done, step in enumerate(steps):
        yield step
        now = time.process_time()
        run.info.setdefault("epoch_seconds", {})[stage] = per_epoch * (now - started) / max(done, 1)
        if done == 0:
            started = now
