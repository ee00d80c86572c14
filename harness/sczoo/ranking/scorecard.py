"""Every method's result on each question that the reference's suites ask."""

from collections.abc import Mapping, Sequence

import pandas as pd

from sczoo.ranking.board import Board
from sczoo.ranking.findings import CardRow, Mark
from sczoo.ranking.layout import PURITY
from sczoo.ranking.reference import ReferenceResults
from sczoo.ranking.stress import sizes_reached, stress_scores
from sczoo.ranking.suite_scores import suite_table
from sczoo.ranking.suites import Suite
from sczoo.ranking.tracks import standings, tracks

MAIN_SUITE = "quick"
CARD_SUITES = (MAIN_SUITE, "stress", "scale")
PENDING, NONE = Mark(state="not run"), Mark(state="does not apply")
# By column, then by method. A method that a column lacks has not been run for it.
Columns = dict[str, dict[str, Mark]]


def leaderboard_card(reference: ReferenceResults) -> list[CardRow]:
    suites = [reference.suites[name] for name in CARD_SUITES[1:] if name in reference.suites]
    return whole_card(
        [(one, reference.runs(one)) for one in (reference.suite(MAIN_SUITE), *suites)]
    )


def whole_card(
    parts: Sequence[tuple[Suite, pd.DataFrame]], own: Sequence[str] = (), in_full: str = ""
) -> list[CardRow]:
    """In the order of the places by ARI on the first of these suites, given with their runs.

    Of the `own` methods only the first is tested, as in the rest of its comparison. The costs at
    the largest size are shown only for the suite `in_full`.
    """
    (suite, runs), *others = parts
    table = suite_table(runs, suite, ["ari", PURITY])
    tested = Board(table.part(methods=set(table.methods) - set(own[1:])), resamples=1)
    columns: Columns = {}
    for metric in (PURITY, "ARI"):
        boards = tracks(tested.of_metric(metric), None, own[:1])
        columns[metric.lower()] = {
            found.method: Mark(value=found.score, groups=found.groups)
            for found in standings([board for board in boards if len(board.table.methods) > 1])
        }
        if (beside := table.part(boards[0].table.datasets, own[1:], [metric])).methods:
            scores = zip(beside.methods, Board(beside).mean_scores()[:, 0], strict=True)
            columns[metric.lower()] |= {method: Mark(value=score) for method, score in scores}
    columns[PURITY] |= dict.fromkeys(table.no_embedding, NONE)
    for other, its_runs in others:
        for name, marks in _columns(its_runs, other).items():
            if other.name == in_full or not name.endswith("_there"):
                columns[name] = marks
    costs = runs.groupby("method")["cpu_seconds"].mean()
    columns["cpu_seconds"] = _timed(
        {name: Mark(value=costs[name]) for name in columns["ari"]}, runs
    )
    everyone = pd.concat([runs, *(rows[rows["method"].isin(own)] for _, rows in others)])
    return _rows(columns, everyone, [*columns["ari"], *everyone["method"]])


def suite_card(runs: pd.DataFrame, suite: Suite) -> list[CardRow]:
    """The methods that have a result on a question of stress or scale, if the suite asks any."""
    rows = _rows(_columns(runs, suite), runs, sorted(set(runs["method"])))
    return [
        row for row in rows if {m.state for m in row.marks.values()} - {PENDING.state, NONE.state}
    ]


def _columns(runs: pd.DataFrame, suite: Suite) -> Columns:
    return _scale(runs, suite) if suite.time_limit else _stress(runs, suite)


def _stress(runs: pd.DataFrame, suite: Suite) -> Columns:
    """The mean over a question's cases, once the method has been run on them all."""
    asked = pd.Series({case.name: case.question for case in suite.cases if case.question})
    columns: Columns = {question: {} for question in asked}
    if asked.empty or runs.empty:
        return columns
    scores = stress_scores(runs, suite).set_index(["question", "method"]).sort_index()
    extent = runs.groupby([runs["dataset"].map(asked), "method"])["dataset"].nunique()
    for (question, method), count in extent.items():
        if (question, method) not in scores.index:
            columns[question][method] = NONE
        elif (own := scores.loc[[(question, method)]])["failed"].any():
            columns[question][method] = Mark(state="failed")
        elif count == (asked == question).sum():
            columns[question][method] = Mark(value=own["score"].mean(), loss=own["loss"].mean())
    return columns


def _scale(runs: pd.DataFrame, suite: Suite) -> Columns:
    columns: Columns = {name: {} for name in ("cells", "seconds_there", "mb_there", "ari_there")}
    for size in sizes_reached(runs, suite).itertuples():
        marks = [Mark(value=size.cells, state="measured" if size.is_settled else "at least")]
        marks += [Mark(value=value) for value in (size.cpu_seconds, size.peak_mb, size.ari)]
        for column, mark in zip(columns.values(), marks, strict=True):
            column[size.Index] = mark if size.cells else Mark(state="failed")
    return columns | {name: _timed(columns[name], runs) for name in ("cells", "seconds_there")}


def _timed(marks: dict[str, Mark], runs: pd.DataFrame) -> dict[str, Mark]:
    """Processors differ by a factor of two or more, which would pass for the methods' doing."""
    known = runs[runs["method"].isin(marks) & (runs["processor"] != "")]
    usual = known.groupby("method")["processor"].agg(lambda names: names.mode()[0])
    others = usual.index[~usual.isin(usual.mode()[:1])]
    return {
        method: mark.model_copy(update={"other_processor": method in others})
        for method, mark in marks.items()
    }


def _rows(
    columns: Mapping[str, Mapping[str, Mark]], runs: pd.DataFrame, order: list[str]
) -> list[CardRow]:
    by_method, rows = runs.groupby("method"), []
    for method in dict.fromkeys(order):
        own = by_method.get_group(method)
        given_k = own["n_clusters_given"].notna().any()
        # Even before any run, it is known which of these two a method can be asked.
        unasked = "null" if given_k else "wrong-k"
        marks = {
            name: column.get(method, NONE if name == unasked else PENDING)
            for name, column in columns.items()
        }
        is_control, designed = own["family"].iloc[0] == "control", own["designed_on"].any()
        rows.append(
            CardRow(
                method=method, given_k=given_k, designed=designed, control=is_control, marks=marks
            )
        )
    return sorted(rows, key=lambda row: (row.control, row.given_k))
