"""The runs of a suite as a table to rank, and as standings with their scores and costs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sczoo.ranking.board import Board
from sczoo.ranking.comparison_findings import Entrant
from sczoo.ranking.layout import PURITY, Layout, read_entries
from sczoo.ranking.score_table import ScoreTable, TooFewScoresError, build_table, keep
from sczoo.ranking.suites import Suite
from sczoo.ranking.tracks import standings

SHOWN_SCORES = ["ari", "nmi", "acc", PURITY, "mixing"]


def suite_table(
    runs: pd.DataFrame,
    suite: Suite,
    metrics: Sequence[str] = (),
    methods: Sequence[str] = (),
    layout: Layout | None = None,
) -> ScoreTable:
    """It has a place for every dataset and method of the suite, so that what is missing shows."""
    if runs.empty:
        raise TooFewScoresError(f"The reference has no results on the suite {suite.name} yet.")
    entries = read_entries(runs, layout or Layout(), metrics)
    expected = {"dataset": suite.datasets, "method": [] if methods else suite.methods}
    table = build_table(
        replace(entries, rows=keep(entries.rows, "method", methods)), (), (), expected
    )
    # One population has no types to recover, so only the scorecard speaks of it.
    table = table.part([case.name for case in suite.cases if case.question != "null"])
    notes = [suite.caveat] if suite.caveat else []
    source = f"{table.source}/{suite.name}"
    return replace(
        table, source=source, suite=suite.name, studies=suite.studies, notes=notes + table.notes
    )


def entrants(boards: Sequence[Board], table: ScoreTable, runs: pd.DataFrame) -> list[Entrant]:
    """`table` has the `SHOWN_SCORES` of the `runs`, and those a column `outdated`."""
    found = []
    for standing in standings(boards):
        board = next(board for board in boards if board.track == standing.track)
        ranked, column = table.part(board.table.datasets), table.methods.index(standing.method)
        own = ranked.part(methods=[standing.method])
        # A mean compares only if it covers every dataset on which anybody has that score.
        has_gap = np.isnan(own.merits("last")[:, 0]) & np.isfinite(ranked.scores).any(axis=1)
        is_missing = has_gap.any(axis=0) | (
            np.isnan(own.scores).all(axis=(0, 1)) & ~own.failed.all()
        )
        means = np.where(is_missing, np.nan, Board(own).mean_scores()[0])
        scores: dict[str, Any] = dict.fromkeys(SHOWN_SCORES, np.nan)
        scores.update(zip(map(str.lower, table.metrics), means, strict=True))
        rows = runs[(runs["method"] == standing.method) & runs["dataset"].isin(ranked.datasets)]
        found.append(
            Entrant(
                **dict(standing),
                **scores,
                family=rows["family"].iloc[0],
                mean_rank_interval=standing.interval,
                outdated=rows["outdated"].any(),
                failed=ranked.failed[:, column].any(axis=1).sum(),
                seeds=rows.groupby("dataset").size().min(),
                cpu_seconds=rows["cpu_seconds"].mean(),
                peak_mb=rows["peak_mb"].max(),
                processors=sorted(set(rows["processor"]) - {""}),
            )
        )
    return found
