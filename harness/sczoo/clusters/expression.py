"""A dataset's values as the report needs them, beside one copy of its matrix and no more."""

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from sczoo.results.runs import StoredDataset
from sczoo_metrics.markers import log_expression

VALUES_PER_BLOCK = 3_000_000
COMPONENTS, COMPONENT_GENES = 30, 1000


class GeneValues:
    def __init__(self, dataset: StoredDataset) -> None:
        self._dataset = dataset

    @functools.cached_property
    def matrix(self) -> sparse.csr_matrix:
        return self._dataset.matrix()

    @functools.cached_property
    def totals(self) -> np.ndarray:
        return self.matrix @ np.ones(self.matrix.shape[1], np.float32)

    def logs(self, genes: Sequence[int] | np.ndarray | slice) -> sparse.csc_array:
        """These columns of `log_expression`."""
        values, columns = self._dataset.record.values, self.matrix[:, genes]
        if values == "counts" and columns.nnz:
            size_factors = self.totals / np.median(self.totals[self.totals > 0])
            columns.data /= np.repeat(size_factors, np.diff(columns.indptr))
        return log_expression(columns, "normalized" if values == "counts" else values)

    def blocks(self) -> Iterator[tuple[int, sparse.csc_array]]:
        """The `logs` of all genes, some at a time, each block with its first column."""
        n_genes = self.matrix.shape[1]
        step = math.ceil(n_genes / (1 + self.matrix.nnz // VALUES_PER_BLOCK))
        for start in range(0, n_genes, step):
            yield start, self.logs(slice(start, start + step))


@functools.lru_cache(maxsize=1)
def values_of(dataset: StoredDataset) -> GeneValues:
    """The matrix is read when it is first needed, and let go for the next dataset's."""
    return GeneValues(dataset)


def principal_components(dataset: StoredDataset, cells: np.ndarray) -> np.ndarray:
    """Of the most variable genes, as a stand-in where no method gave an embedding."""
    from sklearn.decomposition import PCA

    values = values_of(dataset)
    variances = [b.power(2).mean(axis=0) - b.mean(axis=0) ** 2 for _, b in values.blocks()]
    genes = np.argsort(-np.concatenate(variances), kind="stable")[:COMPONENT_GENES]
    logs = values.logs(genes).tocsr()[cells].toarray()
    return PCA(min(COMPONENTS, *logs.shape), random_state=0).fit_transform(logs)
