"""A dataset's log-normalised values and the markers of any labelling of its cells."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from sczoo.results.reconstruction import COUNTS_PER_CELL
from sczoo.results.runs import StoredDataset
from sczoo_metrics.markers import GeneRanks

DENSE_GENES = 2000


@dataclass(frozen=True, eq=False)
class Expression:
    """Nothing is read until it is needed, and each gene is then ranked once for all labellings."""

    dataset: StoredDataset

    @cached_property
    def _ranks(self) -> GeneRanks:
        matrix, values = self.dataset.matrix(), self.dataset.record.values
        if values in ("counts", "normalized"):
            totals = np.repeat(matrix @ np.ones(matrix.shape[1]), np.diff(matrix.indptr))
            matrix.data *= COUNTS_PER_CELL / totals
            values = "normalized"
        return GeneRanks(matrix, values)

    @property
    def log(self) -> sparse.csc_array:
        return self._ranks.expression

    @cached_property
    def dense(self) -> np.ndarray:
        """The genes of the largest variance, as a stand-in for an embedding."""
        variance = self.log.power(2).mean(axis=0) - self.log.mean(axis=0) ** 2
        return self.log[:, np.sort(np.argsort(-variance, kind="stable")[:DENSE_GENES])].toarray()

    def markers(self, labels: ArrayLike, count: int) -> dict[Hashable, list[int]]:
        """Empty for a single cluster, and for scaled values, in which nothing is 'expressed'."""
        if self.dataset.record.values == "scaled":
            return {}
        table = self._ranks.markers(labels, count)
        return table.groupby("group")["gene"].agg(list).to_dict()
