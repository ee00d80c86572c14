"""The cells of a user's h5ad file or AnnData, with matrices that are read only where asked."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from sczoo_datasets.contents import Contents
from sczoo_datasets.errors import DatasetError, reading
from sczoo_datasets.genes import identify
from sczoo_datasets.matrices import from_compressed
from sczoo_datasets.readers.h5ad import read_h5ad
from sczoo_datasets.readers.hdf5_arrays import attribute, checked, read_array, read_shape

if TYPE_CHECKING:
    from anndata import AnnData

BLOCK_ROWS = 128


@dataclass(frozen=True)
class Expression:
    """Cells x genes, in memory or in an HDF5 file. `genes` is as in a prepared dataset.

    `order` rearranges the rows of a sparse matrix in memory, without a copy.
    """

    values: Any
    genes: pd.DataFrame
    order: np.ndarray | None = None

    def take(self, rows: np.ndarray, columns: np.ndarray) -> sparse.csr_matrix:
        """These rows, which must rise, and these columns. Memory grows with the result alone."""
        values = self.values
        if sparse.issparse(values):
            rows = rows if self.order is None else self.order[rows]
            return sparse.csr_matrix(values[rows][:, columns], dtype=np.float32)
        if not isinstance(values, h5py.Group):
            return _stack(np.asarray(values[b], np.float32)[:, columns] for b in _blocks(rows))
        encoding = attribute(values, "encoding-type") or attribute(values, "h5sparse_format")
        height, width = read_shape(values.attrs.get("shape", values.attrs.get("h5sparse_shape")))
        if encoding.startswith("csr"):
            return _stack(part[:, columns] for part in _read_compressed(values, rows, width))
        rising, back = np.unique(columns, return_inverse=True)
        by_gene = _stack(part[:, rows] for part in _read_compressed(values, rising, height))
        return by_gene[back].T.tocsr()


def _stack(blocks: Iterator[Any]) -> sparse.csr_matrix:
    return sparse.vstack([sparse.csr_matrix(b, dtype=np.float32) for b in blocks], format="csr")


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, 1 + len(rows) // BLOCK_ROWS)


def _read_compressed(group: h5py.Group, rows: np.ndarray, width: int) -> Iterator[Any]:
    arrays = checked(group["data"]), checked(group["indices"])
    pointers = read_array(group["indptr"]).astype(np.int64)
    for block in _blocks(rows):
        runs = np.split(block, np.flatnonzero(np.diff(block) != 1) + 1)
        spans = [slice(pointers[run[0]], pointers[run[-1] + 1]) for run in runs]
        data, indices = (np.concatenate([array[span] for span in spans]) for array in arrays)
        own = np.append(0, np.cumsum(pointers[block + 1] - pointers[block]))
        yield from_compressed(data, indices, own, (len(block), width), by_row=True)


@contextmanager
def open_h5ad(path: Path, otherwise: str) -> Iterator[h5py.File]:
    """Refusals inside name the file. `otherwise` says what to do with one of another format."""
    with reading(path):
        # Through a Python file, since HDF5 will not open one that is open, as a backed one is.
        with path.open("rb") as stream:
            if h5py.is_hdf5(path):
                with h5py.File(stream) as file:
                    if {"obs", "var"} <= file.keys() and not {"mod", "exprs"} & file.keys():
                        yield file
                        return
        raise DatasetError(otherwise)


@dataclass(frozen=True)
class UserCells:
    """`table` is of text and indexed by name. `matrices` are X, the layers and raw."""

    table: pd.DataFrame
    matrices: list[Expression]

    @classmethod
    def in_file(cls, file: h5py.File) -> UserCells:
        contents = read_h5ad(file)
        old_raw = file.get("raw.X")
        return cls._of(contents, {name: file.get(name, old_raw) for name in contents.slots})

    @classmethod
    def in_object(cls, data: AnnData) -> UserCells:
        from sczoo_datasets.readers.anndata_objects import read_anndata

        matrices = {f"layers/{name}": layer for name, layer in data.layers.items()}
        matrices |= {"X": data.X, "raw/X": None if data.raw is None else data.raw.X}
        return cls._of(read_anndata(data), matrices)

    @classmethod
    def _of(cls, contents: Contents, matrices: dict[str, Any]) -> UserCells:
        features = {id(slot.features): slot.features for slot in contents.slots.values()}
        genes = {key: identify(table) for key, table in features.items() if len(table)}
        found = [
            # A backed sparse matrix is read as the HDF5 group that it stands for.
            Expression(getattr(matrices[name], "group", matrices[name]), genes[id(slot.features)])
            for name, slot in contents.slots.items()
            if len(slot.features)
        ]
        return cls(contents.cells, found)
