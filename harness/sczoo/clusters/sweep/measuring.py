"""Measure stored runs without true labels. The measures are cached by run and criteria."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sczoo.clusters.expression import Expression, genes_by_group
from sczoo.clusters.sweep.criteria import Criteria, current_criteria
from sczoo.clusters.sweep.options import MarkerOptions
from sczoo.contract import MAIN_LABELLING
from sczoo.progress import Progress, counting
from sczoo.results.cache import JSON, Cache, output_key
from sczoo.results.folder import Results
from sczoo.results.reconstruction import COUNTS_PER_CELL
from sczoo.results.runs import Run, StoredDataset
from sczoo.results.scoring import score_table
from sczoo.spreadsheets import write_csv
from sczoo_metrics.coherence import Markers, marker_coherence
from sczoo_metrics.cohesion import davies_bouldin, silhouettes
from sczoo_metrics.enrichment import marker_enrichment
from sczoo_metrics.reconstruction import scores_from_sums

# Raise this when a measure's definition changes; cached ones are then computed again.
MEASURES_VERSION = 2
DENSE_GENES = 2000
MARKER_MEASURES = ["cmc", "cmc_weighted", "mer", "marker_zero_cells", "enrichment"]
MEASURES = [
    *("silhouette", "davies_bouldin", *MARKER_MEASURES),
    *("reconstruction_error", "explained_variance"),
]
# A reassigned run is also measured with the markers that guided it.
FIXED_MEASURES = [f"{name}_fixed" for name in MARKER_MEASURES]
FIXED_MARKERS = "reassignment_markers"
SCORE_COLUMNS = ["dataset", "method", "variant", "seed", "labelling", "n_clusters", "ari", "run_id"]


@dataclass(frozen=True, eq=False)
class Measurer:
    dataset: StoredDataset
    criteria: Criteria

    @cached_property
    def expression(self) -> Expression:
        """On the scale that the measures and the threshold of a reassignment are defined on."""
        return Expression(self.dataset, COUNTS_PER_CELL, keeps_ranks=True)

    @cached_property
    def logs(self) -> sparse.csc_array:
        return self.expression.logs()

    @cached_property
    def _dense(self) -> np.ndarray:
        """The genes of the largest variance, as a stand-in for an embedding."""
        return self.expression.logs(self.expression.values.most_variable(DENSE_GENES)).toarray()

    def markers(self, labels: pd.Series) -> dict[Hashable, list[int]]:
        """Empty for a single cluster, and for scaled values, in which nothing is 'expressed'."""
        if self.dataset.record.values == "scaled":
            return {}
        count = self.criteria.markers
        return genes_by_group(self.expression.ranked_genes([labels], count)[0], count)

    def table(self, runs: Iterable[Run], progress: Progress | None = None) -> pd.DataFrame:
        """A row for each labelling of each `ok` run, with its ARI for the reader to compare."""
        progress, activity = progress or Progress(), f"Measuring runs on {self.dataset.name}"
        finished, rows = [run for run in runs if run.status == "ok"], []
        for run in counting(progress, activity, finished):
            rows += [row | {"run_id": run.run_id} for row in self._cached(run)]
        numbers = [*MEASURES, *FIXED_MEASURES]
        measures = pd.DataFrame(rows, columns=["run_id", "labelling", "space", *numbers])
        measures = measures.astype(dict.fromkeys(numbers, float))
        return score_table(finished)[SCORE_COLUMNS].merge(
            measures.drop_duplicates(["run_id", "labelling"]), on=["run_id", "labelling"]
        )

    def _cached(self, run: Run) -> list[dict[str, Any]]:
        key = [output_key(run), self._criteria_key, MEASURES_VERSION]
        return Cache(self.dataset.store, "measures", JSON).get_or_make(
            key, lambda: self._measure(run)
        )

    @cached_property
    def _criteria_key(self) -> str:
        return self.criteria.model_dump_json(exclude={"note"})

    def _measure(self, run: Run) -> list[dict[str, Any]]:
        labellings, embedding, errors = run.labels(), run.embedding(), run.gene_errors()
        points = self._dense if embedding is None else embedding
        shared: dict[str, Any] = {"space": "expression" if embedding is None else "embedding"}
        if errors is not None:
            sums = errors["squared_error"], errors["squared_deviation"]
            shared |= scores_from_sums(*sums, len(labellings))
        fixed = run.info().get(FIXED_MARKERS, {}) if is_derived(run) else {}
        widths = silhouettes(points, [labels for _, labels in labellings.items()])
        rows = []
        for (name, labels), silhouette in zip(labellings.items(), widths, strict=True):
            own = self.markers(labels)
            guided = self._marker_measures(labels, fixed.get(name, {}))
            rows.append(
                shared
                | {"labelling": name, "silhouette": silhouette}
                | {"davies_bouldin": davies_bouldin(points, labels)}
                | self._marker_measures(labels, own)
                | {f"{measure}_fixed": value for measure, value in guided.items()}
            )
        return rows

    def _marker_measures(self, labels: pd.Series, markers: Markers) -> dict[str, float]:
        if not markers:
            return {}
        measures = marker_coherence(self.logs, labels, markers)
        if gene_sets := self.criteria.gene_sets:
            of_filled = {cluster: markers[cluster] for cluster in labels.unique()}
            n_genes = self.dataset.record.n_genes
            measures["enrichment"] = marker_enrichment(of_filled, gene_sets, n_genes)
        return measures


def is_derived(run: Run) -> bool:
    return bool(run.attempt and run.attempt.recipe.parents)


def main_labellings(table: pd.DataFrame) -> pd.DataFrame:
    """One row for each series: the mean over seeds of its labelling `cluster`."""
    rows = table[table["labelling"] == MAIN_LABELLING]
    means = rows.groupby(["dataset", "method", "variant"], as_index=False).mean(numeric_only=True)
    return means.assign(title=(means["method"] + "@" + means["variant"]).str.removesuffix("@"))


def measure_runs(
    results: Results, options: MarkerOptions | None = None, progress: Progress | None = None
) -> pd.DataFrame:
    """Measure every current clustering without labels, and write the table to `measures.csv`.

    Args:
        results: an opened results folder.
        options: how markers are chosen and tested.
        progress: receives notes and progress while the work goes on. By default nothing is shown.
    """
    progress, tables = progress or Progress(), []
    for name, dataset in results.datasets.items():
        criteria = current_criteria(dataset, options)
        progress.note(f"{name}: {criteria.note}")
        runs = [r for r in results.runs if r.dataset.name == name and r.series.task == "cluster"]
        tables.append(Measurer(dataset, criteria).table(runs, progress))
    table = pd.concat(tables, ignore_index=True)
    write_csv(table, results.folder / "measures.csv")
    return table
