"""Whether a cluster is something other than a cell type, told from the other clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.optimize import nnls

Kind = Literal["damaged cells", "doublets", "empty droplets", "cycling cells", "shallow cells"]

# A gene is a group's own if it is this many times the level expected, and so many errors above it.
LEAST_FOLD, LEAST_Z = 2, 4
FEW_GENES, MANY_GENES = 2, 5
LEAST_MITOCHONDRIAL, MITOCHONDRIAL_FOLD, MOST_GENES_OF_DAMAGE = 0.15, 2.5, 10
SHALLOW = 0.5
# Of the summed depth of its two parents, and of each parent's alone.
DOUBLET_DEPTH, DOUBLET_PART = 0.75, 0.5
CYCLE_GENES_READ, LEAST_CYCLE_SHARE = 20, 0.5


@dataclass(frozen=True, eq=False)
class Group:
    """Some cells: the `CommonSpace.sums` over them, and their median cell's measures."""

    name: str
    size: int
    weight: float
    levels: np.ndarray
    squares: np.ndarray
    depth: float
    mitochondrial: float

    @cached_property
    def mean(self) -> np.ndarray:
        return self.levels / self.weight

    @cached_property
    def error(self) -> np.ndarray:
        """The variance of `mean`."""
        return (self.squares / self.weight - self.mean**2).clip(0) / max(self.size - 1, 1)


@dataclass(frozen=True)
class Artefact:
    """`like` names the groups that explain it, and `genes` are the columns that give it away."""

    kind: Kind
    like: Sequence[str] = ()
    genes: Sequence[int] = ()


def _mixture(group: Group, parts: Sequence[Group]) -> tuple[np.ndarray, float]:
    """The share of the group's counts from each part that fits best, and the misfit."""
    means = np.array([part.mean for part in parts]).T
    scale = 1 / np.sqrt(group.mean + means.mean(axis=1) + 1e-9)
    return nnls(means * scale[:, None], group.mean * scale)


def _own_genes(group: Group, parts: Sequence[Group]) -> np.ndarray:
    """Those that no mixture of the parts explains, the surest first."""
    shares = _mixture(group, parts)[0]
    shares /= shares.sum() or 1
    expected = shares @ [part.mean for part in parts]
    errors = group.error + shares**2 @ [part.error for part in parts]
    z = (group.mean - expected) / np.sqrt(errors + 1e-12)
    own = np.flatnonzero((group.mean > LEAST_FOLD * expected) & (z > LEAST_Z))
    return own[np.argsort(-z[own], kind="stable")]


def _nearest(group: Group, others: Sequence[Group]) -> Group:
    return min(others, key=lambda other: np.square(np.sqrt(group.mean) - np.sqrt(other.mean)).sum())


def find_artefact(
    group: Group, others: Sequence[Group], is_mitochondrial: np.ndarray, is_of_cycle: np.ndarray
) -> Artefact | None:
    """`others` hold all other cells. The masks are over the genes of the groups' sums."""
    if not others:
        return None
    return (
        _damage(group, others, is_mitochondrial)
        or _doublets(group, others)
        or _lack_of_depth(group, others)
        or _cycle(group, others, is_of_cycle)
    )


def _damage(group: Group, others: Sequence[Group], is_mitochondrial: np.ndarray) -> Artefact | None:
    """Heart and kidney cells have many mitochondria too, but also many genes of their own."""
    healthy = [
        one for one in others if MITOCHONDRIAL_FOLD * one.mitochondrial < group.mitochondrial
    ]
    if not (healthy and group.mitochondrial >= LEAST_MITOCHONDRIAL):
        return None
    own = _own_genes(group, healthy)
    is_damaged = (~is_mitochondrial[own]).sum() <= MOST_GENES_OF_DAMAGE
    return Artefact("damaged cells", genes=own.tolist()) if is_damaged else None


def _doublets(group: Group, others: Sequence[Group]) -> Artefact | None:
    """A stage between two types also mixes their genes, but has the counts of one cell."""
    singles = [one for one in others if one.size > group.size and one.depth < group.depth]
    if len(singles) < 2:
        return None
    pair = [singles[place] for place in np.argsort(-_mixture(group, singles)[0])[:2]]
    shares, depths = _mixture(group, pair)[0], np.array([one.depth for one in pair])
    if group.depth < DOUBLET_DEPTH * depths.sum():
        return None
    if (shares * group.depth < DOUBLET_PART * depths * shares.sum()).any():
        return None
    unexplained = _own_genes(group, pair)
    beyond = [
        np.setdiff1d(_own_genes(group, [one]), unexplained, assume_unique=True) for one in pair
    ]
    fewest = min(map(len, beyond))
    if fewest < MANY_GENES or len(unexplained) > max(FEW_GENES, fewest / 5):
        return None
    genes = [gene for own in beyond[::-1] for gene in own[:2].tolist()]
    return Artefact("doublets", [one.name for one in pair], genes)


def _lack_of_depth(group: Group, others: Sequence[Group]) -> Artefact | None:
    """Empty droplets hold a little of all cells' RNA, and shallow cells that of one cluster."""
    deeper = [one for one in others if group.depth < SHALLOW * one.depth]
    if not deeper or len(_own_genes(group, deeper)) > FEW_GENES:
        return None
    nearest = _nearest(group, deeper)
    if len(_own_genes(group, [nearest])) >= MANY_GENES:
        return Artefact("empty droplets")
    is_alike = len(_own_genes(nearest, [group])) < MANY_GENES
    return Artefact("shallow cells", [nearest.name]) if is_alike else None


def _cycle(group: Group, others: Sequence[Group], is_of_cycle: np.ndarray) -> Artefact | None:
    """Dividing progenitors are a type: they lack the genes of the cells that they become."""
    nearest = _nearest(group, others)
    own = _own_genes(group, [nearest])[:CYCLE_GENES_READ]
    if is_of_cycle[own].sum() < max(MANY_GENES, LEAST_CYCLE_SHARE * len(own)):
        return None
    if len(_own_genes(nearest, [group])) > is_of_cycle[_own_genes(group, [nearest])].sum():
        return None
    return Artefact("cycling cells", [nearest.name], own[is_of_cycle[own]].tolist())
