import numpy as np
import pytest
import scanpy

from sczoo.results.reconstruction import gene_errors
from support import telltale_cells, write_cells


@pytest.mark.parametrize("scale", ["input", "log1p", "log1p-per-10k"])
def test_errors_are_on_the_scale_that_the_method_names(tmp_path, scale):
    cells, genes = telltale_cells(), [4, 0, 7]
    stored = write_cells(tmp_path, cells)
    if scale == "log1p-per-10k":
        scanpy.pp.normalize_total(cells, target_sum=10_000)
    if scale != "input":
        scanpy.pp.log1p(cells)
    values = cells.X.toarray()[:, genes]
    np.save(tmp_path / "reconstruction.npy", values + 0.5)

    errors = gene_errors(tmp_path, stored, {"reconstruction": {"scale": scale, "genes": genes}})

    np.testing.assert_allclose(errors["squared_error"], 0.25 * len(values), rtol=1e-4)
    np.testing.assert_allclose(errors["squared_deviation"], values.var(0) * len(values), rtol=1e-4)
