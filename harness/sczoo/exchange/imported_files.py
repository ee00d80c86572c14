"""Read the labels and embedding that `sczoo import` is given, joined to the cells by name."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np
import pandas as pd

from sczoo.exchange.same_cells import pair_genes, require_same_cells
from sczoo.exchange.user_cells import Expression, UserCells, open_h5ad
from sczoo.results.outputs import as_embedding
from sczoo_datasets.errors import DatasetError, reading, unknown_name
from sczoo_datasets.joining import join_file
from sczoo_datasets.labels import require_column, tidy_labels
from sczoo_datasets.matching import CellNames, MismatchError, match_names
from sczoo_datasets.names import find_columns
from sczoo_datasets.readers.hdf5_arrays import checked
from sczoo_datasets.tables import parse_numbers

if TYPE_CHECKING:
    from anndata import AnnData

# No name that true labels go by: a file may hold those too.
USUAL_COLUMNS = (
    *("cluster", "clusters", "leiden", "louvain", "seurat_clusters", "kmeans"),
    *("pred", "y_pred", "predicted", "prediction"),
)


@dataclass(frozen=True)
class Imported:
    """Both are in the order of the dataset's cells. `labels` is named after its column."""

    labels: pd.Series
    embedding: np.ndarray | None


@dataclass(frozen=True)
class _Source:
    """`table` has a row for each of our cells, and `rows` says which of the `listed` it was."""

    table: pd.DataFrame
    rows: np.ndarray
    listed: int
    obsm: Any = None


def title_of(source: Path | AnnData) -> str:
    return source.name if isinstance(source, Path) else "the AnnData"


def read_imported(
    file: Path | AnnData,
    names: np.ndarray,
    ours: Expression,
    *,
    column: str | None,
    embedding: str | Path | None,
    decimal: str | None,
) -> Imported:
    """`names` and `ours` are the dataset's cells."""
    with _open(file, names, ours) as source:
        labels = tidy_labels(source.table[_choose_column(source.table, column)])
        _require_all(names, labels.isna().to_numpy(), "no label")
        if not embedding:
            return Imported(labels, None)
        path = Path(embedding).expanduser()
        if not path.exists() and source.obsm is not None:
            if (key := str(embedding)) not in source.obsm:
                kind = "file, nor an array in its obsm, called"
                raise DatasetError(unknown_name(kind, key, source.obsm))
            array = source.obsm[key]
            array = checked(array) if isinstance(array, h5py.Dataset) else array
            return Imported(labels, _in_order(np.asarray(array), source, file, names))
    with reading(path):
        if path.suffix.casefold() == ".npy":
            array = np.lib.format.open_memmap(path, mode="r")
            return Imported(labels, _in_order(array, source, file, names))
        points = _join_table(path, names)
        _require_all(names, points.rows < 0, "no row")
        try:
            numbers = parse_numbers(points.table, decimal=decimal)
        except DatasetError as error:  # The joined rows go by cell, no longer by line.
            raise DatasetError(str(error).replace("Line ", "Cell ", 1)) from error
        return Imported(labels, as_embedding(numbers.to_numpy(), names, DatasetError))


@contextmanager
def _open(file: Path | AnnData, names: np.ndarray, ours: Expression) -> Iterator[_Source]:
    if not isinstance(file, Path):
        with reading("The AnnData"):
            yield _join_cells(UserCells.in_object(file), file.obsm, names, ours)
        return
    with reading(file):
        if not h5py.is_hdf5(file):
            yield _join_table(file, names)
            return
    with open_h5ad(file, "It is HDF5, but no h5ad file. Save the labels as CSV.") as opened:
        obsm = opened.get("obsm")
        entries = obsm.items() if isinstance(obsm, h5py.Group) else []
        arrays = {name: node for name, node in entries if isinstance(node, h5py.Dataset)}
        yield _join_cells(UserCells.in_file(opened), arrays, names, ours)


def _join_table(path: Path, names: np.ndarray) -> _Source:
    join = join_file(path, pd.DataFrame(index=pd.Index(names, dtype=object)))
    return _Source(join.table, join.rows, join.listed)


def _join_cells(cells: UserCells, obsm: Any, names: np.ndarray, ours: Expression) -> _Source:
    listed = cells.table.index
    if listed.empty:
        raise DatasetError("It has no cells.")
    if listed.has_duplicates:
        repeated = listed[listed.duplicated()][0]
        raise DatasetError(f"The cell '{repeated}' is listed twice, so the join is ambiguous.")
    rows = match_names(CellNames(list(names)), CellNames(list(listed))).positions
    _require_all(names, rows < 0, "no row")
    # A method may have saved its latent space in place of the genes.
    copies = [
        copy
        for copy in cells.matrices
        if len(copy.genes) == len(ours.genes) or (pair_genes(ours.genes, copy.genes) >= 0).any()
    ]
    try:
        positions = pd.Index(rows).get_indexer(range(len(listed)))
        require_same_cells(ours, copies, positions, listed.tolist())
    except MismatchError as miss:
        raise DatasetError(f"It holds other cells than the dataset. {miss}") from miss
    return _Source(cells.table.iloc[rows], rows, len(listed), obsm)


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


def _in_order(
    matrix: np.ndarray, source: _Source, file: Path | AnnData, names: np.ndarray
) -> np.ndarray:
    """An array names no cells, so its rows are taken to be those of the label file."""
    if matrix.dtype.kind not in "fiu" or matrix.ndim != 2 or len(matrix) != source.listed:
        raise DatasetError(
            f"The embedding must hold a row of numbers for each of the {source.listed:,} cells in "
            f"{title_of(file)}, but is {matrix.dtype} of shape {matrix.shape}."
        )
    return as_embedding(matrix[source.rows], names, DatasetError)
