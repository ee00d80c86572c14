"""Find the true cell types in a column, or join them from a file."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sczoo_datasets.errors import DatasetError, reading, unknown_name
from sczoo_datasets.names import find_columns, fold
from sczoo_datasets.numerals import MISSING
from sczoo_datasets.tables import read_table

# In order of preference. A clustering's output, such as `leiden`, is never taken unasked.
USUAL_COLUMNS = (
    *("cell_type", "cell_types", "cell_type1", "cell_ontology_class", "assigned_cluster"),
    *("bulk_labels", "cell_type_label", "cell_label", "cell_labels", "annotation", "annotations"),
    *("cell_annotation", "seurat_annotations", "label", "labels", "true_label", "ground_truth"),
)
MAX_TYPES = 1000


def label_candidates(cells: pd.DataFrame) -> dict[str, int]:
    """The columns that could be labels, with their numbers of distinct values."""
    counts = {column: cells[column][cells[column] != ""].nunique() for column in cells}
    most = min(MAX_TYPES, max(2, len(cells) // 2))
    return {column: int(count) for column, count in counts.items() if 1 < count <= most}


def usual_column(cells: pd.DataFrame) -> str | None:
    columns = find_columns(cells.columns, USUAL_COLUMNS)
    return next((column for column in columns if tidy_labels(cells[column]).notna().any()), None)


def match_column(columns: Iterable[str], wanted: str) -> str | None:
    """The column called `wanted`, or else the first that it lists between commas."""
    columns = list(columns)
    for name in [wanted, *wanted.split(",")]:
        if name in columns:
            return name
        if len(similar := find_columns(columns, [name])) == 1:
            return similar[0]
    return None


def require_column(cells: pd.DataFrame, wanted: str, purpose: str) -> str:
    if column := match_column(cells.columns, wanted):
        return column
    message = unknown_name(f"{purpose} column", wanted, cells.columns)
    if candidates := label_candidates(cells):
        listed = [f"{name} ({count} values)" for name, count in list(candidates.items())[:20]]
        message += f" Candidates: {', '.join(listed)}."
    raise DatasetError(message)


def tidy_labels(labels: pd.Series) -> pd.Series:
    """`NA` and the like become None. Labels that look the same on screen become the same."""
    codes, levels = pd.factorize(labels)
    texts = (" ".join(unicodedata.normalize("NFC", level).split()) for level in levels)
    tidy = np.array([*(None if t.casefold() in MISSING else t for t in texts), None], dtype=object)
    return pd.Series(tidy[codes], index=labels.index, name=labels.name, dtype=object)


def doubts_about(labels: pd.Series) -> list[str]:
    """Sentences on labels that are taken as they are, but may not be what the user meant."""
    types = pd.Series(labels.dropna().unique(), dtype=object)
    doubts = []
    if len(alike := types[types.str.casefold().duplicated(keep=False)]):
        listed = ", ".join(f"'{name}'" for name in sorted(alike, key=str.casefold)[:6])
        doubts.append(f"Labels that differ only in letter case count as different types: {listed}.")
    if len(types) > max(2, labels.count() // 2):
        doubts.append(
            f"The {labels.count():,} labelled cells have {len(types):,} different labels. "
            "Check that the column holds cell types."
        )
    return doubts


def _spelling(name: str) -> str:
    # R turns the dash of a barcode into a dot.
    return re.sub(r"\.(\d+)$", r"-\1", name.strip())


def join_labels(
    path: str | Path, cell_names: Sequence[str] | np.ndarray, *, column: str | None = None
) -> pd.Series:
    """Each cell's label in a table, joined by cell name; None where the table gives none.

    The result is named after the column taken. Raises `DatasetError` if the join is ambiguous.
    """
    return choose_labels(path, join_table(path, cell_names), column)


def choose_labels(path: str | Path, table: pd.DataFrame, column: str | None) -> pd.Series:
    with reading(path):
        if column is not None:
            column = require_column(table, column, "label")
        elif len(table.columns) == 1:
            column = table.columns[0]
        else:
            usual = find_columns(table.columns, [*USUAL_COLUMNS, "cluster", "type", "class"])
            if not usual:
                raise DatasetError(
                    f"Any of its columns may hold the labels: {', '.join(table.columns)}. "
                    "Choose one with --label-column."
                )
            column = usual[0]
    return tidy_labels(table[column])


def join_table(
    path: str | Path, cell_names: Sequence[str] | np.ndarray, *, samples: np.ndarray | None = None
) -> pd.DataFrame:
    """A table's other columns, one row for each cell; empty strings where it has no such cell.

    With `samples`, the cells are called SAMPLE_BARCODE, and the table may give the two apart.
    """
    table = read_table(path)
    with reading(path):
        names = pd.Index(cell_names, dtype=object)
        if names.has_duplicates:
            raise DatasetError(
                f"The data holds several cells called '{names[names.duplicated()][0]}', so the "
                "join is ambiguous. Give the cells unique names, or put the labels in a column."
            )
        if len(table.columns) < 2:
            raise DatasetError("It needs two columns: the names of the cells, and their labels.")
        names = names if names.map(_spelling).has_duplicates else names.map(_spelling)
        known = set(names)
        if any(_spelling(heading) in known for heading in table.columns):
            headings = [f"column {i + 1}" for i in range(len(table.columns))]
            first = ["" if a == b else a for a, b in zip(table.columns, headings, strict=True)]
            table = pd.DataFrame([first, *table.to_numpy()], columns=headings)
        keys = {c: table[c].map(lambda n: n if n in known else _spelling(n)) for c in table}
        sample_columns = [c for c in table if samples is not None and table[c].isin(samples).any()]
        for qualifier in sample_columns[:1]:
            for c in table.columns.drop(qualifier):
                keys[c] = keys[c].where(keys[c].isin(known), table[qualifier] + "_" + keys[c])
        key = max(keys, key=lambda c: (len(known.intersection(keys[c])), _names_cells(c)))
        if known.isdisjoint(keys[key]) and samples is not None:
            raise DatasetError(
                "Barcodes repeat across the samples, so the join is ambiguous. Add a column with "
                f"each cell's sample, or name the cells like '{names[0]}'."
            )
        if known.isdisjoint(keys[key]):
            raise DatasetError(
                f"None of its rows names a cell of the data, such as '{names[0]}'. "
                "It needs a column with the same cell names."
            )
        table = table.assign(**{key: keys[key]}).drop(columns=sample_columns[:1])
        if table.columns[0] == "column 1" != key and _is_row_number(table["column 1"]):
            table = table.drop(columns="column 1")
        table = table[table[key].isin(known)].drop_duplicates()
        if len(repeated := table[key][table[key].duplicated()]):
            raise DatasetError(
                f"It lists the cell '{repeated.iloc[0]}' more than once, with different values, "
                "so the join is ambiguous."
            )
    joined = table.set_index(key).reindex(names, fill_value="")
    return joined.set_axis(pd.Index(cell_names, dtype=object))


def _names_cells(heading: str) -> bool:
    return fold(heading) in {"cell", "cellid", "cellname", "barcode", "barcodes", "id"}


def _is_row_number(column: pd.Series) -> bool:
    return bool(column.is_unique and column.str.isdecimal().all())
