"""Names from a user's own types: those of a marker list, or of a labelled reference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sczoo.clusters.naming.namer import RULE_VERSION, Markers, Namer, Shown, SuggestedName
from sczoo.clusters.naming.symbols import gene_keys
from sczoo.errors import SczooError
from sczoo.hashing import hash_json
from sczoo_datasets import Dataset
from sczoo_metrics.contrasts import Contrasts
from sczoo_metrics.naming import (
    Scores,
    best_positive,
    likeness,
    median_of_others,
    specific_genes,
    strength,
    votes,
)
from sczoo_metrics.normalising import Normalised

REFERENCE_MARKERS = 20
# Below these, a cluster is taken for a neighbour of the type, which the source lacks.
LEAST_FIT_TO_LIST = 0.6
LEAST_FIT_TO_REFERENCE = 0.7
# So it is if another cluster is clearly more like the type.
LEAST_SHARE_OF_BEST_LIKENESS = 0.85


class ListNamer(Namer):
    """A cluster gets its best type as the user wrote it, if it has that type's genes in full."""

    least_fit = LEAST_FIT_TO_LIST

    def __init__(self, source: str, markers: Markers, gene_names: np.ndarray) -> None:
        self.source, self.markers, self.gene_names = source, markers, gene_names
        entries = markers.weights.tocoo()
        listed = np.array([*entries.coords, entries.data]).tolist()
        content = [RULE_VERSION, source, markers.types, listed, list(gene_names)]
        self.content_hash = hash_json(content)[:20]

    def _fits(self, contrasts: Contrasts, rise: np.ndarray, best: np.ndarray) -> np.ndarray:
        """From 0 to about 1, for each cluster and its best type."""
        return strength(rise, self.markers.weights)[np.arange(len(best)), best]

    def _names(
        self, contrasts: Contrasts, children: Sequence[Sequence[SuggestedName]]
    ) -> list[SuggestedName]:
        types, weights = self.markers.types, self.markers.weights
        shown = Shown.of(contrasts)
        scores, sizes = Scores.of(shown.rise, weights), np.diff(weights.indptr)
        shares, best = votes(scores.z), scores.z.argmax(axis=1)
        fits = self._fits(contrasts, shown.rise, best)
        names = []
        for row, at in enumerate(best):
            z, own = scores.z[row], weights[[at]].toarray()[0]
            # One gene scores high by luck far more often than ten do, so it sets no bar for them.
            chance = scores.chance[row, sizes >= sizes[at]].max()
            genes = self._genes_for(shown, row, own)
            if z[at] < chance or len(genes) < (2 if (own > 0).sum() > 2 else 1):
                names.append(SuggestedName())
                continue
            if fits[row] < self.least_fit:
                names.append(SuggestedName(runner_up=types[at]))
                continue
            second = best_positive(z, 2)[1:]
            rival = weights[second[z[second] > chance]].sum(axis=0)
            is_foreign = (own < 0) | ((own == 0) & (rival > 0))
            names.append(
                SuggestedName(
                    name=types[at],
                    support=round(shares[row, at], 3),
                    runner_up=next((types[other] for other in second), None),
                    genes=genes,
                    genes_against=self._genes_against(shown, row, is_foreign, own > 0),
                )
            )
        return names


@dataclass(frozen=True, eq=False)
class Reference:
    """Labelled cells, with each type against the others. Its `genes` have their symbols."""

    name: str
    genes: pd.DataFrame
    contrasts: Contrasts

    @classmethod
    def of(cls, dataset: Dataset, genes: pd.DataFrame) -> "Reference":
        cells = dataset.cells
        if "label" not in cells or cells["label"].nunique() < 2:
            raise SczooError(
                f"The reference {dataset.name} needs labels of at least two cell types. "
                "Name their column, or file, with --reference-labels."
            )
        values = Normalised(dataset.matrix, dataset.values)
        return cls(dataset.name, genes, Contrasts.of(values, cells["label"], cells.get("batch")))


class ReferenceNamer(ListNamer):
    """The list is each type's most specific genes, among those that both datasets have."""

    least_fit = LEAST_FIT_TO_REFERENCE

    def __init__(self, reference: Reference, genes: pd.DataFrame, gene_names: np.ndarray) -> None:
        keys, known = gene_keys(genes), reference.contrasts
        shared = keys.merge(gene_keys(reference.genes), on="gene", suffixes=("", "_known"))
        shared = shared.drop_duplicates("column")
        self._columns, theirs = (shared[name].to_numpy(int) for name in ("column", "column_known"))
        types = known.groups.astype(str)
        rows = [
            (name, gene, 1)
            for name, scores in zip(types, known.specificity[:, theirs], strict=True)
            for gene in shared["gene"].iloc[best_positive(scores, REFERENCE_MARKERS)]
        ]
        table = pd.DataFrame(rows, columns=["type", "gene", "weight"])
        markers = Markers.matched(table, keys, len(genes))
        super().__init__(f"the labelled cells of {reference.name}", markers, gene_names)
        self._profiles = known.mean_inside[types.get_indexer(markers.types)][:, theirs]
        self.content_hash = hash_json([self.content_hash, round(self._profiles.sum(), 1)])[:20]

    def _fits(self, contrasts: Contrasts, rise: np.ndarray, best: np.ndarray) -> np.ndarray:
        """A reference also shows whether the type has the cluster's own markers."""
        means = contrasts.mean_inside[:, self._columns]
        others, weights = median_of_others(means), self.markers.weights[:, self._columns]
        means_shown = np.where(rise[:, self._columns] > 0, means, 0)
        alike = [
            likeness(
                means[row],
                self._profiles[at],
                specific_genes(means_shown[row], others[row], REFERENCE_MARKERS),
                weights[[at]].indices,
            )
            for row, at in enumerate(best)
        ]
        most_alike = pd.Series(alike).groupby(best).transform("max").to_numpy()
        is_close = alike >= LEAST_SHARE_OF_BEST_LIKENESS * most_alike
        return is_close * np.sqrt(super()._fits(contrasts, rise, best) * alike)
