"""A stored run keeps its meaning, whatever a later command on the same folder asks."""

import json
import shutil
import subprocess
import sys

import pytest

from sczoo import Request, Results, SczooError
from sczoo.runner.dry_run import preview
from sczoo_datasets import DataOptions
from support import TEST_METHODS, telltale_cells, write_cells


def reading(**options):
    return {"data_options": DataOptions(**options)}


@pytest.mark.parametrize("later", [{"batch": "donor"}, {"labels": "donor"}, {"labels": "none"}])
def test_another_batch_or_labels_is_a_dataset_of_its_own(probe, later):
    before = probe(**reading())
    scores, cells = before.results.scores(), before.runs[0].dataset.cells

    results = probe(params={"seconds": "0.01"}, **reading(**later)).results

    assert list(results.datasets) == ["cells-2", "cells"]
    assert results.datasets["cells"].cells.equals(cells)
    assert results.scores().query("dataset == 'cells'").equals(scores)
    assert list(probe(**reading()).results.datasets) == ["cells", "cells-2"]


def test_label_files_of_one_name_are_told_apart_by_their_labels(probe, tmp_path):
    def datasets_after(folder, column):
        (tmp_path / folder).mkdir(exist_ok=True)
        file = tmp_path / folder / "labels.csv"
        telltale_cells().obs[column].rename("label").to_csv(file)
        stored = probe(**reading(labels=file)).results.datasets
        return {name: dataset.record.n_types for name, dataset in stored.items()}

    assert datasets_after("first", "donor") == {"cells": 2}
    assert datasets_after("first", "code") == {"cells": 3}
    assert datasets_after("moved", "code") == {"cells": 3}
    assert datasets_after("second", "donor") == {"cells": 3, "cells-2": 2}


def test_runs_leave_with_the_batches_that_they_were_made_under(probe, tmp_path):
    probe(params={"seconds": "0.01"}, **reading(batch="donor"))
    cells = telltale_cells()
    cells.obs["donor"] = sorted(cells.obs["donor"])
    write_cells(tmp_path, cells)

    assert probe(**reading(batch="donor")).results.scores()["variant"].tolist() == [""]


@pytest.mark.parametrize("later", [{}, {"batch": "donor"}])
def test_kept_columns_add_up(probe, later):
    probe(**reading(keep="donor"))
    probe(**reading(keep="code"))
    dataset = probe(**reading(**later)).runs[0].dataset
    assert dataset.name == ("cells-2" if later else "cells")

    cells = dataset.cells.set_index("name")
    expected = telltale_cells().obs.loc[cells.index]
    assert cells["kept:donor"].tolist() == expected["donor"].tolist()
    assert cells["kept:code"].tolist() == expected["code"].astype(str).tolist()


def test_stored_data_takes_no_reading_options(probe):
    probe()
    with pytest.raises(SczooError, match="--keep"):
        probe(data=["stored"], **reading(keep="donor"))


@pytest.mark.parametrize("edited", ["probe.py", "method.toml"])
def test_runs_from_before_an_edit_stand_apart(probe, tmp_path, edited):
    methods = shutil.copytree(TEST_METHODS, tmp_path / "methods")
    other, file = (
        write_cells(tmp_path, telltale_cells(seed=1), "other.h5ad"),
        methods / "probe" / edited,
    )

    def variants(**request):
        scores = probe(methods_dirs=[methods], **request).results.scores()
        return [text.partition("earlier-code=")[:2] for text in scores["variant"]]

    variants(data=[other])
    assert variants(params={"seconds": "0.01"}) == [("seconds=0.01", ""), ("", "")]

    text = file.read_text()
    file.write_text(text.replace("[params]", "[params]\nnew = 1") + "\n# Edited.\n")
    earlier = [("seconds=0.01,", "earlier-code="), ("", "earlier-code=")]
    assert variants() == [("", ""), *earlier]
    assert variants(data=[other]) == [("", ""), earlier[0], ("", "")]

    file.write_text(text)
    assert variants() == [("", ""), ("seconds=0.01", ""), ("", "earlier-code=")]


def test_the_packages_of_ones_own_interpreter_are_part_of_a_runs_id(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    monkeypatch.setenv("SCZOO_PYTHON", str(tmp_path / "venv/bin/python"))
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    request = Request(methods=["pca"], data=[write_cells(tmp_path)], runtime="local", out=tmp_path)

    def run_id():
        return preview(request).rows[0].jobs[0].run_id

    (packages / "numpy-2.0.dist-info").mkdir()
    first = run_id()
    assert run_id() == first
    (packages / "numpy-2.0.dist-info").rename(packages / "numpy-2.1.dist-info")
    assert run_id() != first


def swap_seeds(index):
    runs = index["series"][0]["runs"]
    runs["0"], runs["1"] = runs["1"], runs["0"]


EDITS = {
    "seeds swapped": swap_seeds,
    "no such dataset": lambda index: index["datasets"].clear(),
    "listed twice": lambda index: index["series"].append(index["series"][0]),
    "another task": lambda index: index["series"][0].update(task="classify"),
}


def test_an_edited_index_is_refused(probe):
    path = probe(seeds=2).results.store.index_file
    sound = path.read_text()
    cases = [(edit, has_checksum) for edit in EDITS.values() for has_checksum in (True, False)]
    cases.append((lambda index: index["series"][0].update(method="another"), True))
    for edit, has_checksum in cases:
        index = json.loads(sound)
        edit(index)
        if not has_checksum:
            del index["checksum"]
        path.write_text(json.dumps(index))
        with pytest.raises(SczooError, match=r"sczoo\.json is damaged"):
            Results(path.parent).scores()


@pytest.mark.parametrize("seeds", [0, -1, 1.5, "many", None])
def test_seeds_from_python_must_be_a_count(seeds):
    with pytest.raises(SczooError, match="seeds"):
        Request(methods=["pca"], data=["pbmc68k-small"], seeds=seeds)


def test_a_folder_with_ones_own_scores_is_not_written_into(probe, tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(SczooError, match=r"would replace its scores\.csv"):
        probe(out=tmp_path)
    assert (tmp_path / "scores.csv").read_text() == "mine"
