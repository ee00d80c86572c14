"""How well an embedding mixes the batches within each cell type."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sczoo_metrics.cosines import unit_rows

# Directions that are closer than this differ only by the rounding of float32.
COLLAPSED = 1e-5


def batch_mixing(embedding: ArrayLike, types: ArrayLike, batches: ArrayLike) -> float:
    """The batch-removal-adapted silhouette (BRAS) of Rautenstrauch and Ohler, from 0 to 1.

    It is 1 if each cell is as far from the other batches' cells of its type as from those of its
    own batch, by cosine distance. Each type counts once. The result is NaN if no type has cells in
    two batches, or if the embedding has collapsed, so that all cells lie in one direction.

    Args:
        embedding: cells x dimensions.
        types: each cell's true type.
        batches: each cell's batch.
    """
    directions = unit_rows(embedding)
    if np.ptp(directions, axis=0).max() < COLLAPSED:
        return np.nan
    batch_codes, _ = pd.factorize(np.asarray(batches))
    scores = []
    for rows in pd.Series(batch_codes).groupby(np.asarray(types)).indices.values():
        _, own_batches = np.unique(batch_codes[rows], return_inverse=True)
        if 1 <= own_batches.max() < len(rows) - 1:
            scores.append(1 - np.abs(_silhouettes(directions[rows], own_batches)).mean())
    return float(np.mean(scores)) if scores else np.nan


def _silhouettes(directions: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """A mean cosine is the product with a sum of directions, so no pair of cells is visited."""
    sums = pd.DataFrame(directions).groupby(batches).sum().to_numpy()
    sizes = np.bincount(batches)[batches]
    with_own = np.einsum("ij,ij->i", directions, sums[batches] - directions)
    with_others = np.einsum("ij,ij->i", directions, sums.sum(axis=0) - sums[batches])
    within = 1 - with_own / np.maximum(sizes - 1, 1)
    between = 1 - with_others / (len(batches) - sizes)
    larger = np.maximum(within, between)
    is_defined = (sizes > 1) & (larger > 1e-12)
    return np.divide(between - within, larger, out=np.zeros(len(batches)), where=is_defined)
