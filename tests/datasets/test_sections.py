"""Sections never overlap, one section is never torn apart, and a lost place costs one cell."""

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import NearestNeighbors

from sczoo_datasets import DataOptions, prepare
from support.data_files import h5ad

GRID = 100.0 * np.indices((20, 20)).reshape(2, -1).T
HALVES = np.repeat(["A", "B"], len(GRID))


def scattered(seed, size=400):
    return np.random.default_rng(seed).uniform(0, 2000, (size, 2))


def tissue(places, seed=0, **columns):
    counts = 1 + np.random.default_rng(seed).poisson(3, (len(places), 12))
    obs = pd.DataFrame(columns, index=[f"spot{row}" for row in range(len(places))])
    return anndata.AnnData(counts, obs=obs, obsm={"spatial": places.copy()})


def assert_apart(found, given, sections):
    neighbours = NearestNeighbors(n_neighbors=6).fit(found).kneighbors(return_distance=False)
    assert (sections[neighbours] == sections[:, None]).all()
    for section in set(sections):
        shifts = (found - given)[sections == section]
        np.testing.assert_allclose(shifts - shifts[0], 0, atol=1e-6)


@pytest.mark.parametrize(
    ("places", "column", "batch"),
    [
        (np.vstack([GRID, GRID]), "library_id", None),
        (np.vstack([GRID, GRID]), "library_id", "library_id"),
        (np.vstack([GRID, GRID]), "bregma", None),
        (np.vstack([GRID, GRID + 50]), "orig.ident", None),
        (np.vstack([scattered(0), scattered(1)]), "Sample", None),
        (np.vstack([scattered(0), scattered(1) + np.array([1000, 0])]), "section", None),
        (np.vstack([scattered(0), scattered(1)]), "fov", None),
        (np.vstack([scattered(0), scattered(1)]), "animal", "animal"),
    ],
)
def test_overlapping_sections_are_moved_apart(places, column, batch):
    dataset = prepare(tissue(places, **{column: HALVES}), DataOptions(batch=batch))
    assert_apart(dataset.spatial, places, HALVES)
    assert ("batch" in dataset.cells) == bool(batch)


def test_sections_within_samples_are_moved_apart():
    places = np.vstack([scattered(seed) for seed in range(4)])
    data = tissue(places, donor=np.repeat(HALVES, 2), section=np.tile(HALVES, 2))
    assert_apart(prepare(data).spatial, places, np.repeat(range(4), len(GRID)))


def test_the_barcodes_suffix_tells_sections_apart_and_the_labels_never_do():
    places = np.vstack([GRID, GRID])
    data = tissue(places, cell_type=HALVES)
    assert prepare(data).spatial is None
    assert "no column tells them apart" in prepare(data).record["notes"][0]
    random = np.random.default_rng(0)
    barcodes = ["".join(random.choice(list("ACGT"), 16)) for _ in GRID]
    data.obs_names = [f"{barcode}-{slide}" for slide in (1, 2) for barcode in barcodes]
    assert_apart(prepare(data).spatial, places, HALVES)


@pytest.mark.parametrize("places", [GRID, scattered(0, 4000)])
@pytest.mark.parametrize("column", ["fov", "sample"])
def test_neighbouring_parts_of_one_section_stay_where_they_are(places, column):
    tiles = (places // 500) @ [1, 10]
    data = tissue(places, **{column: tiles}, leiden=np.arange(len(places)) % 3)
    for batch in (None, column):
        np.testing.assert_array_equal(prepare(data, DataOptions(batch=batch)).spatial, places)


def test_a_spot_without_coordinates_is_dropped_and_the_others_keep_theirs(tmp_path):
    data = tissue(GRID)
    data.obsm["spatial"][3, 1] = np.nan
    dataset = prepare(h5ad(tmp_path / "a.h5ad", data))
    np.testing.assert_array_equal(dataset.spatial, np.delete(GRID, 3, axis=0))
    np.testing.assert_array_equal(dataset.matrix.toarray(), np.delete(data.X, 3, axis=0))
    assert "Dropped 1 cell with no coordinates, such as 'spot3'." in dataset.record["notes"]

    pooled = prepare(h5ad(tmp_path / "b.h5ad", tissue(GRID, seed=1)).parent)
    assert_apart(pooled.spatial, np.delete(np.vstack([GRID, GRID]), 3, 0), np.delete(HALVES, 3))


def test_many_cells_are_never_dropped_for_their_coordinates():
    data = tissue(GRID)
    data.obsm["spatial"][:100] = np.nan
    dataset = prepare(data)
    assert (len(dataset.cells), dataset.spatial) == (400, None)
    assert "100 of 400 cells have none" in dataset.record["notes"][0]
