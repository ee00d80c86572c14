"""Entries that say as data where their counts lie, and samples of a dataset's cells."""

import csv
import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sczoo_datasets import DataOptions, DatasetError, prepare
from sczoo_datasets.catalogue import RemoteFile, catalogue
from support.data_files import CELLS, COUNTS, GENES, LABELS, h5ad

with Path(__file__).with_name("prepared_hashes.csv").open() as file:
    HASHES = {row["dataset"]: row["hash"] for row in csv.DictReader(file)}


@pytest.mark.slow
@pytest.mark.parametrize("name", HASHES)
def test_a_benchmark_dataset_has_its_hash_and_the_sizes_measured_independently(originals, name):
    indices = [originals / "data" / folder / "index.csv" for folder in ("benchmark", "holdout")]
    index = pd.concat(pd.read_csv(path, index_col="id") for path in indices)
    expected, entry = index.fillna({"batches": 0}).loc[name], catalogue()[name]
    dataset = prepare(name, DataOptions(batch=entry.batch))
    sizes = dataset.cells["label"].value_counts()

    assert dataset.content_hash == HASHES[name]
    assert (*dataset.matrix.shape, len(sizes)) == (entry.cells, entry.genes, entry.types)
    assert (entry.cells, entry.genes, entry.types) == tuple(expected[["cells", "genes", "types"]])
    assert (sizes.min(), sizes.max()) == tuple(expected[["smallest_type", "largest_type"]])
    assert dataset.matrix.data.sum(dtype=float) == pytest.approx(expected["total"], abs=0.1)
    assert len(set(dataset.cells.get("batch", []))) == expected["batches"]
    assert (dataset.spatial is not None) == expected["use"].startswith("spatial")


def test_every_recipe_has_a_pinned_hash():
    assert sorted(HASHES) == sorted(name for name, entry in catalogue().items() if entry.recipe)


def test_a_recipe_joins_a_shuffled_table_and_recovers_counts_from_logs(tmp_path, monkeypatch):
    counts = np.column_stack([COUNTS, np.ones(len(CELLS))])
    logs = np.log2(1 + 1e4 * counts / counts.sum(axis=1, keepdims=True))
    pd.DataFrame(logs, CELLS, [*GENES, "ERCC-1"]).T.to_csv(tmp_path / "logs.csv")
    table = pd.DataFrame({"id": CELLS, "kind": [f"{label}/x" for label in LABELS], "call": "one"})
    table = table.assign(x=range(len(CELLS)), y=1)
    table.loc[0, "call"] = "two"
    table.drop(1)[::-1].to_csv(tmp_path / "cells.tsv", sep="\t", index=False)
    files = [
        RemoteFile(name=path.name, url="", sha256=hashlib.sha256(path.read_bytes()).hexdigest())
        for path in (tmp_path / "logs.csv", tmp_path / "cells.tsv")
    ]
    recipe = {
        "parts": [{"matrix": "logs.csv", "cells": "cells.tsv", "join": "{id}"}],
        "counts_from": "log2",
        "label": {"column": "kind", "before": "/"},
        "keep": {"call": "one"},
        "coordinates": {"x": 2, "y": 1},
    }
    entry = replace(catalogue()["camp"], name="toy", files=files, recipe=recipe)
    monkeypatch.setitem(catalogue(), "toy", entry)
    monkeypatch.setenv("SCZOO_MIRROR", str(tmp_path))

    dataset = prepare("toy")
    np.testing.assert_array_equal(dataset.matrix.toarray(), COUNTS[2:])
    assert dataset.cells["label"].tolist() == list(LABELS[2:])
    assert dataset.spatial[:2].tolist() == [[4, 1], [6, 1]]


def test_max_cells_draws_the_same_cells_whatever_their_labels(tmp_path):
    path = h5ad(tmp_path / "cells.h5ad")
    labelled, unlabelled, whole = (
        prepare(path, DataOptions(**options))
        for options in ({"max_cells": 8}, {"max_cells": 8, "labels": "none"}, {"max_cells": 30})
    )
    rows = labelled.cells["source_row"].tolist()
    assert rows == unlabelled.cells["source_row"].tolist() == [2, 10, 11, 13, 24, 26, 27, 28]
    np.testing.assert_array_equal(labelled.matrix.toarray(), COUNTS[rows])
    assert labelled.cells["label"].tolist() == [LABELS[row] for row in rows]
    assert whole.content_hash == prepare(path).content_hash
    with pytest.raises(DatasetError, match="2 or more"):
        DataOptions(max_cells=0)
