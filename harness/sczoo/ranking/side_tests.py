"""What papers report beside the verdicts: one pair's resampled lead, and Friedman's test."""

import itertools
import math
from dataclasses import replace

import numpy as np

from sczoo.ranking.board import ALPHA, Board, interval
from sczoo.ranking.findings import Duel, Friedman, Lead, MetricDuel, PairTest, Record
from sczoo.ranking.tracks import contenders
from sczoo_datasets.errors import listing
from sczoo_metrics import rank_tests, ranks

# With fewer, even winning them all could be chance, and a resampled interval is far too narrow.
FEWEST_FOR_A_LEAD = rank_tests.datasets_needed(2, ALPHA)


def _lead(size: float, replicates: np.ndarray | None) -> Lead:
    if replicates is None:
        return Lead(size=size, interval=None, chance_ahead=None)
    chance = np.mean((np.sign(replicates) + 1) / 2)
    return Lead(size=size, interval=interval(replicates), chance_ahead=chance)


def _metric_duel(board: Board, names: tuple[str, str]) -> MetricDuel:
    """Mean scores are taken over the datasets that both methods finished."""
    table = board.table
    own, rival = pair = [*map(table.methods.index, names)]
    scores = table.scores[:, pair, 0]
    both = ~np.isnan(scores).any(axis=1)
    record = board.record(own, rival)
    p_value = rank_tests.sign_test(record["wins"], record["losses"])
    means, score_lead, rank_lead = np.full(2, math.nan), _lead(math.nan, None), None
    if both.any():
        means = np.average(scores[both], axis=0, weights=table.shares[both])
        gaps = table.signs[0] * (scores[both, 0] - scores[both, 1])
        draws = board.draws[:, both]
        draws = draws[draws.any(axis=1)]
        is_enough = len(set(table.study_numbers[both])) >= FEWEST_FOR_A_LEAD
        size = math.fsum(gaps * table.shares[both]) / table.shares[both].sum()
        score_lead = _lead(size, draws @ gaps / draws.sum(axis=1) if is_enough else None)
        replicates = board.replicates if is_enough else None
        rank_lead = _lead(
            board.mean_ranks[rival] - board.mean_ranks[own],
            None if replicates is None else replicates[:, rival] - replicates[:, own],
        )
    return MetricDuel(
        mean_scores=(means[0], means[1]),
        score_lead=score_lead,
        rank_lead=rank_lead or score_lead,
        record=Record(**record, p_value=p_value),
    )


def _misses_zero(lead: Lead) -> bool:
    return lead.interval is not None and lead.interval[0] * lead.interval[1] > 0


def _firm_leads(names: tuple[str, str], leads: dict[str, Lead]) -> dict[str, list[str]]:
    firm: dict[str, list[str]] = {}
    for metric, lead in leads.items():
        if _misses_zero(lead):
            firm.setdefault(names[0] if lead.size > 0 else names[1], []).append(metric)
    return firm


def duel(board: Board, names: tuple[str, str]) -> Duel:
    """The conclusion is read from the intervals, so the two cannot disagree."""
    metrics = {name: _metric_duel(board.of_metric(name), names) for name in board.table.metrics}
    units = "studies" if board.n_studies < len(board.table.datasets) else "datasets"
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
    pair = [*map(board.table.methods.index, names)]
    told = {thing: who.intersection(names) for thing, who in board.told.items()}
    if odd := [f"only {listing(who)} was told {it}" for it, who in told.items() if len(who) == 1]:
        conclusion += f" That is no verdict, since {listing(odd)}."
    elif firm and not board.beats[np.ix_(pair, pair)].any():
        conclusion += " The ranking's tests, which allow for every rival, do not part the two."
    return Duel(methods=names, metrics=metrics, conclusion=conclusion)


def friedman(board: Board) -> Friedman | None:
    """A study is one block, however many datasets and metrics it has. Controls take no part."""
    board = replace(board, table=board.table.part(methods=contenders(board.table)))
    if len(board.table.methods) < 2:
        return None
    methods, within = board.table.methods, ranks.ranks_within_datasets(board.merits)
    complete = np.where(np.isnan(within).any(axis=1, keepdims=True), np.nan, within)
    blocks = ranks.weighted_mean(complete, board.counted_weights)
    has_all = ~np.isnan(blocks).any(axis=1)
    blocks = board.by_study(blocks)
    blocks = blocks[~np.isnan(blocks).any(axis=1)]
    if len(blocks) < 2:
        return None
    test = rank_tests.friedman_test(blocks, ALPHA)
    p_values = rank_tests.nemenyi_p_values(test.mean_ranks, len(blocks))
    order = np.argsort(test.mean_ranks, kind="stable").tolist()
    groups = rank_tests.alike_groups(order, test.differs)
    return Friedman(
        datasets=has_all.sum(),
        studies=len(blocks),
        statistic=test.statistic,
        degrees_of_freedom=len(methods) - 1,
        p_value=test.p_value,
        kendall_w=test.kendall_w,
        mean_ranks={methods[i]: test.mean_ranks[i] for i in order},
        critical_difference=test.critical_difference,
        alike_groups=[[methods[i] for i in group] for group in groups if len(group) > 1],
        nemenyi=[
            PairTest(
                methods=(methods[i], methods[j]),
                p_value=p_values[i, j],
                differs=bool(test.differs[i, j]),
            )
            for i, j in itertools.combinations(order, 2)
        ],
    )
