import anndata

import sczoo
from support import telltale_cells, write_cells


def test_an_export_of_ensembl_ids_has_their_symbols(probe, originals, tmp_path):
    cells = telltale_cells()
    cells.var_names = ["ENSG00000167286", *(f"ENSG999999999{n:02}" for n in range(29))]
    results = probe(data=[write_cells(tmp_path, cells)]).results

    sczoo.export(results, to=tmp_path / "export.h5ad")

    genes = anndata.read_h5ad(tmp_path / "export.h5ad").var
    assert genes.index.equals(cells.var_names)
    assert genes["feature_name"].tolist() == ["CD3D", *cells.var_names[1:]]
