import numpy as np
import pandas as pd
import pytest

from sczoo import Results
from support import cli, telltale_cells, write_cells


@pytest.fixture
def imported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_cells(tmp_path)
    return lambda *options, **expected: cli("import", *options, "--data", "cells.h5ad", **expected)


def shuffled_clusters():
    return telltale_cells().obs[["code"]].rename(columns={"code": "cluster"}).sample(frac=1)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_labels_and_embedding_are_joined_by_name(imported, separator):
    clusters = shuffled_clusters()
    clusters.to_csv("mine.csv", sep=separator)
    np.save("mine.npy", clusters.to_numpy() * [1.0, 2.0])

    said = imported("mine.csv", "--name", "mine", "--embedding", "mine.npy")

    (run,) = Results().runs
    (row,) = pd.read_csv("results/scores.csv").itertuples()
    assert (row.ari, row.isolated) == (1, False)
    assert "not isolated" in said
    assert run.embedding()[:, 0].tolist() == run.labels()["cluster"].astype(float).tolist()


def test_seeds_add_up_and_an_h5ad_serves_too(imported):
    for seed, column in enumerate(["code", "donor"]):
        options = ["--column", column, "--embedding", "X_umap", "--seed", seed]
        imported("cells.h5ad", "--name", "mine", *options)
    assert pd.read_csv("results/scores.csv")["n_clusters"].tolist() == [3, 2]


def test_a_copy_of_the_data_leaves_the_stored_reading_and_its_runs(imported, tmp_path):
    shuffled_clusters().to_csv("mine.csv")
    imported("mine.csv", "--name", "first", "--batch", "donor", "--keep", "code")
    version = Results().datasets["cells"].version
    (tmp_path / "moved").mkdir()
    moved = (tmp_path / "cells.h5ad").rename(tmp_path / "moved/cells.h5ad")

    cli("import", "mine.csv", "--name", "second", "--data", moved)
    said = cli("import", "mine.csv", "--name", "x", "--data", moved, "--batch", "none", fails=True)

    assert "another --batch" in said
    assert Results().datasets["cells"].version == version
    assert [run.method for run in Results().runs] == ["first", "second"]


@pytest.mark.parametrize(
    ("change", "name", "cause"),
    [
        (lambda table: table[2:], "mine", "2 of the 60 cells have no label"),
        (lambda table: table.assign(leiden=1), "mine", "--column"),
        (lambda table: table, "leiden", "my-leiden"),
    ],
)
def test_a_fault_is_named_and_nothing_is_stored(imported, tmp_path, change, name, cause):
    change(shuffled_clusters()).to_csv("mine.csv")
    assert cause in imported("mine.csv", "--name", name, fails=True)
    assert not (tmp_path / "results/sczoo.json").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.mask(table > 1), "cells hold an empty value"),
        (lambda table: table[2:], "2 of the 60 cells have no row"),
    ],
)
def test_an_embeddings_empty_values_are_told_from_missing_rows(imported, change, cause):
    clusters = shuffled_clusters()
    clusters.to_csv("mine.csv")
    change(clusters.assign(y=clusters["cluster"]).astype(float)).to_csv("points.csv")
    assert cause in imported("mine.csv", "--name", "mine", "--embedding", "points.csv", fails=True)
