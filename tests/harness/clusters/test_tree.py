"""The three levels, their flags, and a user's corrections."""

import anndata
import numpy as np
import pandas as pd
import pytest

import sczoo
from sczoo.clusters.advice import inside
from sczoo.clusters.correcting import correct_again
from sczoo.clusters.names import NameSource
from support import cli
from support.trees import OTHERS, kinds_of, store_tree

REMEDIES = {
    "damaged cells": "--max-mito 0.2",
    "doublets": "--qc",
    "empty droplets": "--min-genes 1",
    "cycling cells": "sczoo correct --merge 2,3",
    "shallow cells": "--min-genes",
}


def by_list(folder, t_cell="T"):
    genes = {t_cell: range(10), "B": range(30, 40), "NK": range(60, 70)}
    lines = [f"{name},{' '.join(f'GENE{n}' for n in own)}" for name, own in genes.items()]
    (folder / "m.csv").write_text("\n".join(["cell type,genes", *lines]))
    source = NameSource(sczoo.NameOptions(marker_list=folder / "m.csv"))
    return lambda dataset: source.namer(dataset, sczoo.Progress())


@pytest.fixture
def found(tmp_path):
    return store_tree(tmp_path, namer=by_list(tmp_path))


def correct(found, **changes):
    return sczoo.correct(sczoo.Results(found.run.dataset.store.folder), **changes)


def paths(found):
    """By true kind, the clusters that its cells are in."""
    joined = found.run.labels()[["coarse", "cluster", "fine"]].agg(" ".join, axis=1)
    return joined.groupby(kinds_of(found)).agg(lambda own: "|".join(sorted(set(own)))).to_dict()


def test_each_level_is_exported_with_its_names_and_confidence_and_the_latent_space(found, tmp_path):
    where = ["--onto", tmp_path / "cells.h5ad", "--out", tmp_path / "results"]
    cli("export", tmp_path / "all.h5ad", *where)

    cells = anndata.read_h5ad(tmp_path / "all.h5ad")
    assert paths(found) == {"naive": "A 0 0a", "memory": "A 0 0b", "B": "B 1 1", "NK": "C 2 2"}
    first = cells.obs.iloc[0].rename(lambda name: name.removeprefix("sczoo_consensus"))
    assert first[["", "_coarse", "_fine"]].tolist() == ["0", "A", "0a"]
    assert first[["_name", "_coarse_name", "_fine_name"]].tolist() == ["T"] * 3
    assert first["_coarse_confidence"] == first["_confidence"] <= 0.8 < first["_fine_confidence"]
    rows = found.run.dataset.cells["source_row"]
    np.testing.assert_array_equal(cells.obsm["X_sczoo_consensus"][rows], found.run.embedding())


def test_a_cluster_has_its_own_evidence_and_its_median_cells_measures(found):
    divided, whole, _ = found.assessment.clusters
    memory = found.assessment.children("cluster", divided)[1]
    counts = found.run.dataset.matrix().toarray()[kinds_of(found) == "B"]

    assert {gene.gene_name for gene in memory.sibling_markers} == {
        f"GENE{n}" for n in range(100, 110)
    }
    assert "0b (80 cells, high in GENE10" in inside(found.assessment, "cluster", divided)
    # Half of the votes part 120 cells from 80.
    assert "together in 76% of the votes" in inside(found.assessment, "cluster", divided)
    assert inside(found.assessment, "cluster", whole).startswith("Noise could explain")
    assert (whole.counts, whole.genes) == tuple(np.median([counts.sum(1), (counts > 0).sum(1)], 1))
    assert whole.mitochondrial == pytest.approx(np.median(counts[:, 295:].sum(1) / counts.sum(1)))


@pytest.mark.parametrize("other", OTHERS)
def test_what_is_no_type_is_flagged_by_name_with_its_remedy_and_nothing_else_is(tmp_path, other):
    found = store_tree(tmp_path, other, namer=by_list(tmp_path))

    names = found.run.cell_values()["fine_name"].groupby(kinds_of(found)).agg(set).to_dict()

    assert [names[kind] for kind in ("naive", "B", "NK")] == [{"T"}, {"B"}, {"NK"}]
    flagged = [text for text in found.warnings() if "not a cell type" in text]
    assert len(flagged) == (other in REMEDIES)
    if flagged:
        assert names[other] == {other}
        assert REMEDIES[other] in flagged[0]


