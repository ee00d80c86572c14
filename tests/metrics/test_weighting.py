import numpy as np
import pytest
from scipy import stats

from sczoo_metrics import weighting

COSTS = np.array([[1.5, 3.0, 2.0], [2.5, 1.2, 2.4], [2.0, 2.2, 3.5], [4.0, 3.6, 2.1]])
WEIGHTS = np.array([0.5, 0.3, 0.2])


@pytest.mark.parametrize("seed", range(12))
def test_the_smallest_change_is_the_one_that_a_search_finds(seed):
    merits = np.random.default_rng(seed).random((4, 3))
    leader = (merits @ WEIGHTS).argmax()
    upsets = [
        abs(delta)
        for metric, weight in enumerate(WEIGHTS)
        for deltas in [np.arange(-weight, 30, 0.001)]
        for totals in [merits @ WEIGHTS + np.outer(deltas, merits[:, metric])]
        for delta in deltas[totals.argmax(axis=1) != leader]
    ]
    change = weighting.smallest_weight_change(merits, WEIGHTS)
    if not upsets:
        assert change is None
        return
    assert abs(change.delta) == pytest.approx(min(upsets), abs=0.001)
    changed = WEIGHTS + change.delta * np.eye(3)[change.metric]
    assert merits[change.challenger] @ changed == pytest.approx(merits[leader] @ changed)
    assert change.share_at_tie == pytest.approx(changed[change.metric] / changed.sum())


def test_no_weight_unseats_a_method_that_is_best_on_every_metric():
    assert weighting.smallest_weight_change(np.array([[3.0, 3, 3], [1, 2, 1]]), WEIGHTS) is None


def test_joint_leaders_need_no_change():
    merits = np.array([[0.1, 0.2], [0.3, 0.0]])
    assert weighting.smallest_weight_change(merits, np.ones(2)).delta == 0


def test_each_rule_follows_its_textbook_formula():
    merits = (COSTS.max(axis=0) - COSTS) / np.ptp(COSTS, axis=0) * WEIGHTS
    to_best, to_worst = (np.linalg.norm(merits - end, axis=1) for end in (WEIGHTS, 0))
    regrets = WEIGHTS - merits
    parts = regrets.sum(axis=1), regrets.max(axis=1)
    flows = np.sign(COSTS[None] - COSTS[:, None]).sum(axis=1) @ WEIGHTS / 3
    expected = {
        "weighted sum": -merits.sum(axis=1),
        "TOPSIS": -to_worst / (to_best + to_worst),
        "VIKOR": sum((part - part.min()) / np.ptp(part) for part in parts) / 2,
        "PROMETHEE II": -flows,
    }
    found = weighting.costs_by_rule(COSTS, WEIGHTS)
    assert found == {name: pytest.approx(costs) for name, costs in expected.items()}


def test_a_level_metric_decides_nothing():
    padded = np.column_stack([COSTS, np.full(4, 2.5)])
    found = weighting.costs_by_rule(padded, np.append(WEIGHTS, 1) / 2)
    expected = weighting.costs_by_rule(COSTS, WEIGHTS)
    assert found == {name: pytest.approx(costs) for name, costs in expected.items()}
    assert [weights[-1] for weights in weighting.weights_from_data(padded).values()] == [0, 0]


def test_weights_from_data_agree_with_scipy():
    information, spread = 1 - stats.entropy(COSTS, base=4), COSTS.std(axis=0)
    found = weighting.weights_from_data(COSTS)
    assert found["entropy"] == pytest.approx(information / information.sum())
    assert found["spread"] == pytest.approx(spread / spread.sum())
