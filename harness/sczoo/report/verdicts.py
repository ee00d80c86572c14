"""Who leads a comparison, among the methods that were told the same, and how surely."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from sczoo.ranking.findings import Ranking
from sczoo.ranking.layout import PURITY
from sczoo.report.data import ReportData
from sczoo.report.figures.overview import draw_seeds, seeds_size
from sczoo.report.page.blocks import Beside, Block, Heading, Note
from sczoo.report.page.charts import Chart
from sczoo.report.rankings.rank_charts import interval_chart
from sczoo.report.rankings.rank_page import caveats
from sczoo.report.told import told_by_title, track_of, tracks, with_track
from sczoo_datasets.errors import counted, listing

MOST_DRAWN_METHODS = 30
ARI = (
    "The ARI says how well clusters agree with the true cell types: 100 is perfect, and 0 is "
    "chance. On other data the order may differ."
)
APART = (
    "A method that is given the number of types (k) or the batch has another task, so a verdict "
    "is only between methods that were told the same."
)

Seeds = dict[str, np.ndarray]


def over_datasets(data: ReportData, ranking: Ranking, notes: list[Block]) -> Beside:
    standings = {one.method: one for one in ranking.standings if not one.control}
    rows = data.clusterings[data.clusterings["dataset"].isin(ranking.datasets)]
    told = told_by_title(rows[rows["title"].isin(standings)]).reset_index()
    leaders = {}
    for track, own in tracks(told).items():
        places = own["title"].map({title: one.place for title, one in standings.items()})
        if len(own) > 1:
            leaders[track] = own["title"][places == places.min()].tolist()
    where = f"over {counted(len(ranking.datasets), 'dataset')}"
    text: list[Block] = [Heading(_heading(leaders, where)), ranking.conclusion]
    text += map(Note, caveats(ranking))
    if told["given_batch"].nunique() > 1:
        text.append(APART)
    chart = interval_chart(ranking.standings)
    chart = chart if ranking.has_intervals else replace(chart, title="Mean ranks")
    return Beside([*text, *notes], [chart])


def _heading(leaders: dict[str, list[str]], where: str) -> str:
    """`leaders` are of the tracks that have two methods or more."""
    if not leaders:
        return f"No two methods were told the same {where}"
    parts: list[str] = []
    for track, titles in leaders.items():
        verb = "leads" if len(titles) == 1 else "are level"
        among = track and f"among the methods {track}"
        parts.append(" ".join(filter(None, [listing(titles), verb, "" if parts else where, among])))
    return "; ".join(parts)


def on_one_dataset(data: ReportData, name: str, notes: list[Block]) -> Beside:
    rows = data.clusterings[(data.clusterings["dataset"] == name) & data.clusterings["ari"].notna()]
    seeds, by_track = _seeds(data, rows, "ari"), tracks(rows)
    leaders = {
        track: own["title"][own["ari"] == own["ari"].max()].tolist()
        for track, own in by_track.items()
        if len(own) > 1
    }
    text: list[Block] = [Heading(_heading(leaders, f"on {name}"))]
    text += [_verdict(track, "an ARI", own, seeds) for track, own in by_track.items()]
    if len(by_track) > 1:
        text += [APART, *_by_purity(data, rows)]
    return Beside([*text, ARI, *notes], [_seeds_chart(name, rows, seeds)])


def _seeds(data: ReportData, rows: pd.DataFrame, score: str) -> Seeds:
    """By title, each seed's score in percent. A method without that score is left out."""
    scores = data.scores.query("task == 'cluster' and labelling == 'cluster'").dropna(subset=score)
    by_series = dict(iter(scores.groupby(["dataset", "method", "variant"])[score]))
    return {
        row.title: 100 * by_series[key].to_numpy()
        for row in rows.itertuples()
        if (key := (row.dataset, row.method, row.variant)) in by_series
    }


def _by_purity(data: ReportData, rows: pd.DataFrame) -> list[str]:
    """Neighbour purity can settle what the ARI may not, where only k sets methods apart."""
    seeds = _seeds(data, rows, PURITY)
    scored = tracks(rows[rows["title"].isin(seeds)], by_k=False)
    verdicts = [
        _verdict(track, "a neighbour purity", own, seeds)
        for track, own in scored.items()
        if len(tracks(own)) > 1
    ]
    meaning = (
        "Neighbour purity, the share of a cell's neighbours that have its type, needs no clusters, "
        "and so compares methods with and without k."
    )
    return [" ".join([meaning, *verdicts])] if verdicts else []


def _verdict(track: str, score: str, rows: pd.DataFrame, seeds: Seeds) -> str:
    first, *others = sorted(rows["title"], key=lambda title: -seeds[title].mean())
    has = f"{first} has {score} of {seeds[first].mean():z.1f}"
    if not others:
        return f"As the only method {track}, {has}."
    among, second = track and f"Among the methods {track}, ", others[0]
    sureness = _sureness(seeds[first], seeds[second])
    return f"{among}{has}, and {second} of {seeds[second].mean():z.1f}. {sureness}"


def _sureness(first: np.ndarray, second: np.ndarray) -> str:
    """Welch's interval, which allows for one method varying more than the other."""
    lead = first.mean() - second.mean()
    if min(len(first), len(second)) < 2:
        return "One seed cannot show whether a lead is luck; run with --seeds 5 to find out."
    variances = np.array([seeds.var(ddof=1) / len(seeds) for seeds in (first, second)])
    if variances.sum() < 1e-12:
        return "Each of the two scores the same with every seed."
    freedom = variances.sum() ** 2 / (variances**2 / [len(first) - 1, len(second) - 1]).sum()
    margin = stdtrit(freedom, 0.975) * np.sqrt(variances.sum())
    verdict = "is more than luck with the seeds" if lead > margin else "may be luck with the seeds"
    return (
        f"The lead of {lead:.1f} points {verdict}: its 95% interval runs from "
        f"{lead - margin:z.1f} to {lead + margin:z.1f}."
    )


def _seeds_chart(name: str, rows: pd.DataFrame, seeds: Seeds) -> Chart:
    by_track, controls = tracks(rows), rows[rows["control"]]
    parts = [own.head(MOST_DRAWN_METHODS // len(by_track) or 1) for own in by_track.values()]
    drawn = pd.concat([*parts, controls])
    labels = map(with_track, drawn["title"], track_of(rows)[drawn.index])
    shown = {label: seeds[title] for label, title in zip(labels, drawn["title"], strict=True)}
    leads = [len(own) > 1 and ari == own["ari"].max() for own in parts for ari in own["ari"]]
    roles = ["leader" if is_leader else "other" for is_leader in leads] + ["control"] * len(
        controls
    )
    caption = "A bar is the mean, and a dot one seed."
    if len(controls):
        caption += " Grey bars are controls, which ignore the genes and so show what chance scores."
    if len(drawn) < len(rows):
        caption += f" These are the best {len(leads)} of {len(rows) - len(controls):,}."
    return Chart(
        f"{name}/ari-by-seed",
        "Agreement with the true types",
        lambda figure: draw_seeds(figure, shown, roles),
        seeds_size(shown),
        caption,
        [[[title, scores.tolist()] for title, scores in shown.items()], roles],
    )
