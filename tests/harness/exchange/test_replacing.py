"""An export replaces earlier exports, whole, and nothing else."""

import os
import stat
import subprocess
import sys

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest

import sczoo
from sczoo.exchange.targets import STAMP
from support import cli
from support.three_types import three_types


def store(out, data, name="found", **options):
    data.obsm["X_pca"] = np.asarray(data.X[:, [0, 10, 20]])
    sczoo.import_labels(data, name=name, data=data, out=out, **{"column": "cell_type"} | options)
    return sczoo.Results(out)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    out = tmp_path_factory.mktemp("replacing")
    store(out, three_types(), embedding="X_pca")
    return store(out, three_types(), "other", embedding="X_pca")


def add_work_to_h5ad(path):
    data = anndata.read_h5ad(path)
    data.obs["cell_type"] = "my own"
    data.write_h5ad(path)


def add_work_in_place(path):
    with h5py.File(path, "a") as file:
        file["uns/mine"] = np.arange(1000)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.h5ad", lambda path: three_types().write_h5ad(path)),
        ("a.h5ad", lambda path: path.write_text("notes")),
        ("a.h5ad", add_work_to_h5ad),
        ("a.h5ad", add_work_in_place),
        ("a.csv", lambda path: path.write_text("cell,donor\nc1,anna\n")),
        ("a.csv", lambda path: pd.read_csv(path).assign(notes="x").to_csv(path, index=False)),
        ("a.sczoo_found.embedding.csv", lambda path: path.write_text("cell,x\nc1,1\n")),
    ],
)
def test_overwrite_replaces_only_an_export(results, tmp_path, name, make):
    folder = tmp_path / "to"
    target = folder / f"a{(folder / name).suffix}"
    for _ in range(2):
        sczoo.export(results, to=target, overwrite=True)
    make(folder / name)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(sczoo.SczooError, match="not an export"):
        sczoo.export(results, to=target, methods=["found"], overwrite=True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_pipe_is_no_export(results, tmp_path):
    for name in ("a.csv", "a.h5ad"):
        os.mkfifo(tmp_path / name)
        with pytest.raises(sczoo.SczooError, match="not an export"):
            sczoo.export(results, to=tmp_path / name, overwrite=True)


def test_a_releases_export_is_replaced_unless_it_holds_more(results, tmp_path):
    def as_released(*more):
        with h5py.File(target, "a") as file:
            del file.attrs[STAMP], file["uns/sczoo/cells"]
            file.update(dict.fromkeys(more, 1))

    sczoo.export(results, to=(target := tmp_path / "a.h5ad"))
    as_released()
    sczoo.export(results, to=target, overwrite=True)
    as_released("uns/mine")
    with pytest.raises(sczoo.SczooError, match="not an export"):
        sczoo.export(results, to=target, overwrite=True)


def test_a_second_csv_export_leaves_no_stale_embedding(results, tmp_path):
    sczoo.export(results, to=tmp_path / "to/a.csv")
    sczoo.export(results, to=tmp_path / "to/a.csv", methods=["other"], overwrite=True)
    left = {path.name for path in (tmp_path / "to").iterdir()}
    assert left == {"a.csv", "a.sczoo_other.embedding.csv"}


def test_private_files_stay_private(results, tmp_path):
    three_types().write_h5ad(source := tmp_path / "mine.h5ad")
    source.chmod(0o600)
    sczoo.export(results, to=(copy := tmp_path / "copy.h5ad"), onto=source)
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    for target, onto in [(copy, source), (tmp_path / "a.csv", None), (tmp_path / "a.h5ad", None)]:
        sczoo.export(results, to=target, onto=onto, overwrite=True)
        target.chmod(0o640)
        sczoo.export(results, to=target, onto=onto, overwrite=True)
        assert stat.S_IMODE(target.stat().st_mode) == 0o640


@pytest.fixture(params=["object", "file"])
def add(request, tmp_path):
    def through_files(data, results, **options):
        data.write_h5ad(source := tmp_path / "source.h5ad")
        sczoo.export(results, to=tmp_path / "new.h5ad", onto=source, overwrite=True, **options)
        return anndata.read_h5ad(tmp_path / "new.h5ad")

    return sczoo.add_results if request.param == "object" else through_files


def test_a_method_exported_again_leaves_nothing_stale(results, tmp_path, monkeypatch, add):
    with monkeypatch.context() as patch:
        patch.setattr(sczoo.Run, "cell_values", lambda run: run.labels().add_suffix("_name"))
        first = add(three_types(), results, columns="all")
    assert "sczoo_found_cluster_name" in first.obs
    first.obs["sczoo_found_mine"] = 1
    data = three_types()
    data.obs["halves"] = ["a", "b"] * 75

    second = add(first, store(tmp_path / "again", data, column="halves"))

    assert second.obs["sczoo_found"].tolist() == data.obs["halves"].tolist()
    ours = {"sczoo_found", "sczoo_other", "sczoo_other_cluster_name"}
    assert set(second.obs) == {"cell_type", "sczoo_found_mine", *ours}
    assert set(second.obsm) == {"X_sczoo_other"}
    assert set(second.uns["sczoo"]["added"]) == {*ours, "X_sczoo_other"}


def test_clusterings_of_subsets_go_beside_the_first(results, tmp_path, add):
    first = data = add(three_types(), results)
    stored = []
    for number, rows in enumerate([slice(70), slice(70, 120)]):
        subset = three_types()[rows].copy()
        subset.obs["sub"] = ["a", "b"] * (len(subset) // 2)
        stored.append(store(tmp_path / str(number), subset, column="sub", embedding="X_pca"))
    for subclusters in [*stored, stored[0]]:
        data = add(data, subclusters)

    pd.testing.assert_frame_equal(data.obs[list(first.obs)], first.obs)
    np.testing.assert_array_equal(data.obsm["X_sczoo_umap"], first.obsm["X_sczoo_umap"])
    new = data.obs.drop(columns=list(first.obs))
    assert new.count().to_dict() == {"sczoo_anndata_found": 70, "sczoo_anndata_2_found": 50}
    assert {"X_sczoo_anndata_umap", "X_sczoo_anndata_2_umap"} < set(data.obsm)
    assert {"sczoo_found", "sczoo_anndata_found"} < set(add(first[:70].copy(), stored[0]).obs)


def test_one_seed_or_method_needs_no_list(results):
    added = sczoo.add_results(three_types(), results, methods="other", seeds=0)
    assert list(added.obs) == ["cell_type", "sczoo_other"]
    with pytest.raises(sczoo.SczooError, match="seeds must be"):
        sczoo.export(results, seeds="0,1")


def test_names_like_formulas_stay_text_and_read_back(tmp_path):
    data = three_types()
    starts = ["-", "=", "@", "+", "'=", "-inf", ""]
    data.obs_names = [f"{starts[n % 7]}c{n}" for n in range(150)]
    data.obs["cell_type"] = "=" + data.obs["cell_type"]
    results = store(tmp_path / "results", data, embedding="X_pca")
    sczoo.export(results, to=(table := tmp_path / "a.csv"))
    assert not any(line[0] in "-=@+" or ",=" in line for line in table.read_text().splitlines())

    points = tmp_path / "a.sczoo_found.embedding.csv"
    cli("import", table, "--name", "back", "--embedding", points, "--out", results.folder)

    one, other = sczoo.Results(results.folder).runs
    pd.testing.assert_frame_equal(one.labels(), other.labels())
    np.testing.assert_array_equal(one.embedding(), other.embedding())


KILLED = """
import os, signal, sys, sczoo
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
sczoo.export(sczoo.Results(sys.argv[1]), to=sys.argv[2])
"""


def test_any_command_clears_a_killed_export(results, tmp_path):
    folder = tmp_path / "to"
    subprocess.run([sys.executable, "-c", KILLED, results.folder, folder / "a.csv"], check=False)
    assert {path.name[:9] for path in folder.iterdir()} == {".partial-"}
    cli("status", "--out", results.folder)
    assert not list(folder.iterdir())
