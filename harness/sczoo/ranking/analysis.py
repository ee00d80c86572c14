"""Rank the methods of one benchmark, and say how far the ranking can be trusted."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from sczoo.errors import SczooError
from sczoo.ranking import uncertainty
from sczoo.ranking.examples import find_table
from sczoo.ranking.findings import Friedman, MetricRanking, Ranking, Rival, Standing
from sczoo.ranking.layout import Layout, read_entries
from sczoo.ranking.score_table import (
    FailureRule,
    ScoreTable,
    TooFewScoresError,
    build_table,
    keep,
)
from sczoo.ranking.sensitivity import RULES, Sensitivity, by_name
from sczoo.ranking.studies import studies_of
from sczoo.ranking.uncertainty import ALPHA, Resampled
from sczoo.ranking.vocabulary import find_name
from sczoo.results.folder import Results
from sczoo.wording import counted, listing
from sczoo_metrics.rank_tests import datasets_needed
from sczoo_metrics.ranks import bootstrap_draws

RESAMPLES = 10_000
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
    where: Mapping[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    unit: Literal["study", "dataset"] | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Ranking:
    """Rank the methods of one benchmark, and say how far that order can be trusted.

    Args:
        source: a results folder, a table of scores, or a shipped example such as `scclubench`.
        metrics: rank by these only. One name also names the scores of a table that does not.
        methods: rank these only.
        higher: the metrics for which higher is better, where their names do not say.
        lower: the metrics for which lower is better, likewise.
        weights: each metric's weight, by name. Default: 1 each.
        failed: a failed run ranks `last`, or counts as missing with `skip`.
        compare: the two methods to set head to head. Default: the top two.
        where: keep only the rows with these values, by column.
        columns: which column holds the `dataset`, `method`, `metric`, `score` or `status`. Default:
            told from the headings.
        decimal: the table's decimal mark. Default: told from the numbers.
        unit: what is resampled and tested. Default: the study for sczoo's own scores, and the
            dataset for other tables.
        resamples: the number of resamples behind each interval.
        seed: the seed of the resampling.
    """
    entries = read_entries(
        source if isinstance(source, Results) else find_table(source),
        Layout(columns or {}, where or {}, decimal),
        metrics,
        [*higher, *lower],
    )
    for name in (*higher, *lower):
        find_name("metric", name, entries.rows["metric"].unique())
    rows = keep(keep(entries.rows, "metric", metrics), "method", methods)
    table = build_table(dataclasses.replace(entries, rows=rows), higher, lower)
    if unit is not None:
        by_study = find_name("unit", unit, ["study", "dataset"]) == "study"
        table = dataclasses.replace(table, studies=studies_of(table.datasets) if by_study else {})
    return analyse(
        table, weights=weights, failed=failed, compare=compare, resamples=resamples, seed=seed
    )


def _weights(metrics: list[str], given: Mapping[str, float]) -> np.ndarray:
    named = {find_name("metric", name, metrics): weight for name, weight in given.items()}
    weights = np.array([named.get(metric, 1.0) for metric in metrics], dtype=float)
    if (weights < 0).any() or not 0 < weights.sum() < math.inf:
        raise SczooError("Weights must be finite and at least 0, and one must be above 0.")
    return weights / weights.sum()


def _ranked_part(table: ScoreTable, rule: FailureRule, weights: np.ndarray) -> ScoreTable:
    """The methods and datasets with a run that counts under this rule and these weights."""
    if rule not in RULES:
        raise SczooError(f"The rule for failed runs is {' or '.join(RULES)}, not '{rule}'.")
    counts = ~np.isnan(table.merits(rule)[:, :, weights > 0])
    counts &= counts.sum(axis=1, keepdims=True) > 1
    datasets, methods = counts.any(axis=(1, 2)), counts.any(axis=(0, 2))
    if not methods.any():
        raise TooFewScoresError(f"{table.source}: No two methods finished on the same dataset.")
    names = [np.array(axis, dtype=object) for axis in (table.datasets, table.methods)]
    gone = [*names[0][~datasets], *names[1][~methods]]
    notes = list(table.notes)
    if gone:
        notes.append(f"Left out, with no run that counts: {listing(gone)}.")
    part = np.ix_(datasets, methods)
    return dataclasses.replace(
        table,
        datasets=list(names[0][datasets]),
        methods=list(names[1][methods]),
        scores=table.scores[part],
        failed=table.failed[part],
        notes=notes,
    )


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


def _pair(compare: Sequence[str], order: list[str]) -> tuple[str, str]:
    """The two named methods; one named meets the best of the others, and none means the top two."""
    named = list(dict.fromkeys(find_name("ranked method", name, order) for name in compare))
    if len(named) > 2:
        raise SczooError(f"--compare takes two methods, not {len(named)}.")
    first, second, *_ = dict.fromkeys([*named, *order])
    return first, second


def _conclusion(
    standings: list[Standing],
    rivals: list[Rival],
    friedman: Friedman | None,
    n_datasets: int,
    n_studies: int,
    needed: int,
) -> str:
    leaders = [standing.method for standing in standings if standing.place == 1]
    best = f"{listing(leaders)} {'share' if len(leaders) > 1 else 'has'} the best mean rank"
    evidence = counted(n_datasets, "dataset")
    if n_studies < n_datasets:
        evidence += " from one study" if n_studies == 1 else f" from {n_studies} studies"
    if n_studies < needed:
        return (
            f"{best}, but {evidence} {'is' if n_datasets == 1 else 'are'} "
            f"too few to tell these {len(standings)} methods apart head to head "
            f"(it takes at least {needed}{' studies' if n_studies < n_datasets else ''})."
        )
    best += f" over {evidence}"
    if len(leaders) > 1:
        return f"{best}, so there is no single winner."
    if standings[0].datasets < n_datasets:
        best += f" (it has a result on only {standings[0].datasets} of them)"
    chance = standings[0].chance_first or 0
    share = "over 99%" if 0.99 < chance < 1 else f"{chance:.0%}"
    best += f" and is first in {share} of resamples"
    if stronger := [r.method for r in rivals if r.told_apart and r.losses > r.wins]:
        return f"{best}, but it loses head to head to {listing(stronger)}."
    parted = {pair.methods for pair in friedman.nemenyi if pair.differs} if friedman else set()
    undecided = [rival.method for rival in rivals if not rival.told_apart]
    if close := [method for method in undecided if (leaders[0], method) not in parted]:
        return f"{best}, but these datasets cannot tell it apart from {listing(close)}."
    return f"{best}, and it beats every other method by more than chance."


def analyse(
    whole: ScoreTable,
    *,
    weights: Mapping[str, float] | None = None,
    failed: FailureRule = "last",
    compare: Sequence[str] = (),
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Ranking:
    shares = _weights(whole.metrics, weights or {})
    table = _ranked_part(whole, failed, shares)
    _check_size(table, resamples)
    methods, merits, n_datasets = table.methods, table.merits(failed), len(table.datasets)
    studies = table.study_numbers
    n_studies = len(set(studies))
    # A study that is drawn brings all of its datasets.
    draws = bootstrap_draws(n_studies, resamples, seed)[:, studies]
    overall = Resampled(merits, shares, draws, studies)
    standings = uncertainty.standings(methods, overall)
    order = [standing.method for standing in standings]
    rivals = uncertainty.rivals(methods, order, overall)
    friedman = uncertainty.friedman(methods, merits, shares, studies)
    pair = _pair(compare, order)
    mean_scores, by_metric, duels = table.mean_scores(), {}, {}
    for position, (metric, better) in enumerate(table.directions.items()):
        alone = overall.of_metric(position)
        by_metric[metric] = MetricRanking(
            better=better,
            weight=shares[position],
            standings=uncertainty.standings(methods, alone),
            mean_scores=by_name(methods, mean_scores[:, position]),
        )
        duels[metric] = uncertainty.metric_duel(table, position, alone, [*map(methods.index, pair)])
    needed = datasets_needed(len(methods), ALPHA)
    sensitivity = Sensitivity(table, shares, failed)
    entered = (~np.isnan(merits)).any(axis=2).astype(int)
    notes = list(table.notes)
    if strangers := int((entered.T @ entered == 0).sum()) // 2:
        pairs = counted(strangers, "pair")
        notes.append(f"Counted as tied, since they share no dataset: {pairs} of methods.")
    return Ranking(
        source=table.source,
        conclusion=_conclusion(standings, rivals, friedman, n_datasets, n_studies, needed),
        too_few_datasets=n_studies < needed,
        datasets_needed=needed,
        datasets=table.datasets,
        studies=n_studies if n_studies < n_datasets else None,
        resamples=resamples,
        seed=seed,
        alpha=ALPHA,
        standings=standings,
        metrics=by_metric,
        rivals=rivals,
        duel=uncertainty.duel(pair, duels, "studies" if n_studies < n_datasets else "datasets"),
        friedman=friedman,
        other_weights=sensitivity.other_weights(),
        other_rules=sensitivity.other_rules(),
        leave_one_out=sensitivity.leave_one_out(),
        fragility=sensitivity.fragilities(),
        failures=sensitivity.failures(whole),
        notes=notes,
    )