def test_corrections_add_up_and_leave_the_original(found, tmp_path):
    out = ["--out", tmp_path / "results"]
    cli("correct", "--split", "0", "--rename", "0B=Memory T, =1+1", "--no-report", *out)
    said = cli("correct", "--merge", "1, 2", "--no-report", *out)
    cli("export", tmp_path / "cells.csv", *out, "--columns", "chosen")

    assert "With your corrections, there are 3 clusters." in said
    table = pd.read_csv(tmp_path / "cells.csv", dtype=str)
    table = table.groupby(table["cell"].str.rpartition("-")[0]).first().loc[["memory", "B", "NK"]]
    assert table["sczoo_consensus"].tolist() == ["0", "1", "2"]
    assert table["sczoo_consensus_name"].tolist() == ["T", "B", "NK"]
    assert table["sczoo_consensus_corrected"].tolist() == ["0b", "1", "1"]
    assert table["sczoo_consensus_corrected_name"].tolist() == [
        "Memory T, =1+1",
        "unknown",
        "unknown",
    ]
    assert table["sczoo_consensus_corrected_fine_name"].tolist() == ["Memory T, =1+1", "B", "NK"]
    assert paths(correct(found)) == {
        "naive": "A 0a 0a",
        "memory": "A 0b 0b",
        "B": "B 1 1a",
        "NK": "B 1 1b",
    }
    assert "corrected by hand (split 0; rename" in correct(found).methods()

    assert correct(found, restart=True).run.run_id == correct(found).run.run_id == found.run.run_id


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"merge": [["0a", "0b"]]}, {"naive": "A 0 0", "memory": "A 0 0"}),
        ({"merge": [["b", "c"]]}, {"B": "B 1 1", "NK": "B 2 2"}),
        ({"merge": [[2, 0]]}, {"naive": "C 2 2a", "memory": "C 2 2b", "NK": "C 2 2c"}),
        ({"split": [1]}, {"B": "B 1a 1a|B 1b 1b"}),
        ({"split": ["0b"]}, {"memory": "A 0 0ba|A 0 0bb"}),
        (
            {"split": [0], "merge": [[1, "0b"]]},
            {"naive": "A 0a 0a", "memory": "B 1 1a", "B": "B 1 1b"},
        ),
    ],
)
def test_the_levels_stay_nested(found, changes, expected):
    assert paths(correct(found, **changes)) == paths(found) | expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rename", "7=x"], "no cluster '7'. The main ones are 0, 1, 2"),
        (["--rename", "1"], "Give cluster 1 a name"),
        (["--merge", "1,1"], "two or more clusters"),
        (["--merge", ","], "two or more clusters"),
        (["--merge", "0a,1"], "add --split"),
        (["--split", "A"], "already divides A"),
        (["--data", "other"], "called 'other'"),
    ],
)
def test_a_mistaken_correction_is_named_and_stores_nothing(found, tmp_path, options, message):
    assert message in cli("correct", *options, "--out", tmp_path / "results", fails=True)
    assert correct(found).corrections == []


def test_corrections_outlast_other_names_but_not_other_clusters(found, tmp_path):
    correct(found, rename={1: "mine"})

    renamed = store_tree(tmp_path, namer=by_list(tmp_path, "T cell"))
    again = sczoo.Recommendation(correct_again(renamed.run, sczoo.Progress()))
    assert again.names == {"0": "T cell", "1": "mine", "2": "NK"}

    assert correct_again(store_tree(tmp_path, n_clusters=4).run, sczoo.Progress()) is None


def test_a_name_of_ones_own_lifts_a_flag(tmp_path):
    mine = correct(store_tree(tmp_path, "doublets"), rename={3: "NKB cell"})

    assert mine.names["3"] == "NKB cell"
    assert "doublets" not in " ".join(mine.warnings())
