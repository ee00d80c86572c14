"""How well a clustering or a classification agrees with the true types.

scikit-learn has ARI, NMI and F1 too, but importing it adds a second, which is a quarter or more of
a short `sczoo run`. The tests hold these to its values.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching


@dataclass(frozen=True)
class Contingency:
    """Counts of cells by type (rows) and cluster (columns)."""

    counts: sparse.csr_array
    types: np.ndarray
    clusters: np.ndarray

    @property
    def type_sizes(self) -> np.ndarray:
        return self.counts.sum(axis=1)

    @property
    def cluster_sizes(self) -> np.ndarray:
        return self.counts.sum(axis=0)


def contingency(truth: ArrayLike, predicted: ArrayLike) -> Contingency:
    rows, types = pd.factorize(pd.Series(truth).to_numpy(), sort=True)
    columns, clusters = pd.factorize(pd.Series(predicted).to_numpy(), sort=True)
    if len(rows) != len(columns) or len(rows) == 0:
        raise ValueError(
            f"truth and predicted must label the same cells, at least one; "
            f"got {len(rows)} and {len(columns)} labels."
        )
    if min(rows.min(), columns.min()) < 0:
        raise ValueError("truth and predicted must hold no missing label.")
    counts = sparse.csr_array((np.ones(len(rows), dtype=np.int64), (rows, columns)))
    return Contingency(counts, np.asarray(types), np.asarray(clusters))


def _match(table: Contingency) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The rows and columns of the best one-to-one matching, with each pair's cells and F1.

    Of the matchings with the most cells it takes the one with the best F1, so that neither score
    depends on the order of the cells or on what the types and clusters are called. Only pairs
    that share a cell are held, so memory grows with the cells and not as types x clusters.
    """
    pairs = table.counts.tocoo()
    f1 = 2 * pairs.data / (table.type_sizes[pairs.row] + table.cluster_sizes[pairs.col])
    # Any sum of these F1 terms stays below 1, so they only ever break ties.
    gains = pairs.data + f1 / (min(pairs.shape) + 1)
    fewer, more = pairs.coords if pairs.shape[0] <= pairs.shape[1] else pairs.coords[::-1]
    # The solver leaves none of the fewer unmatched, so each also gets a partner that gains nothing.
    edges = sparse.csr_array((1 + gains, (fewer, more)))
    spares = sparse.eye_array(edges.shape[0], format="csr")
    _, partners = min_weight_full_bipartite_matching(sparse.hstack([edges, spares]), maximize=True)
    chosen = partners[fewer] == more
    return pairs.row[chosen], pairs.col[chosen], pairs.data[chosen], f1[chosen]


def best_mapping(truth: ArrayLike, predicted: ArrayLike) -> dict[object, object]:
    """The type matched to each cluster. Surplus clusters, and those sharing no cell, have none.

    Args:
        truth: each cell's true type.
        predicted: each cell's cluster.
    """
    table = contingency(truth, predicted)
    rows, columns, _, _ = _match(table)
    return dict(zip(table.clusters[columns].tolist(), table.types[rows].tolist(), strict=True))


def entropy(sizes: np.ndarray) -> float:
    shares = sizes[sizes > 0] / sizes.sum()
    return -(shares * np.log(shares)).sum()


def _nmi(table: Contingency) -> float:
    entropies = entropy(table.type_sizes) + entropy(table.cluster_sizes)
    if entropies == 0:
        return 1.0
    return float(np.clip(2 * (entropies - entropy(table.counts.data)) / entropies, 0, 1))


def _ari(table: Contingency) -> float:
    def pairs(sizes: np.ndarray) -> int:
        return int((sizes * (sizes - 1) // 2).sum())

    both, in_types = pairs(table.counts.data), pairs(table.type_sizes)
    in_clusters, total = pairs(table.cluster_sizes), pairs(table.type_sizes.sum(keepdims=True))
    chance = 2 * in_types * in_clusters
    span = (in_types + in_clusters) * total - chance
    return (2 * both * total - chance) / span if span else 1.0


def adjusted_rand_index(first: ArrayLike, second: ArrayLike) -> float:
    """How alike two groupings are: 1 if they are the same, and 0 by chance.

    Args:
        first: each cell's group.
        second: each cell's group in the other grouping.
    """
    return _ari(contingency(first, second))


def clustering_scores(truth: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """`acc`, `nmi`, `ari` and macro `f1`, as fractions.

    ACC and F1 match clusters to types one to one; a cell of an unmatched cluster is wrong for ACC
    and a miss for F1. NMI (arithmetic mean of the entropies) and ARI use the clusters as they are.

    Args:
        truth: each cell's true type.
        predicted: each cell's cluster.
    """
    table = contingency(truth, predicted)
    _, _, shared, f1 = _match(table)
    return {
        "acc": float(shared.sum() / table.counts.sum()),
        "nmi": _nmi(table),
        "ari": _ari(table),
        "f1": float(f1.sum() / len(table.types)),
    }


def classification_scores(truth: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """`acc`, and `f1` averaged over the true types.

    Args:
        truth: each cell's true type.
        predicted: each cell's predicted type.
    """
    table = contingency(truth, predicted)
    pairs = table.counts.tocoo()
    is_right = pd.Index(table.clusters).get_indexer(table.types)[pairs.row] == pairs.col
    rows, columns, right = pairs.row[is_right], pairs.col[is_right], pairs.data[is_right]
    f1 = 2 * right / (table.type_sizes[rows] + table.cluster_sizes[columns])
    return {
        "acc": float(right.sum() / table.counts.sum()),
        "f1": float(f1.sum() / len(table.types)),
    }


def best_f1(is_of_type: ArrayLike, predicted: ArrayLike) -> float:
    """The F1 of the cluster that matches one type best."""
    clusters = pd.Series(np.asarray(is_of_type)).groupby(np.asarray(predicted))
    return float((2 * clusters.sum() / (clusters.size() + clusters.sum().sum())).max())
