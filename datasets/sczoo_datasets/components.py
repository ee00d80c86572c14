"""A quick view of how cells differ, for decisions on which cells and batches there are."""

import numpy as np
from scipy import sparse

MOST_GENES, COMPONENTS = 1000, 20


class Components:
    """The first principal components of these cells, less the noise that the last one shows."""

    def __init__(self, cells: sparse.csr_matrix, *, is_log: bool = False) -> None:
        self._total = None if is_log else np.median(cells @ np.ones(cells.shape[1]))
        logs = self._logs(cells)
        variances = logs.power(2).mean(axis=0) - logs.mean(axis=0) ** 2
        self._genes = np.argsort(-variances, kind="stable")[:MOST_GENES]
        dense = logs[:, self._genes].toarray()
        self._mean = dense.mean(axis=0)
        dense -= self._mean
        spreads, axes = (one[..., -COMPONENTS:] for one in np.linalg.eigh(dense.T @ dense))
        self._axes = axes * np.sqrt(np.clip(1 - spreads[0] / np.maximum(spreads, 1e-9), 0, 1))

    def _logs(self, cells: sparse.csr_matrix) -> sparse.csr_array:
        values = sparse.csr_array(cells)
        if self._total is None:
            return values
        factors = self._total / np.maximum(values.sum(axis=1), 1e-9)
        return (sparse.diags_array(factors) @ values).log1p()

    def of(self, cells: sparse.csr_matrix) -> np.ndarray:
        return self._logs(cells)[:, self._genes] @ self._axes - self._mean @ self._axes
