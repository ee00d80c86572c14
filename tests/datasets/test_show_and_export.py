"""`sczoo data show` before a run, and `sczoo export` after it."""

import json
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sczoo
from sczoo.cli import main
from support.data_files import CELLS, COUNTS, GENES, LABELS, SCALED, cells, h5ad

# Its outputs are functions of each cell's own counts, so a cell out of place shows.
METHOD = """
import os, h5py, json, numpy as np
source, out = os.environ["SCZOO_INPUT"], os.environ["SCZOO_OUTPUT"]
seed = json.load(open(source + "/task.json"))["seed"]
with h5py.File(source + "/data.h5ad") as file:
    names = file["obs/_index"].asstr()[:]
    totals = np.add.reduceat(file["X/data"][:], file["X/indptr"][:-1])
with open(out + "/labels.csv", "w") as file:
    print("cell,cluster,fine", file=file)
    for name, total in zip(names, totals.astype(int)):
        print(name, total % (2 + seed), total % 5, sep=",", file=file)
np.save(out + "/embedding.npy", np.column_stack([totals, -totals]))
"""
TOTALS = COUNTS.sum(axis=1)[1:]


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Two seeds of the method on the cells, the first of which is empty."""
    folder = tmp_path_factory.mktemp("study")
    method = folder / "methods/totals"
    method.mkdir(parents=True)
    (method / "totals.py").write_text(METHOD)
    (method / "Dockerfile").write_text("FROM localhost/sczoo/python:1\n")
    (method / "method.toml").write_text(
        'stack = "python"\ncommand = ["python", "totals.py"]\n'
        'values = ["counts"]\nn_clusters = "required"\n'
    )
    data = h5ad(folder / "mine.h5ad", cells(COUNTS * (np.arange(30) > 0)[:, None]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCZOO_PYTHON", sys.executable)
        places = {"methods_dirs": [method.parent], "out": folder / "results"}
        sczoo.run(
            sczoo.Request(methods=["totals"], data=[data], seeds=2, runtime="local", **places)
        )
    return folder


def test_show_says_what_was_decided(study, tmp_path, reference):
    path = h5ad(tmp_path / "a.h5ad", cells(SCALED, layers={"counts": COUNTS}))
    show = ["data", "show", path, "--methods-dir", study / "methods"]
    found = json.loads(invoke(*show, "--json").stdout)
    facts = [found[key] for key in ("cells", "genes", "types", "values", "hash")]
    assert facts == [30, 9, 3, "counts", reference.content_hash]
    assert "totals" not in found["not_applicable"]
    assert (
        "totals"
        in json.loads(invoke(*show, "--labels", "none", "--json").stdout)["need_n_clusters"]
    )

    text = " ".join(invoke(*show, "--slot", "X").output.split())
    for fact in (
        *("slot X (also: layers/counts)", "values scaled", "orientation cells-by-genes"),
        *(
            "species human",
            "9 symbols",
            "0 dropped",
            "candidates cell_type (3)",
            "T cell, naive 10",
        ),
    ):
        assert fact in text
    assert "totals" in text.partition("Methods that will not apply")[2]


def test_h5ad_export_is_in_the_users_names_and_order(study):
    output = invoke("export", "--out", study / "results").output
    assert "dropped before clustering" in output
    data = anndata.read_h5ad(study / "results/export/mine.h5ad")
    assert (data.obs_names.tolist(), data.var_names.tolist()) == (CELLS[1:], GENES)
    np.testing.assert_array_equal(data.X.toarray(), COUNTS[1:])
    assert data.obs.to_dict("list") == {
        "cell_type": LABELS[1:],
        "sczoo_totals": list(map(str, TOTALS % 2)),
        "sczoo_totals_fine": list(map(str, TOTALS % 5)),
    }
    assert data.obs["sczoo_totals"].dtype == "category"
    np.testing.assert_array_equal(data.obsm["X_sczoo_totals"][:, 0], TOTALS)


def test_csv_export_has_every_seed_and_further_values(study, tmp_path, monkeypatch):
    monkeypatch.setattr(
        sczoo.Run,
        "cell_values",
        lambda run: pd.DataFrame({"confidence": run.embedding()[:, 0]}, run.dataset.cells.index),
    )
    invoke("export", tmp_path / "a.csv", "--seed", "all", "--out", study / "results")
    table = pd.read_csv(tmp_path / "a.csv", index_col="cell")
    assert table.index.tolist() == CELLS[1:]
    assert table["sczoo_totals_seed1"].tolist() == list(TOTALS % 3)
    assert table["sczoo_totals_seed0_confidence"].tolist() == list(TOTALS)
    points = pd.read_csv(tmp_path / "a.sczoo_totals_seed0.embedding.csv", index_col="cell")
    assert points["dim_2"].to_dict() == dict(zip(CELLS[1:], -TOTALS, strict=True))


def test_export_never_changes_the_users_files(study, tmp_path):
    results, before = sczoo.Results(study / "results"), (study / "mine.h5ad").read_bytes()
    (tmp_path / "link.h5ad").symlink_to(study / "mine.h5ad")
    for target in (study / "mine.h5ad", study, tmp_path / "link.h5ad"):
        with pytest.raises(sczoo.SczooError, match="never changes"):
            sczoo.export(results, to=target, overwrite=True)
    assert (study / "mine.h5ad").read_bytes() == before
    (tmp_path / "notes.csv").write_text("mine")
    with pytest.raises(sczoo.SczooError, match="already exists"):
        sczoo.export(results, to=tmp_path / "notes.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "total"], "Nearest: totals"),
        (["--data", "mien"], "Nearest: mine"),
        (["--seed", "7"], "seed 7"),
        (["a.xlsx"], "h5ad or .csv"),
    ],
)
def test_a_wrong_choice_is_refused(study, arguments, message):
    result = invoke("export", *arguments, "--out", study / "results")
    assert result.exit_code == 1
    assert message in result.output


def test_chosen_columns_leave_out_further_labellings_and_add_the_map(study, tmp_path):
    invoke("export", tmp_path / "to/a.csv", "--columns", "chosen", "--out", study / "results")
    assert [path.name for path in (tmp_path / "to").iterdir()] == ["a.csv"]
    table = pd.read_csv(tmp_path / "to/a.csv")
    assert list(table) == ["cell", "sczoo_totals", "sczoo_umap_1", "sczoo_umap_2"]


def test_a_run_takes_an_anndata_and_names_the_labels_that_it_scores_against(
    study, tmp_path, monkeypatch
):
    monkeypatch.setenv("SCZOO_PYTHON", sys.executable)
    data, notes = cells()[::-1], []
    progress = sczoo.Progress()
    monkeypatch.setattr(progress, "note", notes.append)
    places = {"methods_dirs": [study / "methods"], "out": tmp_path / "results"}
    outcome = sczoo.run(
        sczoo.Request(methods=["totals"], data=data, runtime="local", **places), progress
    )
    assert "anndata: Scores are against the labels cell_type (3 types)." in notes
    added = sczoo.add_results(data, outcome.results)
    assert added.obs["sczoo_totals"].tolist() == list(map(str, COUNTS.sum(axis=1)[::-1] % 2))


def test_the_latest_reading_of_a_file_is_exported_and_imported_to(study, tmp_path, monkeypatch):
    monkeypatch.setenv("SCZOO_PYTHON", sys.executable)
    out, data = tmp_path / "results", study / "mine.h5ad"
    run = [
        "run",
        "totals",
        "--methods-dir",
        study / "methods",
        "--runtime",
        "local",
        "--data",
        data,
    ]
    for options in ([], ["--labels", "none", "--n-clusters", 2]):
        invoke(*run, *options, "--out", out)
    assert invoke("export", tmp_path / "a.csv", "--out", out).output.startswith("mine-2:")
    said = invoke("export", tmp_path / "a.h5ad", "--onto", data, "--out", out).output
    assert said.startswith("mine-2:")
    for given in (None, data):
        imported = sczoo.import_labels(data, name="own", column="cell_type", data=given, out=out)
        assert imported.dataset.name == "mine-2"
