"""The locked packages work together, where their own version ranges do not promise it."""

import anndata
import numpy as np
import pytest


@pytest.mark.slow
def test_scanpy_finds_neighbours_among_too_many_cells_for_an_exact_search():
    import scanpy

    points = np.random.default_rng(0).normal(size=(13_500, 3)).astype(np.float32)
    cells = anndata.AnnData(points)

    scanpy.pp.neighbors(cells, n_neighbors=5)

    nearest = np.argsort(np.linalg.norm(points - points[0], axis=1))[1]
    assert nearest in cells.obsp["distances"][[0]].indices
