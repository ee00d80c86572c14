"""One clustering as a biologist reads it: its map, its clusters' names and their markers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sczoo.clusters.advice import Recommendation, is_consensus
from sczoo.clusters.expression import Expression, expression_of, genes_by_group, has_markers
from sczoo.clusters.interpretation import Interpretation
from sczoo.clusters.maps import MOST_LAID_OUT, MapKind, Maps, MapSource, sampled_cells
from sczoo.clusters.names import UNKNOWN, SuggestedName
from sczoo.report.advice_tables import short_label
from sczoo.report.figures.layout import Group
from sczoo.report.groups import cluster_groups
from sczoo.results.runs import Run, StoredDataset

MARKERS = 25
TAG_CHARACTERS, LABEL_CHARACTERS = 36, 46


@dataclass(frozen=True)
class MapBasis:
    """What a map is laid out from. `words` complete "a UMAP of"."""

    source: MapSource
    words: str


@dataclass(frozen=True, eq=False)
class ClusterView:
    """
    Attributes:
        types: the dataset's true types, if it has any.
        basis: its own embedding, or that of the dataset's first clustering; None for under 5 cells.
        role: why it is shown, such as `suggested`.
        asked_genes: the columns of the genes that the user named.
    """

    seen: Interpretation
    types: Sequence[Group]
    maps: Maps
    basis: MapBasis | None
    role: str = ""
    asked_genes: Sequence[int] = ()

    @property
    def run(self) -> Run:
        return self.seen.run

    @property
    def dataset(self) -> StoredDataset:
        return self.run.dataset

    @property
    def expression(self) -> Expression:
        return expression_of(self.dataset)

    @property
    def title(self) -> str:
        return self.run.series.title

    @property
    def subject(self) -> str:
        """The title within a sentence."""
        return "the consensus" if self.recommendation else self.title

    @property
    def folder(self) -> str:
        return f"{self.dataset.name}/methods/{self.title}"

    @cached_property
    def recommendation(self) -> Recommendation | None:
        return Recommendation(self.run) if is_consensus(self.run) else None

    @cached_property
    def names(self) -> dict[str, str]:
        """The suggested cell type of each cluster. True labels play no part in it."""
        return self.recommendation.names if self.recommendation else {}

    @cached_property
    def confidence(self) -> np.ndarray | None:
        values = self.run.cell_values()
        return None if values is None or "confidence" not in values else values["confidence"].values

    @cached_property
    def numbered(self) -> list[Group]:
        """The clusters without their suggested names."""
        return cluster_groups(self.seen, self.types)

    @cached_property
    def clusters(self) -> list[Group]:
        """With names, a cluster's `tag` and `label` hold its number and its name."""
        if not self.names:
            return self.numbered
        assert self.recommendation
        clusters = {one.id: one for one in self.recommendation.assessment.clusters}
        return [with_name(group, clusters[group.name].suggestion) for group in self.numbered]

    @property
    def legend_note(self) -> str:
        if self.names:
            return "Names are suggested from the markers."
        if any("→" in group.label for group in self.clusters):
            return "An arrow leads to the true type that a cluster is matched to, one to one."
        return ""

    @cached_property
    def markers(self) -> pd.DataFrame | None:
        """None without gene names, and for one cluster or too many to test."""
        if self.dataset.record.has_gene_names and has_markers(self.seen.labels):
            return self.expression.markers(self.seen.labels, MARKERS)
        return None

    def top_genes(self, count: int) -> dict[Hashable, list[int]]:
        """By cluster, the columns of its best markers. A cluster with none is left out."""
        return {} if self.markers is None else genes_by_group(self.markers, count)

    def map_caption(self, kind: MapKind) -> str:
        assert self.basis
        n_cells = self.dataset.record.n_cells
        shown = len(sampled_cells(n_cells))
        text = f"A {kind} of {self.basis.words}. Near cells are alike; gaps and sizes mean little."
        if shown < n_cells:
            text += f" It shows a random {shown:,} of the {n_cells:,} cells."
        if shown > MOST_LAID_OUT:
            text += (
                f" {MOST_LAID_OUT:,} random cells were laid out, and the others placed among their "
                "nearest neighbours."
            )
        return text


def with_name(group: Group, suggestion: SuggestedName | None) -> Group:
    named = suggestion or SuggestedName()
    tag = f"{group.tag}: {short_label(named, TAG_CHARACTERS)}"
    label = f"{group.tag}: {short_label(named, LABEL_CHARACTERS)}"
    return replace(group, tag=group.tag if named.name == UNKNOWN else tag, label=label)
