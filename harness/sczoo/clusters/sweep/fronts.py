"""A dataset's swept settings, their Pareto fronts and the one to suggest. No true label counts."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sczoo.clusters.sweep.criteria import read_sweep_record
from sczoo.clusters.sweep.grid import grid_points
from sczoo.clusters.sweep.measuring import MEASURES, Measurer
from sczoo.methods.manifest import Params
from sczoo.progress import Progress
from sczoo.results.folder import Results
from sczoo.results.runs import Run, StoredDataset
from sczoo_metrics.tradeoffs import best_compromise, pareto_front

LOW_EXPLAINED_VARIANCE = 0.1
# If no setting reaches this, enrichment is noise, and as a factor it would decide the suggestion.
SIGNIFICANT_ENRICHMENT = -np.log10(0.05)
DETAILS = ("coarse", "middle", "fine")
DETAILS_RULE = (
    "The rule favours few dimensions and few clusters, which can merge related cell types. So it "
    "also picks the best coarse, middle and fine clustering, by their number of clusters."
)
SCALES_DIFFER = (
    "With fewer dimensions, clusters tend to look better separated (a higher silhouette) even if "
    "they are no truer. So look at the markers of the other settings too."
)
NO_FRONT = (
    "No setting can be judged: that takes at least two clusters, and values that are not scaled."
)


@dataclass(frozen=True, eq=False)
class Sweep:
    """The settings of a sweep on one dataset, judged without labels.

    Attributes:
        measurer: what measured the settings.
        runs: the sweep's runs.
        settings: a row for each method and `setting`, with its measures averaged over the seeds,
            the two axes `cohesion` and `coherence`, and its places on the fronts. `params` holds
            the parameters that were set; `run_id` and `labelling` lead to its first seed. `detail`
            marks the front's best coarse, middle and fine setting.
        coherence_title: what the second axis is.
    """

    measurer: Measurer
    runs: Sequence[Run]
    settings: pd.DataFrame
    coherence_title: str

    @property
    def dataset(self) -> StoredDataset:
        return self.measurer.dataset

    @property
    def rule(self) -> str:
        return (
            "It best combines clusters that stand apart (silhouette / DBI) with markers that fit "
            f"their cells ({self.coherence_title}): no setting has a larger product of the two."
        )

    @cached_property
    def suggestions(self) -> pd.DataFrame:
        """Each method's suggested setting, the one suggested among all first."""
        rows = self.settings[self.settings["suggested_for_method"]]
        return rows.sort_values("suggested", ascending=False, kind="stable")

    @cached_property
    def by_detail(self) -> pd.DataFrame:
        """The coarse, middle and fine setting, as far as the front has them."""
        return self.settings[self.settings["detail"] != ""].sort_values("n_clusters")

    def run(self, run_id: str) -> Run:
        return next(run for run in self.runs if run.run_id == run_id)


def load_sweep(results: Results, name: str, progress: Progress | None = None) -> Sweep | None:
    """The current sweep of a dataset, if any of its runs has finished."""
    dataset = results.datasets[name]
    if (record := read_sweep_record(dataset)) is None:
        return None
    swept = {(name, "cluster", *series) for series in record.series}
    runs = [run for run in results.runs if run.series.key in swept and run.status == "ok"]
    if not runs:
        return None
    measurer = Measurer(dataset, record.criteria)
    settings = _settings(measurer.table(runs, progress), runs)
    is_enriched = bool((settings["enrichment"] >= SIGNIFICANT_ENRICHMENT).any())
    settings["cohesion"] = settings["silhouette"] / settings["davies_bouldin"].replace(0, np.nan)
    settings["coherence"] = settings["cmc"] * (settings["enrichment"] if is_enriched else 1)
    settings["low_explained_variance"] = settings["explained_variance"] < LOW_EXPLAINED_VARIANCE
    _mark(settings, "on_method_front", "suggested_for_method", settings["method"])
    _mark(settings, "on_front", "suggested", settings["dataset"])
    _mark_details(settings)
    reason = "no significant enrichment" if record.criteria.gene_sets else "no usable gene sets"
    title = "CMC × enrichment" if is_enriched else f"CMC alone ({reason})"
    return Sweep(measurer, runs, settings, title)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _settings(measures: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    labellings = measures.groupby("run_id")["labelling"].agg(list)
    rows = []
    for method in dict.fromkeys(run.method for run in runs):
        own = [(run, run.attempt.recipe) for run in runs if run.method == method and run.attempt]
        stored = own[0][0].dataset.store.stored_method(method, own[0][1].source_hash)
        points = [
            (run.run_id, labelling, params)
            for run, recipe in own
            for labelling, params in grid_points(recipe.params, labellings[run.run_id]).items()
        ]
        names = _names_set([params for *_, params in points], stored.manifest.params)
        for run_id, labelling, params in points:
            shown = {name: params[name] for name in names if name in params}
            setting = ", ".join(f"{name}={as_text(value)}" for name, value in shown.items())
            order = [(0, v) if isinstance(v, int | float) else (1, str(v)) for v in shown.values()]
            rows.append(((method, order), run_id, labelling, setting or "defaults", shown))
    rows.sort(key=lambda row: row[0])
    table = pd.DataFrame(rows, columns=["order", "run_id", "labelling", "setting", "params"])
    table = table.merge(measures, on=["run_id", "labelling"])
    # Two sweeps whose grids overlap hold the same setting twice.
    groups = table.drop_duplicates(["method", "setting", "seed"]).groupby(
        ["dataset", "method", "setting"], sort=False, as_index=False
    )
    return groups.agg(
        seeds=("seed", "size"),
        **{name: (name, "mean") for name in ("n_clusters", *MEASURES, "ari")},
        **{name: (name, "first") for name in ("space", "params", "run_id", "labelling")},
    )


def _names_set(points: Sequence[Params], defaults: Params) -> list[str]:
    changed = {name for p in points for name, value in p.items() if value != defaults.get(name)}
    return sorted(changed)


def _mark(settings: pd.DataFrame, front: str, suggested: str, groups: pd.Series) -> None:
    settings[front] = settings[suggested] = False
    for _, rows in settings.groupby(groups):
        axes = rows["cohesion"], rows["coherence"]
        settings.loc[rows.index, front] = pareto_front(*axes)
        if (best := best_compromise(*axes)) is not None:
            settings.loc[rows.index[best], suggested] = True


def _mark_details(settings: pd.DataFrame) -> None:
    """The thirds are of equal ratio: 4 to 32 clusters are cut at 8 and at 16."""
    settings["detail"] = ""
    front = settings[settings["on_front"]]
    if front["n_clusters"].nunique() < 2:
        return
    thirds = pd.cut(np.log(front["n_clusters"].astype(float)), len(DETAILS), labels=DETAILS)
    for detail, rows in front.groupby(thirds, observed=True):
        if (best := best_compromise(rows["cohesion"], rows["coherence"])) is not None:
            settings.loc[rows.index[best], "detail"] = detail
