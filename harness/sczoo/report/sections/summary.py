"""The answer: the clusters of unlabelled data, or who leads a comparison and how surely."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from sczoo.clusters.advice import Recommendation
from sczoo.clusters.names import UNKNOWN
from sczoo.clusters.sweep.fronts import DETAILS_RULE, Sweep
from sczoo.clusters.sweep.settings import SettingRun
from sczoo.contract import MAIN_LABELLING
from sczoo.ranking.findings import Ranking
from sczoo.report import sweep_tables as tables
from sczoo.report.data import ALL_DATASETS, ReportData
from sczoo.report.figures.overview import draw_seeds, seeds_size
from sczoo.report.manuscript import Manuscript
from sczoo.report.page.blocks import Beside, Block, Heading, Note, Section, Switch
from sczoo.report.page.charts import Chart
from sczoo.report.rankings.rank_charts import interval_chart
from sczoo.report.rankings.rank_page import caveats
from sczoo.report.sections.clusters import exploration
from sczoo.report.sections.leaderboard import NOTICE_CHARACTERS
from sczoo.report.views import ClusterView
from sczoo.wording import listing
from sczoo_datasets.errors import counted

ORDER = 0
MOST_DRAWN_METHODS = 30
NAMES_MENTIONED = 5


def section(data: ReportData) -> Section | None:
    options: dict[str, list[Block]] = {}
    if data.leads_with_ranking and not isinstance(data.ranking, str):
        options[ALL_DATASETS] = _over_datasets(data, data.ranking)
    for name in data.datasets:
        if data.is_compared(name):
            options[name] = _comparison(data, name)
        elif name in data.views:
            options[name] = _clusters(data, data.views[name][0])
    return Section("Summary", [Switch("Dataset", options)]) if options else None


def _failures(data: ReportData, name: str | None = None) -> list[Block]:
    failed = [run for run in data.runs if run.failed and name in (None, run.dataset.name)]
    if not failed:
        return []
    methods = listing(dict.fromkeys(run.series.title for run in failed))
    return [Note(f"{counted(len(failed), 'run')} failed, of {methods}. See Failures for why.")]


def _over_datasets(data: ReportData, ranking: Ranking) -> list[Block]:
    verb = "leads" if len(ranking.leaders) == 1 else "lead"
    heading = f"{listing(ranking.leaders)} {verb} over {counted(len(ranking.datasets), 'dataset')}"
    text = [Heading(heading), ranking.conclusion, *map(Note, caveats(ranking)), *_failures(data)]
    chart = interval_chart(ranking.standings)
    return [Beside(text, [chart if ranking.has_intervals else replace(chart, title="Mean ranks")])]


def _comparison(data: ReportData, name: str) -> list[Block]:
    rows = data.clusterings[(data.clusterings["dataset"] == name) & data.clusterings["ari"].notna()]
    first, second = rows[~rows["control"]].head(2).itertuples()
    scores = data.scores.query("dataset == @name and task == 'cluster' and labelling == 'cluster'")
    by_series = scores.dropna(subset="ari").groupby(["method", "variant"])["ari"]
    seeds = {
        row.title: 100 * by_series.get_group((row.method, row.variant)).to_numpy()
        for row in rows.itertuples()
    }
    tied = [row.title for row in rows[~rows["control"]].itertuples() if row.ari == first.ari]
    heading = f"{first.title} leads" if len(tied) == 1 else f"{listing(tied)} are level"
    text: list[Block] = [
        Heading(f"{heading} on {name}"),
        f"{first.title} has an ARI of {100 * first.ari:z.1f}, and {second.title} of "
        f"{100 * second.ari:z.1f}. The ARI says how well clusters agree with the true cell types: "
        "100 is perfect, and 0 is chance.",
        f"{_sureness(seeds[first.title], seeds[second.title])} On other data the order may differ.",
        *_failures(data, name),
    ]
    return [Beside(text, [_seeds_chart(name, rows, seeds)])]


def _sureness(first: np.ndarray, second: np.ndarray) -> str:
    """Welch's interval, which allows for one method varying more than the other."""
    lead = first.mean() - second.mean()
    if min(len(first), len(second)) < 2:
        return "One seed cannot show whether a lead is luck; run with --seeds 5 to find out."
    variances = np.array([seeds.var(ddof=1) / len(seeds) for seeds in (first, second)])
    if variances.sum() < 1e-12:
        return "Each of the two scores the same with every seed."
    freedom = variances.sum() ** 2 / (variances**2 / [len(first) - 1, len(second) - 1]).sum()
    margin = stats.t.ppf(0.975, freedom) * np.sqrt(variances.sum())
    verdict = "is more than luck with the seeds" if lead > margin else "may be luck with the seeds"
    return (
        f"The lead of {lead:.1f} points {verdict}: its 95% interval runs from "
        f"{lead - margin:z.1f} to {lead + margin:z.1f}."
    )


