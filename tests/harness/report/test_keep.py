"""`--keep` carries the user's columns to the export and the report, and no further."""

import anndata
import numpy as np
import pandas as pd
import pytest

from sczoo import Results
from sczoo.study import load_study
from sczoo_datasets import DataOptions, DatasetError, prepare, prepare_each
from support import cli, telltale_cells, write_cells
from support.samples import import_clusters


@pytest.fixture
def cells():
    cells = telltale_cells(90)
    cells.obs["batch"] = ["007", None, "=1"] * 30
    cells.obs["reads"] = 1000 + np.arange(90)
    return cells


def test_kept_columns_change_no_input_and_reach_the_export(cells, tmp_path):
    data, out = write_cells(tmp_path, cells), tmp_path / "results"

    def stored(out, **options):
        options = {"data_options": DataOptions(batch="donor", **options)}
        import_clusters(out, "mine", data, cells.obs["code"], cells.obs_names, **options)
        (run,) = Results(out).runs
        inputs = {path.name: path.read_bytes() for path in out.rglob("*.h5ad")}
        return run.run_id, run.dataset.record.content_hash, inputs

    plain = stored(tmp_path / "plain")
    assert plain == stored(out, keep="Batch, reads") == stored(out, keep="Batch, reads")
    cli("export", "--out", out)
    cli("export", "--out", out, tmp_path / "out.csv")

    obs = anndata.read_h5ad(out / "export/cells.h5ad").obs
    table = pd.read_csv(tmp_path / "out.csv", dtype={"batch": str})
    assert obs["reads"].tolist() == table["reads"].tolist() == cells.obs["reads"].tolist()
    assert obs["batch"].tolist() == cells.obs["donor"].tolist()
    assert obs["batch-1"].astype(object).fillna("").tolist() == ["007", "", "=1"] * 30
    assert table["batch"].fillna("").tolist() == ["007", "", "'=1"] * 30


def test_a_column_that_is_not_there_is_named(cells, tmp_path):
    data = write_cells(tmp_path, cells)
    with pytest.raises(DatasetError, match=r"no column 'donnor'\. Nearest: donor"):
        prepare(data, DataOptions(keep="donnor"))
    own, other = prepare_each([data, "pbmc68k-small"], DataOptions(keep="donor"))
    assert "kept:donor" in own.cells
    assert "--keep donor does not apply to pbmc68k-small." in other.record["notes"]


def test_a_study_lists_the_columns_to_keep(tmp_path):
    (tmp_path / "study.toml").write_text('[data_options]\nkeep = ["donor", "sex"]')
    assert load_study(tmp_path / "study.toml").data_options.keep == ("donor", "sex")
