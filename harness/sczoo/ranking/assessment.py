"""From the runs of a suite to all that is said of one method among them."""

import math
from collections.abc import Collection, Sequence

import pandas as pd

from sczoo.errors import SczooError
from sczoo.ranking.board import NOT_APPLICABLE, Board
from sczoo.ranking.breakdown import suite_parts
from sczoo.ranking.comparison_findings import (
    DatasetResult,
    Entrant,
    MethodComparison,
    PairedTest,
    Unranked,
)
from sczoo.ranking.reference import is_failure
from sczoo.ranking.studies import study_of
from sczoo.ranking.suites import Suite
from sczoo.wording import counted, listing

# Names are never cut short in a sentence that a paper may quote.
ALL_NAMES = 200
FEW = 0.25


def board_of(runs: pd.DataFrame, datasets: Sequence[str]) -> Board:
    return Board(runs, pd.Series({name: study_of(name) for name in datasets}))


def ranked_datasets(runs: pd.DataFrame, suite: Suite) -> list[str]:
    """A method that applies to most of a suite keeps its place, at the cost of the few others."""
    skipped = runs[runs["status"] == NOT_APPLICABLE].drop_duplicates(["method", "dataset"])
    is_few = skipped.groupby("method")["dataset"].transform("size") < FEW * len(suite.datasets)
    return _without(suite.datasets, skipped[is_few])


def _without(datasets: Sequence[str], rows: pd.DataFrame) -> list[str]:
    left_out = set(rows["dataset"])
    return [name for name in datasets if name not in left_out]


def assess(
    method: str, runs: pd.DataFrame, suite: Suite, pins: pd.DataFrame, notes: Sequence[str] = ()
) -> MethodComparison:
    """`runs` are those of the method and its rivals, with a column `outdated`."""
    own = runs[runs["method"] == method]
    skipped = own[own["status"] == NOT_APPLICABLE].drop_duplicates("dataset")
    shared = ranked_datasets(runs, suite)
    datasets = _without(shared, skipped)
    if not datasets:
        raise SczooError(f"{method} applies to no dataset of {suite.name}. {own['cause'].iloc[0]}")
    board = board_of(runs, datasets)
    if len(board.places) < 2:
        raise SczooError(f"No other method has a result on every dataset that {method} has.")
    standings, tests = board.standings(), board.tests(method)
    unranked = _unranked(board, method, [*suite.methods, *runs["method"].unique()])
    rivals = {
        verdict: [test.rival for test in tests if test.verdict == verdict]
        for verdict in ("beats", "loses to", "cannot be told from")
    }
    entrant = next(found for found in standings if found.method == method)
    notes = [*suite_notes(suite, {*shared, *skipped["dataset"]}), *notes]
    if len(lost := own.loc[is_failure(own) & ~own["dataset"].isin(shared), "dataset"].unique()):
        notes.append(f"{method} failed on {listing(lost)}, which does not count in its place.")
    return MethodComparison(
        method=method,
        suite=suite.name,
        conclusion=_conclusion(entrant, board, rivals, unranked),
        place=entrant.place,
        place_interval=entrant.place_interval,
        methods=len(standings),
        datasets=len(datasets),
        studies=board.studies.nunique(),
        beats=rivals["beats"],
        loses_to=rivals["loses to"],
        cannot_be_told_from=rivals["cannot be told from"],
        standings=standings,
        tests=tests,
        unranked=unranked,
        worst_first=_worst_first(board, method),
        parts=suite_parts(board, pins, method),
        notes=[*notes, *_caveats(entrant, skipped, tests, unranked), *outdated_sentences(board)],
        shows_mixing=suite.mixing,
    )


def suite_notes(suite: Suite, ranked: Collection[str]) -> list[str]:
    notes = [suite.caveat] if suite.caveat else []
    if left_out := [name for name in suite.datasets if name not in ranked]:
        notes.append(f"No method is ranked on {listing(left_out)}, where some do not apply.")
    return notes


