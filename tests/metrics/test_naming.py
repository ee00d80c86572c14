import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from sczoo_metrics.confounding import own_batches
from sczoo_metrics.naming import Scores, likeness, median_of_others, rises, support, votes


@given(arrays(float, st.tuples(st.integers(2, 7), st.just(3)), elements=st.integers(0, 4)))
def test_the_median_of_the_others_is_numpys(means):
    expected = [np.median(np.delete(means, row, axis=0), axis=0) for row in range(len(means))]
    assert median_of_others(means) == pytest.approx(np.array(expected))


def test_a_lineages_gene_counts_even_if_every_cluster_has_it():
    means = np.array([[2.0, 1, 0.1], [2, 0, 0], [2, 0, 0]])
    shares = np.array([[1, 0.5, 0.05], [1, 0, 0], [1, 0, 0]])

    assert rises(means, shares).tolist() == [[0.5, 1, 0], [0.5, 0, 0], [0.5, 0, 0]]
    assert rises(means[:1], shares[:1]).tolist() == [[2, 1, 0]]


def test_z_is_the_correlation_with_the_weights_times_the_root_of_the_number_of_genes():
    random = np.random.default_rng(0)
    rise, weights = random.gamma(0.3, size=(3, 400)), random.choice([0, 0, 0, 1, 3, -1], (5, 400))

    expected = np.corrcoef(np.sqrt(rise), weights)[:3, 3:] * np.sqrt(400)
    assert Scores.of(rise, sparse.csr_array(weights)).z == pytest.approx(expected)


def test_random_genes_beat_chance_once_in_a_hundred_times():
    rise = np.random.default_rng(1).gamma(0.3, size=(3000, 200))
    scores = Scores.of(rise, sparse.csr_array(np.kron(np.eye(10), np.ones(20))))
    assert 0.005 < (scores.z.max(axis=1) > scores.chance.max(axis=1)).mean() < 0.015


def test_votes_go_to_the_best_types():
    assert votes(np.array([[2.0, 1, -3], [0, -1, 0]])).tolist() == [
        [256 / 257, 1 / 257, 0],
        [0] * 3,
    ]


def test_votes_add_up_to_ancestors_and_those_for_an_ancestor_nearly_abstain():
    # A lymphocyte, a T cell, a B cell and a neuron.
    is_a = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]], bool)
    found = support(np.array([[0.5, 0.3, 0.1, 0.1]]), is_a)
    assert found[0] == pytest.approx([0.9, 0.3 / 0.505, 0.1 / 0.505, 0.1])


def test_likeness_ignores_depth_but_not_a_missing_marker():
    known, genes = np.array([2.0, 2, 1, 0]), np.array([0, 1])
    assert likeness(3 * known, known, genes, genes) == pytest.approx(1)
    assert likeness(np.array([2.0, 2, 1, 3]), known, np.array([2, 3]), genes) == 0.5


def test_a_cluster_has_its_own_batch_only_beyond_chance():
    labels, batches = np.repeat([[0, 0, 1, 2], [0, 1, 1, 0]], [100, 100, 40, 3], axis=1)
    assert own_batches(labels, batches) == {1: 1}
