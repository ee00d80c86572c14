import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from statsmodels.stats.descriptivestats import sign_test
from statsmodels.stats.libqsturng import psturng
from statsmodels.stats.multitest import multipletests

from sczoo_metrics import rank_tests, ranks

# So few values make many ties.
tied_scores = arrays(float, (5, 4, 2), elements=st.sampled_from([-np.inf, 0, 1, 2]))
EQUAL = np.ones(2) / 2


def noisy_scores(datasets, methods, seed=0):
    noise = np.random.default_rng(seed).normal(size=(datasets, methods))
    return np.round(noise + 0.4 * np.arange(methods), 1)


@settings(max_examples=40)
@given(tied_scores)
def test_mean_ranks_agree_with_pandas(scores):
    expected = [pd.DataFrame(scores[:, :, k]).rank(axis=1, ascending=False).mean() for k in (0, 1)]
    found = ranks.mean_ranks(scores, np.array([3.0, 1.0]))
    assert found == pytest.approx(np.average(expected, axis=0, weights=[3, 1]))


@settings(max_examples=40)
@given(tied_scores)
def test_judging_pair_by_pair_gives_the_plain_mean_ranks(scores):
    with_empty_dataset = np.concatenate([scores, np.full((1, 4, 2), np.nan)])
    expected = ranks.mean_ranks(scores, EQUAL)
    assert ranks.mean_ranks(with_empty_dataset, EQUAL) == pytest.approx(expected)


def test_nobody_gains_from_a_dataset_with_few_entrants():
    scores = np.array([[4, 3, 2, 1], *[[np.nan, np.nan, 2, 1]] * 9])[:, :, None]
    assert ranks.mean_ranks(scores, np.ones(1)).tolist() == [1, 2, 3, 4]


def test_a_draw_counts_each_dataset_as_often_as_it_is_drawn(monkeypatch):
    monkeypatch.setattr(ranks, "NUMBERS_PER_BATCH", 100)
    scores = noisy_scores(6, 8).reshape(6, 4, 2)
    scores[0, 1] = scores[3, 2, 0] = np.nan
    draws = ranks.bootstrap_draws(6, 20, seed=0)
    expected = [ranks.mean_ranks(np.repeat(scores, draw, axis=0), EQUAL) for draw in draws]
    assert ranks.mean_ranks(scores, EQUAL, draws) == pytest.approx(np.array(expected))


def test_intervals_and_chances_agree_with_scipy():
    scores = noisy_scores(30, 4)
    within = stats.rankdata(-scores, axis=1)
    peer = stats.bootstrap([within], np.mean, n_resamples=20_000, method="percentile", rng=1)
    draws = ranks.bootstrap_draws(30, 20_000, seed=0)
    ours = ranks.mean_ranks(scores[:, :, None], np.ones(1), draws)

    expected = np.array(peer.confidence_interval)
    assert ranks.percentile_interval(ours) == pytest.approx(expected, abs=0.035)
    firsts = np.bincount(peer.bootstrap_distribution.argmin(axis=0), minlength=4) / 20_000
    assert ranks.chance_of_first(ours) == pytest.approx(firsts, abs=0.02)


def test_joint_leaders_share_a_resample():
    resampled = np.array([[0.1 + 0.2, 0.3, 1], [2, 1, 3]])
    assert ranks.chance_of_first(resampled).tolist() == [0.25, 0.75, 0]


@pytest.mark.parametrize("shape", [(2, 3), (12, 5), (36, 14)])
def test_friedman_agrees_with_scipy_on_tied_scores(shape):
    values = np.round(noisy_scores(*shape))
    test, peer = rank_tests.friedman_test(values), stats.friedmanchisquare(*values.T)
    assert (test.statistic, test.p_value) == pytest.approx(tuple(peer), rel=1e-9)


def test_friedman_finds_nothing_where_all_tie():
    test = rank_tests.friedman_test(np.ones((9, 3)))
    assert (test.statistic, test.p_value, test.differs.any()) == (0, 1, False)


@pytest.mark.parametrize(("methods", "q"), [(2, 1.960), (4, 2.569), (7, 2.949), (10, 3.164)])
def test_critical_differences_are_those_of_demsars_table(methods, q):
    test = rank_tests.friedman_test(noisy_scores(14, methods))
    expected = q * math.sqrt(methods * (methods + 1) / (6 * 14))
    assert test.critical_difference == pytest.approx(expected, rel=5e-4)