def _conclusion(
    own: Entrant, board: Board, rivals: dict[str, list[str]], unranked: list[Unranked]
) -> str:
    best, worst = own.place_interval
    studies = board.studies.nunique()
    sentences = [
        f"{own.method} takes place {own.place} of {len(board.places)} (95% interval {best} to "
        f"{worst}) on {counted(len(board.studies), 'dataset')} from {studies} "
        f"{'study' if studies == 1 else 'studies'}."
    ]
    sentences += [
        f"It {verdict} {listing(names, ALL_NAMES)}." for verdict, names in rivals.items() if names
    ]
    if lacking := unfinished(unranked, len(board.studies)):
        sentences.append(f"The reference is incomplete for {counted(len(lacking), 'more method')}.")
    return " ".join(sentences)


def _unranked(board: Board, method: str, expected: list[str]) -> list[Unranked]:
    names = [name for name in dict.fromkeys(expected) if name not in board.places]
    started = [name for name in names if name in board.all_merits]
    tests = {test.rival: test for test in board.tests(method, started)}
    runs = board.runs[board.runs["dataset"].isin(board.studies.index)]
    skipped = runs[runs["status"] == NOT_APPLICABLE].groupby("method")["dataset"].nunique()
    return [
        Unranked(
            method=name,
            datasets=tests[name].datasets if name in tests else 0,
            not_applicable=skipped.get(name, 0),
            test=tests.get(name),
        )
        for name in names
    ]


def _worst_first(board: Board, method: str) -> list[DatasetResult]:
    """By how far the method falls short of its best rival, with failures first."""
    merits = board.ranked_merits
    rivals = merits.drop(columns=method)
    places = merits.rank(axis="columns", ascending=False, method="min")[method]
    failures = board.entered[
        (board.entered["method"] == method) & (board.entered["status"] != "ok")
    ]
    statuses = dict(zip(failures["dataset"], failures["status"], strict=True))
    shortfalls = (rivals.max(axis="columns") - merits[method]).fillna(math.inf)
    scores = merits.replace(-math.inf, math.nan)
    return [
        DatasetResult(
            dataset=dataset,
            study=board.studies[dataset],
            status=statuses.get(dataset, "ok"),
            ari=scores.loc[dataset, method],
            place=places[dataset],
            best_rival=rivals.loc[dataset].idxmax(),
            best_ari=scores.loc[dataset].drop(method).max(),
        )
        for dataset in shortfalls.sort_values(ascending=False, kind="stable").index
    ]


def unfinished(unranked: list[Unranked], datasets: int) -> list[Unranked]:
    return [other for other in unranked if other.datasets + other.not_applicable < datasets]


def missing_sentences(unranked: list[Unranked], datasets: int) -> list[str]:
    """Why some methods have no place."""
    lacking = unfinished(unranked, datasets)
    sentences = [
        f"{other.method} has no place, since it applies to only {other.datasets} of the datasets."
        for other in unranked
        if other not in lacking
    ]
    begun = [f"{other.method} (on {other.datasets})" for other in lacking if other.datasets]
    if begun:
        sentences.append(
            f"These methods have no place, since they have been run on only some of the {datasets} "
            f"datasets: {listing(begun, ALL_NAMES)}."
        )
    if absent := [other.method for other in lacking if not other.datasets]:
        sentences.append(
            f"These methods have no results on the suite yet: {listing(absent, ALL_NAMES)}."
        )
    return sentences


def outdated_sentences(board: Board) -> list[str]:
    names = board.entered.loc[board.entered["outdated"], "method"].unique()
    if not len(names):
        return []
    return [
        f"The results of {listing(names, ALL_NAMES)} were made by an earlier version of the "
        "method or of its packages."
    ]


def _caveats(
    own: Entrant, skipped: pd.DataFrame, tests: list[PairedTest], unranked: list[Unranked]
) -> list[str]:
    notes = []
    for cause, rows in skipped.groupby("cause"):
        notes.append(
            f"{own.method} does not apply to {listing(rows['dataset'])}, so no method is ranked "
            f"there, and its place does not compare with one on the whole suite. {cause}".strip()
        )
    if own.failed:
        notes.append(f"{own.method} failed on {counted(own.failed, 'dataset')}, and is last there.")
    if all(test.interval is None for test in tests):
        notes.append("These studies are too few to tell any two of the methods apart.")
    return notes + missing_sentences(unranked, tests[0].datasets)
