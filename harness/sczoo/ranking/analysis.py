"""Rank the methods of one benchmark, and say how far the ranking can be trusted."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from sczoo.errors import SczooError
from sczoo.methods.discovery import list_methods
from sczoo.ranking import side_tests
from sczoo.ranking.board import ALPHA, RESAMPLES, Board
from sczoo.ranking.examples import find_suite, find_table
from sczoo.ranking.findings import TRACKS, MetricRanking, Ranking, Rival, Standing, Track
from sczoo.ranking.layout import PURITY, Layout, read_entries
from sczoo.ranking.origins import origins_of, reference_sources, with_versions
from sczoo.ranking.reference import ReferenceResults
from sczoo.ranking.score_table import FailureRule, ScoreTable, build_table, keep
from sczoo.ranking.scorecard import MAIN_SUITE, leaderboard_card, suite_card
from sczoo.ranking.sensitivity import RULES, Sensitivity, by_name
from sczoo.ranking.studies import studies_of
from sczoo.ranking.suite_scores import suite_table
from sczoo.ranking.tracks import (
    batch_notes,
    contenders,
    left_out_notes,
    standings,
    tracks,
    with_runs_that_count,
)
from sczoo.ranking.vocabulary import find_name
from sczoo.results.folder import Results
from sczoo_datasets.errors import counted, listing
from sczoo_metrics.rank_tests import datasets_needed

MAX_DRAWS = 50_000_000
# A table with gaps is ranked pair by pair.
MAX_PAIRED_CELLS = 20_000_000


def rank(
    source: str | Path | Results,
    *,
    metrics: Sequence[str] = (),
    methods: Sequence[str] = (),
    higher: Sequence[str] = (),
    lower: Sequence[str] = (),
    weights: Mapping[str, float] | None = None,
    failed: FailureRule = "last",
    compare: Sequence[str] = (),
    k: Track | None = None,
    where: Mapping[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    unit: Literal["study", "dataset"] | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Ranking:
    """Rank the methods of one benchmark, and say how far that order can be trusted.

    Args:
        source: a results folder, a table of scores, a shipped example such as `scclubench`, or a
            suite of the reference: `leaderboard`, `leaderboard/holdout` and so on.
        metrics: rank by these only. One name also names the scores of a table that does not.
        methods: rank these only.
        higher: the metrics for which higher is better, where their names do not say.
        lower: the metrics for which lower is better, likewise.
        weights: each metric's weight, by name. Default: 1 each, but ARI alone for sczoo's own
            clusterings.
        failed: a failed run ranks `last`, or counts as missing with `skip`.
        compare: the two methods to set head to head. Default: the top two.
        k: rank only the methods that were `given` the number of types, or that `found` it.
        where: keep only the rows with these values, by column.
        columns: which column holds the `dataset`, `method`, `metric`, `score` or `status`. Default:
            told from the headings.
        decimal: the table's decimal mark. Default: told from the numbers.
        unit: what is resampled and tested. Default: the study for sczoo's own scores, and the
            dataset for other tables.
        resamples: the number of resamples behind each interval.
        seed: the seed of the resampling.
    """
    layout, card, origins = Layout(columns or {}, where or {}, decimal), [], []
    if not isinstance(source, Results) and (name := find_suite(source)):
        suite = (stored := ReferenceResults()).suite(name)
        table = suite_table(runs := stored.runs(suite), suite, metrics, methods, layout)
        card = leaderboard_card(stored) if suite.name == MAIN_SUITE else suite_card(runs, suite)
        card = [row for row in card if row.method in table.methods and not metrics]
        runs = with_versions(runs[runs["method"].isin(table.methods)], zoo := list_methods())
        origins = origins_of(runs, reference_sources(runs, zoo))
    else:
        source = source if isinstance(source, Results) else find_table(source)
        entries = read_entries(source, layout, metrics, [*higher, *lower])
        for name in (*higher, *lower):
            find_name("metric", name, entries.rows["metric"].unique())
        rows = keep(keep(entries.rows, "metric", metrics), "method", methods)
        table = build_table(replace(entries, rows=rows), higher, lower)
    if unit is not None:
        by_study = find_name("unit", unit, ["study", "dataset"]) == "study"
        table = replace(
            table, studies=studies_of(table.datasets) | table.studies if by_study else {}
        )
    if k and not table.is_own:
        raise SczooError(f"{table.source} does not say which methods were given k. Use --method.")
    if failed not in RULES:
        raise SczooError(f"The rule for failed runs is {' or '.join(RULES)}, not '{failed}'.")
    weighting = _weighting(table, weights or {}, is_chosen=bool(metrics))
    ranking = analyse(Board(table, weighting, failed, resamples, seed), compare, k)
    return ranking.model_copy(update={"scorecard": card, "origins": origins})


def _weighting(
    table: ScoreTable, given: Mapping[str, float], *, is_chosen: bool
) -> dict[str, float]:
    weighting = dict.fromkeys(table.metrics, 1.0)
    if table.is_own and not is_chosen and "ARI" in weighting:
        weighting = {m: float(m == "ARI" or (bool(given) and m != PURITY)) for m in weighting}
    weighting |= {find_name("metric", name, table.metrics): w for name, w in given.items()}
    if not (min(weighting.values()) >= 0 and 0 < sum(weighting.values()) < math.inf):
        raise SczooError("Weights must be finite and at least 0, and one must be above 0.")
    return weighting


def _check_size(table: ScoreTable, resamples: int) -> None:
    most = MAX_DRAWS // max(table.scores.shape)
    if not 100 <= resamples <= most:
        raise SczooError(f"For this table, --resamples must be from 100 to {most:,}.")
    paired = table.scores.size * len(table.methods)
    if np.isnan(table.scores).any() and paired > MAX_PAIRED_CELLS:
        raise SczooError(
            f"{table.source} has gaps, so it is ranked pair by pair, and its {paired:,} pairs of "
            f"scores are past the limit of {MAX_PAIRED_CELLS:,}. Use --metric or --method."
        )


def _conclusion(board: Board, found: list[Standing]) -> str:
    leaders = [standing.method for standing in found if standing.place == 1]
    n_datasets, n_studies = len(board.table.datasets), board.n_studies
    best = f"{listing(leaders)} {'share' if len(leaders) > 1 else 'has'} the best mean rank"
    if board.track:
        best = f"Among the methods {TRACKS[board.track]}, {best}"
    evidence = counted(n_datasets, "dataset")
    if n_studies < n_datasets:
        evidence += " from one study" if n_studies == 1 else f" from {n_studies} studies"
    if n_studies < (needed := _needed(board)):
        return (
            f"{best}, but {evidence} {'is' if n_datasets == 1 else 'are'} "
            f"too few to tell these {len(found)} methods apart head to head "
            f"(it takes at least {needed}{' studies' if n_studies < n_datasets else ''})."
        )
    best += f" over {evidence}"
    if len(leaders) > 1:
        return f"{best}, so there is no single winner."
    if found[0].datasets < n_datasets:
        best += f" (it has a result on only {found[0].datasets} of them)"
    chance = found[0].chance_first or 0
    share = "over 99%" if 0.99 < chance < 1 else f"{chance:.0%}"
    best += f" and is first in {share} of resamples"
    tests = board.tests(leaders[0])
    for verdict, words in {
        "loses to": "it loses head to head to",
        "cannot be told from": "these datasets cannot tell it apart from",
        "was not told the same as": "it was not told the same as",
    }.items():
        if rivals := [test.rival for test in tests if test.verdict == verdict]:
            return f"{best}, but {words} {listing(rivals)}."
    return f"{best}, and it beats every other method by more than chance."


def _needed(board: Board) -> int:
    return datasets_needed(max(2, len(contenders(board.table))), ALPHA)


def _by_metric(whole: Board, boards: list[Board], k: Track | None) -> dict[str, MetricRanking]:
    found = {}
    for metric, weight in zip(whole.table.metrics, whole.weights, strict=True):
        if metric in boards[0].table.metrics:
            alone = [board.of_metric(metric) for board in boards]
        elif len(contenders((alone := tracks(whole.of_metric(metric), k))[0].table)) < 2:
            continue
        means = [by_name(one.table.methods, one.table.mean_scores()[:, 0]) for one in alone]
        found[metric] = MetricRanking(
            better=whole.table.directions[metric],
            weight=weight,
            standings=standings(alone),
            mean_scores={method: mean for part in means for method, mean in part.items()},
            power=[board.power() for board in alone],
        )
    return found


def analyse(whole: Board, compare: Sequence[str] = (), k: Track | None = None) -> Ranking:
    table = whole.table
    named = list(dict.fromkeys(find_name("ranked method", name, table.methods) for name in compare))
    if len(named) > 2:
        raise SczooError(f"--compare takes two methods, not {len(named)}.")
    # Not every method has a neighbour purity, so unless it is to count it is ranked by itself.
    main = table.part(metrics=[m for m in table.metrics if m != PURITY or whole.weighting.get(m)])
    _check_size(main, whole.resamples)
    entered = tracks(replace(whole, table=main), k, named)
    board, *_ = boards = [with_runs_that_count(one) for one in entered]
    if unplaced := [name for name in named if name not in board.places]:
        raise SczooError(f"{listing(unplaced)} lacks a result on some dataset, so has no place.")
    found, sensitivity = standings(boards), Sensitivity(board)
    first, second, *_ = dict.fromkeys([*named, *board.places])
    notes = [*table.notes, *left_out_notes(whole, boards), *batch_notes(boards)]
    has_run = (~np.isnan(board.merits)).any(axis=2).astype(int)
    if strangers := int((has_run.T @ has_run == 0).sum()) // 2:
        pairs = counted(strangers, "pair")
        notes.append(f"Counted as tied, since they share no dataset: {pairs} of methods.")
    return Ranking(
        source=table.source,
        conclusion=" ".join(_conclusion(one, one.standings()) for one in boards),
        too_few_datasets=board.n_studies < _needed(board),
        datasets_needed=_needed(board),
        datasets=board.table.datasets,
        studies=board.n_studies if board.n_studies < len(board.table.datasets) else None,
        resamples=whole.resamples,
        seed=whole.seed,
        alpha=ALPHA,
        standings=found,
        power=[one.power() for one in boards],
        metrics=_by_metric(whole, boards, k),
        rivals=[
            Rival(method=t.rival, p_holm=t.p_value, told_apart=t.p_value <= ALPHA, **dict(t))
            for t in board.tests(found[0].method)
        ],
        duel=side_tests.duel(board, (first, second)),
        friedman=side_tests.friedman(board),
        other_weights=sensitivity.other_weights(),
        other_rules=sensitivity.other_rules(),
        leave_one_out=sensitivity.leave_one_out(),
        fragility=sensitivity.fragilities(),
        failures=sensitivity.failures(entered[0].table),
        notes=notes,
    )
