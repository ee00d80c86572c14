"""The tables of the scCluBench paper, for these runs."""

from typing import Any

import numpy as np
import pandas as pd

from sczoo.report.data import ReportData
from sczoo.report.page.blocks import Block, Details, Heading, Section, Switch
from sczoo.report.page.tables import Cell, Table, mark_best, number, percent
from sczoo.report.paper.checklist import checklist
from sczoo.report.published import label_blind_note, with_published
from sczoo.report.told import told_by_title, track_of

ORDER = 60
PAPER_TABLES = {"acc": 2, "nmi": 6, "ari": 7}
ANNOTATION_SCORES = ("best_mapping", "marker_overlap", "gain", "purity")
ANNOTATION_COLUMNS = ("Clusters", "Best mapping", "Marker overlap", "Gain", "Purity")


def section(data: ReportData) -> Section | None:
    rows = data.clusterings[data.clusterings["dataset"].isin(data.scored_datasets)]
    blocks: list[Block] = []
    if rows["ari"].notna().any():
        by_metric = {
            f"{metric.upper()} (Table {place})": [_score_table(data, rows, metric)]
            for metric, place in PAPER_TABLES.items()
        }
        clusterings = [run for run in data.runs if run.series.task == "cluster"]
        blocks += [Switch("Score", by_metric), *_annotation(data)]
        if not (ranks := _ranks(data, rows, "ari")).empty:
            blocks += [Heading("Checklist"), checklist(rows, ranks, clusterings)]
    blocks += _foundation(data)
    return Section("The paper's tables", blocks) if blocks else None


