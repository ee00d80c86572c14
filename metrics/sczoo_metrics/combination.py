"""One clustering from many labellings of the same cells. `docs/recommend.md` gives the reasons."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sczoo_metrics.coassociation import Votes, join_unsupported, link, renumbered
from sczoo_metrics.common_space import CommonSpace
from sczoo_metrics.confidence import confidence
from sczoo_metrics.separation import Clusters

ALWAYS_TOGETHER = 0.8
MOST_FINE_CLUSTERS = 200
LEAST_SUPPORT = 0.5
LEAST_SEPARATION = 2.3
# A number of clusters is plausible if a threshold within this factor of ours would choose it.
PLAUSIBLE_FACTOR = 1.5
MOST_ALTERNATIVES = 4


@dataclass(frozen=True)
class Merge:
    """Two fine clusters, each standing for all that it took in before."""

    kept: int
    gone: int
    separation: float


def merge_levels(merges: Sequence[Merge]) -> np.ndarray:
    """For 2, 3, ... clusters, the highest threshold that leaves at least so many."""
    return np.maximum.accumulate([merge.separation for merge in merges])[::-1]


@dataclass(frozen=True)
class Hierarchy:
    """Each cell's fine cluster, and the merges that lead from those to a single cluster."""

    fine: np.ndarray
    merges: list[Merge]

    def cut(self, n_clusters: int) -> np.ndarray:
        """Each cell's cluster, numbered from the largest."""
        owner = np.arange(len(self.merges) + 1)
        for merge in self.merges[: max(0, len(owner) - n_clusters)]:
            owner[owner == merge.gone] = merge.kept
        return renumbered(owner[self.fine])

    def n_clusters_at(self, threshold: float) -> int:
        """The number of clusters left when no pair's separation is below the threshold."""
        return 1 + int((merge_levels(self.merges) >= threshold).sum())

    def alternatives(self) -> list[int]:
        """The other plausible numbers of clusters that hold over the widest range of thresholds."""
        thresholds = LEAST_SEPARATION * PLAUSIBLE_FACTOR ** np.linspace(-1, 1, 101)
        widths = np.bincount([self.n_clusters_at(threshold) for threshold in thresholds])
        widths[self.n_clusters_at(LEAST_SEPARATION)] = 0
        widest = np.argsort(-widths, kind="stable")[:MOST_ALTERNATIVES]
        return sorted(widest[widths[widest] > 0].tolist())


@dataclass(frozen=True)
class Combination:
    """`labels` count from 0, largest cluster first. `confidence` is each cell's probability."""

    labels: np.ndarray
    confidence: np.ndarray
    hierarchy: Hierarchy


def consensus(
    labellings: Sequence[ArrayLike],
    space: CommonSpace,
    *,
    weights: ArrayLike | None = None,
    points: np.ndarray | None = None,
    n_clusters: int | None = None,
) -> Combination:
    """Group the cells that nearly all labellings keep together, then merge the weakest splits.

    Args:
        labellings: several clusterings of the same cells.
        space: those cells' expression.
        weights: each labelling's vote. Default: equal.
        points: where distances are measured. Default: the space's principal components.
        n_clusters: by default estimated. Fewer come back if the labellings tell no more apart.
    """
    votes = Votes(labellings, weights)
    if votes.n_cells != len(space.weights):
        raise ValueError(f"labellings must name all {len(space.weights)} cells of the space.")
    fine = _fine_clusters(votes, n_clusters or 1)
    points = space.components if points is None else points
    clusters = Clusters(fine, votes, space, points)
    hierarchy = Hierarchy(fine, _merge_all(clusters, by_size=n_clusters is not None))
    labels = hierarchy.cut(n_clusters or hierarchy.n_clusters_at(LEAST_SEPARATION))
    return Combination(labels, confidence(labels, votes, points), hierarchy)


def _fine_clusters(votes: Votes, wanted: int) -> np.ndarray:
    # Twice as many as are wanted, so that the separations choose the splits, not the votes alone.
    linked = link(
        votes, votes.pieces(), down_to=ALWAYS_TOGETHER, fewest=2 * wanted, most=MOST_FINE_CLUSTERS
    )
    return join_unsupported(votes, votes.settled(linked), LEAST_SUPPORT)


def _merge_all(clusters: Clusters, *, by_size: bool) -> list[Merge]:
    """Merge the least separated pair or, `by_size`, the pair whose merging does least harm.

    The harm is the smaller one's size times the log of the separation over the threshold. A number
    that the data does not bear out is so reached by moving few cells.
    """
    count = len(clusters.sizes)
    left, merges = np.arange(count), []
    separations = np.full((count, count), np.inf)
    for one in left[1:]:
        separations[:one, one] = clusters.separation(one, left[:one])
    for _ in range(count - 1):
        costs = separations
        if by_size and separations.min() > 0:
            smaller = np.minimum.outer(clusters.sizes, clusters.sizes)
            costs = smaller * np.log(separations / LEAST_SEPARATION)
        kept, gone = map(int, divmod(costs.argmin(), count))
        merges.append(Merge(kept, gone, float(separations[kept, gone])))
        clusters.merge(kept, gone)
        left = left[left != gone]
        others = left[left != kept]
        separations[[kept, gone]] = separations[:, [kept, gone]] = np.inf
        separations[kept, others] = clusters.separation(kept, others)
    return merges
