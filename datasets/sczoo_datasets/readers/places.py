"""Give the cells of a spatial experiment the coordinates in the table beside their matrix."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from sczoo_datasets.contents import as_text
from sczoo_datasets.errors import DatasetError, FileError, reading
from sczoo_datasets.filtering import MOST_UNPLACED
from sczoo_datasets.headings import CELL_HEADINGS, coordinate_columns
from sczoo_datasets.layouts import PLACES_FILES, PlacesFile, find_paths, is_named
from sczoo_datasets.limits import MAX_TABLE_BYTES
from sczoo_datasets.names import fold
from sczoo_datasets.numerals import is_number
from sczoo_datasets.sample import Sample
from sczoo_datasets.tables import frame_of, parse_numbers, read_rows


def field_cell_names(columns: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """CosMx numbers cells anew in each field of view. Seurat and Squidpy name them CELL_FOV."""
    # Its metadata has both cell_ID, the number, and cell_id, a longer name.
    headings = {fold(name): name for name in sorted(columns, key=lambda name: name == "cell_ID")}
    if "fov" not in headings or "cellid" not in headings:
        return None
    ids, fields = (as_text(columns[headings[name]]) for name in ("cellid", "fov"))
    is_by_field = headings["cellid"] == "cell_ID" or len(set(ids)) < len(ids)
    return ids + "_" + fields if is_by_field and all(map(str.isdecimal, ids)) else None


def add_places_beside(sample: Sample, matrix: Path, folder: Path, *, strict: bool = True) -> Sample:
    """Take the only table of coordinates that the folder has for this matrix, if there is one."""
    for kind in PLACES_FILES:
        if sample.spatial is not None or not is_named(matrix, kind.matrix):
            continue
        for pattern in kind.names:
            paths = [*find_paths(folder, f"spatial/{pattern}"), *find_paths(folder, pattern)]
            paths = [path for path in paths if _is_of_sample(path, pattern, matrix)]
            if not paths:
                continue
            try:
                return add_places(sample, max(paths, key=lambda path: len(path.name)), kind)
            except FileError as error:
                if strict and kind.is_complete:
                    raise
                return sample.with_notes(f"Left out the coordinates. {error}")
    return sample


def _is_of_sample(path: Path, pattern: str, matrix: Path) -> bool:
    words = pattern.casefold().split("*")[1].rstrip(".")
    return fold(path.name.casefold().partition(words)[0]) in fold(matrix.name)


def add_places(sample: Sample, path: Path, kind: PlacesFile) -> Sample:
    with reading(path):
        table = _read_places(path, kind)
        axes = table.iloc[:, coordinate_columns([*map(fold, table.columns)])]
        if axes.empty:
            raise DatasetError(f"It has no columns of x and y, as {kind.program} writes them.")
        names = _names(table, sample.cells.index)
        is_cell = names.isin(sample.cells.index)
        if names[is_cell].has_duplicates:
            raise DatasetError("It lists a cell more than once.")
        places = axes[is_cell] if path.suffix == ".parquet" else parse_numbers(axes[is_cell])
        places = places.set_axis(names[is_cell]).reindex(sample.cells.index)
        spatial = places.to_numpy(dtype=np.float64)
        # Cells with no counts are dropped, and need no place.
        has_counts = np.diff(sample.matrix.indptr) > 0
        unplaced = has_counts & ~sample.cells.index.isin(names)
        if unplaced.sum() > (0 if kind.is_complete else MOST_UNPLACED * has_counts.sum()):
            raise DatasetError(
                f"It has no coordinates for {unplaced.sum():,} cells of the matrix, such as "
                f"'{sample.cells.index[unplaced][0]}'. Give both files of the same run."
            )
    record = sample.record | {"format": f"{kind.program} folder"}
    sample = replace(sample, spatial=spatial, record=record)
    if "in_tissue" in table and (bare := (as_text(table["in_tissue"])[is_cell] == "0").sum()):
        return sample.with_notes(f"{path.name} marks {bare:,} of the spots as outside the tissue.")
    return sample


def _read_places(path: Path, kind: PlacesFile) -> pd.DataFrame:
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    rows = read_rows(path, MAX_TABLE_BYTES)
    body = {line: [*map(str.strip, fields)] for line, fields in rows.body}
    is_headless = len(rows.header) == len(kind.columns) and is_number(rows.header[-1])
    if is_headless:
        table = frame_of(list(kind.columns), {0: rows.header} | body)
    else:
        table = frame_of(rows.header, body)
    table.attrs["separator"] = rows.separator
    return table


def _names(table: pd.DataFrame, cells: pd.Index) -> pd.Index:
    """A column that is headed as names goes before the first, which may only count the rows."""
    by_field = field_cell_names({name: table[name].to_numpy() for name in table})
    headed = [name for name in table if fold(name) in CELL_HEADINGS] or table.columns[:2]
    choices = [as_text(table[name]) for name in headed]
    if by_field is not None:
        choices.insert(0, by_field)
    return max(map(pd.Index, choices), key=lambda names: cells.isin(names).sum())
