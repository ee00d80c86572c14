"""Sweeps, measures without labels, and reassignment."""

import functools
from collections.abc import Callable

import pandas as pd

from sczoo.clusters.sweep.criteria import read_sweep_record
from sczoo.clusters.sweep.fronts import NO_FRONT, SCALES_DIFFER, Sweep
from sczoo.clusters.sweep.measuring import Measurer, main_labellings
from sczoo.clusters.sweep.reassignment import SUFFIX, compare, reassigned_pairs
from sczoo.clusters.sweep.sweeping import suggestions_compared
from sczoo.contract import MAIN_LABELLING
from sczoo.report import sweep_tables as tables
from sczoo.report.data import ReportData
from sczoo.report.figures import fronts
from sczoo.report.page.blocks import Block, Details, Heading, Note, Row, Section, Switch
from sczoo.report.page.charts import Chart
from sczoo.report.reassignments import Reassigned
from sczoo.report.selection import MOST_SERIES_IN_FULL
from sczoo.results.runs import Run

ORDER = 50
HEAT_MEASURES = [
    *("silhouette", "davies_bouldin", "cmc", "enrichment"),
    *("mer", "explained_variance", "n_clusters"),
]
Pairs = list[tuple[Run, Run]]


def section(data: ReportData) -> Section | None:
    options = {name: blocks for name in data.first_runs if (blocks := _one_dataset(data, name))}
    return Section("Settings", [Switch("Dataset", options)]) if options else None


def _one_dataset(data: ReportData, name: str) -> list[Block]:
    dataset = data.results.datasets[name]
    if (record := read_sweep_record(dataset)) is None:
        return []

    sweep = data.sweeps.get(name)
    measurer = sweep.measurer if sweep else Measurer(dataset, record.criteria)
    pairs = reassigned_pairs(data.results, name)
    blocks: list[Block] = []
    views: list[Reassigned] = []
    if sweep:
        views = _suggested_views(sweep, data.selections[name].reassigned)
        shown = [(view.before, view.after) for view in views]
        blocks += _sweep(sweep, is_drawn=_is_drawn(data, name))
        blocks += _reassignment(name, suggestions_compared(sweep, shown) if shown else None)
        pairs = [pair for pair in pairs if pair[1] not in [after for _, after in shown]]
    unswept = [
        run
        for run in data.results.runs
        if run.dataset is dataset and run.series.task == "cluster" and run.status == "ok"
        if (run.method, run.series.variant) not in record.series and not run.method.endswith(SUFFIX)
    ]
    if unswept:
        blocks.append(tables.measures_table(name, main_labellings(measurer.table(unswept))))
        blocks += [] if sweep else [record.criteria.note, Note(SCALES_DIFFER)]
    if pairs:
        blocks += _reassignment(name, main_labellings(compare(pairs, measurer)), "runs")
    return [*blocks, *_moves(data, name, views + _other_views(pairs, measurer))]


def _is_drawn(data: ReportData, name: str) -> bool:
    return not data.drawn_datasets or name in data.drawn_datasets


def _sweep(sweep: Sweep, *, is_drawn: bool) -> list[Block]:
    everything = Details("All settings", [tables.settings_table(sweep, front_only=False)])
    if sweep.suggestions.empty:
        return [Note(NO_FRONT), everything, tables.cost_table(sweep)]
    return [
        f"The suggestion is {tables.describe(sweep.suggestions.iloc[0])}. A setting is on the "
        "Pareto front if no other beats it on both of two measures.",
        f"{sweep.rule} No true label plays a part. {sweep.measurer.criteria.note}",
        *map(Note, [SCALES_DIFFER, *tables.poor_fits(sweep)]),
        tables.settings_table(sweep),
        everything,
        *(_grid_figures(sweep) if is_drawn else []),
        tables.cost_table(sweep),
    ]


def _grid_figures(sweep: Sweep) -> list[Block]:
    def chart(
        kind: str, title: str, draw: Callable[..., None], rows: pd.DataFrame, *more: object
    ) -> Callable[..., Chart]:
        name, key = f"{sweep.dataset.name}/sweep/{kind}", [rows.to_json(), *more]
        return functools.partial(
            Chart, name, title, lambda figure: draw(figure, rows, *more), key=key, layout="none"
        )

    axis, own_fronts, heat_maps = sweep.coherence_title, [], {}
    for method, rows in sweep.settings.groupby("method", sort=False):
        if not rows["on_method_front"].any():
            continue
        names = ", ".join(sorted({name for params in rows["params"] for name in params}))
        front = chart(f"front-{method}", f"Front of {method}", fronts.draw_method_front, rows, axis)
        own_fronts.append(front(fronts.FRONT_SIZE, f"Labels give {names}." if names else ""))
        titles = {measure: tables.COLUMNS[measure][0] for measure in HEAT_MEASURES} | {"ari": "ARI"}
        titles = {
            measure: title for measure, title in titles.items() if rows[measure].notna().any()
        }
        heat = chart(
            f"grid-{method}", f"{method} over the grid", fronts.draw_heat_maps, rows, titles
        )
        caption = "Yellow is better, or more clusters. Dots mark the front, and the star its pick."
        heat_maps[str(method)] = [heat(fronts.heat_size(len(titles)), caption)]
    title = "The front across methods"
    overall = chart("front", title, fronts.draw_overall_front, sweep.settings, axis)
    caption = "No setting beats one on the line on both axes. The ring marks the suggestion."
    return [
        *([overall(fronts.OVERALL_SIZE, caption)] if len(own_fronts) > 1 else []),
        Row(own_fronts, 340),
        Switch("Grid of", heat_maps),
    ]


def _reassignment(name: str, rows: pd.DataFrame | None, which: str = "suggestions") -> list[Block]:
    if rows is None:
        return []
    table = tables.reassignment_table(name, rows, f"reassigned-{which}")
    return [Heading(f"Reassigned {which}"), table, tables.verdict(rows)]


def _suggested_views(sweep: Sweep, after: dict[str, Run]) -> list[Reassigned]:
    return [
        Reassigned(
            f"{row['method']}, {row['setting']}",
            sweep.run(row["run_id"]),
            after[row["run_id"]],
            row["labelling"],
            sweep.measurer,
        )
        for row in sweep.suggestions.to_dict("records")
        if row["run_id"] in after
    ]


def _other_views(pairs: Pairs, measurer: Measurer) -> list[Reassigned]:
    """The first seed of each reassigned series."""
    views: dict[str, Reassigned] = {}
    for before, after in sorted(pairs, key=lambda pair: pair[0].seed):
        title = after.series.title
        views.setdefault(title, Reassigned(title, before, after, MAIN_LABELLING, measurer))
    return list(views.values())


def _moves(data: ReportData, name: str, views: list[Reassigned]) -> list[Block]:
    if not _is_drawn(data, name):
        return []
    asked = [
        view
        for view in views
        if not data.drawn_methods
        or {view.before.method, view.before.series.title, view.title} & {*data.drawn_methods}
    ]
    options = {view.title: view.blocks() for view in asked[:MOST_SERIES_IN_FULL]}
    if not options:
        return []
    return [Details("The markers that gained from reassignment", [Switch("Reassigned", options)])]
