"""Recognise an HDF5 file by its content: h5ad, 10x, loom, and the XY and exprs layouts."""

import h5py
import numpy as np

from sczoo_datasets.contents import Contents, annotations
from sczoo_datasets.errors import DatasetError
from sczoo_datasets.limits import check_shape
from sczoo_datasets.names import find_columns
from sczoo_datasets.options import DataOptions
from sczoo_datasets.readers.h5ad import read_h5ad, split_layers
from sczoo_datasets.readers.hdf5_arrays import (
    dense_slot,
    read_array,
    read_columns,
    read_shape,
    sparse_slot,
)

LOOM_CELL_NAMES = ("CellID", "obs_names", "cell_names", "barcode", "cell")
LOOM_GENE_NAMES = ("Gene", "var_names", "gene_names", "name", "Accession")


def read_hdf5(file: h5py.File, options: DataOptions) -> Contents:
    if "exprs" in file:
        return _read_exprs(file)
    if "mod" in file and "X" not in file:
        # anndata takes a second to import.
        from sczoo_datasets.readers.anndata_objects import read_group

        return read_group(file, "file", options)
    if "obs" in file and "var" in file:
        return read_h5ad(file)
    if "row_attrs" in file and isinstance(file.get("matrix"), h5py.Dataset):
        return _read_loom(file)
    if isinstance(file.get("X"), h5py.Dataset):
        return _read_xy(file, options)
    groups = [node for node in file.values() if isinstance(node, h5py.Group)]
    if genomes := [group for group in groups if "barcodes" in group and "indptr" in group]:
        return _read_10x(genomes)
    raise DatasetError(
        "It is an HDF5 file, but not h5ad, 10x, loom, or the XY or exprs layout. "
        f"It holds: {', '.join(list(file)[:20]) or 'nothing'}. Save the counts as h5ad."
    )


def _read_10x(genomes: list[h5py.Group]) -> Contents:
    """Importing scanpy, for its `read_10x_h5`, would more than double `sczoo data show`'s time."""
    slots = {}
    for group in genomes:
        n_features, n_cells = read_shape(read_array(group["shape"]))
        check_shape(n_cells, n_features)
        if "features" in group:
            found = read_columns(group["features"], len(group["features/name"]))
            columns = {key: found[key] for key in found if key in ("id", "feature_type")}
            features = annotations(found["name"], columns)
        else:
            ids = {"id": read_array(group["genes"])}
            features = annotations(read_array(group["gene_names"]), ids)
        slots[group.name[1:]] = sparse_slot(group, (n_cells, n_features), features, by_cell=True)
    return Contents(
        format="10x HDF5",
        slots=slots,
        on_request=frozenset(slots),
        cells=annotations(read_array(genomes[0]["barcodes"]), {}),
        orientation="genes-by-cells",
    )


def _matrix_shape(dataset: h5py.Dataset) -> tuple[int, int]:
    if dataset.ndim != 2:
        raise DatasetError(f"{dataset.name} is not a matrix.")
    return dataset.shape


def _read_xy(file: h5py.File, options: DataOptions) -> Contents:
    height, width = _matrix_shape(file["X"])
    n_labels = file["Y"].size if isinstance(file.get("Y"), h5py.Dataset) else None
    if n_labels not in (None, height, width):
        raise DatasetError(f"Y has {n_labels:,} labels, but X is {height:,} x {width:,}.")
    transposed = n_labels == width != height
    if options.orientation and (n_labels is None or height == width):
        transposed = options.orientation == "genes-by-cells"
    n_cells, n_genes = (width, height) if transposed else (height, width)
    check_shape(n_cells, n_genes)
    columns = read_columns(file, n_cells)
    if "Y" in columns:
        columns["label"] = columns.pop("Y")
    features = annotations(None, {}, n_genes)
    return Contents(
        format="XY HDF5",
        slots={"X": dense_slot(file["X"], features, transposed=transposed)},
        cells=annotations(None, columns, n_cells),
        orientation="genes-by-cells" if transposed else "cells-by-genes",
    )


def _read_exprs(file: h5py.File) -> Contents:
    cell_names, gene_names = read_array(file["obs_names"]), read_array(file["var_names"])
    features = annotations(gene_names, read_columns(file.get("var"), len(gene_names)))
    matrix = file["exprs"]
    if isinstance(matrix, h5py.Group):
        shape = read_shape(read_array(matrix["shape"]))
        slot = sparse_slot(matrix, shape, features, by_cell=True)
    else:
        slot = dense_slot(matrix, features)
    cells = annotations(cell_names, read_columns(file.get("obs"), len(cell_names)))
    return Contents(format="exprs HDF5", slots={"exprs": slot}, cells=cells)


def _pop_names(columns: dict[str, np.ndarray], usual: tuple[str, ...]) -> np.ndarray | None:
    found = find_columns(columns, usual)
    return columns.pop(found[0]) if found else None


def _read_loom(file: h5py.File) -> Contents:
    n_genes, n_cells = _matrix_shape(file["matrix"])
    check_shape(n_cells, n_genes)
    genes = read_columns(file["row_attrs"], n_genes)
    cells = read_columns(file.get("col_attrs"), n_cells)
    features = annotations(_pop_names(genes, LOOM_GENE_NAMES), genes, n_genes)
    counts, others = split_layers(file.get("layers", {}))
    spatial = file.get("col_attrs/spatial")
    has_coordinates = isinstance(spatial, h5py.Dataset) and spatial.shape == (n_cells, 2)
    return Contents(
        format="loom",
        slots={
            name: dense_slot(file[name], features, transposed=True)
            for name in [*counts, "matrix", *others]
        },
        on_request=frozenset(others),
        cells=annotations(_pop_names(cells, LOOM_CELL_NAMES), cells, n_cells),
        orientation="genes-by-cells",
        spatial=read_array(spatial).astype(np.float64) if has_coordinates else None,
    )
