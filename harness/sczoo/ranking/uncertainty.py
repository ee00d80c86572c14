"""How much of a ranking is owed to the luck of the datasets."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sczoo.ranking.findings import (
    Duel,
    Friedman,
    Interval,
    Lead,
    MetricDuel,
    PairTest,
    Record,
    Rival,
    Standing,
)
from sczoo.ranking.score_table import ScoreTable
from sczoo.wording import listing
from sczoo_metrics import rank_tests, ranks

ALPHA = 0.05
# With fewer, even winning them all could be chance, and a resampled interval is far too narrow.
FEWEST_FOR_A_LEAD = rank_tests.datasets_needed(2, ALPHA)


@dataclass(frozen=True)
class Resampled:
    """Mean ranks under one weighting, as observed and in each resample.

    `studies` numbers each dataset's study. Without it, each dataset is a study of its own.
    """

    merits: np.ndarray
    weights: np.ndarray
    draws: np.ndarray
    studies: np.ndarray | None = None

    @cached_property
    def observed(self) -> np.ndarray:
        return ranks.mean_ranks(self.merits, self.weights)

    @cached_property
    def replicates(self) -> np.ndarray | None:
        """None for one study, whose resamples are all the same."""
        if (self.draws == self.draws[0]).all():
            return None
        return ranks.mean_ranks(self.merits, self.weights, self.draws)

    def of_metric(self, metric: int) -> "Resampled":
        return Resampled(self.merits[:, :, [metric]], np.ones(1), self.draws, self.studies)


def _by_study(values: np.ndarray, studies: np.ndarray | None) -> np.ndarray:
    """Datasets x anything, as the mean of each study's datasets that have a value."""
    return values if studies is None else pd.DataFrame(values).groupby(studies).mean().to_numpy()


def _interval(replicates: np.ndarray) -> Interval:
    low, high = ranks.percentile_interval(replicates, 1 - ALPHA)
    return low, high


def standings(methods: list[str], resampled: Resampled) -> list[Standing]:
    """Best first. A method with no run that counts has no standing."""
    entered = (~np.isnan(resampled.merits)).any(axis=2).sum(axis=0)
    took_part = entered > 0
    places = ranks.places(np.where(took_part, resampled.observed, np.nan), "min")
    replicates = resampled.replicates
    if replicates is not None:
        chances = ranks.chance_of_first(np.where(took_part, replicates, np.inf))
    return [
        Standing(
            method=methods[i],
            place=int(places[i]),
            datasets=entered[i],
            mean_rank=resampled.observed[i],
            interval=None if replicates is None else _interval(replicates[:, i]),
            chance_first=None if replicates is None else chances[i],
        )
        for i in np.argsort(places, kind="stable")[: took_part.sum()]
    ]


def _record(resampled: Resampled, own: int, rival: int) -> Record:
    """A method wins a dataset by winning more of its metrics' weight than the rival does.

    It wins a study by winning more of its datasets.
    """
    lost = ranks.losses(resampled.merits[:, own], resampled.merits[:, rival])
    share = _by_study(ranks.weighted_mean(lost, resampled.weights), resampled.studies)
    share = np.round(share, ranks.DECIMALS)
    wins, ties, losses = (int(which.sum()) for which in (share < 0.5, share == 0.5, share > 0.5))
    return Record(wins=wins, ties=ties, losses=losses, p_value=rank_tests.sign_test(wins, losses))


def rivals(methods: list[str], order: list[str], resampled: Resampled) -> list[Rival]:
    """The first method of `order` against each of the others."""
    leader, *others = map(methods.index, order)
    records = [_record(resampled, leader, other) for other in others]
    adjusted = rank_tests.holm(np.array([record.p_value for record in records]))
    return [
        Rival(method=name, p_holm=p, told_apart=bool(p <= ALPHA), **record.model_dump())
        for name, record, p in zip(order[1:], records, adjusted, strict=True)
    ]


def _lead(size: float, replicates: np.ndarray | None) -> Lead:
    if replicates is None:
        return Lead(size=size, interval=None, chance_ahead=None)
    chance = np.mean((np.sign(replicates) + 1) / 2)
    return Lead(size=size, interval=_interval(replicates), chance_ahead=chance)


