import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import NearestNeighbors

from sczoo_metrics import neighbour_purity, purity


def cells(seed, count=300, apart=1.5):
    random = np.random.default_rng(seed)
    types = random.choice(4, count, p=[0.6, 0.25, 0.1, 0.05])
    return random.normal(5, size=(count, 8)) + apart * np.eye(8)[types], types


def by_scikit_learn(points, types):
    search = NearestNeighbors(n_neighbors=min(15, len(points) - 1), metric="cosine")
    _, neighbours = search.fit(points - points.mean(axis=0)).kneighbors()
    return (
        pd.Series((types[neighbours] == types[:, None]).mean(axis=1)).groupby(types).mean().mean()
    )


def chance(types):
    return np.mean((np.bincount(types) - 1) / (len(types) - 1))


@given(st.integers(0, 999), st.sampled_from([12, 17, 300]))
def test_it_agrees_with_scikit_learn(seed, count):
    points, types = cells(seed, count)
    types[:2] = 0, 1
    assert neighbour_purity(points, types) == pytest.approx(by_scikit_learn(points, types))


def test_a_random_embedding_scores_chance():
    points, types = cells(0, 3000, apart=0)
    assert neighbour_purity(points, types) == pytest.approx(chance(types), abs=0.01)


@pytest.mark.parametrize("point", [0.0, 0.1, [1.0, -3.3]])
def test_a_collapsed_embedding_scores_chance_though_its_cells_are_sorted_by_type(point):
    types = np.sort(cells(0)[1])
    assert neighbour_purity(np.full((300, 2), point), types) == pytest.approx(chance(types))


def test_tied_cells_share_their_places_as_if_each_order_of_them_were_tried():
    points, types = cells(0)
    coarse, random = np.round(points[:, :2]), np.random.default_rng(0)
    found = neighbour_purity(coarse, types)
    shaken = [by_scikit_learn(coarse + random.normal(0, 1e-4, (300, 2)), types) for _ in range(30)]
    assert found == pytest.approx(np.mean(shaken), abs=0.01)
    order = np.argsort(types)
    assert neighbour_purity(coarse[order], types[order]) == pytest.approx(found)


def test_a_sample_of_many_cells_is_close_and_the_same_in_any_order(monkeypatch):
    points, types = cells(0, 4000)
    monkeypatch.setattr(purity, "MOST_PAIRS", 1)
    found = neighbour_purity(points, types)
    assert 0 < abs(found - by_scikit_learn(points, types)) < 0.01
    assert neighbour_purity(points[::-1], types[::-1]) == pytest.approx(found)


def test_one_type_has_no_purity():
    assert np.isnan(neighbour_purity(cells(0)[0], np.zeros(300)))