def _means(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Datasets x titles, with the titles by mean ARI and controls last."""
    titles = rows.groupby("title").agg(control=("control", "first"), ari=("ari", "mean"))
    order = titles.sort_values(["control", "ari"], ascending=[True, False]).index
    return rows.pivot(index="dataset", columns="title", values=column)[order]


def _ranks(data: ReportData, rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Within each dataset, without controls. A method whose every seed failed ranks last."""
    failed = {
        (run.dataset.name, run.series.title)
        for run in data.runs
        if run.series.task == "cluster"
        and run.failed
        and run.status not in ("unavailable", "damaged")
    }
    has_failed = [key in failed for key in zip(rows["dataset"], rows["title"], strict=True)]
    merits = rows[metric].mask(rows[metric].isna() & np.array(has_failed), -np.inf)
    return _means(rows.assign(merit=merits)[~rows["control"]], "merit").rank(
        axis=1, ascending=False
    )


def _score(data: ReportData, row: Any, metric: str) -> Cell:
    if row is None:
        return Cell("not run", mark="muted")
    cell = percent(getattr(row, metric), getattr(row, f"{metric}_sd"), note=row.failures)
    if not row.ok:
        cell = Cell(row.failures, mark="muted")
    return with_published(cell, data.datasets[row.dataset], row, metric)


def _score_table(data: ReportData, rows: pd.DataFrame, metric: str) -> Table:
    means, sds = _means(rows, metric), _means(rows, f"{metric}_sd")
    ranks = _ranks(data, rows, metric)
    series = {(row.dataset, row.title): row for row in rows.itertuples()}
    compete = [title in ranks for title in means]
    body = [
        [name, *mark_best([_score(data, series.get((name, t)), metric) for t in means], compete)]
        for name in data.scored_datasets
    ]
    averages = [
        percent(column.mean(), sds[title].mean(), note=_coverage(column))
        for title, column in means.items()
    ]
    places = means[ranks.columns].mean().rank(ascending=False, method="min")
    footer = [
        ["Average", *mark_best(averages, compete)],
        ["Rank of the average", *(number(places.get(title), ".0f") for title in means)],
        ["Mean rank", *(number(ranks.mean().get(title)) for title in means)],
    ]
    caption = (
        "Percentages, mean ± sd over seeds. As in the paper, an average leaves out the datasets "
        "without a score, and its ± is the mean sd. The mean rank puts a failed method last. "
        "Controls are not ranked."
    )
    if (track := track_of(told_by_title(rows))).any():
        footer.append(["Told", *(Cell(track[title], mark="muted") for title in means)])
        caption += (
            " As in the paper, the marks and ranks mix methods that were told different things, so "
            "they are no verdict."
        )
    not_isolated = rows.loc[~rows["isolated"], "title"].tolist()
    return Table(
        f"all-datasets/{metric}",
        f"{metric.upper()} by dataset (the paper's Table {PAPER_TABLES[metric]})",
        [
            "Dataset",
            *(f"{title} (not isolated)" if title in not_isolated else title for title in means),
        ],
        body,
        caption + label_blind_note(body),
        footer,
    )


def _coverage(scores: pd.Series) -> str:
    return f"{scores.count()} of {len(scores)} datasets" if scores.hasnans else ""


def _annotation(data: ReportData) -> list[Block]:
    body, records = [], []
    for name, interpretations in data.interpretations.items():
        for seen in interpretations:
            if seen.scores is None:
                continue
            series, n_clusters = seen.run.series, seen.labels.nunique()
            cells = [
                with_published(percent(score), seen.run.dataset, series, kind.replace("_", "-"))
                for kind, score in seen.scores.items()
            ]
            body.append([name, series.title, n_clusters, *cells])
            records.append({"title": series.title, "clusters": n_clusters, **seen.scores})
    if not body:
        return []
    caption = (
        "The percentage of cells that get their true type, for each method's first seed. Best "
        "mapping matches clusters to types one to one. Marker overlap names each cluster after the "
        "type whose markers it shares most; it uses the true labels and rewards splitting, so "
        "read it with the number of clusters and with purity, its upper bound."
    )
    title = "Annotation accuracy (the paper's Table 4)"
    columns = ["Dataset", "Method", *ANNOTATION_COLUMNS]
    each = Table("all-datasets/annotation", title, columns, body, caption + label_blind_note(body))
    if len({row[0] for row in body}) == 1:
        return [Heading("Annotation"), each]
    by_method = pd.DataFrame(records).groupby("title")
    means = by_method.mean().assign(datasets=by_method.size())
    averages = [
        [
            row.Index,
            row.datasets,
            number(row.clusters),
            *(percent(getattr(row, kind)) for kind in ANNOTATION_SCORES),
        ]
        for row in means.sort_values("marker_overlap", ascending=False).itertuples()
    ]
    columns = ["Method", "Datasets", *ANNOTATION_COLUMNS]
    mean = Table(
        "all-datasets/annotation-averages", f"{title}, averaged", columns, averages, caption
    )
    return [Heading("Annotation"), mean, Details("Annotation on each dataset", [each])]


def _foundation(data: ReportData) -> list[Block]:
    rows = data.summary[data.summary["family"].isin(["foundation", "baseline"])]
    rows = rows.loc[[bool(data.datasets[name].record.n_types) for name in rows["dataset"]]]
    if not (rows["family"] == "foundation").any():
        return []
    series = {(row.dataset, row.title, row.task): row for row in rows.itertuples()}
    body = [
        [
            name,
            title,
            *(
                _score(data, series.get((name, title, task)), metric)
                for task in ("cluster", "classify")
                for metric in ("acc", "f1")
            ),
        ]
        for name, title in dict.fromkeys(key[:2] for key in series)
    ]
    columns = [
        f"{task} {metric}" for task in ("Clustering", "Classification") for metric in ("ACC", "F1")
    ]
    caption = (
        "Percentages, mean ± sd over seeds. Classification trains on 80% of each type's cells and "
        "is scored on the rest (sczoo run --task classify)."
    )
    table = Table(
        "all-datasets/foundation-models",
        "Foundation models (the paper's Table 3)",
        ["Dataset", "Model", *columns],
        body,
        caption + label_blind_note(body),
    )
    return [Heading("Foundation models"), table]
