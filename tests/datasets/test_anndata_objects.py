"""An AnnData is read as its file would be, and is never changed."""

import anndata
import numpy as np
import pytest
from scipy import sparse

from sczoo_datasets import DataOptions, DatasetError, prepare, prepare_each
from support.data_files import CELLS, COUNTS, LABELS, LOG, cells, h5ad

FORMS = {"dense": np.array, "csr": sparse.csr_matrix, "csc": sparse.csc_array}


@pytest.mark.parametrize("form", FORMS)
def test_objects_views_and_backed_objects_give_their_files_cells(tmp_path, reference, form):
    places = np.arange(60.0).reshape(30, 2)
    data = cells(FORMS[form](COUNTS), obsm={"spatial": places}, layers={"log": LOG})
    backed = anndata.read_h5ad(h5ad(tmp_path / "mine.h5ad", data), backed="r")
    for whole, name in [(data, "anndata"), (backed, "mine")]:
        dataset = prepare(whole)
        assert (dataset.name, dataset.content_hash) == (name, reference.content_hash)
        assert dataset.cells["label"].tolist() == LABELS
        view = whole[5:20]
        part = prepare(view)
        assert view.is_view
        assert part.cells["name"].tolist() == CELLS[5:20]
        np.testing.assert_array_equal(part.matrix.toarray(), COUNTS[5:20])
        np.testing.assert_array_equal(part.spatial, places[5:20])


def test_counts_are_found_in_raw_and_odd_columns_are_passed_over(reference):
    data = cells(LOG)
    data.raw = cells()
    data.obs["clones"] = [[row] for row in range(30)]
    assert prepare(data[:, :4]).content_hash == reference.content_hash


def test_the_object_is_left_as_it_was():
    untidy = sparse.csr_matrix(COUNTS + 1, dtype=np.float32)
    untidy.data[::3] = 0
    data, before = cells(untidy), untidy.data.copy()
    dataset = prepare(data, DataOptions(min_genes=1))
    dataset.matrix.data[:] = -1
    np.testing.assert_array_equal(data.X.data, before)
    assert list(data.obs) == ["cell_type"]


def test_several_objects_are_told_apart_and_other_objects_are_refused():
    first, second = prepare_each([cells(), cells(2 * COUNTS)])
    assert first.record["source"] != second.record["source"]
    with pytest.raises(DatasetError, match="or an AnnData, not a ndarray"):
        prepare(COUNTS)


def test_a_file_that_is_open_as_a_backed_object_is_read(tmp_path, reference):
    path = h5ad(tmp_path / "open.h5ad")
    backed = anndata.read_h5ad(path, backed="r")
    assert prepare(path).content_hash == reference.content_hash
    backed.file.close()
