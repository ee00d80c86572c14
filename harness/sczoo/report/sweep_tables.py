"""The tables and sentences on a sweep, for the terminal and the report alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from sczoo.clusters.sweep.fronts import LOW_EXPLAINED_VARIANCE, Sweep, as_text
from sczoo.report.page.tables import Cell, Table, number, percent
from sczoo.results.runs import Run

Row = Mapping[Any, Any]

# Each measure's heading and number format.
COLUMNS = {
    "n_clusters": ("Clusters", ",.4g"),
    "silhouette": ("Silhouette", "z.3f"),
    "davies_bouldin": ("DBI", ".3f"),
    "cmc": ("CMC", ".3f"),
    "cmc_weighted": ("CMCw", ".3f"),
    "reconstruction_error": ("MSE", ".3f"),
    "explained_variance": ("Expl. var.", "z.3f"),
    "enrichment": ("Enrichment", ".3f"),
    "mer": ("MER", ".3f"),
    "marker_zero_cells": ("MZC", ",.0f"),
}
LEGEND = (
    "Higher is better for silhouette, CMC (cluster marker coherence; CMCw weights clusters by "
    "size), explained variance (about each gene's mean) and enrichment. Lower is better for DBI "
    "(Davies-Bouldin), MSE (reconstruction error), MER (marker exclusion rate) and MZC (cells "
    "that express no marker). ARI is in percent, and plays no part in any choice."
)
FRONT_EXPLAINED = (
    "These are the settings that no other of their method beats on both how well the clusters "
    "stand apart and how well their markers fit."
)
REASSIGNED = (
    "Each entry reads before / after with the same markers / after with markers found again. "
    "Reassignment moves exactly the cells that MER counts, so with the same markers MER always "
    "falls to nearly zero. Only the ARI against true labels can show that it helps."
)
STAGES = ("reduction", "clustering")


def _measured(name: str, title: str, rows: pd.DataFrame, lead: Mapping[str, Any]) -> Table:
    """The `lead` columns, then each measure that some row has."""
    columns = {heading: list(entries) for heading, entries in lead.items()}
    for measure, (heading, form) in COLUMNS.items():
        if rows[measure].notna().any():
            columns[heading] = [number(value, form) for value in rows[measure]]
    if rows["ari"].notna().any():
        columns["ARI"] = [percent(value) for value in rows["ari"]]
    return Table(name, title, list(columns), list(zip(*columns.values(), strict=True)), LEGEND)


def _standing(row: Row) -> Cell:
    if row["suggested"]:
        return Cell(", ".join(filter(None, ["suggested", row["detail"]])), mark="best")
    places = {
        f"best {row['detail']}": row["detail"],
        "method's pick": row["suggested_for_method"],
        "overall front": row["on_front"],
    }
    return Cell(", ".join(place for place, holds in places.items() if holds))


def settings_table(sweep: Sweep, *, front_only: bool = True) -> Table:
    """The paper's Table 2."""
    rows = sweep.settings[sweep.settings["on_method_front"] | (not front_only)]
    lead: dict[str, Any] = {"Method": rows["method"]}
    for name in sorted({name for params in rows["params"] for name in params}):
        lead[name] = [_parameter(params.get(name, "")) for params in rows["params"]]
    lead["Standing"] = map(_standing, rows.to_dict("records"))
    kind, title = ("front", "Each method's Pareto front") if front_only else ("all", "All settings")
    name = sweep.dataset.name
    return _measured(f"{name}/sweep/{kind}", f"{title} on {name}", rows, lead)


def _parameter(value: object) -> Cell:
    return Cell(as_text(value), value if type(value) in (int, float) else None)  # type: ignore[arg-type]


def measures_table(dataset: str, means: pd.DataFrame) -> Table:
    """`means` comes from `main_labellings`."""
    title = f"Measures without labels on {dataset}"
    return _measured(f"{dataset}/measures", title, means, {"Method": means["title"]})


def describe(row: Row) -> str:
    return f"{row['method']} with {row['setting']} ({row['n_clusters']:,.4g} clusters)"


