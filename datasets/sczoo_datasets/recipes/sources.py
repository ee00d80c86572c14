"""Read the matrices, tables and lists that a recipe's addresses name.

The files are pinned by checksum, so nothing about them is guessed: a name's ending says the format.
"""

import gzip
import operator
import statistics
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse

from sczoo_datasets.contents import as_text
from sczoo_datasets.errors import DatasetError
from sczoo_datasets.readers.r_values import RValue, parse_r_file

R_FILES = (".rda", ".rdata", ".rds")
HDF5_FILES = (".h5", ".loom")
# The column of a table that holds its rows' names.
ROW_NAME = "row_name"


@dataclass(frozen=True)
class Matrix:
    """Rows and columns as in the file. Names are empty lists where it has none."""

    values: Any
    row_names: list[str]
    column_names: list[str]


class Sources:
    def __init__(self, paths: Mapping[str, Path]) -> None:
        self.paths = paths
        self._r_files: dict[str, RValue] = {}

    def matrix(self, address: str) -> Matrix:
        if _is_in(address, R_FILES):
            value = self._r_value(address)
            return Matrix(value.matrix(), *value.dimnames())
        if _is_in(address, HDF5_FILES):
            return Matrix(self._hdf5_array(address), [], [])
        if _is_in(address, (".mtx", ".mtx.gz")):
            with self._open(address) as stream:
                return Matrix(scipy.io.mmread(stream, spmatrix=True), [], [])
        if _is_in(address, (".npz",)):
            return Matrix(scipy.sparse.load_npz(self.paths[address]), [], [])
        table = self._text(address, index_col=0)
        return Matrix(table.to_numpy(), list(table.index), list(table.columns))

    def table(self, address: str) -> pd.DataFrame:
        if _is_in(address, R_FILES):
            value = self._r_value(address)
            held = value.attributes.get("listData", value).items
            columns = {name: column.column() for name, column in held.items()}
            # A column may itself be a matrix or a table, and then has another length.
            size = len(value.row_names()) or statistics.mode(map(len, columns.values()))
            table = pd.DataFrame({name: c for name, c in columns.items() if len(c) == size})
            return table.assign(**{ROW_NAME: value.row_names() or ""})
        table = self._text(address)
        return table.assign(**{ROW_NAME: table.index}).reset_index(drop=True)

    def column(self, address: str) -> np.ndarray:
        """Of a text file, the first field of each line."""
        if _is_in(address, R_FILES):
            return self._r_value(address).column()
        if _is_in(address, HDF5_FILES):
            return self._hdf5_array(address)
        return self._text(address, header=None)[0].to_numpy()

    def names(self, address: str | None, otherwise: list[str]) -> list[str]:
        return list(as_text(self.column(address))) if address else otherwise

    def _r_value(self, address: str) -> RValue:
        name, _, inside = address.partition(":")
        if name not in self._r_files:
            self._r_files[name] = parse_r_file(self.paths[name])
        steps = inside.split("/") if inside else []
        value = reduce(operator.truediv, steps, self._r_files[name])
        if value.node is None:
            raise DatasetError(f"There is nothing at {address}.")
        return value

    def _hdf5_array(self, address: str) -> np.ndarray:
        name, _, inside = address.partition(":")
        with h5py.File(self.paths[name], locking=False) as file:
            return file[inside][:]

    def _open(self, address: str) -> IO[bytes] | gzip.GzipFile:
        name, _, inside = address.partition(":")
        if name.endswith(".zip"):
            with zipfile.ZipFile(self.paths[name]) as archive:
                return archive.open(inside)
        # A mirror may hold the file under any name.
        return gzip.open(self.paths[name]) if name.endswith(".gz") else self.paths[name].open("rb")

    def _text(self, name: str, **options: Any) -> pd.DataFrame:
        with self._open(name) as stream:
            separator = "\t" if b"\t" in stream.readline() else ","
            stream.seek(0)
            return pd.read_csv(stream, sep=separator, keep_default_na=False, **options)


def _is_in(address: str, endings: tuple[str, ...]) -> bool:
    return address.partition(":")[0].casefold().endswith(endings)
