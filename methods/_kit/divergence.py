"""Stop a run whose training has diverged, and note how its loss moved."""

import sys
from typing import SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from _kit.contract import Run


def require_finite(values: ArrayLike, what: str) -> None:
    if not np.isfinite(values).all():
        sys.exit(f"Training diverged: {what} is not finite.")


def record_loss(run: Run, loss: SupportsFloat, stage: str = "") -> float:
    """Fail on a non-finite loss; keep the first and latest as `[stage_]loss_first` and `_last`."""
    value = float(loss)
    require_finite(value, f"the {stage} loss" if stage else "the loss")
    prefix = f"{stage}_" if stage else ""
    run.info.setdefault(f"{prefix}loss_first", value)
    run.info[f"{prefix}loss_last"] = value
    return value
