"""Clusters land only on the cells that were clustered, whatever became of their values."""

import os
import tarfile

import anndata
import numpy as np
import pytest
from scipy import sparse

import sczoo
from sczoo.exchange import same_cells
from sczoo_datasets import DatasetError
from support import cli
from support.small_study import FORMATS
from support.three_types import store_types, three_types


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return store_types(tmp_path_factory.mktemp("same"), three_types()).dataset.store.folder


def changed(data, values):
    return anndata.AnnData(values(data.X), data.obs, data.var)


def normalised(counts):
    return counts / counts.sum(axis=1, keepdims=True) * 1e4


def logged(counts):
    return np.log1p(normalised(counts))


def scaled(counts):
    values = logged(counts)
    return np.clip((values - values.mean(axis=0)) / values.std(axis=0), None, 3)


def residuals(counts):
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return (counts - expected) / np.sqrt(expected + expected**2 / 100)


def renamed_genes(data):
    data = changed(data, logged)[:, ::-2].copy()
    data.var_names = [f"other{n}" for n in range(data.n_vars)]
    return data


COPIES = {
    "as run": lambda data: data,
    "sorted": lambda data: data[np.argsort(data.X[:, 0]), ::-1],
    "one type": lambda data: data[70:120],
    "one cell": lambda data: changed(data, logged)[7],
    "normalised": lambda data: changed(data, normalised),
    "log2": lambda data: changed(data, lambda x: np.log2(1 + 100 * normalised(x))),
    "logged, 20 genes": lambda data: changed(data, logged)[::3, ::15],
    "scaled, filtered": lambda data: changed(data, scaled)[::-2, :60],
    "residuals": lambda data: changed(data, residuals),
    "renamed genes": renamed_genes,
    "by cell": lambda data: changed(data, sparse.csr_matrix)[::-1],
    "by gene": lambda data: changed(data, sparse.csc_matrix)[::2, ::-1],
}


@pytest.mark.parametrize("change", COPIES.values(), ids=COPIES)
def test_a_copy_gets_its_clusters_and_another_sample_does_not(out, tmp_path, change):
    mine, other = change(three_types()).copy(), change(three_types(seed=1)).copy()
    mine.write_h5ad(tmp_path / "mine.h5ad")
    other.write_h5ad(tmp_path / "other.h5ad")
    cli("export", tmp_path / "new.h5ad", "--onto", tmp_path / "mine.h5ad", "--out", out)
    for added in (sczoo.add_results(mine, out), anndata.read_h5ad(tmp_path / "new.h5ad")):
        assert added.obs["sczoo_found"].tolist() == mine.obs["cell_type"].tolist()

    with pytest.raises(sczoo.SczooError, match="differ in expression"):
        sczoo.add_results(other, out)
    words = ["export", tmp_path / "no.h5ad", "--onto", tmp_path / "other.h5ad", "--out", out]
    assert "another sample" in cli(*words, fails=True)
    assert not (tmp_path / "no.h5ad").exists()


def test_two_swapped_cells_are_noticed(out):
    data = changed(three_types(), scaled)
    data.obs_names = ["c149", *data.obs_names[1:-1], "c0"]
    with pytest.raises(sczoo.SczooError, match=r"2 of the 150 cells .* 'c149'"):
        sczoo.add_results(data, out)


def test_a_very_deep_cell_may_be_distorted_by_regressing_out_depth(tmp_path):
    data = anndata.concat([three_types(seed) for seed in range(4)], index_unique="-")
    data.X[0] = np.random.default_rng(0).poisson(3 * data.X[1:70].mean(axis=0) ** 0.5)
    out = store_types(tmp_path, data).dataset.store.folder
    design, values = np.column_stack([np.ones(600), data.X.sum(axis=1)]), logged(data.X)
    data.X = values - design @ np.linalg.lstsq(design, values)[0]
    assert sczoo.add_results(data, out).obs["sczoo_found"].notna().all()


def test_raw_vouches_for_a_latent_space_and_no_values_do_not(out):
    data = three_types()
    latent = anndata.AnnData(np.random.default_rng(0).normal(size=(150, 5)), data.obs)
    with pytest.raises(sczoo.SczooError, match="differ in expression"):
        sczoo.add_results(latent, out)
    latent.raw = data
    assert "sczoo_found" in sczoo.add_results(latent, out).obs
    with pytest.raises(sczoo.SczooError, match="no expression values"):
        sczoo.add_results(anndata.AnnData(obs=data.obs), out)


