import anndata
import pytest

import sczoo
from sczoo import NameOptions, Progress, Recommendation, SczooError
from sczoo.clusters.assessment import Judge
from sczoo.clusters.combining import store_consensus
from sczoo.clusters.names import NameSource, SuggestedName
from sczoo.report import name_tables
from sczoo.report.advice_tables import names_of
from sczoo_datasets import DatasetError
from support import cli, write_cells
from support.profiles import contrasts_of, gene_table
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
    assert "markers.csv" in names_of(found)[0].caption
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
    assert names_of(found) == []
    assert {gene.gene_name for gene in found.assessment.clusters[0].markers} == {
        f"GENE{n}" for n in range(10)
    }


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


def test_two_sources_are_refused():
    options = ["--data", "x", "--tissue", "blood", "--marker-list", "y"]
    assert "one source" in cli("recommend", *options, fails=True)


def test_an_unknown_tissue_is_refused_with_the_known_ones():
    with pytest.raises(SczooError, match=r"no tissue 'leaf'\. They have .*blood, .*brain"):
        NameSource(NameOptions(tissue="blood,leaf"))


def test_a_name_that_an_earlier_release_stored_still_loads():
    stored = SuggestedName.model_validate({"name": "T cells", "genes": ["CD3D"], "runner_up": None})
    table = name_tables.name_table({"0": stored}, "The names are from ScType.")
    assert table.columns == ["Cluster", "Name", "Runner-up", "Genes for"]
    assert [cell.text for cell in table.rows[0]] == ["0", "T cells", "", "CD3D"]


def own_names(tmp_path, text, *profiles):
    """Each profile gives the mean of some genes, in a cluster that has no others."""
    (tmp_path / "list.csv").write_text(text)
    genes = gene_table([*dict.fromkeys(gene for one in profiles for gene in one)])
    source = NameSource(NameOptions(marker_list=tmp_path / "list.csv"))
    return source.namer_of_genes("cells", genes, None, Progress()).suggest(
        contrasts_of(genes, profiles)
    )


def test_a_type_that_the_list_lacks_does_not_take_its_neighbours_name(tmp_path):
    alpha, beta = {"GCG": 5, "TTR": 4, "ARX": 2}, {"INS": 5, "IAPP": 4}
    gamma = {"PPY": 5, "TTR": 2, "ARX": 2}

    found = own_names(
        tmp_path, "My alpha: GCG TTR ARX\nBeta: INS, IAPP\n", alpha, beta, gamma, {}, {}
    )

    assert [one.name for one in found[:3]] == ["My alpha", "Beta", "unknown"]
    assert (found[2].runner_up, found[0].ontology_id) == ("My alpha", None)


def test_one_gene_names_a_type_and_an_absent_gene_counts_against_one(tmp_path):
    t, nk = {"CD3D": 3, "NKG7": 3, "GNLY": 3}, {"NKG7": 3, "GNLY": 3}
    text = "NK: NKG7+ GNLY+ CD3D-\nB: MS4A1\n"

    found = own_names(tmp_path, text, t, nk, {"MS4A1": 3}, {}, {})

    assert [one.name for one in found[:3]] == ["unknown", "NK", "B"]


def test_a_type_that_the_reference_lacks_does_not_take_its_neighbours_name(tmp_path):
    cells, other = three_types(), three_types(seed=1)
    # Gamma cells have all of beta's genes, beside their own.
    cells.X[120:, 10:20] += 8
    reference = write_cells(tmp_path, other[:120].copy(), "reference.h5ad")

    found = named(store_types(tmp_path, cells), reference=reference)

    assert found.names == {"0": "alpha", "1": "beta", "2": "unknown"}
