"""Read arrays from HDF5 files, never trusting the size that a header claims."""

from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from sczoo_datasets.contents import Slot, peek_at
from sczoo_datasets.errors import DatasetError
from sczoo_datasets.limits import check_shape, check_stored
from sczoo_datasets.matrices import BLOCK_VALUES, check_pointers, from_blocks, from_compressed


def checked(dataset: h5py.Dataset) -> h5py.Dataset:
    claimed = dataset.dtype.itemsize * int(np.prod(dataset.shape or 0, dtype=object))
    check_stored(dataset.name, claimed, dataset.id.get_storage_size())
    return dataset


def read_array(dataset: h5py.Dataset) -> np.ndarray:
    array = np.asarray(checked(dataset)[()])
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def attribute(node: h5py.HLObject, name: str) -> Any:
    value = node.attrs.get(name)
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    return value.decode() if isinstance(value, bytes) else value


def read_columns(group: h5py.Group | None, size: int) -> dict[str, np.ndarray]:
    """Those members of a group that have one plain value for each of `size` rows."""
    return {
        name: read_array(node).ravel()
        for name, node in (group or {}).items()
        if isinstance(node, h5py.Dataset)
        and node.shape in [(size,), (size, 1), (1, size)]
        and node.dtype.kind != "V"
    }


def _require_numbers(dataset: h5py.Dataset, dimensions: int) -> h5py.Dataset:
    if dataset.ndim != dimensions or dataset.dtype.kind not in "biuf":
        raise DatasetError(f"{dataset.name} is not the array of numbers that its format needs.")
    return checked(dataset)


def dense_slot(dataset: h5py.Dataset, features: pd.DataFrame, *, transposed: bool = False) -> Slot:
    def load() -> sparse.csr_matrix:
        height, width = _require_numbers(dataset, 2).shape
        check_shape(*((width, height) if transposed else (height, width)))
        step = max(1, BLOCK_VALUES // max(width, 1))
        # Whole chunks are unpacked once each, unless they are so tall that a block would be huge.
        if dataset.chunks and dataset.chunks[0] <= 16 * step:
            step = max(1, step // dataset.chunks[0]) * dataset.chunks[0]
        rows = dataset.astype(np.float32)
        matrix = from_blocks((rows[i : i + step] for i in range(0, height, step)), width)
        return matrix.T.tocsr() if transposed else matrix

    return Slot(load, lambda: peek_at(_require_numbers(dataset, 2)), features)


def sparse_slot(
    group: h5py.Group, shape: tuple[int, int], features: pd.DataFrame, *, by_cell: bool
) -> Slot:
    def load() -> sparse.csr_matrix:
        check_shape(*shape)
        data = _require_numbers(group["data"], 1)
        indptr = read_array(group["indptr"]).astype(np.int64)
        check_pointers(indptr, shape[0 if by_cell else 1], len(data))
        # HDF5 converts as it reads, and clips an index that is too large, which is then refused.
        indices = _require_numbers(group["indices"], 1).astype(np.int32)[:]
        values = data.astype(np.float32)[:]
        return from_compressed(values, indices, indptr, shape, by_row=by_cell).tocsr()

    return Slot(load, lambda: peek_at(_require_numbers(group["data"], 1)), features)


def read_shape(shape: Any) -> tuple[int, int]:
    rows, columns = map(int, np.ravel(shape))
    return rows, columns
