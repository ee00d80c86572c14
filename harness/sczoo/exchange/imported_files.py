"""Read the labels and embedding that `sczoo import` is given, joined to the cells by name."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np
import pandas as pd

from sczoo_datasets.errors import DatasetError, reading, unknown_name
from sczoo_datasets.joining import join_file
from sczoo_datasets.labels import join_table, require_column, tidy_labels
from sczoo_datasets.matching import CellNames, match_names
from sczoo_datasets.names import find_columns
from sczoo_datasets.readers.h5ad import read_h5ad
from sczoo_datasets.readers.hdf5_arrays import read_array
from sczoo_datasets.tables import parse_numbers

if TYPE_CHECKING:
    from anndata import AnnData

# No name that true labels go by: a file may hold those too.
USUAL_COLUMNS = (
    *("cluster", "clusters", "leiden", "louvain", "seurat_clusters", "kmeans"),
    *("pred", "y_pred", "predicted", "prediction"),
)


def title_of(source: Path | AnnData) -> str:
    return source.name if isinstance(source, Path) else "the AnnData"


def _is_table(source: Path | AnnData) -> bool:
    return isinstance(source, Path) and not h5py.is_hdf5(source)


def read_labels(path: Path | AnnData, names: np.ndarray, column: str | None) -> pd.Series:
    """One label for each name. The result is named after the column taken."""
    with reading(path if isinstance(path, Path) else "The AnnData"):
        if _is_table(path):
            table = join_table(path, names)
        else:
            cells = _obs(path)
            table = cells.iloc[_rows_of(names, cells.index)]
        labels = tidy_labels(table[_choose_column(table, column)])
        _require_all(names, labels.isna().to_numpy(), "no label")
    return labels


def read_embedding(
    embedding: str | Path, label_file: Path | AnnData, names: np.ndarray, decimal: str | None
) -> np.ndarray:
    path = Path(embedding).expanduser()
    if not path.exists() and not _is_table(label_file):
        with reading(label_file if isinstance(label_file, Path) else "The AnnData"):
            return _in_order(_obsm(label_file, str(embedding)), label_file, names)
    with reading(path):
        if path.suffix.casefold() == ".npy":
            return _in_order(np.lib.format.open_memmap(path, mode="r"), label_file, names)
        table = join_table(path, names)
        _require_all(names, (table == "").all(axis=1).to_numpy(), "no row")
        try:
            numbers = parse_numbers(table, decimal=decimal)
        except DatasetError as error:  # The joined rows go by cell, no longer by line.
            raise DatasetError(str(error).replace("Line ", "Cell ", 1)) from error
        return _finite(numbers.to_numpy(), names)


def _choose_column(table: pd.DataFrame, column: str | None) -> str:
    if column is not None:
        return require_column(table, column, "cluster")
    usual = list(table) if len(table.columns) == 1 else find_columns(table.columns, USUAL_COLUMNS)
    if len(usual) != 1:
        listed = ", ".join(usual or table.columns[:40]) or "none"
        raise DatasetError(f"Say with --column which column holds the clusters. It has: {listed}.")
    return usual[0]


def _require_all(names: np.ndarray, lacking: np.ndarray | np.bool_, fault: str) -> None:
    if lacking.any():
        raise DatasetError(
            f"{lacking.sum():,} of the {len(names):,} cells have {fault}, such as "
            f"'{names[lacking][0]}'. Methods are compared on the same cells, so all are needed."
        )


def _obs(path: Path | AnnData) -> pd.DataFrame:
    if not isinstance(path, Path):
        from sczoo_datasets.readers.anndata_objects import read_anndata

        return read_anndata(path).cells
    with h5py.File(path, locking=False) as file:
        if "obs" not in file:
            raise DatasetError("It is HDF5, but no h5ad file. Save the labels as CSV.")
        return read_h5ad(file).cells


def _obsm(path: Path | AnnData, key: str) -> np.ndarray:
    kind = "file, nor an array in its obsm, called"
    if not isinstance(path, Path):
        if key not in path.obsm:
            raise DatasetError(unknown_name(kind, key, path.obsm))
        return np.asarray(path.obsm[key])
    with h5py.File(path, locking=False) as file:
        obsm = file.get("obsm")
        entries = obsm.items() if isinstance(obsm, h5py.Group) else []
        arrays = {name: node for name, node in entries if isinstance(node, h5py.Dataset)}
        if key not in arrays:
            raise DatasetError(unknown_name(kind, key, arrays))
        return read_array(arrays[key])


def _rows_of(names: np.ndarray, listed: pd.Index) -> np.ndarray:
    if listed.has_duplicates:
        repeated = listed[listed.duplicated()][0]
        raise DatasetError(f"The cell '{repeated}' is listed twice, so the join is ambiguous.")
    rows = match_names(CellNames(list(names)), CellNames(list(listed))).positions
    _require_all(names, rows < 0, "no row")
    return rows


def _in_order(matrix: np.ndarray, label_file: Path | AnnData, names: np.ndarray) -> np.ndarray:
    """An array names no cells, so its rows are taken to be those of the label file."""
    if _is_table(label_file):
        join = join_file(label_file, pd.DataFrame(index=names))
        rows, listed = join.rows, join.listed
    else:
        cells = _obs(label_file).index
        rows, listed = _rows_of(names, cells), len(cells)
    if matrix.dtype.kind not in "fiu" or matrix.ndim != 2 or len(matrix) != listed:
        raise DatasetError(
            f"The embedding must hold a row of numbers for each of the {listed:,} cells in "
            f"{title_of(label_file)}, but is {matrix.dtype} of shape {matrix.shape}."
        )
    return _finite(matrix[rows], names)


def _finite(matrix: np.ndarray, names: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        points = np.array(matrix, dtype=np.float32)
    if points.shape[1] == 0:
        raise DatasetError("The embedding has no dimensions.")
    _require_all(names, ~np.isfinite(points).all(axis=1), "a missing or infinite number")
    return points
