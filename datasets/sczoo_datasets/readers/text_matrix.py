"""Expression matrices saved as CSV or TSV, read row by row into a sparse matrix."""

import re
from itertools import chain, islice
from pathlib import Path

import numpy as np
from scipy import sparse

from sczoo_datasets.contents import Contents, Slot, annotations
from sczoo_datasets.dataset import DataOptions
from sczoo_datasets.errors import DatasetError
from sczoo_datasets.labels import USUAL_COLUMNS
from sczoo_datasets.names import fold, is_numbering
from sczoo_datasets.numerals import MISSING, decimal_mark, is_number, refuse_unclear_mark, to_float
from sczoo_datasets.orientation import infer_orientation
from sczoo_datasets.tables import Row, read_rows

SAMPLE_ROWS = 20
CELL_HEADINGS = {"cell", "cells", "cellid", "cellname", "barcode", "barcodes", "obsnames"}
GENE_HEADINGS = {"gene", "genes", "geneid", "genename", "genesymbol", "symbol", "feature"}
# What pandas and R call the row numbers of a table that was saved, read and saved again.
ROW_NUMBERS = re.compile(r"(?i)unnamed: \d|\.\.\.\d|index|level_0|id|row|x")
# Numbers under these headings describe a cell or a gene; they are not expression.
ABOUT_CELLS = {
    *map(fold, USUAL_COLUMNS),
    *("cluster", "clusters", "seuratclusters", "leiden", "louvain", "origident"),
    *("batch", "sample", "donor", "group", "class"),
}
ABOUT_GENES = {"start", "end", "length", "chr", "entrezid", "genelength"}
# Sums, and the measures that spreadsheets, Seurat, scanpy, HTSeq and STAR put beside the counts.
SUMMARY = re.compile(
    r"(?i)(grand |row ?|col(umn)? ?)?(totals?|sums?|means?|average|median):?"
    r"|n(Count|Feature)_\w+|n_(genes|counts|cells|unmapped|multimapping|noFeature|ambiguous)\w*"
    r"|n(UMI|Gene)s?|(log1p_)?(total|pct)_counts\w*|percent[._]\w+|(X_)?(umap|tsne)[-_ ]?\d|PC_\d+"
    r"|__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
)


class NotAMatrixError(DatasetError):
    """A sound file that holds something else, such as a table of labels."""


def read_text_matrix(path: Path, options: DataOptions) -> Contents:
    rows = read_rows(path)
    header, sample = rows.header, list(islice(rows.body, SAMPLE_ROWS))
    chosen = ",".join(filter(None, (options.labels, options.label_column, options.batch)))
    about_cells = ABOUT_CELLS | {fold(name) for name in chosen.split(",") if fold(name)}
    summaries = {i: name for i, name in enumerate(header) if SUMMARY.fullmatch(name)}
    described = [i for i in _annotation_columns(header, sample, about_cells) if i not in summaries]
    numeric = np.setdiff1d(np.arange(len(header)), [*described, *summaries])
    left_out = list(summaries.values())
    if not sample or len(numeric) < 2:
        raise NotAMatrixError(
            "It is not an expression matrix: it needs a header, and rows of numbers below it. "
            "A table of cell types goes in --labels."
        )
    has_headings = not all(is_number(header[i]) for i in numeric) or _is_numbered(header, numeric)
    if not has_headings:
        sample.insert(0, (sample[0][0] - 1, header))
    headings = [header[i] if has_headings else "" for i in numeric]

    builder = _Builder(headings, rows.separator, options.decimal)
    about_rows, about_columns = [], {}
    for line, fields in chain(sample, rows.body):
        row = np.array(fields, dtype=object)
        about = _stripped(row[described])
        if described and fold(about[0]) in about_cells:
            about_columns[about[0]] = _stripped(row[numeric])
        elif described and SUMMARY.fullmatch(about[0]):
            left_out.append(about[0])
        else:
            about_rows.append(about)
            builder.add(line, row[numeric])
    matrix = builder.finish()

    texts = np.array(about_rows, dtype=object).reshape(len(about_rows), len(described))
    columns = {
        header[i] or f"column {i + 1}": values
        for i, values in zip(described, texts.T, strict=True)
        if values.any()
    }
    by_row = annotations(_pop_row_names(columns, about_cells), columns, len(texts))
    by_column = annotations(np.array(headings, dtype=object), about_columns)
    corner = {fold(header[i]) for i in described}
    hints = [
        (bool(corner & about_cells), bool(about_columns)),
        (bool(corner & CELL_HEADINGS), bool(corner & GENE_HEADINGS)),
    ]
    orientation = infer_orientation(by_row.index, by_column.index, options, hints)
    cells, features = by_row, by_column
    if orientation == "genes-by-cells":
        matrix, cells, features = matrix.T, by_column, by_row
    notes = [f"Left out what is not expression: {', '.join(left_out[:20])}."] if left_out else []
    slots = {"table": Slot.holding(matrix, features)}
    return Contents(
        format="text table", slots=slots, cells=cells, orientation=orientation, notes=notes
    )