def _seeds_chart(name: str, rows: pd.DataFrame, seeds: dict[str, np.ndarray]) -> Chart:
    rivals = rows[~rows["control"]]
    drawn = pd.concat([rivals.head(MOST_DRAWN_METHODS), rows[rows["control"]]])
    shown = {title: seeds[title] for title in drawn["title"]}
    caption = "A bar is the mean, and a dot one seed."
    if rows["control"].any():
        caption += " Grey bars are controls, which ignore the genes and so show what chance scores."
    if len(drawn) < len(rows):
        caption += f" These are the best {MOST_DRAWN_METHODS} of {len(rivals):,}."
    return Chart(
        f"{name}/ari-by-seed",
        "Agreement with the true types",
        lambda figure: draw_seeds(figure, shown, drawn["control"].tolist()),
        seeds_size(shown),
        caption,
        [[title, scores.tolist()] for title, scores in shown.items()],
    )


def _clusters(data: ReportData, view: ClusterView) -> list[Block]:
    name = view.dataset.name
    sweep, is_pick = data.sweeps.get(name), view.run is data.selections[name].pick
    if view.recommendation:
        return _advice(data, view, view.recommendation)
    text = _suggestion(sweep) if sweep and is_pick else _one_clustering(data, view)
    files = Manuscript(view, is_leading=True)
    if notice := view.run.info().get("notice"):
        text.append(Note(str(notice)[:NOTICE_CHARACTERS]))
    text += _failures(data, name)
    return [Beside(text, files.tissue() or files.umap())]


def _advice(data: ReportData, view: ClusterView, found: Recommendation) -> list[Block]:
    """The tree comes first, and the sentences stand under it."""
    first, *rest = found.sentences()
    text = [*map(Note, found.warnings()), *_named(view), " ".join(rest)]
    text += _failures(data, view.dataset.name)
    return [Heading(first.removesuffix(".")), *exploration(data, view.dataset.name, text)]


def _named(view: ClusterView) -> list[Block]:
    if not view.names:
        return []
    shares = view.seen.labels.map(view.names).value_counts(normalize=True)
    known = [f"{name} ({share:.0%})" for name, share in shares.items() if name != UNKNOWN]
    if not known:
        return ["No cluster's markers point clearly to a cell type, so none is named."]
    text = f"By their markers, the cells look like {listing(known, NAMES_MENTIONED)}."
    if unknown := list(view.names.values()).count(UNKNOWN):
        text += f" No name is clear for {counted(unknown, 'cluster')}."
    return [f"{text} Names are suggestions: check them against the markers."]


def _suggestion(sweep: Sweep) -> list[Block]:
    text: list[Block] = [
        Heading(f"Suggested: {tables.describe(sweep.suggestions.iloc[0])}"),
        f"Of {counted(len(sweep.settings), 'setting')}, this one best combines clusters that stand "
        "apart with markers that their cells share. No true label played a part.",
    ]
    if lines := tables.detail_lines(sweep):
        text += [f"{DETAILS_RULE} Compare them in the explorer below.", *lines]
    return [*text, *map(Note, tables.poor_fits(sweep))]


def _one_clustering(data: ReportData, view: ClusterView) -> list[Block]:
    record, sizes = view.dataset.record, [group.size for group in view.clusters]
    found = f"{view.title} found {counted(len(sizes), 'cluster')} in {record.n_cells:,} cells"
    text: list[Block] = [Heading(found)]
    if len(sizes) > 1:
        text.append(f"The largest has {counted(max(sizes), 'cell')}, the smallest {min(sizes):,}.")
    labelling = view.run.labelling if isinstance(view.run, SettingRun) else MAIN_LABELLING
    rows = data.scores[(data.scores["run_id"] == view.run.run_id) & data.scores["ari"].notna()]
    if len(rows := rows[rows["labelling"] == labelling]):
        text.append(
            f"With seed {view.run.seed}, their agreement with the true cell types (ARI) is "
            f"{100 * rows['ari'].iloc[0]:z.1f}, where 100 is perfect and 0 is chance."
        )
    elif data.selections[record.name].pick is None:
        text.append(
            "There are no true labels to say how good these clusters are. For a clustering that "
            "holds across many settings, with names and a confidence, run sczoo recommend."
        )
    return text
