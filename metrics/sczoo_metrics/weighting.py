"""How a ranking depends on the weights of its metrics and on the rule that combines them.

`costs` is always methods x metrics, with lower better, as mean ranks are.
"""

from dataclasses import dataclass

import numpy as np

from sczoo_metrics.ranks import DECIMALS


@dataclass(frozen=True)
class WeightChange:
    """Adding `delta` to the weight of `metric` alone ties the leader with `challenger`."""

    leader: int
    challenger: int
    metric: int
    delta: float
    share_at_tie: float


def scaled_to_range(costs: np.ndarray) -> np.ndarray:
    """Each metric from 0 for its worst method to 1 for its best; 0 where all are level."""
    span = np.ptp(costs, axis=0)
    return (costs.max(axis=0) - costs) / np.where(np.round(span, DECIMALS) > 0, span, np.inf)


def smallest_weight_change(merits: np.ndarray, weights: np.ndarray) -> WeightChange | None:
    """The least change of one weight that costs the leader of a weighted sum its lead.

    After Triantaphyllou and Sánchez (1997): higher merits are better, the weights are not
    renormalised, and none may fall below zero. Joint leaders that differ on a metric give a change
    of zero. None means that no single weight can do it.
    """
    totals = merits @ weights
    leader = int(np.round(totals, DECIMALS).argmax())
    leads, gaps = totals[leader] - totals, merits[leader] - merits
    leads[np.round(leads, DECIMALS) == 0] = 0
    with np.errstate(divide="ignore", invalid="ignore"):
        deltas = -leads[:, None] / gaps
    feasible = (
        (np.round(gaps, DECIMALS) != 0)
        & (np.round(weights + deltas, DECIMALS) >= 0)
        # With no weight left at all, every method ties, which unseats nobody.
        & (np.round(weights.sum() + deltas, DECIMALS) > 0)
    )
    if not feasible.any():
        return None
    sizes = np.where(feasible, np.round(np.abs(deltas), DECIMALS), np.inf)
    challenger, metric = map(int, np.unravel_index(sizes.argmin(), sizes.shape))
    delta = float(deltas[challenger, metric]) + 0.0  # Adding zero turns -0.0 into 0.0.
    share = max(0.0, float((weights[metric] + delta) / (weights.sum() + delta)))
    return WeightChange(leader, challenger, metric, delta, share)


def _varies(costs: np.ndarray) -> np.ndarray:
    return np.round(np.ptp(costs, axis=0), DECIMALS) > 0


def costs_by_rule(costs: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Each method's overall cost under four rules of multi-criteria decision analysis."""
    from pymcdm import methods, normalizations  # Slow to import: it loads Matplotlib.

    rules = {
        "weighted sum": (methods.WSM(normalizations.minmax_normalization), -1),
        "TOPSIS": (methods.TOPSIS(), -1),
        "VIKOR": (methods.VIKOR(), 1),
        "PROMETHEE II": (methods.PROMETHEE_II("usual"), -1),
    }
    used = _varies(costs) & (weights > 0)  # A level metric decides nothing, and VIKOR refuses it.
    if not used.any():
        return {name: np.zeros(len(costs)) for name in rules}
    problem = np.round(costs[:, used], DECIMALS), weights[used] / weights[used].sum()
    with np.errstate(invalid="ignore", divide="ignore"):
        overall = {
            name: sign * rule(*problem, np.full(used.sum(), -1), validation=False)
            for name, (rule, sign) in rules.items()
        }
    # VIKOR divides by the range of its two parts, so it has no answer where either is level.
    merits = scaled_to_range(problem[0]) * problem[1]
    parts = np.column_stack([merits.sum(axis=1), (problem[1] - merits).max(axis=1)])
    if not _varies(parts).all():
        del overall["VIKOR"]
    return overall


def weights_from_data(costs: np.ndarray) -> dict[str, np.ndarray]:
    """Weights that favour the metrics on which the methods differ most."""
    from pymcdm import weights

    varies = _varies(costs)
    if varies.sum() < 2:
        return {}
    schemes = {"entropy": weights.entropy_weights, "spread": weights.standard_deviation_weights}
    found = {name: np.zeros(len(varies)) for name in schemes}
    for name, scheme in schemes.items():
        found[name][varies] = scheme(costs[:, varies])
    return found