def metric_duel(
    table: ScoreTable, metric: int, resampled: Resampled, pair: list[int]
) -> MetricDuel:
    """Mean scores are taken over the datasets that both methods finished."""
    scores = table.scores[:, pair, metric]
    both = ~np.isnan(scores).any(axis=1)
    gaps = table.signs[metric] * (scores[both, 0] - scores[both, 1])
    draws = resampled.draws[:, both]
    draws = draws[draws.any(axis=1)]
    met = _by_study(np.where(both, 1, np.nan), resampled.studies)
    is_enough = np.count_nonzero(~np.isnan(met)) >= FEWEST_FOR_A_LEAD
    score_lead = _lead(
        math.fsum(gaps) / len(gaps) if len(gaps) else math.nan,
        draws @ gaps / draws.sum(axis=1) if is_enough else None,
    )
    own, rival = pair
    replicates = resampled.replicates if is_enough else None
    rank_lead = _lead(
        resampled.observed[rival] - resampled.observed[own],
        None if replicates is None else replicates[:, rival] - replicates[:, own],
    )
    means = scores[both].mean(axis=0) if both.any() else [math.nan] * 2
    return MetricDuel(
        mean_scores=(means[0], means[1]),
        score_lead=score_lead,
        rank_lead=rank_lead if both.any() else _lead(math.nan, None),
        record=_record(resampled, own, rival),
    )


def _misses_zero(lead: Lead) -> bool:
    return lead.interval is not None and lead.interval[0] * lead.interval[1] > 0


def _firm_leads(names: tuple[str, str], leads: dict[str, Lead]) -> dict[str, list[str]]:
    firm: dict[str, list[str]] = {}
    for metric, lead in leads.items():
        if _misses_zero(lead):
            firm.setdefault(names[0] if lead.size > 0 else names[1], []).append(metric)
    return firm


def duel(names: tuple[str, str], metrics: dict[str, MetricDuel], units: str = "datasets") -> Duel:
    """The conclusion is read from the intervals, so the two cannot disagree."""
    ahead: dict[str, list[str]] = {name: [] for name in names}
    for metric, found in metrics.items():
        if abs(found.score_lead.size) > 1e-12 * abs(found.mean_scores[0]):
            ahead[names[0] if found.score_lead.size > 0 else names[1]].append(metric)
    led = [metric for which in ahead.values() for metric in which]
    firm = [metric for metric in led if _misses_zero(metrics[metric].score_lead)]
    loose = [metric for metric in led if metric not in firm]
    leads = ", and ".join(f"{name} leads on {listing(its)}" for name, its in ahead.items() if its)
    if not led:
        conclusion = f"By mean score, neither of {listing(names)} leads the other."
    elif all(found.score_lead.interval is None for found in metrics.values()):
        conclusion = (
            f"By mean score, {leads}. That may be chance: an interval takes at least "
            f"{FEWEST_FOR_A_LEAD} {units} that both finished."
        )
    elif not firm:
        conclusion = f"By mean score, {leads}; no such lead survives resampling of the {units}."
    else:
        conclusion = f"By mean score, {leads}; the lead survives resampling of the {units} on "
        conclusion += listing(firm) + (f", but not on {listing(loose)}." if loose else ".")
    by_score = _firm_leads(names, {metric: d.score_lead for metric, d in metrics.items()})
    by_rank = _firm_leads(names, {metric: d.rank_lead for metric, d in metrics.items()})
    if by_rank != by_score:
        survivors = [f"{name} leads on {listing(its)}" for name, its in by_rank.items()]
        verdict = ", and ".join(survivors) or "neither leads"
        conclusion += f" By mean rank, {verdict} by more than chance."
    return Duel(methods=names, metrics=metrics, conclusion=conclusion)


def friedman(
    methods: list[str], merits: np.ndarray, weights: np.ndarray, studies: np.ndarray | None = None
) -> Friedman | None:
    """A study is one block, however many datasets and metrics it has."""
    within = ranks.ranks_within_datasets(merits)
    complete = np.where(np.isnan(within).any(axis=1, keepdims=True), np.nan, within)
    blocks = ranks.weighted_mean(complete, weights)
    has_all = ~np.isnan(blocks).any(axis=1)
    blocks = _by_study(blocks[has_all], None if studies is None else studies[has_all])
    if len(blocks) < 2:
        return None
    test = rank_tests.friedman_test(blocks, ALPHA)
    p_values = rank_tests.nemenyi_p_values(test.mean_ranks, len(blocks))
    order = np.argsort(test.mean_ranks, kind="stable")
    return Friedman(
        datasets=has_all.sum(),
        studies=len(blocks),
        statistic=test.statistic,
        degrees_of_freedom=len(methods) - 1,
        p_value=test.p_value,
        kendall_w=test.kendall_w,
        mean_ranks={methods[i]: test.mean_ranks[i] for i in order},
        critical_difference=test.critical_difference,
        alike_groups=[[methods[i] for i in group] for group in rank_tests.alike_groups(test)],
        nemenyi=[
            PairTest(
                methods=(methods[i], methods[j]),
                p_value=p_values[i, j],
                differs=bool(test.differs[i, j]),
            )
            for i, j in itertools.combinations(order, 2)
        ],
    )