def detail_lines(sweep: Sweep) -> list[str]:
    rows = sweep.by_detail.to_dict("records")
    return [f"{row['detail'].capitalize()}: {describe(row)}" for row in rows]


def poor_fits(sweep: Sweep) -> list[str]:
    """A warning for each method with a reconstruction that is hardly better than the gene means."""
    flagged = sweep.settings.groupby("method", sort=False)["low_explained_variance"]
    return [
        f"{method} explains under {LOW_EXPLAINED_VARIANCE:.0%} of the variance at {low.sum():,} of "
        f"{len(low):,} settings, so it misses most differences between the cells there. "
        "Try more dimensions, or another method."
        for method, low in flagged
        if low.any()
    ]


def reassignment_table(dataset: str, rows: pd.DataFrame, kind: str = "reassignment") -> Table:
    """The paper's Table 3, from rows of `compare` that have a `title`."""
    columns = {"Clustering": list(rows["title"]), "Moved (%)": list(map(percent, rows["moved"]))}
    for measure in ("n_clusters", "silhouette", "cmc", "enrichment", "mer"):
        heading, form = COLUMNS[measure]
        stages = rows.filter([f"{measure}_{stage}" for stage in ("before", "fixed", "after")])
        if stages.notna().any(axis=None):
            columns[heading] = [
                " / ".join(number(value, form).text or "–" for value in values)
                for values in stages.to_numpy(dtype=float, na_value=float("nan"))
            ]
    if rows["ari_before"].notna().any():
        columns["ARI before"] = list(map(percent, rows["ari_before"]))
        columns["ARI after"] = list(map(percent, rows["ari_after"]))
    title, cells = f"Reassignment on {dataset}", list(zip(*columns.values(), strict=True))
    return Table(f"{dataset}/{kind}", title, list(columns), cells, REASSIGNED)


def verdict(rows: pd.DataFrame) -> str:
    change = (rows["ari_after"] - rows["ari_before"]).dropna()
    if change.empty:
        return "With no true labels, nothing shows whether reassignment helped."
    return (
        f"Reassignment raised ARI for {(change > 0).sum():,} and lowered it for "
        f"{(change < 0).sum():,} of {len(change):,}; the mean change is "
        f"{100 * change.mean():+z.1f} points."
    )


def cost_table(sweep: Sweep) -> Table:
    """The paper's Table 1. A method that does not time its stages has only the totals."""
    costs = pd.DataFrame(map(_cost, sweep.runs)).groupby(["Method", "Device"], sort=False)
    means = costs.mean().dropna(axis=1, how="all")
    rows = [
        [*key, runs, *(number(v, ",.0f" if "MB" in name else ",.1f") for name, v in row.items())]
        for (key, row), runs in zip(means.iterrows(), costs.size(), strict=True)
    ]
    caption = (
        "Means over a method's runs. Clustering is one neighbour graph and Leiden at all of a "
        "run's resolutions. A stage's memory is the peak of the process by its end."
    )
    name, columns = f"{sweep.dataset.name}/sweep/cost", ["Method", "Device", "Runs", *means.columns]
    return Table(name, "Time and memory", columns, rows, caption)


def _cost(run: Run) -> dict[str, Any]:
    assert run.attempt
    info, attempt = run.info(), run.attempt
    stages = {}
    for stage in STAGES:
        for key, unit in (("seconds", "s"), ("peak_mb", "MB")):
            value = info.get(f"{stage}_{key}")
            is_number = isinstance(value, int | float)
            stages[f"{stage.title()} ({unit})"] = value if is_number else float("nan")
    totals: Sequence[tuple[str, float | None]] = [
        ("Whole run (s)", attempt.seconds),
        ("CPU (s)", attempt.cpu_seconds),
        ("Peak (MB)", attempt.peak_mb),
    ]
    device = "shared GPU" if attempt.shared_gpu else attempt.recipe.device.upper()
    return (
        {"Method": run.method, "Device": device}
        | stages
        | {name: float("nan") if value is None else value for name, value in totals}
    )