def _stripped(fields: np.ndarray) -> np.ndarray:
    return np.array([field.strip() for field in fields], dtype=object)


def _is_numbered(header: list[str], columns: np.ndarray) -> bool:
    headings = [header[i] for i in columns]
    has_corner = columns[0] > 0 and fold(header[0]) in {"", *CELL_HEADINGS, *GENE_HEADINGS}
    return all(map(str.isdecimal, headings)) and (
        has_corner or (len(headings) > 3 and len(set(headings)) == len(headings))
    )


def _annotation_columns(header: list[str], sample: list[Row], about_cells: set[str]) -> list[int]:
    rows = [fields for _, fields in sample if fold(fields[0]) not in about_cells]
    named = about_cells | ABOUT_GENES | CELL_HEADINGS | GENE_HEADINGS

    def is_annotation(i: int) -> bool:
        if not header[i] or fold(header[i]) in named:
            return True
        if i < 2 and ROW_NUMBERS.fullmatch(header[i]):
            return True
        texts = (row[i] for row in rows if not row[i].isdecimal() and not is_number(row[i]))
        return 2 * sum(text.strip().casefold() not in MISSING for text in texts) > len(rows)

    return [i for i in range(len(header)) if is_annotation(i)]


def _pop_row_names(columns: dict[str, np.ndarray], about_cells: set[str]) -> np.ndarray | None:
    names = [name for name in columns if fold(name) not in about_cells]
    varied = [name for name in names if 2 * len(set(columns[name])) > len(columns[name])]
    # pandas and R put row numbers before the names.
    names = [name for name in varied if not is_numbering(columns[name])] or varied or names
    return columns.pop(names[0]) if names else None


class _Builder:
    """Gathers rows. One with numbers such as 1,234 waits until another shows the decimal mark."""

    def __init__(self, headings: list[str], separator: str, mark: str | None) -> None:
        self.headings, self.separator, self.mark = headings, separator, mark
        self.indices: list[np.ndarray] = []
        self.values: list[np.ndarray] = []
        self.waiting: dict[int, int] = {}
        self.plain_example: list[str] = []

    def add(self, line: int, fields: np.ndarray) -> None:
        filled = np.flatnonzero(fields != "0").astype(np.int32)
        texts = fields[filled]
        joined = "\n".join(texts)
        self.mark = self.mark or decimal_mark(joined)
        self.indices.append(filled)
        if self.mark is None and ("," in joined or "." in joined):
            self.waiting[len(self.values)] = line
            self.values.append(texts)
        else:
            self.plain_example = self.plain_example or list(texts[:1])
            self.values.append(self._parse(line, filled, texts, joined))

    def _parse(self, line: int, filled: np.ndarray, texts: np.ndarray, joined: str) -> np.ndarray:
        mark = self.mark or "."
        if "_" not in joined and not (mark == "," and "." in joined):
            try:
                plain = joined.replace(",", ".").split("\n") if mark == "," else texts
                return np.array(plain, dtype=np.float32).reshape(len(texts))
            except ValueError:
                pass  # Go through the row slowly, to accept more spellings or name the fault.
        values = np.empty(len(texts), dtype=np.float32)
        for i, text in enumerate(texts):
            try:
                values[i] = to_float(text, mark)
            except ValueError:
                raise DatasetError(
                    f"Line {line}, column '{self.headings[filled[i]]}': '{text}' is not a number."
                ) from None
        return values

    def finish(self) -> sparse.csr_matrix:
        if self.waiting and self.mark is None:
            texts = [text for row in self.waiting for text in self.values[row]]
            self.mark = refuse_unclear_mark(texts + self.plain_example, self.separator)
        for row, line in self.waiting.items():
            waiting = self.values[row]
            self.values[row] = self._parse(line, self.indices[row], waiting, "\n".join(waiting))
        if not self.values:
            raise DatasetError("It has no rows of numbers.")
        indptr = np.cumsum([0, *map(len, self.indices)])
        return sparse.csr_matrix(
            (np.concatenate(self.values), np.concatenate(self.indices), indptr),
            shape=(len(self.values), len(self.headings)),
        )
