"""What every source of names shares: markers matched to a dataset, and names along a tree."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import sparse

from sczoo.clusters.naming.symbols import HOUSEKEEPING, gene_key
from sczoo_metrics.contrasts import LEAST_SHARE, Contrasts
from sczoo_metrics.naming import best_positive, rises, specific_genes

UNKNOWN = "unknown"
MOST_GENES_FOR = 8
MOST_GENES_AGAINST = 3
CLEAR_SHARE = 0.25
# Raise this when the rule changes; stored clusters are then named again.
RULE_VERSION = 4


class SuggestedName(BaseModel, frozen=True):
    """A cluster's name. It is stored, so add only fields with defaults.

    Attributes:
        genes: those that speak for the name, the strongest first.
        runner_up: the type with the most votes that is neither the name nor broader than it.
        ontology_id: its term of the Cell Ontology. A user's own names have none.
        support: its share of the votes.
        genes_against: other types' genes that the cluster has, and its own that it lacks, as
            `no CD4`.
        conflict: the name of the cluster's parent, if the two disagree.
        sibling_gene: tells the cluster from the others of its name.
    """

    name: str = UNKNOWN
    genes: list[str] = []
    runner_up: str | None = None
    ontology_id: str | None = None
    support: float | None = None
    genes_against: list[str] = []
    conflict: str | None = None
    sibling_gene: str | None = None

    @property
    def label(self) -> str:
        """For a legend or a heading: `T cell (CCR7)`."""
        return f"{self.name} ({self.sibling_gene})" if self.sibling_gene else self.name


@dataclass(frozen=True, eq=False)
class Markers:
    """The `types` that have genes in a dataset, and their `weights`: types x its genes."""

    types: list[str]
    weights: sparse.csr_array

    @classmethod
    def matched(
        cls, rows: pd.DataFrame, keys: pd.DataFrame, n_genes: int, fewest: int = 1
    ) -> "Markers":
        """Join rows of `type`, `gene` and `weight` to a dataset's `gene_keys`."""
        found = rows.merge(keys, on="gene").drop_duplicates(["type", "column"])
        present = found["gene"].where(found["weight"] > 0).groupby(found["type"])
        found = found[present.transform("nunique") >= fewest]
        codes, types = pd.factorize(found["type"], sort=True)
        entries = found["weight"].to_numpy(float), (codes, found["column"].to_numpy(int))
        return cls(list(types), sparse.csr_array(entries, shape=(len(types), n_genes)))


@dataclass(frozen=True, eq=False)
class Shown:
    """What each cluster shows of each gene.

    Attributes:
        marks: the `rise`, where that is at least half of the cluster's mean.
        lacks: the highest share of any cluster, where that is clear and this one's is slight.
    """

    rise: np.ndarray
    marks: np.ndarray
    lacks: np.ndarray

    @classmethod
    def of(cls, contrasts: Contrasts) -> "Shown":
        means, shares = contrasts.mean_inside, contrasts.share_inside
        rise, most = rises(means, shares), shares.max(axis=0)
        lacks = np.where((shares < LEAST_SHARE) & (most >= CLEAR_SHARE), most, 0)
        return cls(rise, rise * (2 * rise >= means), lacks)


class Namer(ABC):
    """Names the clusters of one dataset. `source` completes "The names are from"."""

    source: str
    content_hash: str
    gene_names: np.ndarray

    @abstractmethod
    def _names(
        self, contrasts: Contrasts, children: Sequence[Sequence[SuggestedName]]
    ) -> list[SuggestedName]:
        """Each cluster's name, which takes in those of its children where a source can."""

    def _agree(self, child: SuggestedName, parent: SuggestedName) -> bool:
        return child.name == parent.name

    def suggest(self, contrasts: Contrasts) -> list[SuggestedName]:
        return self.suggest_tree([contrasts], [])[0]

    def suggest_tree(
        self, levels: Sequence[Contrasts], parents: Sequence[Sequence[int]]
    ) -> list[list[SuggestedName]]:
        """Name nested levels, the coarsest first. Their middle one is named as if it were alone.

        `parents[i]` has, for each cluster of level i + 1, the row of its parent in level i. A
        cluster that is the same at two levels has one name.
        """
        middle = len(levels) // 2
        names = {middle: self._names(levels[middle], [()] * len(levels[middle].groups))}
        for at in reversed(range(middle)):
            children: list[list[SuggestedName]] = [[] for _ in levels[at].groups]
            for child, parent in zip(names[at + 1], parents[at], strict=True):
                children[parent].append(child)
            pairs = zip(self._names(levels[at], children), children, strict=True)
            names[at] = [below[0] if len(below) == 1 else own for own, below in pairs]
        for at in range(middle + 1, len(levels)):
            above, sizes = parents[at - 1], np.bincount(parents[at - 1])
            alone = zip(self._names(levels[at], [()] * len(above)), above, strict=True)
            names[at] = [names[at - 1][up] if sizes[up] == 1 else own for own, up in alone]
        for at, above in enumerate(parents, start=1):
            names[at] = [
                self._with_conflict(own, names[at - 1][parent])
                for own, parent in zip(names[at], above, strict=True)
            ]
        return [self._told_apart(names[at], level) for at, level in enumerate(levels)]

    def _with_conflict(self, child: SuggestedName, parent: SuggestedName) -> SuggestedName:
        if UNKNOWN in (child.name, parent.name) or self._agree(child, parent):
            return child
        return child.model_copy(update={"conflict": parent.name})

    def _told_apart(self, names: list[SuggestedName], level: Contrasts) -> list[SuggestedName]:
        means, told = level.mean_inside, list(names)
        for row, own in enumerate(names):
            if twins := [at for at, one in enumerate(names) if one.name == own.name and at != row]:
                is_highest = means[row] > means[twins].max(axis=0)
                is_out = (
                    ~is_highest | self._is_housekeeping | (level.share_inside[row] < LEAST_SHARE)
                )
                for gene in specific_genes(means[row] * ~is_out, means[twins].mean(axis=0), 1):
                    told[row] = own.model_copy(update={"sibling_gene": str(self.gene_names[gene])})
        return told

    @cached_property
    def _is_housekeeping(self) -> np.ndarray:
        return np.array([bool(HOUSEKEEPING.fullmatch(gene_key(gene))) for gene in self.gene_names])

    def _genes_for(self, shown: Shown, row: int, weights: np.ndarray) -> list[str]:
        return self.gene_names[best_positive(weights * shown.rise[row], MOST_GENES_FOR)].tolist()

    def _genes_against(
        self, shown: Shown, row: int, foreign: np.ndarray, expected: np.ndarray
    ) -> list[str]:
        """The `foreign` genes that mark the cluster, and the `expected` ones that it lacks."""
        there, missing = (
            self.gene_names[best_positive(scores, MOST_GENES_AGAINST)]
            for scores in (foreign * shown.marks[row], expected * shown.lacks[row])
        )
        return [*map(str, there), *(f"no {gene}" for gene in missing)]
