"""The published files load with the sizes that were measured on them independently."""

import csv

import pytest

from sczoo_datasets import prepare
from sczoo_datasets.catalogue import catalogue

# Cells, features and types before any filtering, then the percentage of zeros.
MEASURED = {
    "mouse-pancreas-1": (822, 14878, 13, 90.48),
    "Maayan_Mouse_Pancreas_cell_1.h5": (822, 14878, 13, 90.48),
    "mouse-pancreas-2": (1064, 14878, 13, 87.81),
    "Maayan_Mouse_Pancreas_cell_2.h5": (1064, 14878, 13, 87.81),
    "cite-cbmc": (8617, 2000, 15, 93.26),
    "pbmc-4k-top2000": (4271, 2000, 8, 89.81),
    "human-kidney-top2000": (5685, 2000, 11, 90.70),
    "mouse-bladder-top2000": (2746, 2003, 16, 92.43),
    "mouse-bladder-2100": (2100, 20670, 16, 94.90),
    "human-pancreas-sample": (2142, 20125, 14, 90.69),
    "mouse-pancreas-pooled": (1886, 14877, 13, None),
    "pbmc-facs": (3774, 16791, 10, 95.73),
    "worm-neuron": (4186, 13488, 10, 98.62),
    "yan-embryo": (90, 20214, 6, 45.55),
    "xenium-breast": (10000, 541, 4, None),
    "xenium-mouse-brain": (36602, 541, 0, None),
    "xenium": (526, 30, 0, None),
    "10x_data/3.0.0/filtered_feature_bc_matrix.h5": (1107, 507, 0, None),
    "10x_data/1.2.0/filtered_gene_bc_matrices_h5.h5": (12, 343, 0, None),
}


@pytest.fixture
def read(originals):
    return lambda name: prepare(
        name if name in catalogue() else originals / "data/originals" / name
    )


@pytest.mark.parametrize("name", MEASURED)
def test_shape_and_types(read, name):
    dataset, (cells, features, types, zeros) = read(name), MEASURED[name]
    record = dataset.record
    assert (record["cells_in_file"], record["features_in_file"]) == (cells, features)
    assert len(set(dataset.cells.get("label", []))) == types
    assert dataset.values == ("normalized" if name == "yan-embryo" else "counts")
    assert (dataset.spatial is not None) == name.startswith("xenium")
    if zeros:
        assert 100 - 100 * dataset.matrix.nnz / cells / features == pytest.approx(zeros, abs=0.006)
    if entry := catalogue().get(name):
        assert (cells, len(dataset.genes), types) == (entry.cells, entry.genes, entry.types)
        assert record["paper_dataset"] == (name if entry.paper else None)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Baron mouse1.zip", "Maayan_Mouse_Pancreas_cell_1.h5"),
        (
            "10x_data/3.0.0/filtered_feature_bc_matrix",
            "10x_data/3.0.0/filtered_feature_bc_matrix.h5",
        ),
        ("10xXenium_MouseBrain_Subset", "xenium-mouse-brain"),
    ],
)
def test_two_copies_have_one_hash(read, one, other):
    assert read(one).content_hash == read(other).content_hash


def test_the_catalogue_holds_table_5_as_printed(originals):
    with (originals / "published/scclubench/datasets.csv").open() as file:
        for row in csv.DictReader(file):
            entry = catalogue()[row["dataset"]]
            assert [entry.species, entry.tissue] == [row["species"], row["organ"]]
            for fact in ("cells", "genes", "clusters", "sparsity_percent"):
                assert getattr(entry.paper, fact) == float(row[fact])
