"""Known cell types and their marker genes: from a public database, a list or a labelled dataset."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from sczoo.clusters.sweep.gene_sets import read_gmt
from sczoo.errors import SczooError
from sczoo_datasets import Dataset, DatasetError
from sczoo_datasets.catalogue import RemoteFile
from sczoo_datasets.downloads import obtain
from sczoo_datasets.errors import listing
from sczoo_datasets.names import find_columns, fold
from sczoo_datasets.tables import read_table
from sczoo_metrics.contrasts import Contrasts
from sczoo_metrics.normalising import Normalised

# Under the GPL, version 3, which is why it is fetched and not shipped.
SCTYPE = RemoteFile(
    name="ScTypeDB_full.xlsx",
    url="https://raw.githubusercontent.com/IanevskiAleksandr/sc-type/"
    "630e15cf1e51f2612eda4ad0406dfb17503fa8c9/ScTypeDB_full.xlsx",
    sha256="f9adcf25f056184107150f0413241c0ccd311cf98309bc4d412071ae38ccabad",
    size=35056,
)
SCTYPE_CREDIT = "the ScType database (Ianevski, Giri and Aittokallio, Nature Communications 2022)"
OTHER_TISSUE_NAMES = {
    "Immune system": ["blood", "peripheral blood", "PBMC", "immune", "bone marrow", "lymph node"],
    "Brain": ["cortex", "hypothalamus"],
    "Eye": ["retina"],
    "Intestine": ["gut", "colon"],
    "Pancreas": ["islet", "islets"],
}
# These describe a state or a tumour, or join the lists of two types, and would outvote the type.
LEFT_OUT = re.compile(r"(?i)cancer|ISG expressing|NKT-like")
# Among all tissues, these would outvote the immune system's finer types.
CATCH_ALLS = ("Immune system cells", "Lymphoid cells", "Myeloid cells")
# Lists often give a protein where data has its gene, and the mouse has two genes for insulin.
GENES_OF_PROTEIN = {
    "CD3": "CD3D CD3E CD3G", "CD8": "CD8A CD8B", "CD10": "MME", "CD11B": "ITGAM",
    "CD11C": "ITGAX", "CD13": "ANPEP", "CD15": "FUT4", "CD16": "FCGR3A", "CD20": "MS4A1",
    "CD25": "IL2RA", "CD29": "ITGB1", "CD30": "TNFRSF8", "CD31": "PECAM1", "CD32": "FCGR2A",
    "CD41": "ITGA2B", "CD42A": "GP9", "CD42B": "GP1BA", "CD45": "PTPRC", "CD56": "NCAM1",
    "CD61": "ITGB3", "CD62L": "SELL", "CD64": "FCGR1A", "CD66B": "CEACAM8", "CD73": "NT5E",
    "CD90": "THY1", "CD94": "KLRD1", "CD95": "FAS", "CD105": "ENG", "CD110": "MPL",
    "CD115": "CSF1R", "CD117": "KIT", "CD122": "IL2RB", "CD123": "IL3RA", "CD125": "IL5RA",
    "CD127": "IL7R", "CD133": "PROM1", "CD135": "FLT3", "CD138": "SDC1", "CD146": "MCAM",
    "CD161": "KLRB1", "CD193": "CCR3", "CD203C": "ENPP3", "CD206": "MRC1", "CD235A": "GYPA",
    "CD314": "KLRK1", "NKG2D": "KLRK1", "NKP46": "NCR1", "IGD": "IGHD",
    "HLA-DR": "HLA-DRA HLA-DRB1", "INS": "INS1 INS2",
}  # fmt: skip
TYPE_HEADINGS = ("cell type", "cell types", "cell type name", "cell name", "type", "name", "label")
GENE_HEADING = re.compile(r"(marker|gene|markergene|genesymbol|genename|symbol)s?\d*")
LIST_LAYOUT = (
    "A marker list has a column 'cell type' and a column 'genes', with one or several genes a row."
)
REFERENCE_MARKERS = 30


@dataclass(frozen=True)
class MarkerList:
    """Each type's `genes`, and those that it lacks.

    Attributes:
        source: completes "The names are from".
        has_subtypes: names with the same last words are subtypes of what those words name.
    """

    source: str
    genes: dict[str, list[str]]
    absent: dict[str, list[str]] = field(default_factory=dict)
    has_subtypes: bool = False


def from_database(tissue: str | None = None) -> MarkerList:
    table = pd.read_excel(obtain(SCTYPE), dtype=str, keep_default_na=False)
    table = table[~table["cellName"].str.contains(LEFT_OUT)]
    table = table.assign(cellName=table["cellName"].str.replace("γδ-T", "γδ T"))
    if tissue is None:
        table, source = (
            table[~table["cellName"].isin(CATCH_ALLS)],
            f"{SCTYPE_CREDIT}, for all tissues",
        )
    else:
        known = _tissue_among(tissue, sorted(set(table["tissueType"])))
        table, source = (
            table[table["tissueType"] == known],
            f"{SCTYPE_CREDIT}, for: {known.lower()}",
        )
    genes, absent = (
        _by_type(zip(table["cellName"], table[column], strict=True))
        for column in ("geneSymbolmore1", "geneSymbolmore2")
    )
    return MarkerList(source, genes, absent, has_subtypes=True)


def _tissue_among(tissue: str, known: list[str]) -> str:
    for name in known:
        if fold(tissue) in map(fold, [name, *OTHER_TISSUE_NAMES.get(name, [])]):
            return name
    raise SczooError(
        f"The marker database has no tissue '{tissue}'. It has blood, {listing(known).lower()}. "
        "Leave --tissue out to search them all, or give --marker-list or --reference."
    )


def from_file(path: Path) -> MarkerList:
    source = f"the marker list {path.name}"
    if ".gmt" in (suffix.casefold() for suffix in path.suffixes):
        return MarkerList(source, read_gmt(path))
    table = read_table(path)
    types = find_columns(table.columns, TYPE_HEADINGS)
    columns = [column for column in table if GENE_HEADING.fullmatch(fold(column))]
    if not types or not columns:
        raise DatasetError(f"{path}: {LIST_LAYOUT} Its columns are: {listing(table.columns)}.")
    # A row of genes may run on under empty headings.
    beyond = table.columns[table.columns.get_loc(columns[-1]) + 1 :]
    if beyond.str.fullmatch(r"column \d+").all():
        columns += list(beyond)
    # A spreadsheet's merged cell is saved as its first row, with blanks below it.
    names = table[types[0]].astype("string").replace("", pd.NA).ffill()
    if names.isna().any():
        raise DatasetError(f"{path}: Line {table.index[0]} has no cell type. {LIST_LAYOUT}")
    genes = _by_type(zip(names, map(",".join, table[columns].to_numpy()), strict=True))
    if not genes:
        raise DatasetError(f"{path}: It lists no genes. {LIST_LAYOUT}")
    return MarkerList(source, genes)


def _by_type(rows: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Rows whose types differ only in letter case or spacing are of one type."""
    spellings: dict[str, str] = {}
    genes: dict[str, list[str]] = {}
    for typed, listed in rows:
        name = " ".join(typed.split())
        for gene in re.findall(r"[^\s,;|/\"'\[\]]+", listed):
            own = genes.setdefault(spellings.setdefault(name.casefold(), name), [])
            own += [gene, *GENES_OF_PROTEIN.get(gene.upper(), "").split()]
    return genes


def from_reference(reference: Dataset) -> MarkerList:
    """The most specific genes of each of its labelled types."""
    cells = reference.cells
    if "label" not in cells or cells["label"].nunique() < 2:
        raise SczooError(
            f"The reference {reference.name} needs labels of at least two cell types. "
            "Name their column, or file, with --reference-labels."
        )
    contrasts = Contrasts.of(
        Normalised(reference.matrix, reference.values), cells["label"], cells.get("batch")
    )
    names = reference.genes[["feature_name", "ensembl_id"]].to_numpy()
    genes = {
        str(name): [gene for gene in names[rows["gene"]].ravel() if gene]
        for name, rows in contrasts.markers(REFERENCE_MARKERS).groupby("group")
    }
    return MarkerList(f"the labelled cells of {reference.name}", genes)
