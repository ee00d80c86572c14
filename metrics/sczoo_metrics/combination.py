"""Three nested clusterings from many labellings of the same cells. See `docs/recommend.md`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from numpy.typing import ArrayLike

from sczoo_metrics.coassociation import Votes, join_unsupported, link, renumbered
from sczoo_metrics.common_space import CommonSpace
from sczoo_metrics.confidence import ceilings, confidence, margins, spreads
from sczoo_metrics.separation import Clusters

ALWAYS_TOGETHER = 0.8
MOST_PIECES = 200
LEAST_SUPPORT = 0.5
LEAST_SEPARATION, LEAST_COARSE_SEPARATION = 3.5, 8


@dataclass(frozen=True)
class Merge:
    """Two pieces, each standing for all that it took in before."""

    kept: int
    gone: int
    separation: float


@dataclass(frozen=True)
class Level:
    """One clustering.

    Attributes:
        labels: each cell's cluster. They count from 0, largest first.
        evidence: cells x the measures that `confidence` takes.
        together: each cluster's share of the votes that put two of its cells together.
        inner: each cluster's highest separation within; 0 if its parts differ only by noise.
    """

    labels: np.ndarray
    evidence: np.ndarray
    together: np.ndarray
    inner: np.ndarray

    @property
    def confidence(self) -> np.ndarray:
        return confidence(self.evidence)


@dataclass(frozen=True)
class Combination:
    """The coarse, the main and the fine level. `labels` and `confidence` are the main one's."""

    levels: list[Level]

    @property
    def labels(self) -> np.ndarray:
        return self.levels[1].labels

    @property
    def confidence(self) -> np.ndarray:
        return self.levels[1].confidence


def consensus(
    labellings: Sequence[ArrayLike],
    space: CommonSpace,
    *,
    weights: ArrayLike | None = None,
    points: np.ndarray | None = None,
    n_clusters: int | None = None,
) -> Combination:
    """Group the cells that nearly all labellings keep together, then merge the weakest splits.

    The result has the clusters' `labels` and each cell's `confidence`. Its `levels` have the same
    for a coarser clustering, this one, and a finer one, each nested in the one before.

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
    pieces = _pieces(votes, n_clusters or 1)
    points = space.components if points is None else points
    merges = _merge_all(Clusters(pieces, votes, space, points), by_size=n_clusters is not None)
    main = merges[: max(0, len(merges) + 1 - n_clusters)] if n_clusters else _below(merges)
    coarse = max(main, _below(merges, LEAST_COARSE_SEPARATION), key=len)
    fine = _best_found(main, pieces, votes)
    return Combination([_level(own, pieces, votes, points) for own in (coarse, main, fine)])


def _below(merges: list[Merge], threshold: float = LEAST_SEPARATION) -> list[Merge]:
    return list(takewhile(lambda merge: merge.separation < threshold, merges))


def _best_found(merges: list[Merge], pieces: np.ndarray, votes: Votes) -> list[Merge]:
    """Fewer merges, which divide each cluster into the parts that the labellings find best.

    A cluster stays whole only if noise explains all differences within it.
    """
    overlaps, sizes = votes.overlaps(pieces), np.bincount(pieces)

    def worth(rows: list[int] | slice) -> np.ndarray:
        return (votes.matches(overlaps[rows], sizes[rows]) ** 2 @ votes.shares) ** 2

    best = worth(slice(None))
    # By piece, all merges that it has had, and those of its best division.
    made: list[list[Merge]] = [[] for _ in sizes]
    chosen = made.copy()
    last = {piece: merge for merge in merges for piece in (merge.kept, merge.gone)}
    for merge in merges:
        kept, gone = merge.kept, merge.gone
        overlaps[kept] += overlaps[gone]
        sizes[kept] += sizes[gone]
        made[kept] = [*made[kept], *made[gone], merge]
        whole, parts = worth([kept])[0], best[kept] + best[gone]
        is_noise = all(one.separation <= 0 for one in made[kept])
        if is_noise or (whole >= parts and last[kept] is not merge):
            best[kept], chosen[kept] = whole, made[kept]
        else:
            best[kept], chosen[kept] = parts, chosen[kept] + chosen[gone]
        chosen[gone] = []
    return [merge for own in chosen for merge in own]


def _level(merges: list[Merge], pieces: np.ndarray, votes: Votes, points: np.ndarray) -> Level:
    owner = np.arange(pieces.max() + 1)
    inner = np.zeros(len(owner))
    for merge in merges:
        owner[owner == merge.gone] = merge.kept
        inner[merge.kept] = max(inner[merge.kept], inner[merge.gone], merge.separation)
    labels = renumbered(owner[pieces])
    of_piece = labels[np.unique(pieces, return_index=True)[1]]
    inner = inner[owner[np.unique(of_piece, return_index=True)[1]]]
    within = np.bincount(of_piece, spreads(pieces, points))
    between = 1 - within / np.maximum(spreads(labels, points), 1e-12)
    together, sizes = votes.with_own_group(labels), np.bincount(labels)
    of_clusters = np.c_[np.log1p(inner), sizes**-0.5, ceilings(inner, between)]
    evidence = np.c_[together, margins(labels, points), of_clusters[labels]]
    return Level(labels, evidence, np.bincount(labels, together) / sizes, inner)


def _pieces(votes: Votes, wanted: int) -> np.ndarray:
    # Twice as many as are wanted, so that the separations choose the splits, not the votes alone.
    linked = link(
        votes, votes.pieces(), down_to=ALWAYS_TOGETHER, fewest=2 * wanted, most=MOST_PIECES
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
