"""Simulate counts of any shape and sparsity from a real dataset, with every gene expressed."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from scipy import optimize, sparse

from sczoo_datasets import prepare

SOURCE = "mouse-pancreas-1"
BLOCK_CELLS = 256


@dataclass(frozen=True)
class Shape:
    cells: int
    genes: int
    zeros: float
    clusters: int

    @property
    def name(self) -> str:
        return f"simulated-{self.cells}x{self.genes}"


def _profiles(n_genes: int, rng: np.random.Generator) -> np.ndarray:
    """Each real cell's counts, averaged with its type's, for genes drawn from the real ones."""
    real = prepare(SOURCE)
    counts, types = real.matrix.toarray(), real.cells["label"].to_numpy()
    for name in set(types):
        counts[types == name] += counts[types == name].mean(axis=0)
    return counts[:, rng.choice(np.flatnonzero(counts.any(axis=0)), n_genes)]


def simulate(shape: Shape) -> sparse.csr_matrix:
    """Draw Poisson counts around the profiles, at the depth that leaves the wanted zeros."""
    rng = np.random.default_rng(0)
    profiles = _profiles(shape.genes, rng)
    origins = rng.integers(len(profiles), size=shape.cells)

    def surplus_of_zeros(depth: float) -> float:
        return np.exp(-depth * profiles).mean(axis=1)[origins].mean() - shape.zeros

    profiles *= optimize.brentq(surplus_of_zeros, 1e-3, 1e2, rtol=1e-4)
    blocks = np.split(origins, range(BLOCK_CELLS, shape.cells, BLOCK_CELLS))
    counts = sparse.vstack([sparse.csr_matrix(rng.poisson(profiles[b]), dtype="f") for b in blocks])
    silent = np.flatnonzero(counts.getnnz(axis=0) == 0)
    cells = rng.integers(shape.cells, size=len(silent))
    return counts + sparse.csr_matrix((np.ones(len(silent), "f"), (cells, silent)), counts.shape)


def simulated_file(shape: Shape, folder: Path) -> Path:
    """Return an h5ad file of this shape, which is written only once."""
    path = folder / f"{shape.name}.h5ad"
    if not path.exists():
        counts, partial = simulate(shape), path.with_suffix(".partial")
        folder.mkdir(parents=True, exist_ok=True)
        with h5py.File(partial, "w") as file:
            for part in ("data", "indices", "indptr"):
                file[f"X/{part}"] = getattr(counts, part)
            file["X"].attrs.update({"encoding-type": "csr_matrix", "shape": counts.shape})
            file["obs/_index"] = np.char.add(b"cell-", np.arange(shape.cells).astype("S"))
            file["var/_index"] = np.char.add(b"gene-", np.arange(shape.genes).astype("S"))
        partial.rename(path)
    return path
