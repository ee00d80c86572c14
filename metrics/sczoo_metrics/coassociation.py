"""How often labellings put cells together, worked out without a cells x cells matrix."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

MOST_CLUSTERS_A_LABELLING = 500
MOST_CANDIDATES = 2000
NUMBERS_PER_BLOCK = 2**22


def membership(codes: np.ndarray) -> sparse.csr_array:
    """Clusters x cells, for clusters numbered from 0."""
    ones = np.ones(len(codes), dtype=np.float32)
    return sparse.csc_array((ones, codes, np.arange(len(codes) + 1))).tocsr()


def renumbered(labels: ArrayLike) -> np.ndarray:
    """Number the clusters from 0, largest first; ties go to the one with the earlier cell."""
    codes, _ = pd.factorize(pd.Series(labels).to_numpy())
    if (codes < 0).any():
        raise ValueError("A labelling must hold no missing label.")
    return np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes]


class Votes:
    """Each cell as a sparse vector that marks its cluster in every labelling.

    The product of two cells' vectors is their co-association: the weighted share of labellings
    that put them together. The product of two groups' `profiles` is its mean over their pairs of
    cells. A labelling's clusters past its 500 largest put no cells together.
    """

    def __init__(self, labellings: Sequence[ArrayLike], weights: ArrayLike | None = None) -> None:
        blocks = [membership(renumbered(one))[:MOST_CLUSTERS_A_LABELLING] for one in labellings]
        if len({block.shape[1] for block in blocks}) != 1:
            raise ValueError("labellings must be one or more labellings of the same cells.")
        self._clusters = sparse.vstack(blocks, format="csr")
        self._starts = np.cumsum([0, *(block.shape[0] for block in blocks[:-1])])
        shares = np.ones(len(blocks)) if weights is None else np.asarray(weights, dtype=float)
        if shares.shape != (len(blocks),) or not (shares > 0).all():
            raise ValueError("weights must hold one positive number for each labelling.")
        self.shares = shares / shares.sum()
        lengths = np.repeat(np.sqrt(self.shares), [block.shape[0] for block in blocks])
        self._cells = self._clusters.T.tocsr()
        self._cells.data *= lengths[self._cells.indices]
        self.n_cells = self._cells.shape[0]

    def profiles(self, codes: np.ndarray) -> np.ndarray:
        return self._means(membership(codes))

    def pieces(self) -> np.ndarray:
        """Split finely: each cell joins the cluster, of any labelling, that it is most like."""
        shuffled = np.random.default_rng(0).permutation(self._clusters.shape[0])
        return self._nearest(self._means(self._clusters[np.sort(shuffled[:MOST_CANDIDATES])]))

    def settled(self, codes: np.ndarray) -> np.ndarray:
        """Move each cell to the group that it is most like. A group may be left empty, and go."""
        return self._nearest(self.profiles(codes))

    def overlaps(self, codes: np.ndarray) -> np.ndarray:
        """The cells that each group shares with each cluster of every labelling."""
        return (membership(codes) @ self._clusters.T).toarray()

    def support(self, overlaps: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Each group's Jaccard index with the clusters mostly inside it, in its best labelling."""
        whole = np.diff(self._clusters.indptr)
        inside = 2 * overlaps > whole
        shared = np.add.reduceat(overlaps * inside, self._starts, axis=1)
        beyond = np.add.reduceat((whole - overlaps) * inside, self._starts, axis=1)
        return (shared / (sizes[:, None] + beyond)).max(axis=1)

    def matches(self, overlaps: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Groups x labellings: the Jaccard index with that labelling's most similar cluster."""
        either = sizes[:, None] + np.diff(self._clusters.indptr) - overlaps
        return np.maximum.reduceat(overlaps / either, self._starts, axis=1)

    def with_own_group(self, codes: np.ndarray) -> np.ndarray:
        """Each cell's mean co-association with the cells of its group."""
        products = self._products(self.profiles(codes))
        return np.concatenate([some[np.arange(len(some)), codes[rows]] for rows, some in products])

    def _means(self, groups: sparse.csr_array) -> np.ndarray:
        return (groups @ self._cells).toarray() / groups.sum(axis=1)[:, None]

    def _nearest(self, profiles: np.ndarray) -> np.ndarray:
        half_norms = np.square(profiles).sum(axis=1) / 2
        best = [(together - half_norms).argmax(axis=1) for _, together in self._products(profiles)]
        return renumbered(np.concatenate(best))

    def _products(self, profiles: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        columns, step = np.ascontiguousarray(profiles.T), NUMBERS_PER_BLOCK // len(profiles)
        for start in range(0, self.n_cells, step):
            rows = slice(start, start + step)
            yield rows, self._cells[rows] @ columns


def link(votes: Votes, codes: np.ndarray, *, down_to: float, fewest: int, most: int) -> np.ndarray:
    """Join groups by average linkage while their co-association is at least `down_to`.

    It stops early at `fewest` groups, and goes on until no more than `most` are left.
    """
    profiles, sizes = votes.profiles(codes), np.bincount(codes)
    together, owner = profiles @ profiles.T, np.arange(len(sizes))
    np.fill_diagonal(together, -np.inf)
    for count in range(len(sizes), fewest, -1):
        pair = np.array(divmod(together.argmax(), len(sizes)))
        kept, gone = pair
        if count <= most and together[kept, gone] < down_to:
            break
        together[kept] = together[:, kept] = np.average(together[pair], 0, sizes[pair])
        together[gone] = together[:, gone] = -np.inf
        sizes[kept] += sizes[gone]
        owner[owner == gone] = kept
    return renumbered(owner[codes])


def join_unsupported(votes: Votes, codes: np.ndarray, least_support: float) -> np.ndarray:
    """Cells on which the labellings waver form groups that none of them found.

    Each joins the group that it is most often with, until all have enough `Votes.support`.
    """
    overlaps, sizes = votes.overlaps(codes), np.bincount(codes)
    profiles, owner = votes.profiles(codes), np.arange(len(sizes))
    while len(left := np.unique(owner)) > 1:
        weak = left[votes.support(overlaps[left], sizes[left]) < least_support]
        if not len(weak):
            break
        together = np.where(weak[:, None] == left, -1, profiles[weak] @ profiles[left].T)
        row, column = divmod(together.argmax(), len(left))
        kept, gone = pair = np.array([left[column], weak[row]])
        profiles[kept] = np.average(profiles[pair], 0, sizes[pair])
        overlaps[kept] += overlaps[gone]
        sizes[kept] += sizes[gone]
        owner[owner == gone] = kept
    return renumbered(owner[codes])


def best_overlaps(codes: np.ndarray, labellings: Sequence[ArrayLike]) -> np.ndarray:
    """For each cluster of `codes`, its highest Jaccard index with a cluster of the labellings."""
    votes = Votes(labellings)
    return votes.matches(votes.overlaps(codes), np.bincount(codes)).max(axis=1)
