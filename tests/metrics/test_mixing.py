"""`tests/packages` also compares the score with scib-metrics itself."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sczoo_metrics import batch_mixing


def by_all_pairs(points, types, batches):
    scores = []
    for name in set(types):
        own = types == name
        if len(set(batches[own])) == 1:
            continue
        distances = cdist(points[own], points[own], "cosine")
        same = batches[own] == batches[own][:, None]
        within = (distances * same).sum(axis=1) / (same.sum(axis=1) - 1)
        between = (distances * ~same).sum(axis=1) / (~same).sum(axis=1)
        scores.append(np.mean(1 - np.abs(between - within) / np.maximum(within, between)))
    return np.mean(scores)


def test_it_falls_as_batches_move_apart_and_agrees_with_a_sum_over_all_pairs():
    random = np.random.default_rng(0)
    types, batches = random.integers(3, size=200), random.integers(3, size=200)
    batches[types == 2] = 0
    noise = random.normal(size=(200, 6)) + 3 * np.eye(6)[types]
    embeddings = [noise + shift * np.eye(6)[3 + batches] for shift in (0, 2, 20)]
    scores = [batch_mixing(points, types, batches) for points in embeddings]
    assert scores == pytest.approx([by_all_pairs(points, types, batches) for points in embeddings])
    assert scores[0] > 0.9 > scores[1] > 0.1 > scores[2]


def test_it_is_undefined_where_each_type_has_its_own_batch():
    assert np.isnan(batch_mixing(np.eye(4), list("aabb"), list("xxyy")))


@pytest.mark.parametrize("point", [0, [1, -2]])
def test_a_collapsed_embedding_is_not_taken_for_well_mixed(point):
    random = np.random.default_rng(0)
    points = (np.ones((40, 2)) + random.normal(0, 1e-7, (40, 2))).astype("f") * point
    assert np.isnan(batch_mixing(points, *random.integers(2, size=(2, 40))))
