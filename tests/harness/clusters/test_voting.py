import numpy as np
import pandas as pd
import pytest

from sczoo import NameOptions, Progress
from sczoo.clusters.expression import gene_names
from sczoo.clusters.names import NameSource
from sczoo.clusters.naming import databases, symbols
from sczoo.clusters.naming.voting import VAGUE, VotingNamer
from sczoo_datasets import DataOptions, DatasetError, prepare
from sczoo_metrics.contrasts import Contrasts
from sczoo_metrics.normalising import Normalised
from support.profiles import contrasts_of, gene_table

ANCESTORS = {
    "cell": [],
    "lymphocyte": ["cell"],
    "T cell": ["lymphocyte", "cell"],
    "B cell": ["lymphocyte", "cell"],
    "neuron": ["cell"],
}
MARKERS = {
    "T cell": ["CD3D", "CD3E", "CD3G", "CD2", "LCK", "IL7R"],
    "B cell": ["CD19", "CD22", "CD79A", "CD79B", "MS4A1", "PAX5"],
    "neuron": ["SNAP25", "SYT1", "STMN2", "RBFOX3", "TUBB3", "MAP2"],
}
ROWS = pd.DataFrame(
    [(f"id {name}", gene, 1) for name, genes in MARKERS.items() for gene in genes],
    columns=["type", "gene", "weight"],
)
SMALL = databases.Databases(
    labels={f"id {name}": name for name in ANCESTORS},
    lineages={f"id {n}": frozenset(f"id {x}" for x in [n, *up]) for n, up in ANCESTORS.items()},
    markers={"PanglaoDB": ROWS, "Accordion": ROWS},
    resources={},
    places={"brain": ["id neuron"], "blood": ["id T cell", "id B cell"]},
)
GENES = gene_table([*ROWS["gene"], "CCR7", "GZMK", "RPL13"], 600)
T, B, NEURON = (dict.fromkeys(genes, 3.0) for genes in MARKERS.values())


def suggest(*profiles, tissues=()):
    namer = VotingNamer(SMALL, GENES, gene_names(GENES), tissues)
    return namer.suggest(contrasts_of(GENES, [*profiles, {}, {}, {}, {}]))[: len(profiles)]


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def note(self, text):
        self.notes.append(text)


def test_the_name_is_the_deepest_term_that_most_votes_support():
    t, both, unrelated, nothing = suggest(T, T | B, B | NEURON, {})

    assert (t.name, t.ontology_id, t.support, set(t.genes)) == ("T cell", "id T cell", 1, set(T))
    assert (both.name, both.support) == ("lymphocyte", 1)
    assert both.runner_up in ("T cell", "B cell")
    assert (unrelated.name, unrelated.ontology_id, nothing.name) == ("unknown", None, "unknown")


def test_stray_genes_do_not_rename_a_cluster_among_others_of_its_lineage():
    namer = VotingNamer(SMALL, GENES, gene_names(GENES))
    names = namer.suggest(contrasts_of(GENES, [T | dict.fromkeys(NEURON, 1.2), T, T, T]))
    assert [one.name for one in names] == ["T cell"] * 4
    assert namer.suggest(contrasts_of(GENES, [B]))[0].name == "B cell"


def test_a_rivals_genes_and_missing_ones_speak_against_a_name():
    mixed, _ = suggest(T | {"IL7R": 0, "CD19": 3, "CD22": 3, "PAX5": 3, "MS4A1": 2.9}, T)
    assert (mixed.name, mixed.runner_up) == ("T cell", "B cell")
    assert set(mixed.genes_against) == {"CD19", "CD22", "PAX5", "no IL7R"}


def test_clusters_of_one_name_are_told_apart_by_a_gene():
    found = suggest(T | {"CCR7": 2, "RPL13": 4}, T | {"GZMK": 2}, B)
    assert [one.name for one in found] == ["T cell", "T cell", "B cell"]
    assert [one.label for one in found] == ["T cell (CCR7)", "T cell (GZMK)", "B cell"]


def test_a_hint_settles_a_close_vote_but_forces_no_name():
    close = B | dict.fromkeys(NEURON, 2.9)
    assert suggest(close)[0].name == "unknown"
    assert suggest(close, tissues=["blood"])[0].name == "B cell"
    assert [one.name for one in suggest(NEURON, T, tissues=["blood"])] == ["neuron", "T cell"]
    assert suggest(NEURON | dict.fromkeys(B, 2.9), tissues=["blood"])[0].name == "unknown"


