import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn import metrics
from statsmodels.stats.multitest import multipletests

from sczoo_metrics import (
    davies_bouldin,
    marker_coherence,
    marker_enrichment,
    pareto_front,
    reassign,
    reconstruction_scores,
    silhouette,
)
from sczoo_metrics.cohesion import stratified_sample
from sczoo_metrics.tradeoffs import best_compromise

seeds = st.integers(0, 2**32 - 1)


def cells(seed, n_cells=40):
    """Values with many zeros and ties, four clusters of which one is a single cell, and markers."""
    random = np.random.default_rng(seed)
    values = random.poisson(0.5, (n_cells, 12)) / 4
    labels = np.append(np.arange(4), random.integers(3, size=n_cells - 4))
    markers = {k: random.choice(12, random.integers(1, 4), replace=False) for k in range(4)}
    return values, labels, markers


@given(seeds)
def test_silhouette_is_scikit_learns(seed):
    points, labels, _ = cells(seed)
    assert silhouette(points, labels) == pytest.approx(metrics.silhouette_score(points, labels))


@given(seeds)
def test_davies_bouldin_follows_the_formula(seed):
    points, labels, _ = cells(seed)
    centres = [points[labels == k].mean(axis=0) for k in range(4)]
    spread = [np.linalg.norm(points[labels == k] - centres[k], axis=1).mean() for k in range(4)]
    expected = np.mean(
        [
            max(
                (spread[i] + spread[j]) / math.dist(centres[i], centres[j])
                for j in {0, 1, 2, 3} - {i}
            )
            for i in range(4)
        ]
    )
    assert davies_bouldin(points, labels) == pytest.approx(expected, rel=1e-6)


def test_a_large_silhouette_is_that_of_a_stratified_sample():
    points, labels, _ = cells(0, 3000)
    rows = stratified_sample(labels, 1500)
    assert np.abs(np.bincount(labels[rows], minlength=4) - np.bincount(labels) / 2).max() <= 1
    expected = metrics.silhouette_score(points[rows], labels[rows])
    assert silhouette(points, labels, most_cells=1500) == pytest.approx(expected)


def test_a_collapsed_embedding_has_no_good_cohesion():
    points, labels, _ = cells(0)
    assert math.isnan(davies_bouldin(np.full_like(points, 0.1), labels))
    assert silhouette(np.full_like(points, 0.1), labels) == 0
    assert davies_bouldin(1e-12 * points, labels) == pytest.approx(davies_bouldin(points, labels))


def test_one_cluster_has_no_cohesion():
    points = cells(0)[0]
    assert math.isnan(silhouette(points, np.zeros(40)))
    assert math.isnan(davies_bouldin(points, np.zeros(40)))


@given(seeds)
def test_marker_measures_and_reassignment_follow_the_formulas(seed):
    values, labels, markers = cells(seed)
    sums = [[cell[markers[k]].sum() for k in range(4)] for cell in values]
    shares = np.array([np.mean(values[i, markers[k]] > 0) for i, k in enumerate(labels)])
    expected = {
        "cmc": np.mean([shares[labels == k].mean() for k in range(4)]),
        "cmc_weighted": shares.mean(),
        "mer": np.mean([max(row) > row[k] for row, k in zip(sums, labels, strict=True)]),
        "marker_zero_cells": sum(max(row) == 0 for row in sums),
    }
    moved = [
        np.argmax(row) if max(row) - row[k] > 0.3 else k
        for row, k in zip(sums, labels, strict=True)
    ]

    assert marker_coherence(sparse.csr_array(values), labels, markers) == pytest.approx(expected)
    assert reassign(values, labels, markers, threshold=0.3).tolist() == moved
    assert marker_coherence(values, reassign(values, labels, markers), markers)["mer"] == 0


@given(seeds)
def test_enrichment_is_fishers_test_adjusted(seed):
    random = np.random.default_rng(seed)
    sets = {name: random.choice(60, random.integers(3, 15), replace=False) for name in "abcd"}
    markers = {name: np.unique([*sets[name][:3], random.integers(60)]) for name in "abc"}

    def p_value(own, members):
        both = len(set(own) & set(members))
        rest = 60 - len(own) - len(members) + both
        table = [[both, len(own) - both], [len(members) - both, rest]]
        return stats.fisher_exact(table, alternative="greater").pvalue

    adjusted = [
        multipletests([p_value(own, members) for members in sets.values()], method="fdr_bh")[1]
        for own in markers.values()
    ]
    expected = np.median(-np.log10(np.min(adjusted, axis=1)))
    assert marker_enrichment(markers, sets, 60) == pytest.approx(expected)


def test_markers_in_no_set_score_nothing():
    assert marker_enrichment({0: [1, 2]}, {"a": [3, 4]}, 10) == 0


@given(seeds)
def test_reconstruction_scores_are_scikit_learns(seed):
    values, rebuilt = np.random.default_rng(seed).normal([0, 5, 9], size=(2, 30, 3))
    assert reconstruction_scores(values, rebuilt) == pytest.approx(
        {
            "reconstruction_error": metrics.mean_squared_error(values, rebuilt),
            "explained_variance": metrics.r2_score(
                values, rebuilt, multioutput="variance_weighted"
            ),
        }
    )


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 2, 3, math.nan])] * 2), min_size=1))
def test_the_front_holds_what_nothing_dominates(points):
    scored = [point for point in points if not np.isnan(point).any()]
    expected = [
        point in scored
        and not any(x >= point[0] and y >= point[1] and (x, y) != point for x, y in scored)
        for point in points
    ]
    assert pareto_front(*zip(*points, strict=True)).tolist() == expected
    best = best_compromise(*zip(*points, strict=True))
    assert best is None or math.prod(points[best]) == max(map(math.prod, scored))