@pytest.mark.parametrize("stretches", [200, 2], ids=["every cell", "some cells"])
def test_numbered_cells_must_keep_their_numbers(tmp_path, monkeypatch, stretches):
    monkeypatch.setattr(same_cells, "STRETCHES", stretches)
    data = three_types()
    data.obs_names = numbers = list(map(str, range(150)))
    out = store_types(tmp_path, data).dataset.store.folder
    assert sczoo.add_results(data[:100], out).obs["sczoo_found"].notna().all()
    for rows in (np.delete(np.arange(150), 110), np.argsort(data.X[:, 0])):
        renumbered = data[rows].copy()
        renumbered.obs_names = numbers[: len(rows)]
        with pytest.raises(sczoo.SczooError, match="row numbers"):
            sczoo.add_results(renumbered, out)
    with pytest.raises(DatasetError, match="other cells"):
        sczoo.import_labels(renumbered, name="again", column="cell_type", out=out)


def test_a_released_results_folder_is_checked_too(tmp_path):
    with tarfile.open(FORMATS / "1/results.tar.gz") as tar:
        tar.extractall(tmp_path, filter="data")
    results = sczoo.Results(tmp_path / "results")
    sczoo.export(results, to=tmp_path / "cells.h5ad")
    exported = anndata.read_h5ad(tmp_path / "cells.h5ad")
    data = anndata.AnnData(logged(exported.X.toarray()), exported.obs[[]], exported.var)
    added = sczoo.add_results(data[::-1], results, methods="kmeans", seeds=0)
    assert added.obs["sczoo_kmeans"].tolist() == exported.obs["sczoo_kmeans"].tolist()[::-1]
    data.obs_names = data.obs_names[::-1]
    with pytest.raises(sczoo.SczooError, match="differ in expression"):
        sczoo.add_results(data, results)


def test_import_checks_the_cells_of_an_h5ad_and_of_a_file_saved_anew(tmp_path):
    out = store_types(tmp_path, three_types()).dataset.store.folder
    given = {"name": "more", "column": "cell_type", "out": out}
    sczoo.import_labels(changed(three_types(), scaled)[::-1, :50], **given)
    sczoo.import_labels(anndata.AnnData(np.eye(150, 4), three_types().obs), **given)
    three_types(seed=1).write_h5ad(tmp_path / "cells.h5ad")
    with pytest.raises(DatasetError, match="other cells"):
        sczoo.import_labels(tmp_path / "cells.h5ad", **given)
    with pytest.raises(sczoo.SczooError, match="no longer holds"):
        sczoo.import_labels(
            tmp_path / "found.csv", name="more", data=tmp_path / "cells.h5ad", out=out
        )


def test_no_cells_and_pipes_are_refused(out, tmp_path):
    three_types()[:0].write_h5ad(none := tmp_path / "none.h5ad")
    assert "no cells" in cli("export", "--onto", none, "--out", out, fails=True)
    more = ["--name", "more", "--out", out]
    assert "no cells" in cli("import", none, *more, fails=True)
    for name in ("pipe.h5ad", "pipe.npy"):
        os.mkfifo(pipe := tmp_path / name)
        for words in (
            ["export", "--onto", pipe, "--out", out],
            ["import", pipe, *more],
            ["import", out.with_name("found.csv"), "--embedding", pipe, *more],
        ):
            assert "is a pipe" in cli(*words, fails=True)


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_file_that_is_open_is_read(tmp_path, mode):
    out = store_types(tmp_path, changed(three_types(), sparse.csr_matrix)).dataset.store.folder
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed=mode)
    sczoo.export(sczoo.Results(out), to=tmp_path / "new.h5ad", onto=tmp_path / "cells.h5ad")
    for source in (tmp_path / "cells.h5ad", backed):
        run = sczoo.import_labels(source, name="more", column="cell_type", out=out)
        assert run.labels()["cluster"].tolist() == run.dataset.true_labels.tolist()
    obs = anndata.read_h5ad(tmp_path / "new.h5ad").obs
    assert obs["sczoo_found"].tolist() == backed.obs["cell_type"].tolist()
    backed.file.close()
