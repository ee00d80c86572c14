"""Read gene sets and orthologues, and match them to a dataset's genes."""

import csv
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from sczoo_datasets.catalogue import RemoteFile
from sczoo_datasets.errors import DatasetError, reading
from sczoo_datasets.limits import MAX_TABLE_BYTES
from sczoo_datasets.streams import read_lines
from sczoo_datasets.tables import read_table

# Liberzon et al. 2015, under MSigDB's own terms, which is why it is fetched and not shipped.
HALLMARK = RemoteFile(
    name="h.all.v7.0.symbols.gmt",
    url="https://raw.githubusercontent.com/zqfang/GSEApy/"
    "08cb2b689def365f7dee1f5da50c49d3a149cf5a/tests/extdata/h.all.v7.0.symbols.gmt",
    sha256="4803c09aae50bbd96d53fc681bd5545a4c89278993c15145dd7b7c994f893516",
    size=48334,
)
GMT_LAYOUT = "Each line of a GMT file is a name, a description and then genes, separated by tabs."


def read_gmt(path: Path) -> dict[str, list[str]]:
    gene_sets: dict[str, list[str]] = {}
    with reading(path):
        for number, line in enumerate(read_lines(path, MAX_TABLE_BYTES), start=1):
            if not line.strip() or line.startswith("#"):
                continue
            name, *rest = (field.strip() for field in next(csv.reader([line], delimiter="\t")))
            # Enrichr's files put a weight after each gene, as in `TP53,1.0`.
            entries = [field.split(",") for field in rest[1:] if field]
            if not rest:
                raise DatasetError(f"Line {number} has no tabs. {GMT_LAYOUT}")
            if not name or not entries:
                lacking = "genes" if name else "name"
                raise DatasetError(f"Line {number} has no {lacking}. {GMT_LAYOUT}")
            if any(extra.strip(" 0123456789.eE+-") for _, *extras in entries for extra in extras):
                raise DatasetError(f"Line {number} has commas between its genes. {GMT_LAYOUT}")
            if name in gene_sets:
                raise DatasetError(f"Line {number} repeats the name '{name[:60]}'. Rename one.")
            gene_sets[name] = [gene for gene, *_ in entries]
        if not gene_sets:
            raise DatasetError(f"It holds no gene sets. {GMT_LAYOUT}")
    return gene_sets


def read_orthologues(path: Path) -> pd.DataFrame:
    """Read a table of gene names. Its header, if it has one, is a row that matches no gene."""
    table = read_table(path)
    if table.shape[1] < 2:
        raise DatasetError(
            f"{path}: It needs a column of the data's genes and one of the gene sets' genes."
        )
    return pd.DataFrame([table.columns, *table.to_numpy()])


def match_gene_sets(
    gene_sets: Mapping[str, Collection[str]],
    genes: pd.DataFrame,
    orthologues: pd.DataFrame | None = None,
) -> dict[str, list[int]]:
    """Return the dataset's columns in each set that has any, by symbol or id in any letter case."""
    columns: dict[str, set[int]] = defaultdict(set)
    for names in (genes["feature_name"], genes["ensembl_id"]):
        for column, name in enumerate(names):
            if name:
                columns[name.casefold()].add(column)
    if orthologues is not None:
        members = {gene for listed in gene_sets.values() for gene in listed}
        ours = _likeliest_column(orthologues, set(genes.to_numpy().ravel()))
        theirs = _likeliest_column(orthologues.drop(columns=ours.name), members)
        pairs = [
            (other.casefold(), column)
            for own, other in zip(ours, theirs, strict=True)
            for column in columns.get(own.casefold(), ())
            if other
        ]
        listed = {column for _, column in pairs}
        columns = defaultdict(set, {name: found - listed for name, found in columns.items()})
        for name, column in pairs:
            columns[name].add(column)
    matched = {
        name: sorted({column for gene in listed for column in columns.get(gene.casefold(), ())})
        for name, listed in gene_sets.items()
    }
    return {name: found for name, found in matched.items() if found}


def _likeliest_column(table: pd.DataFrame, names: set[str]) -> pd.Series:
    names = names - {""}
    folded = {name.casefold() for name in names}
    hits = {
        key: (len(folded.intersection(column.str.casefold())), len(names.intersection(column)))
        for key, column in table.items()
    }
    best = max(hits, key=hits.__getitem__)
    if not hits[best][0]:
        # Symbols shared by two species leave it open which of the columns is missing.
        raise DatasetError(
            "--orthologues: the table needs a column of the data's genes and another of the gene "
            "sets' genes, and at least one of them is missing."
        )
    return table[best]
