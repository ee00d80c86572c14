"""Each method's scores and costs: over all datasets, and on each."""

from typing import Any

import numpy as np
import pandas as pd

from sczoo.contract import MAIN_LABELLING
from sczoo.ranking.layout import LABEL_SCORES, PURITY
from sczoo.records import family_title
from sczoo.report.data import ALL_DATASETS, ReportData
from sczoo.report.figures.overview import COST_SIZE, COSTS, draw_costs
from sczoo.report.page.blocks import Block, Facts, Note, Section, Switch
from sczoo.report.page.charts import Chart
from sczoo.report.page.palette import family_colour
from sczoo.report.page.tables import Cell, Table, mark_best, number, one_line, percent
from sczoo.report.published import label_blind_note, with_published
from sczoo.report.rankings.standings import EXPLAINED, SCORE_TITLES
from sczoo.report.told import told_by_title, track_of, tracks, with_track
from sczoo.results.runs import StoredDataset
from sczoo.results.scoring import SERIES_KEY
from sczoo_datasets.errors import counted, listing

ORDER = 10
ORDER_WITHOUT_COMPARISON = 55
METRICS = ("ari", "nmi", "acc", "f1", PURITY)
NOTICE_CHARACTERS = 300
READING = (
    "Scores are percentages, mean ± sd over seeds; bold is best and underlined second, among the "
    "methods that were told the same. Controls ignore the genes, and so show what chance scores. "
    "“Given k” means that a method was told the number of clusters. Time is wall time without "
    "builds, and memory the highest peak."
)


def section(data: ReportData) -> Section:
    main = data.scores[data.scores["labelling"] == MAIN_LABELLING]
    purity = main.groupby(SERIES_KEY)[PURITY].agg(**{PURITY: "mean", f"{PURITY}_sd": "std"})
    rows = data.clusterings.join(purity, on=SERIES_KEY)
    options = {name: _one_dataset(data, dataset, rows) for name, dataset in data.datasets.items()}
    scored = rows[rows["dataset"].isin(data.scored_datasets)]
    if len(data.scored_datasets) > 1:
        options = {ALL_DATASETS: _all_datasets(data, scored)} | options
    title = "Leaderboard" if data.scores["acc"].notna().any() else "Time and memory"
    return Section(title, [Switch("Dataset", options)])


def _one_dataset(data: ReportData, dataset: StoredDataset, rows: pd.DataFrame) -> list[Block]:
    record, name = dataset.record, dataset.name
    clusterings = rows[rows["dataset"] == name]
    own = data.summary[data.summary["dataset"] == name]
    classifications = own[own["task"] == "classify"].sort_values("acc", ascending=False)
    facts = {"Cells": f"{record.n_cells:,}", "Genes": f"{record.n_genes:,}"}
    facts["True types"] = f"{record.n_types:,}" if record.n_types else "none"
    blocks: list[Block] = [Facts(_leaders(clusterings) | facts)]
    if not record.n_types:
        text = "This dataset has no true labels, so it has no accuracy, type map or annotation."
        blocks.append(Note(text))
    elif record.n_labelled < record.n_cells:
        text = f"All cells were clustered; the {record.n_labelled:,} with a label are scored."
        blocks.append(Note(text))
    if len(clusterings):
        blocks.append(_table(f"{name}/leaderboard", f"Clustering of {name}", clusterings, dataset))
        blocks += _cost_chart(f"{name}/accuracy-and-cost", clusterings)
    if len(classifications):
        title = f"Classification of the held-out 20% of {name}"
        blocks.append(_table(f"{name}/classification", title, classifications, dataset))
    return blocks + _notices(data, dataset)


def _notices(data: ReportData, dataset: StoredDataset) -> list[Block]:
    firsts = {r.series.key: r for r in reversed(data.runs) if r.status == "ok"}
    notices = {
        f"{run.series.title}: {one_line(str(notice))[:NOTICE_CHARACTERS]}"
        for run in firsts.values()
        if run.dataset is dataset and (notice := run.info().get("notice"))
    }
    return [Note(notice) for notice in sorted(notices)]


def _all_datasets(data: ReportData, scored: pd.DataFrame) -> list[Block]:
    means = [*METRICS, *(f"{metric}_sd" for metric in METRICS), "n_clusters", "seconds"]
    by_series = scored.groupby("title", as_index=False)
    rows = by_series.agg(
        **{name: (name, "first") for name in ("method", "device", "control", "task")},
        **{name: (name, "mean") for name in means},
        **{name: (name, "sum") for name in ("ok", "seeds")},
        **{name: (name, "max") for name in ("peak_mb", "emulated")},
        isolated=("isolated", "all"),
        designed_on=("designed_on", "any"),
        shared_gpu=("shared_gpu", "any"),
        devices=("device", "nunique"),
        datasets=("ari", "count"),
        failures=("failures", lambda texts: "; ".join(filter(None, texts))),
    ).join(told_by_title(scored), on="title")
    total = scored["dataset"].nunique()
    ranked = [] if isinstance(data.ranking, str) else data.ranking.standings
    rows = rows.assign(
        order=rows["title"].map({found.method: i for i, found in enumerate(ranked)}),
        seconds=rows["seconds"].where(rows["devices"] < 2),
        device=rows["device"].where(rows["devices"] < 2, "mixed"),
        partial=rows["datasets"] < total,
    ).sort_values(["control", "partial", "order", "ari"], ascending=[True, True, True, False])
    caption = (
        "Each figure is the mean over the datasets on which the method has a score, so methods "
        "that lack some stand last and do not compare with the others. The rest are in the order "
        "of the ranking, whose tests alone say which differ. "
    )
    complete = rows[~rows["partial"]]
    facts = {"Datasets": f"{total:,}", "Methods": f"{rows['method'].nunique():,}"}
    facts["Runs that ended well"] = f"{rows['ok'].sum():,} of {rows['seeds'].sum():,}"
    title = f"Clustering, averaged over {counted(total, 'dataset')}"
    return [
        Facts(facts),
        _table("all-datasets/leaderboard", title, rows, None, caption),
        *_cost_chart("all-datasets/accuracy-and-cost", complete),
    ]


