"""Who is ranked with whom, and on which datasets."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from sczoo.errors import SczooError
from sczoo.ranking.board import Board
from sczoo.ranking.findings import TRACKS, Standing, Track
from sczoo.ranking.layout import PURITY
from sczoo.ranking.score_table import ScoreTable, TooFewScoresError
from sczoo_datasets.errors import listing, unknown_name

# Names are never cut short in a sentence that a paper may quote.
ALL_NAMES = 200
FEW = 0.25


def tracks(whole: Board, k: Track | None = None, named: Sequence[str] = ()) -> list[Board]:
    """A board for each track, that of the `named` methods first; with `k`, only that one.

    There is one for all where k does not bear on the score, or a track would have one contender.
    """
    if k not in (None, *TRACKS):
        raise SczooError(unknown_name("choice of k", str(k), TRACKS))
    table = _entered(whole, named)

    def board(track: Track, guests: Sequence[str] = ()) -> Board:
        members = [m for m in table.methods if (m in table.given_k) == (track == "given")]
        part = table.part(methods=[*members, *table.controls, *guests])
        return replace(whole, table=part, track=track)

    if k:
        return [board(k, named)]
    both, are_given = [board("found"), board("given")], {m in table.given_k for m in named}
    are_contests = all(len(contenders(one.table)) > 1 for one in both)
    if whole.depends_on_k and are_contests and len(are_given) < 2:
        return both[::-1] if True in are_given else both
    return [replace(whole, table=table)]


def contenders(table: ScoreTable) -> list[str]:
    return [method for method in table.methods if method not in table.controls]


def _has_result(board: Board) -> np.ndarray:
    """Datasets x methods. A failure does not rank last by an embedding that was never seen."""
    merits = board.counted.merits("last")
    is_optional = np.isin(board.counted.metrics, [PURITY, "mixing"])
    is_blank = is_optional & ~np.isfinite(merits).any(axis=0)
    return (~np.isnan(merits) & ~is_blank).all(axis=2)


def _not_applicable(table: ScoreTable) -> np.ndarray:
    pairs = [[(d, m) in table.not_applicable for m in table.methods] for d in table.datasets]
    return np.array(pairs, dtype=bool).reshape(table.scores.shape[:2])


def _entered(board: Board, named: Sequence[str]) -> ScoreTable:
    """In sczoo's own scores, only a method with a result on every dataset has a place.

    One that is `named`, or applies to most datasets, keeps its place at the cost of the others.
    """
    table = board.table
    if not table.is_own:
        return table
    skipped = _not_applicable(table)
    is_spared = (skipped.mean(axis=0) < FEW) | np.isin(table.methods, named)
    kept = ~skipped[:, is_spared].any(axis=1)
    has = _has_result(board)
    is_complete = (has[kept].sum(axis=0) == kept.sum()) & kept.any()
    part = table.part(
        compress(table.datasets, np.ravel(kept)), compress(table.methods, is_complete)
    )
    if table.suite or (len(contenders(part)) > 1 and set(named) <= set(part.methods)):
        return part
    return table.part(methods=compress(table.methods, has.sum(axis=0)))


def with_runs_that_count(board: Board) -> Board:
    """Without the methods and datasets in which no run meets another, under the board's rule."""
    table, counts = board.table, ~np.isnan(board.merits)
    counts &= counts.sum(axis=1, keepdims=True) > 1
    datasets = [*compress(table.datasets, counts.any(axis=(1, 2)))]
    methods = [*compress(table.methods, counts.any(axis=(0, 2)))]
    if not methods:
        lack = (
            "have a result on every dataset yet" if table.suite else "finished on the same dataset"
        )
        raise TooFewScoresError(f"{table.source}: No two methods {lack}.")
    return replace(board, table=table.part(datasets, methods))


def standings(boards: Sequence[Board]) -> list[Standing]:
    """Controls are ranked in every track, and listed with the first."""
    return [
        standing
        for board in boards
        for standing in board.standings()
        if board is boards[0] or not standing.control
    ]


def without_place(whole: Board, boards: Sequence[Board]) -> dict[str, tuple[int, int]]:
    """For each method, the datasets that it has a result on, and those it does not apply to."""
    table, placed = whole.table, {method for board in boards for method in board.places}
    rows = np.isin(table.datasets, boards[0].table.datasets)
    has, skipped = _has_result(whole)[rows].sum(axis=0), _not_applicable(table)[rows].sum(axis=0)
    shown = {board.track for board in boards}
    return {
        method: (int(has[i]), int(skipped[i]))
        for i, method in enumerate(table.methods)
        if method not in placed
        and (not has[i] or shown & {None, "given" if method in table.given_k else "found"})
    }


def batch_notes(boards: Sequence[Board]) -> list[str]:
    rivals = {method for board in boards for method in contenders(board.table)}
    if (given := rivals & boards[0].table.given_batch) in (rivals, set()):
        return []
    return [
        f"The batch was given only to {listing(sorted(given), ALL_NAMES)}, so they and the others "
        "have no verdict against each other. To test all together, run them with --batch none."
    ]


def left_out_notes(whole: Board, boards: Sequence[Board]) -> list[str]:
    """Which datasets and methods are not ranked, and why."""
    ranked, notes = boards[0].table.datasets, []
    if gone := [name for name in whole.table.datasets if name not in ranked]:
        notes.append(
            f"Left out, since some methods do not apply or none finished: {listing(gone)}."
        )
    result = "neighbour purity" if PURITY in whole.counted.metrics else "results"
    reasons: dict[str, list[str]] = {}
    for method, (has, skipped) in without_place(whole, boards).items():
        if method in whole.table.no_embedding and result != "results":
            reason, name = f"{result}, since they give no embedding", method
        elif has == len(ranked):
            reason, name = "place, since no run of theirs counts", method
        elif has + skipped == len(ranked):
            reason, name = "place, since they do not apply everywhere", f"{method} (to {has})"
        elif has:
            reason = f"place, since they have been run on only some of the {len(ranked)} datasets"
            name = f"{method} (on {has})"
        else:
            reason, name = f"{result} on the suite yet" if whole.table.suite else result, method
        reasons.setdefault(reason, []).append(name)
    return notes + [
        f"These methods have no {reason}: {listing(names, ALL_NAMES)}."
        for reason, names in reasons.items()
    ]
