"""Names from a user's own types: those of a marker list, or of a labelled reference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sczoo.clusters.naming.namer import (
    CLEAR_SHARE,
    RULE_VERSION,
    Markers,
    Namer,
    Shown,
    SuggestedName,
)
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
# As a share of the cluster's mean: the other clusters then have a third of it, or less.
CLEAR_RISE = 0.75
# If the best type does not fit, one with this share of the votes may still give its name.
LEAST_SUPPORT = 0.05
# Among more types, a few clear genes are met by chance.
MOST_TYPES_OF_A_SHORT_LIST = 30
# Below these, a cluster is taken for a neighbour of the type, which the source lacks. A list's
# bar goes by its number of genes: the more there are, the more of them a neighbour shares.
LEAST_FIT_TO_LIST = {3: 0.4, 15: 0.75}
LEAST_FIT_TO_REFERENCE = 0.7
# So it is if another cluster is clearly more like the type.
LEAST_SHARE_OF_BEST_LIKENESS = 0.85


class ListNamer(Namer):
    """A cluster gets its best type as the user wrote it, if it has that type's genes in full."""

    def __init__(self, source: str, markers: Markers, gene_names: np.ndarray) -> None:
        self.source, self.markers, self.gene_names = source, markers, gene_names
        entries = markers.weights.tocoo()
        listed = np.array([*entries.coords, entries.data]).tolist()
        content = [RULE_VERSION, source, markers.types, listed, list(gene_names)]
        self.content_hash = hash_json(content)[:20]

    def _fits(self, contrasts: Contrasts, rise: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Clusters x types: whether the cluster is the type itself, and no neighbour of it."""
        sizes, bars = (self.markers.weights > 0).sum(axis=1), LEAST_FIT_TO_LIST
        least = np.interp(sizes, list(bars), list(bars.values()))
        return strength(rise, self.markers.weights) >= least

    def _names(
        self, contrasts: Contrasts, children: Sequence[Sequence[SuggestedName]]
    ) -> list[SuggestedName]:
        types, weights, shown = self.markers.types, self.markers.weights, Shown.of(contrasts)
        scores, present = Scores.of(shown.rise, weights), (weights > 0).astype(int).T
        sizes, risen = present.sum(axis=0), (shown.rise > 0) @ present
        # One or two genes can seldom beat the luckiest of all shuffles, however clear they are.
        is_clear = (shown.rise >= CLEAR_RISE * contrasts.mean_inside) & (shown.rise > 0)
        is_clear &= ~(contrasts.share_inside < CLEAR_SHARE)
        is_credible = scores.z > scores.chance.max(axis=1, keepdims=True)
        if len(types) <= MOST_TYPES_OF_A_SHORT_LIST:
            is_credible |= 2 * (is_clear @ present) > sizes
        credible = scores.z * is_credible * (risen >= np.where(sizes > 2, 2, 1))
        voted = votes(scores.z)
        fitting = credible * self._fits(contrasts, shown.rise, scores.z) * (voted >= LEAST_SUPPORT)
        names = []
        for row, shares in enumerate(voted):
            at = int(fitting[row].argmax())
            is_named = fitting[row, at] > 0
            rivals = [i for i in best_positive(scores.z[row], 2) if i != at or not is_named][:1]
            if not is_named:
                nearest = (types[other] for other in rivals if credible[row, other] > 0)
                names.append(SuggestedName(runner_up=next(nearest, None)))
                continue
            own, rival = (
                weights[[at]].toarray()[0],
                (np.sign(credible[row, rivals]) @ weights[rivals]),
            )
            is_foreign = (own < 0) | ((own == 0) & (rival > 0))
            names.append(
                SuggestedName(
                    name=types[at],
                    support=round(shares[at], 3),
                    runner_up=next((types[other] for other in rivals), None),
                    genes=self._genes_for(shown, row, own),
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

    def _fits(self, contrasts: Contrasts, rise: np.ndarray, z: np.ndarray) -> np.ndarray:
        """A reference also shows whether a cluster's best type has the cluster's own markers."""
        means, best = contrasts.mean_inside[:, self._columns], z.argmax(axis=1)
        others, weights = median_of_others(means), self.markers.weights[:, self._columns]
        risen = means * (rise[:, self._columns] > 0)
        alike = np.zeros_like(z)
        for row, at in enumerate(best):
            own = specific_genes(risen[row], others[row], REFERENCE_MARKERS)
            alike[row, at] = likeness(means[row], self._profiles[at], own, weights[[at]].indices)
        fit = np.sqrt(strength(rise, self.markers.weights) * alike)
        is_close = alike >= LEAST_SHARE_OF_BEST_LIKENESS * alike.max(axis=0)
        return is_close & (fit >= LEAST_FIT_TO_REFERENCE)
