"""Gene sets reach another species' genes by name, or through a table of orthologues."""

import zipfile
from pathlib import Path

import pandas as pd
import pytest

from sczoo.clusters.sweep.gene_sets import HALLMARK, match_gene_sets, read_gmt, read_orthologues
from sczoo_datasets import DatasetError, prepare
from sczoo_datasets.downloads import obtain

SETS = {"islet": ["INS", "GCG"], "others": ["TP53", "ACTB", "MYC"]}
MOUSE = pd.DataFrame(
    {
        "feature_name": ["Ins1", "Ins2", "Trp53", "Actb", "Gcg"],
        "ensembl_id": [f"ENSMUSG{number:011}" for number in range(5)],
    }
)


def matched_through(folder, text):
    (folder / "pairs.txt").write_bytes(text.encode())
    return match_gene_sets(SETS, MOUSE, read_orthologues(folder / "pairs.txt"))


def test_names_alone_miss_renamed_genes():
    assert match_gene_sets(SETS, MOUSE) == {"islet": [4], "others": [3]}


@pytest.mark.parametrize(
    "text",
    [
        "mouse,human\nIns1,INS\nIns2,INS\nTrp53,TP53\nActb,ACTB\n",
        "Ins1\tINS\nIns2\tINS\nTrp53\tTP53\n",
        "\ufeffHuman;Mouse\r\nINS;ins1\r\nINS;ins2\r\n\r\nTP53;trp53\r\n;actb\r\n",
        "id,human,kind\nENSMUSG00000000000,INS,a\nENSMUSG00000000001,INS,a\n"
        "ENSMUSG00000000002,TP53,b\n",
    ],
    ids=["clean", "no header", "from a spreadsheet", "by id"],
)
def test_a_table_adds_them_and_unlisted_genes_keep_their_names(tmp_path, text):
    assert matched_through(tmp_path, text) == {"islet": [0, 1, 4], "others": [2, 3]}


def test_a_listed_gene_no_longer_matches_by_name(tmp_path):
    assert matched_through(tmp_path, "Actb,INS\nTrp53,TP53\n") == {"islet": [3, 4], "others": [2]}


@pytest.mark.parametrize(
    "text",
    ["human,kind\nACTB,a\nTP53,b\n", "mouse,kind\nActb,a\nTrp53,b\n", "fly,worm\nwg,lin-12\n"],
    ids=["the data's", "the sets'", "both"],
)
def test_a_missing_column_is_explained(tmp_path, text):
    with pytest.raises(DatasetError, match="column of the data's genes and another of the gene"):
        matched_through(tmp_path, text)


def test_the_published_table_gives_what_a_join_does(originals, tmp_path):
    with zipfile.ZipFile(originals / "data/originals/sample_data.zip") as archive:
        [name] = [name for name in archive.namelist() if name.endswith("1v1_mouse2human.csv")]
        path = Path(archive.extract(name, tmp_path))
    genes = prepare("mouse-pancreas-1").genes[["feature_name", "ensembl_id"]]
    hallmark = read_gmt(obtain(HALLMARK))

    pairs = (
        pd.read_csv(path, usecols=[0, 1])
        .dropna()
        .map(str.upper)
        .set_axis(["mouse", "human"], axis=1)
    )
    own = pd.DataFrame({"mouse": genes["feature_name"].str.upper(), "column": range(len(genes))})
    joined = own.merge(pairs, how="left").assign(human=lambda t: t["human"].fillna(t["mouse"]))
    expected = {
        name: sorted(set(joined["column"][joined["human"].isin(map(str.upper, members))]))
        for name, members in hallmark.items()
    }
    assert match_gene_sets(hallmark, genes, read_orthologues(path)) == expected
    assert match_gene_sets(hallmark, genes) != expected
