"""Results come back in a copy of the user's own object, with all else as it was."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from anndata.io import read_elem
from click.testing import CliRunner

import sczoo
from sczoo.cli import main
from sczoo.clusters.assessment import Judge
from sczoo.clusters.combining import store_consensus
from sczoo.clusters.maps import umap_of
from sczoo_datasets import DataOptions
from support import data_files as files
from support.data_files import CELLS, COUNTS, LOG, cells, h5ad
from support.three_types import store_types, three_types

CLUSTERS = [None, *(str(row % 4) for row in range(1, 30))]


def mine():
    """Its first cell is empty, and so is never clustered."""
    counts = COUNTS * (np.arange(30) > 0)[:, None]
    data = cells(LOG * (counts > 0), layers={"counts": counts}, obsm={"X_pca": LOG[:, :3]})
    data.obs = data.obs.assign(condition=pd.Categorical(["a", "b"] * 15), age=np.arange(30) / 7)
    data.obs["found"] = pd.Categorical([row % 4 for row in range(30)])
    data.uns["colours"] = {"a": "red"}
    data.raw = data
    return data


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    out, data = tmp_path_factory.mktemp("onto") / "results", mine()
    given = {"data": data, "data_options": DataOptions(batch="condition"), "out": out}
    sczoo.import_labels(data, name="own", column="found", embedding="X_pca", **given)
    sczoo.import_labels(data, name="other", column="condition", **given)
    return sczoo.Results(out)


def clusters(data):
    return [None if pd.isna(label) else label for label in data.obs["sczoo_own"]]


def test_a_copy_gets_the_labels_and_the_map_and_the_object_is_unchanged(results):
    data = mine()
    added = sczoo.add_results(data, results)
    assert clusters(added) == CLUSTERS
    assert set(added.obs) - set(data.obs) == {"sczoo_own", "sczoo_other"}
    pd.testing.assert_frame_equal(added.obs[list(data.obs)], mine().obs)
    pd.testing.assert_frame_equal(data.obs, mine().obs)
    assert (list(data.obsm), list(data.uns)) == (["X_pca"], ["colours"])

    run = next(run for run in results.runs if run.method == "own")
    expected = pd.DataFrame(umap_of(run), run.dataset.cells["name"]).reindex(CELLS)
    np.testing.assert_array_equal(added.obsm["X_sczoo_umap"], expected)
    assert np.isnan(added.obsm["X_sczoo_umap"][0]).all()


def test_views_backed_objects_and_respelled_names_are_matched_by_name(results, tmp_path):
    assert clusters(sczoo.add_results(mine()[::-2], results)) == CLUSTERS[::-2]
    backed = anndata.read_h5ad(h5ad(tmp_path / "mine.h5ad", mine()), backed="r")
    assert clusters(sczoo.add_results(backed, results.folder)) == CLUSTERS
    assert clusters(sczoo.add_results(backed[3:9], results)) == CLUSTERS[3:9]
    assert "sczoo_own" not in backed.obs
    np.testing.assert_array_equal(backed.X[:], mine().X)
    renamed = mine()
    renamed.obs_names = [f"pbmc_{name[:-2]}" for name in CELLS]
    assert clusters(sczoo.add_results(renamed, results)) == CLUSTERS
    renamed.obs_names = [name[::-1] for name in CELLS]
    with pytest.raises(sczoo.SczooError, match="do not fit your cells"):
        sczoo.add_results(renamed, results)


def test_the_consensus_alone_is_chosen_with_its_confidence(tmp_path):
    data = three_types()
    member = store_types(tmp_path, data)
    store_consensus(Judge(member.dataset), [member], sczoo.Progress(), 3)
    added = sczoo.add_results(data, tmp_path / "results")
    assert {"sczoo_consensus", "sczoo_consensus_confidence"} <= set(added.obs)
    assert not any("found" in name or "k_" in name for name in added.obs)
    assert pd.crosstab(added.obs["cell_type"], added.obs["sczoo_consensus"]).max().sum() == 150
    assert added.uns["sczoo"]["umap_from"] == "sczoo_consensus"


def test_only_an_earlier_export_is_replaced(results):
    once = sczoo.add_results(mine(), results, methods=["own"])
    assert list(sczoo.add_results(once, results, methods=["own"]).obs) == list(once.obs)
    once.obs["sczoo_other"] = "hers"
    with pytest.raises(sczoo.SczooError, match="'sczoo_other' of its own"):
        sczoo.add_results(once, results)


def test_a_file_is_copied_whole_with_the_results_added(results, tmp_path):
    source, target = h5ad(tmp_path / "mine.h5ad", mine()), tmp_path / "new.h5ad"
    with h5py.File(source, "a") as file:
        file["uns/odd"] = [1, 2]
        file["uns/odd"].attrs["encoding-type"] = "from-the-future"
    before = source.read_bytes()
    words = ["export", target, "--onto", source, "--out", results.folder]
    assert "1 cell was not clustered" in CliRunner().invoke(main, list(map(str, words))).output
    assert source.read_bytes() == before
    with h5py.File(target, "a") as file:
        assert file["uns/odd"][:].tolist() == [1, 2]
        del file["uns/odd"]
        assert read_elem(file["uns/colours"]) == {"a": "red"}
    written, expected = anndata.read_h5ad(target), sczoo.add_results(mine(), results)
    pd.testing.assert_frame_equal(written.obs, expected.obs)
    for part in (lambda d: d.raw.X, lambda d: d.layers["counts"], lambda d: d.obsm["X_sczoo_umap"]):
        np.testing.assert_array_equal(part(written), part(expected))

    sczoo.export(results, to=tmp_path / "again.h5ad", onto=target)
    assert list(anndata.read_h5ad(tmp_path / "again.h5ad").obs) == list(written.obs)
    with pytest.raises(sczoo.SczooError, match="never changes"):
        sczoo.export(results, to=source, onto=source, overwrite=True)


@pytest.mark.filterwarnings("ignore")
def test_an_old_file_is_brought_up_to_date(results, tmp_path):
    sczoo.export(results, to=tmp_path / "new.h5ad", onto=files.compound_h5ad(tmp_path / "old.h5ad"))
    assert clusters(anndata.read_h5ad(tmp_path / "new.h5ad")) == CLUSTERS


@pytest.mark.filterwarnings("ignore:.*names are not unique")
def test_cells_that_share_a_name_get_their_own_labels(tmp_path):
    data = mine()
    data.obs_names = CELLS[:15] * 2
    unique = data.copy()
    unique.obs_names_make_unique()
    sczoo.import_labels(unique, name="own", column="found", data=data, out=tmp_path)
    assert clusters(sczoo.add_results(data, tmp_path)) == CLUSTERS
    with pytest.raises(sczoo.SczooError, match="share a name"):
        sczoo.add_results(data[15:], tmp_path)


def test_row_numbers_that_were_counted_anew_are_no_names(tmp_path):
    data = mine()
    data.obs_names = list(map(str, range(30)))
    sczoo.import_labels(data, name="own", column="found", data=data, out=tmp_path)
    assert clusters(sczoo.add_results(data[5:], tmp_path)) == CLUSTERS[5:]
    renumbered = data[5:].copy()
    renumbered.obs_names = data.obs_names[:25]
    with pytest.raises(sczoo.SczooError, match="row numbers"):
        sczoo.add_results(renumbered, tmp_path)


def test_a_plain_export_keeps_the_batchs_own_name(results, tmp_path):
    sczoo.export(results, to=tmp_path / "plain.h5ad")
    obs = anndata.read_h5ad(tmp_path / "plain.h5ad").obs
    assert (
        obs["condition"].tolist() == obs["batch"].tolist() == mine().obs["condition"].tolist()[1:]
    )
