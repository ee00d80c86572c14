"""Tables with one row for each cell and gene, as UMI-tools, BD and Stereo-seq write them."""

from array import array
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np
from scipy import sparse

from sczoo_datasets.contents import Contents, Slot, annotations
from sczoo_datasets.errors import DatasetError, NotAMatrixError
from sczoo_datasets.genes import look_like_genes
from sczoo_datasets.headings import (
    CELL_HEADINGS,
    COUNT_HEADINGS,
    GENE_HEADINGS,
    ROW_NUMBERS,
    SAMPLE_HEADINGS,
    coordinate_columns,
)
from sczoo_datasets.names import find_columns, fold
from sczoo_datasets.numerals import is_number, to_float
from sczoo_datasets.options import DataOptions
from sczoo_datasets.orientation import name_genes
from sczoo_datasets.readers.text_layout import FEWEST_ROWS, SUMMARY, holds_text
from sczoo_datasets.tables import read_rows

MOST_COLUMNS = 20
LONG_TABLE = (
    "It is a long table, with one row for each gene in a cell or place. To be turned into a "
    "matrix it needs the columns gene, cell and count. Otherwise give its program's matrix."
)
# Stereo-seq's, Xenium's and MERSCOPE's words for a transcript that lies in no cell.
NO_CELL = {"", "0", "-1", "UNASSIGNED"}


@dataclass(frozen=True)
class _Columns:
    """Positions in a row. Where no heading tells the genes from the cells, the names must."""

    genes: int
    cells: int
    count: int
    sample: int | None = None
    places: list[int] = field(default_factory=list)
    is_headed: bool = True


def read_long_table(
    path: Path, header: list[str], sample: list[list[str]], options: DataOptions
) -> Contents | None:
    """None if the table is of another kind."""
    if not sample or len(header) > MOST_COLUMNS or look_like_genes(header):
        return None
    columns = _by_heading(header, sample) or _by_content(header, sample)
    return _pivot(path, columns, options) if columns else None


def _by_heading(header: list[str], sample: list[list[str]]) -> _Columns | None:
    genes, cells, counts, samples = (
        [header.index(name) for name in find_columns(header, wanted)]
        for wanted in (
            sorted(GENE_HEADINGS),
            sorted(CELL_HEADINGS),
            COUNT_HEADINGS,
            SAMPLE_HEADINGS,
        )
    )
    places = coordinate_columns([*map(fold, header)])
    places = [] if any(holds_text(sample, axis) for axis in places) else places
    if genes and cells and counts:
        return _Columns(genes[0], cells[0], counts[0], next(iter(samples), None), places)
    if genes and places and holds_text(sample, genes[0]):
        raise NotAMatrixError(LONG_TABLE)
    return None


def _by_content(header: list[str], sample: list[list[str]]) -> _Columns | None:
    first = int(len(header) == 4 and (not header[0] or bool(ROW_NUMBERS.fullmatch(header[0]))))
    if len(header) - first != 3 or holds_text(sample, -1):
        return None
    pairs = [(row[first], row[first + 1]) for row in sample]
    if all(a.isdecimal() and b.isdecimal() for a, b in pairs):
        repeats = any(2 * len(set(side)) <= len(pairs) for side in zip(*pairs, strict=True))
        if len(set(pairs)) == len(pairs) >= FEWEST_ROWS and repeats and "0" not in pairs[-1]:
            is_bare = is_number(header[-1]) or fold(header[-1]) in (*COUNT_HEADINGS, "x")
            if is_bare:
                raise NotAMatrixError(LONG_TABLE)
        return None
    is_counted = fold(header[-1]) in COUNT_HEADINGS
    if is_counted or (holds_text(sample, first) and holds_text(sample, first + 1)):
        return _Columns(first, first + 1, first + 2, is_headed=False)
    return None


def _pivot(path: Path, columns: _Columns, options: DataOptions) -> Contents | None:
    rows = read_rows(path)
    header, body, mark = rows.header, rows.body, options.decimal or "."
    if is_number(header[columns.count]):
        body = chain([(1, header)], body)
    genes: dict[str, int] = {}
    cells: dict[tuple[str, str], int] = {}
    gene_rows, cell_rows, numbers, outside = array("i"), array("i"), array("f"), 0
    for line, fields in body:
        cell = fields[columns.cells].strip()
        if SUMMARY.fullmatch(fields[0]) or SUMMARY.fullmatch(fields[columns.genes]):
            continue
        if columns.places and cell in NO_CELL:
            outside += 1
            continue
        sample = "" if columns.sample is None else fields[columns.sample].strip()
        gene_rows.append(genes.setdefault(fields[columns.genes].strip(), len(genes)))
        cell_rows.append(cells.setdefault((cell, sample), len(cells)))
        for i in (columns.count, *columns.places):
            try:
                numbers.append(to_float(fields[i], mark))
            except ValueError:
                if not columns.is_headed:
                    return None
                raise DatasetError(
                    f"Line {line}, column '{header[i]}': '{fields[i]}' is not a number."
                ) from None
    values, *axes = np.asarray(numbers).reshape(-1, 1 + len(columns.places)).T
    matrix = sparse.coo_matrix((values, (cell_rows, gene_rows)), shape=(len(cells), len(genes)))
    gene_names, cell_names = list(genes), [cell for cell, _ in cells]
    if not columns.is_headed:
        sides = [
            fold(header[i]) in GENE_HEADINGS or name_genes(names)
            for i, names in [(columns.genes, gene_names), (columns.cells, cell_names)]
        ]
        if len(values) in matrix.shape or min(matrix.shape) < 2 or sides[0] == sides[1]:
            return None
        if sides[1]:
            matrix, gene_names, cell_names = matrix.T, cell_names, gene_names
    matrix = matrix.tocsr()
    if matrix.nnz < len(values) and not columns.places:
        raise DatasetError(
            "It is a long table that lists a gene more than once for one cell. If the cells are "
            "of several samples, add a column 'sample'."
        )
    about = {}
    if columns.sample is not None:
        about[header[columns.sample]] = np.array([sample for _, sample in cells], dtype=object)
    notes = [f"Turned the long table into a matrix, with the values of '{header[columns.count]}'."]
    if outside:
        notes.append(f"Dropped {outside:,} rows that belong to no cell.")
    centres = [np.bincount(cell_rows, axis) / np.bincount(cell_rows) for axis in axes]
    features = annotations(np.array(gene_names, dtype=object), {})
    return Contents(
        format="long table",
        slots={"table": Slot.holding(matrix, features)},
        cells=annotations(np.array(cell_names, dtype=object), about),
        spatial=np.column_stack(centres) if centres else None,
        notes=notes,
    )
