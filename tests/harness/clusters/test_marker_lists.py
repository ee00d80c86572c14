import pandas as pd
import pytest

from sczoo.clusters.marker_lists import MarkerFile
from sczoo_datasets import DatasetError

KNOWN = {"CD3D", "CD3E", "MS4A1", "CD14", "FCGR3A", "HLA-DRA", "ACTB"}
CLEAN = {("T cell", "CD3D", 1), ("T cell", "CD3E", 1), ("B cell", "MS4A1", 1)}


def read(folder, text, name="list.csv", known=KNOWN):
    (folder / name).write_text(text, encoding="utf-8")
    return set(MarkerFile(folder / name).markers(known).itertuples(index=False, name=None))


FORMS = {
    "a row a type": 'Cell Type,Markers\nT cell,"CD3D, CD3E"\nB cell,MS4A1\n',
    "a row a gene": "gene;celltype;note\nCD3D;T cell;x\nMS4A1;B cell;\nCD3E;t  cell;\n",
    "a title": "My markers\n\ntype\tgene 1\tgene 2\nT cell\tCD3D\tCD3E\nB cell\tMS4A1\t\n",
    "merged cells": "cell_type,gene\nT cell,CD3D\n,CD3E\nB cell,MS4A1\n",
    "empty headings": "cell type,genes,\nT cell,CD3D,CD3E\nB cell,MS4A1,\n",
    "no quotes": "cell type,genes\nT cell,CD3D, CD3E\nB cell,MS4A1\n",
    "no headings": "B cell,MS4A1\nT cell,CD3D,CD3E\n",
    "no headings, saved": "T cell;CD3D;CD3E\nB cell;MS4A1;\n",
    "other headings": "Lineage\tSignature\nT cell\tcd3d cd3e\nB cell\tMs4a1\n",
    "colons": "Blood markers\nT cell: CD3D, CD3E\n\nB cell : MS4A1.\n",
    "dashes": "- T cell - CD3D+ / CD3E+\n- B cell - MS4A1\n",
    "a dictionary": 'markers = {\n  "T cell": ["CD3D", "CD3E"],\n  "B cell": ["MS4A1"],\n}\n',
    "a column a type": "T cell,B cell\nCD3D,MS4A1\nCD3E,\n",
    "an empty column": "NK,T cell,B cell\n,CD3D,MS4A1\n,CD3E,\n",
    "merged, no headings": "T cell\tCD3D\n\tCD3E\nB cell\tMS4A1\n",
    "numbered columns": ",B cell,T cell\n0,MS4A1,CD3D\n1,,CD3E\n",
    "scanpy, wide": ",T cell_n,T cell_p,B cell_n,B cell_p\n0,CD3D,0,MS4A1,0\n1,CD3E,0.1,MS4A1,0\n",
    "Panglao": "species\tofficial gene symbol\tcell type\tnicknames\tgene type\tcanonical marker\n"
    "Hs\tCD3D\tT cell\tT3D\tprotein-coding gene\t1\nHs\tCD3E\tT cell\tNA\tprotein-coding gene\t1\n"
    "Mm Hs\tMS4A1\tB cell\tB1|CD20\tprotein-coding gene\tNA\n",
    "Seurat": '"p_val" "avg_log2FC" "pct.1" "pct.2" "p_val_adj" "cluster" "gene"\n'
    '"CD3D" 0 3.1 0.9 0.1 0 "T cell" "CD3D"\n"CD3E" 0 2.5 0.8 0.1 1e-20 "T cell" "CD3E"\n'
    '"MS4A1" 0 -4 0 0.3 0 "T cell" "MS4A1"\n"MS4A1.1" 0 4 0.9 0 0 "B cell" "MS4A1"\n',
    "scanpy": ",group,names,scores,logfoldchanges,pvals,pvals_adj\n0,T cell,CD3D,20.5,3,0,0\n"
    "1,T cell,CD3E,9,2,0,0\n2,T cell,ACTB,0.5,0.1,0.3,0.9\n3,B cell,MS4A1,9,4,0,0\n"
    "4,B cell,CD3D,-8,-3,0,0\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_marker_list_is_read_as_people_save_or_type_it(tmp_path, form):
    assert read(tmp_path, FORMS[form]) == CLEAN


def test_a_workbook_and_a_gmt_file_are_read(tmp_path):
    sheet = pd.DataFrame({"cellName": ["T cell", "B cell"], "genes": ["CD3D,CD3E", "MS4A1"]})
    sheet.to_excel(tmp_path / "list.xlsx", index=False, startrow=2)

    rows = MarkerFile(tmp_path / "list.xlsx").markers(KNOWN)

    assert set(rows.itertuples(index=False, name=None)) == CLEAN
    assert read(tmp_path, "T cell\t\tCD3D\tCD3E\nB cell\t\tMS4A1\n", "list.gmt") == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        "cell type,genes\nMono,CD14+ HLA-DRA+ FCGR3A-\n",
        "cell type,genes\nMono,CD14++HLA-DRA+FCGR3A−\n",
        "Mono: CD14 +, HLA-DRA (+), FCGR3A -\n",
        "cell type,genes\nMono,+CD14 HLA-DRA -FCGR3A\n",
        'tissueType,cellName,geneSymbolmore1,geneSymbolmore2\nBlood,Mono,"CD14,HLA-DRA",FCGR3A\n',
        "cell type,positive markers,negative markers\nMono,CD14 HLA-DRA,FCGR3A\n",
        "type,marker,marker_type\nMono,CD14,positive\nMono,HLA-DRA,\nMono,FCGR3A,negative\n",
    ],
)
def test_genes_that_a_type_lacks_count_against_it(tmp_path, text):
    assert read(tmp_path, text) == {
        ("Mono", "CD14", 1),
        ("Mono", "HLA-DRA", 1),
        ("Mono", "FCGR3A", -1),
    }