def _leaders(rows: pd.DataFrame) -> dict[str, str]:
    facts = {}
    for track, own in tracks(rows[rows["ari"].notna()]).items():
        if len(own) > 1:
            best = own.loc[own["ari"] == own["ari"].max(), "title"]
            names = ", ".join(best) if len(best) < 3 else f"a tie of {len(best)}"
            facts[", ".join(filter(None, ["Highest mean ARI", track]))] = names
    return facts


def _table(
    name: str, title: str, rows: pd.DataFrame, dataset: StoredDataset | None, caption: str = ""
) -> Table:
    series = list(rows.itertuples())
    metrics = [metric for metric in METRICS if metric in rows and rows[metric].notna().any()]
    columns: dict[str, list[Any]] = {
        "Method": [
            Cell(s.title, note=family_title(s.family), colour=family_colour(s.family))
            for s in series
        ]
    }
    compete = np.array([s.family != "control" and not getattr(s, "partial", False) for s in series])
    for metric in metrics:
        cells = [
            percent(mean, sd, bar=mean if metric == metrics[0] and pd.notna(mean) else None)
            for mean, sd in zip(rows[metric], rows[f"{metric}_sd"], strict=True)
        ]
        if dataset:
            cells = [
                with_published(c, dataset, s, metric) for c, s in zip(cells, series, strict=True)
            ]
        told = track_of(rows, by_k=metric != PURITY)
        for track in told.unique():
            cells = mark_best(cells, ((told == track) & compete).tolist())
        columns[(LABEL_SCORES | SCORE_TITLES)[metric]] = cells
    if dataset is None:
        columns["Datasets"] = [
            number(s.datasets, ",", mark="bad" if s.partial else "") for s in series
        ]
    else:
        columns["Clusters"] = [number(round(s.n_clusters, 1), ",g") for s in series]
    columns |= {
        "Time (s)": [number(s.seconds) for s in series],
        "Memory (MB)": [number(s.peak_mb, ",.0f") for s in series],
        "Runs ok": [
            Cell(f"{s.ok} of {s.seeds}", s.ok, note=s.failures, mark="bad" if s.failures else "")
            for s in series
        ],
        "Remarks": [Cell(_remarks(s), mark="muted") for s in series],
    }
    body = [list(row) for row in zip(*columns.values(), strict=True)]
    caption += READING if metrics else READING[READING.index("“Given k”") :]
    if PURITY in metrics:
        caption += f" {EXPLAINED[PURITY]}"
    if not rows["isolated"].all():
        caption += " “Not isolated”: made outside a container, so it could have seen the labels."
    if rows["shared_gpu"].any():
        caption += " “Shared GPU”: other runs were on its GPU, which lengthens its time."
    if rows["designed_on"].any():
        caption += " “Designed on this data”: its settings were chosen with these labels in view."
    return Table(name, title, list(columns), body, caption + label_blind_note(body))


def _remarks(series: Any) -> str:
    remarks = {
        "given k": pd.notna(series.n_clusters_given),
        "given the batch": series.given_batch,
        "shared GPU" if series.shared_gpu else "GPU": series.device == "gpu",
        "CPU and GPU": series.device == "mixed",
        "not isolated": not series.isolated,
        "emulated": series.emulated,
        "designed on this data": series.designed_on,
    }
    return ", ".join(remark for remark, applies in remarks.items() if applies)


def _cost_chart(name: str, rows: pd.DataFrame) -> list[Block]:
    shown = rows.assign(title=[*map(with_track, rows["title"], track_of(rows))]).loc[
        rows["ari"].notna() & (rows[list(COSTS)] > 0).any(axis=1),
        ["title", "method", "family", "device", "ari", "ari_sd", *COSTS],
    ]
    if shown.empty:
        return []
    caption = "Up and to the left is better. Lines span one sd over seeds."
    if shared := rows.loc[rows["shared_gpu"], "title"].tolist():
        caption += f" Sharing a GPU lengthened the times of {listing(shared)}."
    if (rows["family"] == "imported").any():
        caption += " Imported labels have no measured cost, and are not shown."
    return [
        Chart(
            name,
            "Accuracy against cost",
            lambda figure: draw_costs(figure, shown),
            COST_SIZE,
            caption,
            key=shown.to_csv(index=False),
            layout="none",
        )
    ]
