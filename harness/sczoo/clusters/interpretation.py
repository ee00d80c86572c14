"""Which true type each cluster of a run stands for, by its cells and by its markers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from sczoo.clusters.expression import expression_of, has_markers
from sczoo.contract import MAIN_LABELLING
from sczoo.results.runs import Run, StoredDataset
from sczoo_metrics.agreement import best_mapping
from sczoo_metrics.annotation import annotation_scores, marker_overlap, overlap_mapping
from sczoo_metrics.markers import TOP_MARKERS, clear_markers


@dataclass(frozen=True, eq=False)
class Interpretation:
    """The markers are Wilcoxon's; None for one group, too many to test, or if not asked for."""

    run: Run
    labels: pd.Series
    markers: pd.DataFrame | None
    type_markers: pd.DataFrame | None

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
        if self.markers is None or self.type_markers is None:
            return None
        return marker_overlap(self.type_markers, self.markers)

    @cached_property
    def by_markers(self) -> dict[object, object]:
        return {} if self.overlap is None else overlap_mapping(self.overlap)

    @cached_property
    def scores(self) -> dict[str, float] | None:
        if self.overlap is None:
            return None
        return annotation_scores(self.labelled["type"], self.labelled["cluster"], self.overlap)


def type_sizes(dataset: StoredDataset) -> pd.Series:
    """Cells by true type, largest first."""
    truth = pd.Series(dtype=str) if dataset.true_labels is None else dataset.true_labels
    return truth.value_counts().sort_index().sort_values(ascending=False, kind="stable")


def interpret(
    dataset: StoredDataset, runs: Sequence[Run], *, with_markers: bool = True
) -> list[Interpretation]:
    labellings: dict[Run | None, pd.Series] = {r: r.labels()[MAIN_LABELLING].copy() for r in runs}
    labellings[None] = dataset.true_labels
    tested = {
        key: labels for key, labels in labellings.items() if with_markers and has_markers(labels)
    }
    tables = expression_of(dataset).markers_of_each([*tested.values()], TOP_MARKERS, "wilcoxon")
    markers = dict(zip(tested, tables, strict=True))
    of_types = clear_markers(markers[None]) if None in markers else None
    return [Interpretation(run, labellings[run], markers.get(run), of_types) for run in runs]
