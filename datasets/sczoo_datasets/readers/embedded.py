"""The small real dataset that comes inside scanpy."""

from dataclasses import replace
from importlib.metadata import distribution

import h5py
import numpy as np

from sczoo_datasets.contents import Contents, Slot
from sczoo_datasets.readers.h5ad import read_h5ad

FILE_IN_SCANPY = "scanpy/datasets/10x_pbmc68k_reduced.h5ad"


def read_embedded() -> Contents:
    """Recover the counts from log1p(counts / n_counts * 10,000), which is what the file holds."""
    with h5py.File(distribution("scanpy").locate_file(FILE_IN_SCANPY)) as file:
        contents = read_h5ad(file)
        logs = contents.slots["raw/X"]
        matrix = logs.load()
    totals = contents.cells["n_counts"].to_numpy(dtype=np.float64)
    scale = np.repeat(totals, np.diff(matrix.indptr)) / 1e4
    matrix.data = np.rint(np.expm1(matrix.data.astype(np.float64)) * scale).astype(np.float32)
    return replace(
        contents,
        slots={"raw/X": Slot.holding(matrix, logs.features)},
        cells=contents.cells[["bulk_labels", "phase", "louvain"]],
        notes=["The counts were recovered from the log values that scanpy ships."],
    )
