"""The small real dataset that comes inside scanpy."""

import numpy as np
from scipy import sparse

from sczoo_datasets.contents import Contents, Slot, annotations

CELL_COLUMNS = ("bulk_labels", "phase", "louvain")


def read_embedded() -> Contents:
    """Recover the counts from log1p(counts / n_counts * 10,000), which is what scanpy holds."""
    # scanpy takes seconds to import.
    import scanpy

    data = scanpy.datasets.pbmc68k_reduced()
    matrix = sparse.csr_matrix(data.raw.X)
    totals = data.obs["n_counts"].to_numpy(dtype=np.float64)
    scale = np.repeat(totals, np.diff(matrix.indptr)) / 1e4
    matrix.data = np.rint(np.expm1(matrix.data.astype(np.float64)) * scale).astype(np.float32)
    return Contents(
        format="h5ad",
        slots={"raw/X": Slot.holding(matrix, annotations(data.raw.var_names, {}))},
        cells=annotations(data.obs_names, {name: data.obs[name] for name in CELL_COLUMNS}),
        notes=["The counts were recovered from the log values that scanpy ships."],
    )
