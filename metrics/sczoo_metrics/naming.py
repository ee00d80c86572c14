"""How well the markers of known cell types fit each cluster. Arrays have a row for each cluster."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sczoo_metrics.contrasts import LEAST_SHARE, specific_rise

# Below 1, so that the genes of a lineage still count where every cluster is of that lineage.
SUBTRACTED = 0.75
SHUFFLES = 100
VOTE_POWER = 8
# A vote for `neuron` says next to nothing against any one kind of neuron.
ABSTAINING = 0.99
MOST_WEIGHT_ALONE = 0.75


def median_of_others(means: np.ndarray) -> np.ndarray:
    """For each row, the median of all the other rows; 0 if there are none."""
    if len(means) < 2:
        return np.zeros_like(means)
    ordered = np.sort(means, axis=0)
    lower, upper = (
        np.where(means > ordered[middle], ordered[middle], ordered[middle + 1])
        for middle in ((len(means) - 2) // 2, (len(means) - 1) // 2)
    )
    return (lower + upper) / 2


def rises(means: np.ndarray, shares: np.ndarray, subtracted: float = SUBTRACTED) -> np.ndarray:
    """How far each gene stands above its usual level; 0 if few of the cluster's cells have it."""
    above = np.maximum(means - subtracted * median_of_others(means), 0)
    return np.where(shares < LEAST_SHARE, 0, above)


@dataclass(frozen=True, eq=False)
class Scores:
    """Clusters x types: `z`, and the highest z that `chance` gave in shuffles of the genes."""

    z: np.ndarray
    chance: np.ndarray

    @classmethod
    def of(cls, rise: np.ndarray, weights: sparse.csr_array, shuffles: int = SHUFFLES) -> "Scores":
        """`weights` is types x genes, and negative for a gene that a type lacks."""
        evidence = np.sqrt(rise)
        evidence -= evidence.mean(axis=1, keepdims=True)
        evidence /= np.maximum(evidence.std(axis=1, keepdims=True), 1e-12)
        by_gene = np.ascontiguousarray(evidence.T)
        listed = np.unique(weights.indices)
        unit = unit_weights(weights)[:, listed]
        random = np.random.default_rng(0)
        chance = np.zeros((weights.shape[0], len(rise)))
        for _ in range(shuffles):
            drawn = random.choice(len(by_gene), len(listed), replace=False)
            np.maximum(chance, unit @ by_gene[drawn], out=chance)
        return cls((unit @ by_gene[listed]).T, chance.T)


def unit_weights(weights: sparse.csr_array) -> sparse.csr_array:
    """Scaled so that each type's sum over random, standardised genes has a variance of 1."""
    variance = weights.power(2).sum(axis=1) - weights.sum(axis=1) ** 2 / weights.shape[1]
    return (sparse.diags_array(1 / np.sqrt(np.maximum(variance, 1e-9))) @ weights).tocsr()


def votes(z: np.ndarray, prior: np.ndarray | float = 1) -> np.ndarray:
    """Each cluster's one vote, shared among the types. Nearly all of it goes to the best few."""
    raw = prior * np.maximum(z, 0) ** VOTE_POWER
    return raw / np.maximum(raw.sum(axis=1, keepdims=True), 1e-300)


def blended(compared: np.ndarray, alone: np.ndarray) -> np.ndarray:
    """The votes on a cluster against the others, mixed with those on it alone.

    Among clusters of one lineage, what sets one apart is often a neighbour's stray RNA. So the
    votes on it alone count as far as the other clusters get the same ones.
    """
    shared = np.minimum(alone, median_of_others(alone)).sum(axis=1, keepdims=True)
    return compared + MOST_WEIGHT_ALONE * shared * (alone - compared)


def support(shares: np.ndarray, is_a: np.ndarray) -> np.ndarray:
    """The share of the votes on each term and its descendants. Those on its ancestors abstain.

    `is_a[i, j]` says that term i is term j, or a descendant of it.
    """
    on_ancestors = shares @ is_a.T - shares
    return np.minimum(shares @ is_a / (1 - ABSTAINING * on_ancestors), 1)


def strength(rise: np.ndarray, weights: sparse.csr_array) -> np.ndarray:
    """The mean rise of each type's genes less that of those it lacks, as a share of its highest."""
    has, lacks = (
        rise @ side.T / np.maximum(side.sum(axis=1), 1) for side in (weights > 0, weights < 0)
    )
    net = np.maximum(has - lacks, 0)
    return net / np.maximum(net.max(axis=0), 1e-12)


def likeness(
    cluster: np.ndarray, known: np.ndarray, cluster_genes: np.ndarray, known_genes: np.ndarray
) -> float:
    """How fully two mean profiles have each other's markers: 1 if alike, at any depth of each."""
    there, back = (
        np.maximum(one[genes], 0).sum() / max(other[genes].sum(), 1e-12)
        for one, other, genes in ((cluster, known, known_genes), (known, cluster, cluster_genes))
    )
    return float(np.sqrt(there * back))


def specific_genes(means: np.ndarray, others: np.ndarray, most: int) -> np.ndarray:
    """The genes in which one profile stands furthest and most purely above another, best first."""
    return best_positive(np.where(means > 0, specific_rise(means, others), 0), most)


def best_positive(scores: np.ndarray, most: int) -> np.ndarray:
    positive = np.flatnonzero(scores > 0)
    return positive[np.argsort(-scores[positive], kind="stable")[:most]]
