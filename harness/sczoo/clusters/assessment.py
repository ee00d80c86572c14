"""What speaks for a consensus and for each of its members, without true labels.

It is stored as the run's `info.json`, so add only fields with defaults.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from pydantic import BaseModel

from sczoo.clusters.expression import Expression
from sczoo.clusters.names import Namer, SuggestedName
from sczoo.clusters.sweep.criteria import MARKERS
from sczoo.contract import MAIN_LABELLING
from sczoo.results.runs import Run, StoredDataset
from sczoo_metrics.agreement import adjusted_rand_index
from sczoo_metrics.coassociation import best_overlaps
from sczoo_metrics.cohesion import silhouettes
from sczoo_metrics.combination import LEAST_SEPARATION, Combination
from sczoo_metrics.confounding import batch_dependence, depth_dependence, own_batches

STORED_MARKERS = 10


class MemberEvidence(BaseModel, frozen=True):
    """Of a method's labelling `cluster`: means over its seeds, or one seed's `coherence`."""

    title: str
    n_clusters: float
    stability: float | None
    agreement: float | None
    coherence: float | None
    silhouette: float | None


class MarkerGene(BaseModel, frozen=True):
    """Scaled values have no fold change and no shares."""

    gene_name: str
    log2_fold_change: float | None
    share_inside: float | None
    share_outside: float | None
    p_adjusted: float


class Cluster(BaseModel, frozen=True):
    """One of the consensus's clusters.

    Attributes:
        found_by: each member's best Jaccard index with it; `stability` is their mean.
        own_batch: the batch that nearly all of its cells are from, if there is one.
        depth: its median cell's depth, over that of all cells.
    """

    size: int
    confidence: float
    stability: float
    found_by: dict[str, float]
    own_batch: str | None = None
    depth: float | None = None
    markers: list[MarkerGene] = []
    suggestion: SuggestedName | None = None


class Tree(BaseModel, frozen=True):
    """The fine clusters' sizes, the cluster that each ends in, and the merges down to one."""

    sizes: list[int]
    clusters: list[int]
    merges: list[tuple[int, int, float]]


class Assessment(BaseModel, frozen=True):
    """`is_given` says that the number of clusters was not estimated, and `is_calibrated` that the
    confidences are probabilities. `representatives` is the most cells that a member clustered in
    place of all, if any did.
    """

    is_given: bool
    threshold: float
    alternatives: list[int]
    clusters: list[Cluster]
    members: list[MemberEvidence]
    tree: Tree
    batch_dependence: float | None
    depth_dependence: float | None
    name_source: str = ""
    is_calibrated: bool = False
    representatives: int | None = None


def _mean(values: Sequence[float]) -> float | None:
    known = [value for value in values if not np.isnan(value)]
    return float(np.mean(known)) if known else None


@dataclass(frozen=True, eq=False)
class Judge:
    """Reads a dataset's expression once, for any number of consensus runs."""

    dataset: StoredDataset
    namer: Namer | None = None

    @cached_property
    def expression(self) -> Expression:
        return Expression(self.dataset)

    def assess(
        self,
        found: Combination,
        tables: Mapping[Run, pd.DataFrame],
        points: np.ndarray,
        *,
        is_given: bool,
    ) -> Assessment:
        labels, hierarchy, values = found.labels, found.hierarchy, self.expression.values
        batches = self.expression.batches
        depth = None if values.is_scaled else values.depths
        sampled = [run.info().get("representatives") for run in tables]
        return Assessment(
            is_given=is_given,
            threshold=LEAST_SEPARATION,
            alternatives=[] if is_given else hierarchy.alternatives(),
            clusters=self._clusters(found, tables, depth),
            members=self._members(tables, points),
            tree=Tree(
                sizes=np.bincount(hierarchy.fine).tolist(),
                clusters=labels[np.unique(hierarchy.fine, return_index=True)[1]].tolist(),
                merges=[(merge.kept, merge.gone, merge.separation) for merge in hierarchy.merges],
            ),
            batch_dependence=None if batches is None else batch_dependence(labels, batches),
            depth_dependence=None if depth is None else depth_dependence(labels, depth),
            is_calibrated=True,
            representatives=max((n for n in sampled if isinstance(n, int)), default=None),
            name_source=f"The names are from {self.namer.source}." if self.namer else "",
        )

    def _clusters(
        self, found: Combination, tables: Mapping[Run, pd.DataFrame], depth: np.ndarray | None
    ) -> list[Cluster]:
        labels, batches = found.labels, self.expression.batches
        overlaps = pd.DataFrame(
            [best_overlaps(labels, [own for _, own in t.items()]) for t in tables.values()]
        )
        by_member = overlaps.groupby([run.series.title for run in tables]).mean()
        contrasts = self.expression.contrasts(labels)
        markers = self.expression.named(contrasts.markers(STORED_MARKERS))
        markers = markers.astype(object).where(markers.notna(), None)
        suggestions = self.namer.suggest(contrasts) if self.namer else None
        own = {} if batches is None else own_batches(labels, batches)
        usual = None if depth is None else np.median(depth)
        return [
            Cluster(
                size=len(rows),
                confidence=found.confidence[rows].mean(),
                stability=by_member[number].mean(),
                found_by=by_member[number].to_dict(),
                own_batch=str(own[number]) if number in own else None,
                depth=None if depth is None else np.median(depth[rows]) / usual,
                markers=markers[markers["group"] == number].to_dict("records"),
                suggestion=suggestions[number] if suggestions else None,
            )
            for number, rows in pd.Series(labels).groupby(labels).indices.items()
        ]

    def _members(
        self, tables: Mapping[Run, pd.DataFrame], points: np.ndarray
    ) -> list[MemberEvidence]:
        labels = {run: table[MAIN_LABELLING] for run, table in tables.items()}
        widths = dict(zip(labels, silhouettes(points, list(labels.values())), strict=True))
        codes = {run: pd.factorize(own)[0] for run, own in labels.items()}
        agreements = [
            ([one.series.title, other.series.title], adjusted_rand_index(codes[one], codes[other]))
            for one, other in combinations(labels, 2)
        ]
        members = []
        for title in sorted({run.series.title for run in labels}):
            runs = [run for run in labels if run.series.title == title]
            among = [(titles.count(title), value) for titles, value in agreements]
            members.append(
                MemberEvidence(
                    title=title,
                    n_clusters=float(np.mean([codes[run].max() + 1 for run in runs])),
                    stability=_mean([value for own, value in among if own == 2]),
                    agreement=_mean([value for own, value in among if own == 1]),
                    coherence=_mean([self._coherence(labels[runs[0]])]),
                    silhouette=_mean([widths[run] for run in runs]),
                )
            )
        return members

    def _coherence(self, labels: pd.Series) -> float:
        markers = self.expression.contrasts(labels).markers(MARKERS)
        return markers.groupby("group")["share_inside"].mean().mean()
