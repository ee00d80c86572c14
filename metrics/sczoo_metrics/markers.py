"""Wilcoxon marker genes of any number of labellings, from one ranking of each gene."""

from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from sczoo_metrics.contrasts import Contrasts, group_codes
from sczoo_metrics.normalising import Normalised

TOP_MARKERS = 100
LEAST_SHARE = 0.5
LEAST_LOG2_FOLD_CHANGE = 0.5


class RankSums:
    """Each gene's ranks among all cells, kept sparse: its zeros share one rank."""

    def __init__(self, logs: sparse.csr_array) -> None:
        columns = logs.tocsc()
        self._cells, self._starts = columns.indices, columns.indptr
        self._n_cells, n_genes = columns.shape
        self.is_expressed = np.diff(columns.indptr) > 0
        self._zero_rank, self._above_zero_rank = np.empty(n_genes), np.empty(columns.nnz)
        for gene, (start, end) in enumerate(pairwise(columns.indptr.tolist())):
            levels, level, ties = np.unique(
                columns.data[start:end], return_inverse=True, return_counts=True
            )
            zeros = self._n_cells - (end - start)
            ranks = np.cumsum(ties) - (ties - 1) / 2 + zeros * (levels > 0)
            self._zero_rank[gene] = ties[levels < 0].sum() + (zeros + 1) / 2
            self._above_zero_rank[start:end] = (ranks - self._zero_rank[gene])[level]

    def scores(self, labels: ArrayLike) -> pd.DataFrame:
        n_cells = self._n_cells
        codes, groups = group_codes(labels, n_cells)
        sizes = np.bincount(codes, minlength=len(groups) + 1)[:-1, None].astype(float)
        # Each cell's row number is replaced by its group's; toarray adds up what then coincides.
        arrays = self._above_zero_rank, codes.astype(self._cells.dtype)[self._cells], self._starts
        above = sparse.csc_array(arrays, shape=(len(groups) + 1, len(self._zero_rank))).toarray()
        spread = np.sqrt(sizes * (n_cells - sizes) * (n_cells + 1) / 12)
        spread[spread == 0] = np.nan
        rank_sums = above[:-1] + sizes * self._zero_rank
        return pd.DataFrame((rank_sums - sizes * (n_cells + 1) / 2) / spread, index=groups)


def highest_scoring(scores: pd.DataFrame, is_expressed: np.ndarray, top: int) -> pd.DataFrame:
    """See `GeneRanks.markers`."""
    scores, genes = scores.dropna(), np.flatnonzero(is_expressed)
    values = scores.to_numpy()[:, genes]
    best = np.argsort(-values, axis=1, kind="stable")[:, :top]
    return pd.DataFrame(
        {
            "group": scores.index.repeat(best.shape[1]),
            "gene": genes[best].ravel(),
            "score": np.take_along_axis(values, best, axis=1).ravel(),
        }
    )


def clear_markers(markers: pd.DataFrame, share: str = "share_inside") -> pd.DataFrame:
    """See `GeneRanks.reference_markers`."""
    rare = markers[share] <= LEAST_SHARE
    weak = markers["log2_fold_change"] <= LEAST_LOG2_FOLD_CHANGE
    return markers[~(rare | weak)].reset_index(drop=True)


class GeneRanks:
    """Each gene's ranks among all cells, kept sparse: its zeros share one rank.

    Every group is tested against all other cells, with no tie correction. A cell whose label is
    missing belongs to no group, but counts among the others.

    Args:
        matrix: cells x genes, dense or sparse. It is not changed.
        values: `counts`, `normalized`, `log` (of base e, 2 or 10) or `scaled`.
    """

    def __init__(self, matrix: ArrayLike, values: str = "counts") -> None:
        self._values = Normalised(matrix, values)
        self._ranks = RankSums(self._values.logs())

    def scores(self, labels: ArrayLike) -> pd.DataFrame:
        """Groups x genes of signed z-scores; NaN for a group that holds every cell.

        Args:
            labels: each cell's group.
        """
        return self._ranks.scores(labels)

    def markers(self, labels: ArrayLike, top: int = TOP_MARKERS) -> pd.DataFrame:
        """`group`, `gene` (its column) and `score` of each group's best genes, best first.

        Ties go to the earlier gene. A gene that no cell expresses is never a marker, and a group
        that holds every cell has none.

        Args:
            labels: each cell's group.
            top: the number of genes for each group.
        """
        return highest_scoring(self.scores(labels), self._ranks.is_expressed, top)

    def with_effects(self, markers: pd.DataFrame, labels: ArrayLike) -> pd.DataFrame:
        """Add the `share` of the group's cells that express a gene, and its `log2_fold_change`.

        Scaled values have neither, and get NaN.

        Args:
            markers: as `markers` returns them.
            labels: each cell's group.
        """
        effects = Contrasts.of(self._values, labels).with_effects(markers)
        return markers.assign(
            share=effects["share_inside"], log2_fold_change=effects["log2_fold_change"]
        )

    def reference_markers(self, truth: ArrayLike, top: int = TOP_MARKERS) -> pd.DataFrame:
        """The true types' markers that most of a type's cells express, and clearly above the rest.

        Dropped genes are not replaced. Scaled values cannot be filtered this way, and are not.

        Args:
            truth: each cell's true type.
            top: the number of genes for each type, before any is dropped.
        """
        return clear_markers(self.with_effects(self.markers(truth, top), truth), "share")
