"""Find the droplets that hold only the RNA that floats between cells.

The idea is that of EmptyDrops (Lun et al., Genome Biology 2019), with Pearson's chi-squared.
"""

import numpy as np
from scipy import sparse

MOST_GENES, FEWEST_GENES, FEWEST_COUNTS = 1000, 50, 3
MOST_CELLS_FOR_AXES, AXES = 1000, 10
# Ambient RNA passes each about once in a thousand times.
LEAST_Z, LEAST_ALONG_AXES = 4, 30
BARCODES_PER_BLOCK = 4096


def are_ambient(counts: sparse.csr_matrix, is_cell: np.ndarray) -> np.ndarray:
    """Which barcodes of `is_cell` are shallow, and a mere sample of the RNA in all the others."""
    is_ambient, depths = np.zeros(len(is_cell), bool), (counts @ np.ones(counts.shape[1]))[is_cell]
    # The second round knows the ambient RNA far better, from the droplets that the first found.
    for _ in range(2):
        pool = (is_ambient | ~is_cell).astype(float) @ counts
        # The genes are the cells' commonest: chosen by the pool, their shares would be too high.
        genes = np.argsort(-(is_cell.astype(float) @ counts), kind="stable")[:MOST_GENES]
        if len(genes := genes[pool[genes] >= FEWEST_COUNTS]) < FEWEST_GENES:
            break
        differs = _differ(counts[:, genes][is_cell], depths, pool[genes], pool.sum())
        if differs.any():
            is_ambient[is_cell] = ~differs & (depths < np.median(depths[differs]) / 2)
    return is_ambient


def _differ(
    counts: sparse.csr_matrix, depths: np.ndarray, pool: np.ndarray, pooled: float
) -> np.ndarray:
    """In all genes together, or along the axes of the cell types, where a small cell shows best."""

    def residuals(rows: np.ndarray) -> np.ndarray:
        expected = np.outer(depths[rows], pool / pooled)
        variances = expected * (1 + depths[rows, None] / pooled)
        return (counts[rows].toarray() - expected) / np.sqrt(variances)

    blocks = np.array_split(np.arange(len(depths)), 1 + len(depths) // BARCODES_PER_BLOCK)
    squares = np.concatenate([np.square(residuals(rows)).sum(axis=1) for rows in blocks])
    spread = np.sqrt(2 * len(pool) + (pooled / pool).sum() / depths)
    differs = squares - len(pool) > LEAST_Z * spread
    clear = np.flatnonzero(differs)
    cells = residuals(clear[:: 1 + len(clear) // MOST_CELLS_FOR_AXES])
    axes = np.linalg.eigh(cells.T @ cells)[1][:, -AXES:]
    along = np.concatenate([np.square(residuals(rows) @ axes).sum(axis=1) for rows in blocks])
    return differs | (along > LEAST_ALONG_AXES)
