"""One file of counts for each cell, as HTSeq, STAR, featureCounts, RSEM and kallisto write them."""

import re
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from sczoo_datasets.contents import Contents, Slot, annotations
from sczoo_datasets.errors import DatasetError, NotAMatrixError, reading, unknown_name
from sczoo_datasets.headings import CELL_HEADINGS, COUNT_HEADINGS, GENE_MEASURE
from sczoo_datasets.names import find_columns, fold, make_unique, shared_start
from sczoo_datasets.numerals import is_number
from sczoo_datasets.options import DataOptions
from sczoo_datasets.orientation import look_like_cells
from sczoo_datasets.readers.text_layout import SUMMARY, holds_text
from sczoo_datasets.readers.text_numbers import MatrixBuilder
from sczoo_datasets.tables import read_rows

MOST_COLUMNS = 16
SAMPLE_ROWS = 20
STAR_COLUMNS = {"unstranded": 1, "forward": 2, "reverse": 3}
# What these programs put beside the counts.
OTHER_UNITS = re.compile(r"tpm|[fr]pkm|cpm|coverage|isopct|posterior\w+|pme\w+")


class OneCellError(NotAMatrixError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            "It is not an expression matrix, but the counts of one cell. Give the folder that has "
            "such a file for each cell. A table of cell types goes in --labels."
        )
        self.path = path


def count_columns(header: list[str], rows: list[list[str]]) -> dict[str, int]:
    """The columns that may be a cell's counts, best first. Empty for a table of another kind."""
    if not rows or len(header) > MOST_COLUMNS:
        return {}
    if header[0] == "N_unmapped" and len(header) == 1 + len(STAR_COLUMNS):
        return STAR_COLUMNS
    if fold(header[0]) in CELL_HEADINGS or look_like_cells(row[0] for row in rows):
        return {}
    numeric = [
        i
        for i in range(1, len(header))
        if any(is_number(row[i]) for row in rows)
        and not (holds_text(rows, i) or GENE_MEASURE.fullmatch(fold(header[i])))
    ]
    if len(numeric) > 1:
        numeric = [i for i in numeric if not OTHER_UNITS.fullmatch(fold(header[i]))]
        numeric = numeric if find_columns((header[i] for i in numeric), COUNT_HEADINGS) else []
    return {"counts": numeric[0]} if len(numeric) == 1 else {}


def read_cell_files(files: dict[str, Path], options: DataOptions) -> Contents:
    """`files` has each cell's file under the name of that file or of its folder."""
    genes: dict[str, int] = {}
    slots: dict[str, int] = {}
    columns, values, lists_zeros = [], [], False
    for path in files.values():
        with reading(path):
            names, counts, slots = _read_cell(path, options)
        lists_zeros = lists_zeros or not counts.all()
        listed = np.array([genes.setdefault(name, len(genes)) for name in make_unique(names)])
        columns.append((listed[counts != 0], len(listed)))
        values.append(counts[counts != 0])
    for path, (_, listed_genes) in zip(files.values(), columns, strict=True):
        # A gene that a file leaves out has no counts only if no file lists zeros.
        if lists_zeros and listed_genes < len(genes):
            raise DatasetError(
                f"{path.name} lists {listed_genes:,} of the {len(genes):,} genes of the cells' "
                "files. It is truncated, of another annotation, or not a cell's counts."
            )
    indptr = np.cumsum([0, *map(len, values)])
    arrays = (np.concatenate(values), np.concatenate([own for own, _ in columns]), indptr)
    matrix = sparse.csr_matrix(arrays, shape=(len(files), len(genes)))
    slot = options.slot or next(iter(slots))
    notes = [f"Read each of {len(files):,} files as one cell, without its rows of totals."]
    if len(slots) > 1 and options.slot is None:
        notes.append(f"Took STAR's {slot} counts; --slot forward or reverse takes one strand's.")
    return Contents(
        format="one file for each cell",
        slots={slot: Slot.holding(matrix, annotations(pd.Index(genes), {}))},
        cells=annotations(np.array(_without_common_ending(list(files)), dtype=object), {}),
        notes=notes,
    )


def _read_cell(path: Path, options: DataOptions) -> tuple[list[str], np.ndarray, dict[str, int]]:
    rows = read_rows(path)
    sample = list(islice(rows.body, SAMPLE_ROWS))
    slots = count_columns(rows.header, [fields for _, fields in sample])
    if not slots:
        raise DatasetError("It does not have one column of counts, as the other cells' files do.")
    if options.slot and options.slot not in slots:
        raise DatasetError(unknown_name("slot", options.slot, slots))
    column = slots[options.slot or next(iter(slots))]
    if rows.header[0] and is_number(rows.header[column]):
        sample.insert(0, (1, rows.header))
    pairs = [(fields[0].strip(), fields[column]) for _, fields in chain(sample, rows.body)]
    pairs = [pair for pair in pairs if not SUMMARY.fullmatch(pair[0])]
    names = [name for name, _ in pairs]
    builder = MatrixBuilder(names, rows.separator, options.decimal)
    try:
        builder.add(0, np.array([count for _, count in pairs], dtype=object))
        return names, builder.finish().toarray().ravel(), slots
    except DatasetError as error:  # The file was given as one row, with its genes as the columns.
        raise DatasetError(str(error).replace("Line 0, column", "Gene", 1)) from error


def _without_common_ending(names: list[str]) -> list[str]:
    """Cut off what all files end in, such as `.counts.txt` or `_ReadsPerGene.out.tab`."""
    common = shared_start(name[::-1] for name in names)[::-1]
    ending = re.search(r"[._-]\D*$", common)
    return [name.removesuffix(ending[0]) for name in names] if ending else names
