"""Tell from their names, never from their numbers, whether rows or columns are the cells."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from sczoo_datasets.errors import DatasetError, reading
from sczoo_datasets.genes import look_like_genes
from sczoo_datasets.limits import MAX_TABLE_BYTES
from sczoo_datasets.options import DataOptions, Orientation
from sczoo_datasets.spellings import plain
from sczoo_datasets.tables import read_rows

CELL_NAME = re.compile(r"[ACGT]{10}|(?i:^(cell|spot|bc)[-_. ]?\d)|^[a-p]{8}-1$|^(GSM|[SE]RR)\d{5}")
GENE_NAME = re.compile(r"(?i)^(gene|feature)[-_. ]?\d")

# Whether something says that the rows are cells, and whether it says that the columns are.
Evidence = tuple[bool, bool]


def _mostly(pattern: re.Pattern[str], names: pd.Index) -> bool:
    return 2 * sum(bool(pattern.search(name)) for name in names) > len(names)


def look_like_cells(names: Iterable[str]) -> bool:
    return _mostly(CELL_NAME, pd.Index(names))


def name_genes(names: Iterable[str]) -> bool:
    """Whether these are real genes, or made-up ones such as gene1."""
    names = pd.Index(names)
    return look_like_genes(names) or _mostly(GENE_NAME, names)


def _evidence(rows: pd.Index, columns: pd.Index, labels: str | None) -> Iterator[Evidence]:
    if labels and (path := Path(labels).expanduser()).is_file():
        with reading(path):
            body = read_rows(path, MAX_TABLE_BYTES).body
            texts = {text.strip() for _, fields in body for text in fields}
        listed = set(map(plain, texts)) - {""}
        yield (
            rows.map(plain).isin(listed).mean() > 0.3,
            columns.map(plain).isin(listed).mean() > 0.3,
        )
    yield _mostly(CELL_NAME, rows), _mostly(CELL_NAME, columns)
    yield _mostly(GENE_NAME, columns), _mostly(GENE_NAME, rows)
    yield look_like_genes(columns), look_like_genes(rows)


def infer_orientation(
    rows: pd.Index, columns: pd.Index, options: DataOptions, hints: Iterable[Evidence] = ()
) -> Orientation:
    if options.orientation:
        return options.orientation
    for source in (_evidence(rows, columns, options.labels), hints):
        for rows_are_cells, columns_are_cells in source:
            if rows_are_cells != columns_are_cells:
                return "cells-by-genes" if rows_are_cells else "genes-by-cells"
    raise DatasetError(
        f"The names of its {len(rows):,} rows and {len(columns):,} columns do not say which "
        "are the cells. Pass --orientation cells-by-genes or --orientation genes-by-cells."
    )