def test_nemenyi_agrees_with_statsmodels():
    means = np.array([1.9, 2.6, 3.1, 3.5, 3.9])
    ranges = (means[2:] - means[0]) / math.sqrt(5 * 6 / (12 * 12))
    found = rank_tests.nemenyi_p_values(means, 12)[0, 2:]
    assert found == pytest.approx(psturng(ranges, 5, np.inf), abs=0.003)


def test_bars_join_exactly_the_pairs_that_are_not_told_apart():
    test = rank_tests.friedman_test(noisy_scores(25, 8))
    groups = rank_tests.alike_groups(np.argsort(test.mean_ranks).tolist(), test.differs)
    joined = {pair for group in groups for pair in itertools.permutations(group, 2)}

    assert len(groups) > 1
    assert joined == {p for p in itertools.permutations(range(8), 2) if not test.differs[p]}
    assert not any(set(a) < set(b) for a, b in itertools.permutations(groups, 2))


def test_sign_tests_and_holm_agree_with_statsmodels():
    records = [(20, 16), (26, 10), (0, 6), (26, 10), (3, 3)]
    found = np.array([rank_tests.sign_test(*record) for record in records])
    assert found == pytest.approx([sign_test([1] * w + [-1] * n)[1] for w, n in records])
    assert rank_tests.holm(found) == pytest.approx(multipletests(found, method="holm")[1])


@pytest.mark.parametrize("methods", [2, 3, 14, 200])
def test_one_dataset_fewer_than_needed_could_never_pass(methods):
    needed = rank_tests.datasets_needed(methods, 0.05)
    best = [rank_tests.sign_test(n, 0) * (methods - 1) for n in (needed, needed - 1)]
    assert best[0] <= 0.05 < best[1]


def test_spearman_agrees_with_scipy_on_ties_and_gaps():
    first, second = np.round(noisy_scores(2, 12))
    second[3] = np.nan
    expected = stats.spearmanr(first, second, nan_policy="omit").statistic
    assert rank_tests.spearman(first, second) == pytest.approx(expected)
    assert math.isnan(rank_tests.spearman(first, np.ones(12)))


@pytest.mark.parametrize(("methods", "error"), [(6, 1e-12), (8, 0.01)])
def test_the_chance_of_agreement_is_scipys_permutation_test(methods, error):
    first, second = stats.rankdata(noisy_scores(2, methods, seed=3), axis=1)
    peer = stats.permutation_test(
        [second],
        lambda shuffled, axis: (shuffled * first).sum(axis),
        permutation_type="pairings",
        alternative="greater",
        n_resamples=np.inf,
    )
    found = rank_tests.chance_of_agreement(np.array([first, second]))
    assert found == pytest.approx(peer.pvalue, abs=error)


@pytest.mark.parametrize("n", [6, 9, 20, 33])
def test_the_signed_rank_interval_holds_the_shifts_that_scipy_does_not_reject(n):
    differences = np.random.default_rng(n).normal(0.5, 1, n)
    size, (low, high) = rank_tests.signed_rank_lead(differences)

    def p_value(shift):
        return stats.wilcoxon(differences - shift, method="exact").pvalue

    assert rank_tests.signed_rank_tests(differences[None])[0] == pytest.approx([p_value(0)])
    assert max(p_value(low - 1e-8), p_value(high + 1e-8)) <= 0.05
    assert min(p_value(low + 1e-8), p_value(high - 1e-8)) > 0.05
    assert p_value(size + 1e-9) == pytest.approx(1)


def test_ties_and_too_few_differences_show_no_lead():
    assert rank_tests.signed_rank_lead(np.zeros(20)) == (0, (0, 0))
    assert rank_tests.signed_rank_tests(np.zeros((1, 20)))[0] == [1]
    assert rank_tests.signed_rank_lead(np.ones(5))[1] is None


def test_signed_ranks_leave_out_gaps_and_approximate_long_rows_as_scipy_does():
    rows = np.random.default_rng(0).normal(0.1, 1, (2, 300))
    rows[1, 15:] = np.nan
    long, short = stats.wilcoxon(rows[0], correction=True), stats.wilcoxon(rows[1, :15])
    assert rank_tests.signed_rank_tests(rows)[0] == pytest.approx([long.pvalue, short.pvalue])


@settings(max_examples=60)
@given(arrays(float, 12, elements=st.sampled_from([-0.2, -0.1, 0, 0.1, 0.2, 0.3, 0.4, 0.5])))
def test_with_ties_too_the_interval_misses_zero_exactly_where_the_test_passes(differences):
    low, high = rank_tests.signed_rank_lead(differences)[1]
    (p_value,), (leads,) = rank_tests.signed_rank_tests(differences[None])
    assert (low > 0, high < 0) == (p_value <= 0.05 and leads, p_value <= 0.05 and not leads)
