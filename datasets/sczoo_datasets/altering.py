"""Make harder or larger datasets from a labelled one, by fixed seeds.

NumPy never changes the streams of RandomState, so the same cells are made years later.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from sczoo_datasets.dataset import Dataset
from sczoo_datasets.errors import DatasetError, unknown_name
from sczoo_datasets.matrices import canonical, from_blocks, hash_matrix

SEED = 0
# The variance of a gene's rate between cells of one type, over its squared mean.
DISPERSION = 0.1
CELLS_PER_BLOCK = 500


def one_type(dataset: Dataset, name: str) -> Dataset:
    return _with_cells(dataset, _is_of_type(dataset, name))


def rare_type(dataset: Dataset, name: str, share: float) -> Dataset:
    """Drop cells of one type at random, until it is this share of all that are left."""
    is_rare = _is_of_type(dataset, name)
    count = round(share / (1 - share) * (~is_rare).sum())
    if not 0 < count <= is_rare.sum():
        raise DatasetError(f"{dataset.name} cannot be thinned to {share:.1%} of {name}.")
    kept = ~is_rare
    kept[np.random.RandomState(SEED).permutation(np.flatnonzero(is_rare))[:count]] = True
    return _with_cells(dataset, kept)


def shallower(dataset: Dataset, share: float) -> Dataset:
    """Keep each counted molecule with this probability."""
    matrix = dataset.matrix.copy()
    matrix.data[:] = np.random.RandomState(SEED).binomial(np.rint(matrix.data).astype(int), share)
    return _with_matrix(dataset, matrix, dataset.cells)


def simulated(dataset: Dataset, n_cells: int) -> Dataset:
    """Each cell has a random real cell's type and depth, and negative binomial counts.

    The genes have their shares of that type's counts, so a type has no structure within it.
    """
    random = np.random.RandomState(SEED)
    codes, types = pd.factorize(dataset.cells["label"])
    counts = dataset.matrix.astype(np.float64)
    totals = np.vstack(
        [np.asarray(counts[codes == code].sum(axis=0)) for code in range(len(types))]
    )
    shares, depths = totals / totals.sum(axis=1, keepdims=True), counts @ np.ones(counts.shape[1])
    origins = random.choice(np.flatnonzero(codes >= 0), n_cells)

    def draw(rows: np.ndarray) -> np.ndarray:
        means = depths[rows, None] * shares[codes[rows]]
        return random.poisson(means * random.gamma(1 / DISPERSION, DISPERSION, means.shape))

    blocks = np.split(origins, range(CELLS_PER_BLOCK, n_cells, CELLS_PER_BLOCK))
    names = [f"cell-{row + 1}" for row in range(n_cells)]
    cells = pd.DataFrame({"name": names, "original_name": names, "source_row": range(n_cells)})
    cells["label"] = dataset.cells["label"].to_numpy()[origins]
    return _with_matrix(dataset, from_blocks(map(draw, blocks), counts.shape[1]), cells)


def _is_of_type(dataset: Dataset, name: str) -> np.ndarray:
    labels = dataset.cells["label"]
    if name not in set(labels):
        raise DatasetError(f"{dataset.name}: {unknown_name('type', name, set(labels.dropna()))}")
    return labels.isin([name]).to_numpy()


def _with_cells(dataset: Dataset, kept: np.ndarray) -> Dataset:
    return _with_matrix(dataset, dataset.matrix[kept], dataset.cells[kept])


def _with_matrix(dataset: Dataset, matrix: sparse.csr_matrix, cells: pd.DataFrame) -> Dataset:
    """Empty cells go, as in any prepared dataset. So do coordinates, which no longer fit."""
    is_cell = np.diff(canonical(matrix).indptr) > 0
    matrix = matrix[is_cell]
    return replace(
        dataset,
        matrix=matrix,
        cells=cells[is_cell].reset_index(drop=True),
        spatial=None,
        content_hash=hash_matrix(matrix),
        record=dataset.record | {"paper_dataset": None},
    )
