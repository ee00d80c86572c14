"""What a run's clusters are: their markers, and the types that they are named after."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from natsort import natsorted
from scipy import sparse

from sczoo.clusters.expression import values_of
from sczoo.clusters.markers import gene_names
from sczoo.contract import MAIN_LABELLING
from sczoo.report.figures.layout import NAME_CHARACTERS, Group
from sczoo.report.markers import wilcoxon_markers
from sczoo.report.page.charts import shorten
from sczoo.report.page.palette import colours_for
from sczoo.results.runs import Run, StoredDataset
from sczoo_metrics.agreement import best_mapping
from sczoo_metrics.annotation import annotation_scores, marker_overlap, overlap_mapping

MOST_TESTED_GROUPS = 1000
MOST_DRAWN_GROUPS = 60


def expression_of(dataset: StoredDataset, genes: Sequence[int] | None = None) -> sparse.csc_array:
    """Log expression of these genes, or of all."""
    return values_of(dataset).logs(slice(None) if genes is None else genes)


@dataclass(frozen=True, eq=False)
class Reference:
    """A dataset's true types, largest first, and their markers. Both are empty without labels."""

    dataset: StoredDataset
    types: Sequence[Group]
    markers: pd.DataFrame | None

    @cached_property
    def gene_names(self) -> list[str]:
        return gene_names(self.dataset.genes()).tolist()


@dataclass(frozen=True, eq=False)
class Interpretation:
    """`markers` are the paper's; None for one cluster, too many to test, or if not asked for."""

    run: Run
    reference: Reference
    labels: pd.Series
    markers: pd.DataFrame | None

    @cached_property
    def labelled(self) -> pd.DataFrame:
        """The `type` and `cluster` of the cells that have a true type."""
        truth = self.run.dataset.true_labels
        return pd.DataFrame({"type": truth, "cluster": self.labels}).dropna()

    @cached_property
    def by_cells(self) -> dict[object, object]:
        cells = self.labelled
        return best_mapping(cells["type"], cells["cluster"]) if len(cells) else {}

    @cached_property
    def overlap(self) -> pd.DataFrame | None:
        if self.markers is None or self.reference.markers is None:
            return None
        return marker_overlap(self.reference.markers, self.markers)

    @cached_property
    def by_markers(self) -> dict[object, object]:
        return {} if self.overlap is None else overlap_mapping(self.overlap)

    @cached_property
    def scores(self) -> dict[str, float] | None:
        if self.overlap is None:
            return None
        return annotation_scores(self.labelled["type"], self.labelled["cluster"], self.overlap)

    @cached_property
    def clusters(self) -> list[Group]:
        """A cluster has the colour of its best-mapping type; the others, colours no type has."""
        sizes = self.labels.value_counts()
        type_colours = {group.name: group.colour for group in self.reference.types}
        spare = colours_for(
            sizes.index.difference(list(self.by_cells), sort=False), type_colours.values()
        )
        names = natsorted(sizes.index)
        # Long names, such as predicted types, cannot stand inside a figure.
        numbered = max(map(len, names)) > 4
        groups = []
        for number, name in enumerate(names, start=1):
            tag, mapped = str(number) if numbered else shorten(name), self.by_cells.get(name)
            label = f"{tag}  {shorten(name, NAME_CHARACTERS)}" if numbered else tag
            if mapped is not None and not numbered:
                label += f" → {shorten(mapped, NAME_CHARACTERS)}"
            colour = spare[name] if mapped is None else type_colours[str(mapped)]
            groups.append(Group(name, int(sizes[name]), colour, tag, label))
        return groups


def largest(groups: Sequence[Group]) -> list[Group]:
    """As many groups as a figure can show, in their order."""
    kept = set(sorted(groups, key=lambda group: -group.size)[:MOST_DRAWN_GROUPS])
    return [group for group in groups if group in kept]


def codes_in(labels: pd.Series, groups: Sequence[Group]) -> np.ndarray:
    return pd.Index([group.name for group in groups]).get_indexer(labels)


def type_sizes(dataset: StoredDataset) -> pd.Series:
    """Cells by true type, largest first."""
    truth = pd.Series(dtype=str) if dataset.true_labels is None else dataset.true_labels
    return truth.value_counts().sort_index().sort_values(ascending=False, kind="stable")


def interpret(
    dataset: StoredDataset,
    runs: Sequence[Run],
    colours: Mapping[str, str],
    *,
    with_markers: bool = True,
) -> list[Interpretation]:
    labellings = {run: run.labels()[MAIN_LABELLING].copy() for run in runs}

    def is_tested(labels: pd.Series | None) -> bool:
        return with_markers and labels is not None and 1 < labels.nunique() <= MOST_TESTED_GROUPS

    tested = [run for run in runs if is_tested(labellings[run])]
    truth = dataset.true_labels if is_tested(dataset.true_labels) else None
    tables = wilcoxon_markers(dataset, [labellings[run] for run in tested], truth)
    types = [
        Group(name, int(size), colours[name], str(n), f"{n}  {shorten(name, NAME_CHARACTERS)}")
        for n, (name, size) in enumerate(type_sizes(dataset).items(), start=1)
    ]
    reference = Reference(dataset, types, None if truth is None else tables.pop())
    markers = dict(zip(tested, tables, strict=True))
    return [Interpretation(run, reference, labellings[run], markers.get(run)) for run in runs]


def output_name(run: Run) -> str:
    """A run made again under the same id, after its folder was deleted, may differ."""
    return f"{run.run_id}-{run.folder.name if run.folder else ''}"