def test_a_first_column_of_genes_that_the_data_lacks_is_not_taken_for_types(tmp_path):
    rows = read(tmp_path, "NK,T cell,B cell\nNKG7,CD3D,MS4A1\nKLRD1,CD3E,\n")
    assert rows == CLEAN | {("NK", "NKG7", 1), ("NK", "KLRD1", 1)}


def test_a_protein_stands_for_its_gene(tmp_path):
    rows = read(tmp_path, "cell type,genes\nCD14 monocytes,CD14+CD16-CD20-\n")
    assert {(gene, weight) for _, gene, weight in rows if gene in KNOWN} == {
        ("CD14", 1),
        ("FCGR3A", -1),
        ("MS4A1", -1),
    }


def test_only_the_best_genes_of_a_ranking_are_kept(tmp_path):
    genes = [f"G{n}" for n in range(200)]
    wide = pd.DataFrame({"0": genes, "1": genes[::-1]}).to_csv()
    long = pd.DataFrame({"group": "0", "names": genes, "scores": range(200, 0, -1)})[::-1].to_csv()
    for text in (wide, long):
        rows = read(tmp_path, text, known=set(genes))
        assert {gene for name, gene, _ in rows if name == "0"} == set(genes[:30])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("organ,kind,signature\nblood,T cell,CD3D\nblood,B cell,MS4A1\n", "are: organ, kind"),
        ("cell type,positive,negative\nT cell,CD3D,CD3E,MS4A1\nB cell,MS4A1,CD3D\n", "no types"),
        ("CD3D,T cell\nMS4A1,B cell\n", "no types"),
        ('genes\n"CD3D, CD3E"\n"MS4A1, CD14"\n', "no types"),
        ("", "is empty"),
    ],
)
def test_a_list_whose_meaning_is_unclear_is_refused(tmp_path, text, message):
    with pytest.raises(DatasetError, match=message):
        read(tmp_path, text)
