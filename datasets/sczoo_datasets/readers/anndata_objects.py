"""AnnData in memory or backed, in a Zarr store, and as the RNA part of MuData."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
import zarr
from anndata.io import read_elem, sparse_dataset
from scipy import sparse

from sczoo_datasets.contents import Contents, Slot, annotations, peek_at, spread
from sczoo_datasets.errors import DatasetError, unknown_name
from sczoo_datasets.limits import check_shape
from sczoo_datasets.matrices import BLOCK_VALUES, from_blocks, from_compressed
from sczoo_datasets.names import find_columns
from sczoo_datasets.options import DataOptions
from sczoo_datasets.readers.h5ad import COORDINATE_KEYS, split_layers
from sczoo_datasets.readers.hdf5_arrays import checked
from sczoo_datasets.readers.zarr_arrays import check_chunks, check_claims, check_names

# Where MuData and SpatialData keep their AnnData parts, and what the one with the genes is called.
CONTAINERS = {"mod": "MuData", "tables": "SpatialData", "table": "SpatialData"}
RNA_PARTS = ("rna", "gex", "gene expression", "scrna", "table")


def read_anndata(data: anndata.AnnData) -> Contents:
    """Nothing that is returned shares memory with `data`."""
    raw = None if data.raw is None else (data.raw.X, data.raw.var)
    places = next((data.obsm[key] for key in COORDINATE_KEYS if key in data.obsm), None)
    return _contents("AnnData", data.obs, data.var, data.X, data.layers, raw, places)


def read_zarr(path: Path, options: DataOptions) -> Contents:
    return read_group(zarr.open(path, mode="r"), "Zarr", options)


def read_group(root: Any, kind: str, options: DataOptions) -> Contents:
    """Read an HDF5 or Zarr group. Only the tables and the chosen matrix are loaded."""
    # anndata warns of each element that an older version wrote.
    with warnings.catch_warnings(action="ignore"):
        container = next((key for key in CONTAINERS if _has(root, key)), None)
        if container is None:
            return _read_part(root, f"{kind} store")
        name = _choose_part(list(root[container]), options.member, CONTAINERS[container])
        contents = _read_part(root[container][name], f"{CONTAINERS[container]} {kind}")
        cells = contents.cells
        shared = _as_text(_read_table(root["obs"])) if "obs" in root else pd.DataFrame()
    if shared.index.is_unique:
        shared = shared.drop(columns=cells.columns, errors="ignore")
        shared = shared.reindex(cells.index, fill_value="")
        cells = cells.assign(**{column: shared[column].to_numpy() for column in shared})
    note = f"Took the part {name} of {', '.join(root[container])}; --member overrides."
    return replace(contents, cells=cells, notes=[note, *contents.notes])


def _has(group: Any, key: str) -> bool:
    return not hasattr(group, "shape") and key in group


def _choose_part(names: list[str], wanted: str | None, kind: str) -> str:
    if wanted is not None and wanted not in names:
        raise DatasetError(unknown_name("member", wanted, names))
    found = [wanted] if wanted else find_columns(names, RNA_PARTS)
    if not found:
        raise DatasetError(
            f"None of this {kind}'s parts is called rna: {', '.join(names)}. "
            "Choose the one with the genes with --member."
        )
    return found[0]


def _read_part(group: Any, kind: str) -> Contents:
    if not (_has(group, "obs") and _has(group, "var")):
        raise DatasetError(f"It is a {kind} with no AnnData in it. Save the counts as h5ad.")
    layers = group["layers"] if "layers" in group else {}  # noqa: SIM401
    has_raw = "raw" in group and _has(group["raw"], "X")
    keys = [f"obsm/{key}" for key in COORDINATE_KEYS if f"obsm/{key}" in group]
    return _contents(
        kind,
        _read_table(group["obs"]),
        _read_table(group["var"]),
        _unread(group["X"]) if "X" in group else None,
        {name: _unread(layers[name]) for name in sorted(layers)},
        (_unread(group["raw/X"]), _read_table(group["raw/var"])) if has_raw else None,
        read_elem(_sound(group[keys[0]])) if keys else None,
    )


def _sound(node: Any) -> Any:
    """The element, unless it lies on disk and claims far more than is stored."""
    if isinstance(node, zarr.Array | zarr.Group):
        check_claims(node)
    elif isinstance(node, h5py.Dataset):
        checked(node)
    elif isinstance(node, h5py.Group):
        for member in node.values():
            _sound(member)
    return node


def _read_table(node: Any) -> pd.DataFrame:
    table = read_elem(_sound(node))
    if not isinstance(table, pd.DataFrame):
        raise DatasetError(f"{node.name} is not a table.")
    if isinstance(node, zarr.Group):
        check_names(node, table.index.to_numpy(dtype=object))
    return table


def _unread(node: Any) -> Any:
    return node if hasattr(node, "shape") else sparse_dataset(node)


def _contents(
    kind: str,
    obs: pd.DataFrame,
    var: pd.DataFrame,
    matrix: Any,
    layers: Mapping[str, Any],
    raw: tuple[Any, pd.DataFrame] | None,
    places: Any,
) -> Contents:
    features, notes = _as_text(var), []
    counts, others = split_layers(name for name in layers if name is not None)
    slots = {name: _slot(layers[name.removeprefix("layers/")], features) for name in counts}
    if matrix is not None and matrix.shape:
        slots["X"] = _slot(matrix, features)
    if raw is not None:
        slots["raw/X"] = _slot(raw[0], _as_text(raw[1]))
    slots |= {name: _slot(layers[name.removeprefix("layers/")], features) for name in others}
    spatial = None
    if places is not None:
        try:
            spatial = np.array(np.asarray(places)[:, :2], dtype=np.float64).reshape(len(obs), 2)
        except (LookupError, TypeError, ValueError):
            notes.append("Skipped obsm/spatial, which is not a table of coordinates.")
    return Contents(
        format=kind,
        slots=slots,
        on_request=frozenset(others),
        cells=_as_text(obs),
        spatial=spatial,
        notes=notes,
    )


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for name, values in table.items():
        with suppress(TypeError):  # A column of lists or the like can be neither labels nor names.
            pd.unique(values)
            columns[str(name)] = values
    return annotations(table.index, columns)


def _slot(matrix: Any, features: pd.DataFrame) -> Slot:
    is_backed = isinstance(matrix, anndata.abc.CSRDataset | anndata.abc.CSCDataset)

    def load() -> sparse.csr_matrix:
        height, width = matrix.shape
        check_shape(height, width)
        _sound(matrix.group if is_backed else matrix)
        if is_backed:
            data, indices, indptr = (matrix.group[key][:] for key in ("data", "indices", "indptr"))
            by_row = matrix.format == "csr"
            stored = from_compressed(data, indices, indptr, (height, width), by_row=by_row)
            if isinstance(matrix.group, zarr.Group):
                check_chunks(matrix.group, stored)
            return stored.tocsr()
        if sparse.issparse(matrix):
            return sparse.csr_matrix(matrix, dtype=np.float32, copy=True)
        step = max(1, BLOCK_VALUES // max(width, 1))
        blocks = (np.asarray(matrix[i : i + step], np.float32) for i in range(0, height, step))
        return from_blocks(blocks, width)

    def peek() -> np.ndarray:
        if sparse.issparse(matrix):
            return spread(matrix.data)
        values = peek_at(_sound(matrix.group)["data"] if is_backed else _sound(matrix))
        # Values that were all lost must not pass for an empty layer.
        return spread(load().data) if is_backed and not values.any() else values

    return Slot(load, peek, features)
