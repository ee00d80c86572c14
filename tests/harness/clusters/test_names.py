import anndata
import pandas as pd
import pytest

import sczoo
from sczoo import NameOptions, Progress, Recommendation, SczooError
from sczoo.clusters import marker_lists
from sczoo.clusters.assessment import Judge
from sczoo.clusters.combining import store_consensus
from sczoo.clusters.names import NameSource, shared_name
from sczoo.report.advice_tables import marker_table, name_table
from sczoo_datasets import DatasetError
from sczoo_metrics.naming import TypeMatch
from support import cli, write_cells
from support.three_types import store_types, three_types

LIST = (
    "cell type,genes\nfirst,gene0 gene1 gene2\nsecond,GENE10;GENE11;GENE12\nabsent,GENE90 GENE91\n"
)


@pytest.fixture(scope="module")
def member(tmp_path_factory):
    return store_types(tmp_path_factory.mktemp("names"), three_types())


def named(member, **options):
    namer = NameSource(NameOptions(**options)).namer(member.dataset, Progress())
    return Recommendation(store_consensus(Judge(member.dataset, namer), [member], Progress(), None))


def test_a_marker_list_names_the_clusters_that_it_knows_and_the_export_has_them(member, tmp_path):
    (tmp_path / "markers.csv").write_text(LIST)

    found = named(member, marker_list=tmp_path / "markers.csv")

    assert found.names == {"0": "first", "1": "second", "2": "unknown"}
    assert set(found.assessment.clusters[1].suggestion.genes) == {"GENE10", "GENE11", "GENE12"}
    assert "markers.csv" in name_table(found).caption
    sczoo.export(sczoo.Results(member.dataset.store.folder), to=tmp_path / "cells.h5ad")
    cells = anndata.read_h5ad(tmp_path / "cells.h5ad").obs
    names = dict(zip(cells["cell_type"], cells["sczoo_consensus_name"], strict=True))
    assert names == {"alpha": "first", "beta": "second", "gamma": "unknown"}


def test_a_reference_gives_its_own_labels(member, tmp_path):
    other = three_types(seed=1)[:, ::-1].copy()
    other.obs["kind"] = other.obs["cell_type"].str.upper()

    found = named(member, reference=write_cells(tmp_path, other), reference_labels="kind")

    assert found.names == {"0": "ALPHA", "1": "BETA", "2": "GAMMA"}


def test_the_data_is_not_its_own_reference(member, tmp_path):
    with pytest.raises(SczooError, match="true labels never name"):
        named(member, reference=write_cells(tmp_path, three_types(), "copy.h5ad"))


def test_genes_of_no_known_species_get_no_names_from_the_database(member):
    found = named(member)
    assert found.names == {}
    assert name_table(found) is None
    assert {row[1] for row in marker_table(found).rows[:10]} == {f"GENE{n}" for n in range(10)}


@pytest.mark.parametrize(
    "text",
    [
        'Cell Type,Markers\nT cell,"CD3D, CD3E"\nB cell,MS4A1\n',
        "gene;celltype;note\nCD3D;T cell;x\nMS4A1;B cell;\nCD3E;t  cell;\n",
        "My markers\n\ntype\tgene 1\tgene 2\nT cell\tCD3D\tCD3E\nB cell\tMS4A1\t\n",
        "cell_type,gene\nT cell,CD3D\n,CD3E\nB cell,MS4A1\n",
        "cell type,genes,\nT cell,CD3D,CD3E\nB cell,MS4A1,\n",
    ],
)
def test_a_marker_list_is_read_as_people_save_it(tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    expected = {"T cell": ["CD3D", "CD3E"], "B cell": ["MS4A1"]}
    assert marker_lists.from_file(tmp_path / "list.csv").genes == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("T cell,CD3D\nB cell,MS4A1\n", "has a column 'cell type'"),
        ("cell type,genes\nT cell,\n", "lists no genes"),
        ("cell type,genes\nT cell,CD3D\n", "none of the genes"),
    ],
)
def test_a_list_that_cannot_name_anything_is_refused(member, tmp_path, text, message):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises((DatasetError, SczooError), match=message):
        named(member, marker_list=tmp_path / "list.csv")


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        (
            {"Naive CD8+ T cells": 40, "Memory CD8+ T cells": 39, "Naive CD4+ T cells": 38},
            "T cells",
        ),
        ({"Naive CD8+ T cells": 40, "Memory CD8+ T cells": 39, "CD4+ T cells": 9}, "CD8+ T cells"),
        ({"Non-classical monocytes": 24, "Classical Monocytes": 20}, "Monocytes"),
        ({"Alpha cells": 20, "Beta cells": 19}, "Alpha cells"),
    ],
)
def test_no_subtype_is_claimed_if_another_fits_as_well(evidence, expected):
    assert shared_name([TypeMatch(name, [], value) for name, value in evidence.items()]) == expected


def test_two_sources_are_refused():
    options = ["--data", "x", "--tissue", "blood", "--marker-list", "y"]
    assert "one source" in cli("recommend", *options, fails=True)


def test_the_database_is_narrowed_by_tissue_and_knows_proteins(tmp_path, monkeypatch):
    rows = [["Immune system", "B cells", "CD20", "CD3D"], ["Brain", "Astrocytes", "GFAP", ""]]
    columns = ["tissueType", "cellName", "geneSymbolmore1", "geneSymbolmore2"]
    pd.DataFrame(rows, columns=columns).to_excel(tmp_path / "db.xlsx")
    monkeypatch.setattr(marker_lists, "obtain", lambda _: tmp_path / "db.xlsx")

    blood = marker_lists.from_database("Blood")

    assert (blood.genes, blood.absent) == ({"B cells": ["CD20", "MS4A1"]}, {"B cells": ["CD3D"]})
    assert len(marker_lists.from_database().genes) == 2
    with pytest.raises(SczooError, match=r"no tissue 'leaf'\. It has blood, brain"):
        marker_lists.from_database("leaf")


def test_the_pinned_database_is_read(originals):
    assert "GCG" in marker_lists.from_database("pancreas").genes["Alpha cells"]
