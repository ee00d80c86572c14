"""How far clusters follow something technical, each from 0 (not at all) to 1."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sczoo_metrics.agreement import contingency, entropy


def batch_dependence(labels: ArrayLike, batches: ArrayLike) -> float:
    """The share of the batches' entropy that a cell's cluster removes: Theil's U."""
    table = contingency(batches, labels)
    of_batches = entropy(table.type_sizes)
    shared = of_batches + entropy(table.cluster_sizes) - entropy(table.counts.data)
    return float(np.clip(shared / of_batches, 0, 1)) if of_batches else 0.0


def depth_dependence(labels: ArrayLike, depths: ArrayLike) -> float:
    """The share of the variance of log depth that lies between the clusters."""
    logs = pd.Series(np.log1p(np.asarray(depths, dtype=np.float64)))
    between = logs.groupby(pd.Series(labels).to_numpy()).transform("mean")
    return float(between.var() / logs.var()) if logs.nunique() > 1 else 0.0
