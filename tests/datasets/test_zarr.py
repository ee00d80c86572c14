"""A Zarr store leaves out chunks of zeros, so a chunk that was lost has to be told from those."""

import anndata
import numpy as np
import pytest
import zarr
from scipy import sparse

from sczoo_datasets import DatasetError, prepare

pytestmark = pytest.mark.filterwarnings("ignore:.*([Zz]arr|Consolidated)")
COUNTS = np.random.default_rng(0).poisson(1, (60, 40)).astype(np.float32)


@pytest.fixture(params=[2, 3])
def write(request, tmp_path):
    def write(matrix, chunk=100):
        root = zarr.open_group(tmp_path / "cells.zarr", mode="w", zarr_format=request.param)
        anndata.io.write_elem(root, "/", anndata.AnnData(matrix))
        for key, size in [("data", chunk), ("indices", chunk), ("indptr", 10)]:
            root["X"].create_array(key, data=root["X"][key][:], chunks=(size,), overwrite=True)
        return tmp_path / "cells.zarr"

    return write


def chunks_of(array):
    files = (path for path in array.rglob("*") if path.name.isdecimal())
    return sorted(files, key=lambda path: int(path.name))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("key", ["data", "indices", "indptr"])
def test_a_lost_chunk_is_refused(write, form, key):
    store = write(form(COUNTS))
    chunks = chunks_of(store / "X" / key)
    for chunk in (chunks[0], chunks[2], chunks[-1]):
        content = chunk.read_bytes()
        chunk.unlink()
        with pytest.raises(DatasetError, match=r"has lost part of its files|corrupt"):
            prepare(store)
        chunk.write_bytes(content)
    np.testing.assert_array_equal(prepare(store).matrix.toarray(), COUNTS)


def test_a_lost_chunk_is_refused_among_stored_zeros(write):
    matrix = sparse.csr_matrix(COUNTS)
    matrix.data[matrix.data < 2] = 0
    store = write(matrix)
    np.testing.assert_array_equal(prepare(store).matrix.toarray(), matrix.toarray())
    chunks_of(store / "X/data")[3].unlink()
    with pytest.raises(DatasetError, match="values from number 301 on are missing"):
        prepare(store)


def test_chunks_that_were_left_out_because_they_hold_zeros_are_read(write):
    counts = COUNTS.copy()
    counts[:15], counts[-1] = 0, np.arange(40) == 0
    matrix = sparse.csr_matrix(counts)
    matrix.data[matrix.indptr[20] : matrix.indptr[40]] = counts[20:40] = 0
    for chunk in (matrix.nnz - 1, 100):
        store = write(matrix, chunk)
        key = "data" if chunk == 100 else "indices"
        assert len(chunks_of(store / "X" / key)) < np.ceil(matrix.nnz / chunk)
        assert chunks_of(store / "X/indptr")[0].name != "0"
        np.testing.assert_array_equal(prepare(store).matrix.toarray(), counts[counts.any(axis=1)])


def test_lost_names_and_a_lost_layer_of_counts_are_refused(tmp_path):
    data = anndata.AnnData(np.log1p(COUNTS), layers={"counts": sparse.csr_matrix(COUNTS)})
    for element in ("layers/counts/data", "obs/_index", "var/_index"):
        data.write_zarr(tmp_path / "cells.zarr")
        chunks_of(tmp_path / "cells.zarr" / element)[0].unlink()
        with pytest.raises(DatasetError, match="has lost part of its files"):
            prepare(tmp_path / "cells.zarr")