def test_a_parent_takes_in_its_children_or_the_conflict_is_shown():
    blank = [{}] * 4
    levels = [[T, NEURON, *blank], [T, B, NEURON, *blank], [T, NEURON, B, T, *blank]]
    parents = [[0, 0, 1, 2, 3, 4, 5], [0, 0, 1, 2, 3, 4, 5, 6]]
    namer = VotingNamer(SMALL, GENES, gene_names(GENES))

    coarse, middle, fine = namer.suggest_tree([contrasts_of(GENES, x) for x in levels], parents)

    assert [one.name for one in coarse[:2]] == ["lymphocyte", "neuron"]
    assert not any(one.conflict for one in middle)
    # An only child is the same cells as its parent.
    assert [(one.name, one.conflict) for one in fine[:4]] == [
        ("T cell", None),
        ("neuron", "T cell"),
        ("B cell", None),
        ("neuron", None),
    ]


@pytest.mark.parametrize(
    "spell",
    [str.lower, str.capitalize, lambda gene: f"{'mm10__' if 'O' in gene else 'hg19'}_{gene}"],
)
def test_other_species_and_genomes_are_matched_by_symbol(monkeypatch, spell):
    monkeypatch.setattr(databases, "load", lambda _: SMALL)
    genes = GENES.assign(feature_name=GENES["feature_name"].map(spell))

    namer = NameSource(NameOptions()).namer_of_genes("cells", genes, "zebrafish", Notes())

    assert namer.suggest(contrasts_of(GENES, [B, T, {}]))[0].name == "B cell"


@pytest.fixture
def offline(monkeypatch, tmp_path):
    def fail(file):
        raise DatasetError(f"Could not download {file.name}.")

    monkeypatch.setenv("SCZOO_HOME", str(tmp_path))
    for module in (databases, symbols):
        monkeypatch.setattr(module, "obtain", fail)
    symbols._gencode.cache_clear()
    yield
    symbols._gencode.cache_clear()


@pytest.mark.parametrize(
    ("symbol", "ensembl_id", "species", "why"),
    [
        ("CD3D", "", "human", "Could not download markers.tsv"),
        ("", "ENSG00000167286", "human", "Could not download human.gencode"),
        ("", "ENSDARG00000037473", "zebrafish", "such as 'ENSDARG00000037473'"),
        ("unc-13", "", None, "such as 'unc-13'"),
    ],
)
def test_a_note_says_why_there_are_no_names(offline, symbol, ensembl_id, species, why):
    genes, progress = pd.DataFrame({"feature_name": [symbol], "ensembl_id": [ensembl_id]}), Notes()

    source = NameSource(NameOptions(tissue="blood"))

    assert source.namer_of_genes("cells", genes, species, progress) is None
    assert why in progress.notes[0]
    assert symbols.with_symbols(genes).equals(genes)


def test_ensembl_ids_get_their_symbols(originals):
    ids = ["ENSG00000167286", "ENSMUSG00000032094", "ENSG99999999999"]
    genes = symbols.with_symbols(pd.DataFrame({"feature_name": "", "ensembl_id": ids}))
    assert list(gene_names(genes)) == ["CD3D", "Cd3d", ids[2]]


@pytest.mark.xdist_group("recommend")
def test_the_pinned_databases_name_stimulated_blood_with_any_hint(originals):
    cells, known = prepare("kang", DataOptions(batch="batch")), databases.load()
    contrasts = Contrasts.of(Normalised(cells.matrix), cells.cells["label"], cells.cells["batch"])
    lineages = {"B": "CL:0000236", "B Activated": "CL:0000236", "CD4 Naive T": "CL:0000084"}
    lineages |= {"NK": "CL:0000623", "CD14 Mono": "CL:0000576", "pDC": "CL:0000784"}
    assert set(known.labels.values()) >= VAGUE

    for tissue in (None, "PBMC", ["brain", "gut"]):
        source = NameSource(NameOptions(tissue=tissue))
        namer = source.namer_of_genes("kang", cells.genes, "human", Notes())
        found = dict(zip(contrasts.groups, namer.suggest(contrasts), strict=True))
        for label, term in lineages.items():
            assert term in known.lineages[found[label].ontology_id], label
        assert not any(f"{one.name} {one.runner_up}".count("human") for one in found.values())

    shuffles = [cells.genes.sample(frac=1, random_state=seed) for seed in range(10)]
    names = [VotingNamer(known, one, gene_names(one)).suggest(contrasts) for one in shuffles]
    # Once in a hundred is expected, and so up to 4 of these 130.
    assert np.sum([[one.name != "unknown" for one in level] for level in names]) <= 4
