"""Genes that only some samples of a folder list."""

import anndata
import numpy as np
import pandas as pd
import pytest

from sczoo_datasets import DataOptions, DatasetError, prepare
from support.data_files import h5ad

NAMES = [f"G{number}" for number in range(400)]


def counts(seed, means):
    cells = [f"s{seed}c{row}" for row in range(120)]
    return pd.DataFrame(np.random.default_rng(seed).poisson(means, (120, 400)), cells, NAMES)


def folder(path, *tables):
    for name, table in zip("abc", tables, strict=False):
        h5ad(path / f"{name}.h5ad", anndata.AnnData(table))
    return path


def as_table(dataset):
    return pd.DataFrame(
        dataset.matrix.toarray(), dataset.cells["name"].tolist(), dataset.genes["feature_name"]
    )


def test_genes_that_a_sample_filtered_out_are_zeros_so_that_markers_stay(tmp_path):
    tables = []
    for seed in range(3):
        means = np.geomspace(0.005, 5, 400)
        means[:30] = np.repeat(4 * (np.arange(3) == seed), 10)
        table = counts(seed, means).sample(frac=1, axis="columns", random_state=seed)
        tables.append(table.loc[:, (table > 0).sum() >= 3])
    expected = pd.concat(tables).fillna(0)
    assert set(NAMES[:30]) <= set(expected)
    found = as_table(prepare(folder(tmp_path, *tables)))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_names=False)


@pytest.mark.parametrize(
    ("means", "own"),
    [
        (2, NAMES[:390]),  # A panel without its add-on.
        (np.geomspace(0.05, 5, 400), [name for name in NAMES if int(name[1:]) % 3]),
        (np.geomspace(0.0001, 5, 400), NAMES[:-5]),  # Unfiltered, of another annotation.
    ],
)
def test_different_panels_stop_until_the_user_decides(tmp_path, means, own):
    tables = counts(0, means), counts(1, means)[own]
    with pytest.raises(DatasetError, match=r"different panels.* b lacks.*--unshared-genes drop"):
        prepare(folder(tmp_path, *tables))
    for rule, join in [("drop", "inner"), ("zero", "outer")]:
        found = as_table(prepare(tmp_path, DataOptions(unshared_genes=rule)))
        np.testing.assert_array_equal(found, pd.concat(tables, join=join).fillna(0))


def test_a_copy_with_fewer_genes_is_no_second_sample(tmp_path):
    table = counts(0, np.geomspace(0.005, 5, 400))
    with pytest.raises(DatasetError, match="hold the same cells"):
        prepare(folder(tmp_path, table, table.loc[:, (table > 0).sum() >= 3]))


def test_zero_is_never_put_among_scaled_values(tmp_path):
    with pytest.raises(DatasetError, match="in scaled values zero does not mean none"):
        prepare(folder(tmp_path, counts(0, 2) - 1.5, counts(1, 2)[NAMES[1:]] - 1.5))
