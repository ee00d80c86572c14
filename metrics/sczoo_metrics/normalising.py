"""The one normalisation of expression values, made for the cells and genes that are asked for."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from sczoo_metrics.log_base import log_base

CELLS_PER_BLOCK = 4096
VALUES_PER_BLOCK = 3_000_000
Chosen = Sequence[int] | np.ndarray | slice


def sample_of(n_cells: int, most: int) -> np.ndarray:
    """The sorted rows of all cells, or of a seeded sample of `most`."""
    return np.sort(np.random.default_rng(0).permutation(n_cells)[:most])


def in_blocks(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, 1 + len(rows) // CELLS_PER_BLOCK)


class Normalised:
    """Cells x genes at equal depth. It holds the matrix as given, and no copy of it.

    Args:
        matrix: cells x genes, dense or sparse. It is not changed.
        values: `counts` are scaled to the median cell's total. `normalized` and `scaled` values
            stay as they are, and `log` values of base 2 or 10 become natural logarithms.
        total: scale counts and `normalized` values to this total instead.
    """

    def __init__(
        self, matrix: ArrayLike, values: str = "counts", total: float | None = None
    ) -> None:
        if values not in ("counts", "normalized", "log", "scaled"):
            raise ValueError(f"values must be counts, normalized, log or scaled; got {values!r}.")
        self.matrix = sparse.csr_array(matrix)
        if not self.matrix.has_canonical_format:
            self.matrix = self.matrix.copy()
            self.matrix.sum_duplicates()
        self.n_cells, self.n_genes = self.matrix.shape
        self.values, self._total = values, total
        self.is_scaled = values == "scaled"

    @cached_property
    def depths(self) -> np.ndarray:
        """Each cell's total count or, where the counts are lost, its number of detected genes."""
        return self._totals if self.values == "counts" else np.diff(self.matrix.indptr)

    @cached_property
    def base(self) -> float:
        """Of the logarithm that `log` values were given in."""
        return log_base(self.matrix) if self.values == "log" else math.e

    @cached_property
    def _totals(self) -> np.ndarray:
        blocks = (self.matrix[rows] for rows in in_blocks(np.arange(self.n_cells)))
        return np.concatenate([block @ np.ones(self.n_genes) for block in blocks])

    @cached_property
    def _size_factors(self) -> np.ndarray:
        return self._totals / (self._total or np.median(self._totals[self._totals > 0]))

    def levels(self, cells: Chosen = slice(None), genes: Chosen | None = None) -> sparse.csr_array:
        """The values before their logarithm, as float32."""
        block = self._block(cells, genes)
        if self.values == "log":
            np.expm1(block.data, out=block.data)
        return block

    def logs(self, cells: Chosen = slice(None), genes: Chosen | None = None) -> sparse.csr_array:
        """ln(1 + level), as float32. Scaled values stay as they are."""
        block = self._block(cells, genes)
        if self.values in ("counts", "normalized"):
            np.log1p(block.data, out=block.data)
        return block

    def _block(self, cells: Chosen, genes: Chosen | None) -> sparse.csr_array:
        is_whole = isinstance(cells, slice) and cells == slice(None)
        block = self.matrix if is_whole else self.matrix[cells]
        block = block if genes is None else block[:, genes]
        block = block.astype(np.float32, copy=is_whole)
        block.eliminate_zeros()
        if block.nnz and (self.values == "counts" or (self.values == "normalized" and self._total)):
            block.data /= np.repeat(self._size_factors[cells], np.diff(block.indptr))
        if self.base != math.e:
            block.data *= math.log(self.base)
        return block

    def gene_blocks(self) -> Iterator[sparse.csr_array]:
        """The `logs` of all genes in their order, some genes at a time."""
        step = math.ceil(self.n_genes / (1 + self.matrix.nnz // VALUES_PER_BLOCK))
        return (self.logs(genes=slice(at, at + step)) for at in range(0, self.n_genes, step))

    def most_variable(self, count: int, cells: np.ndarray | None = None) -> np.ndarray:
        """The sorted columns of the genes whose logs vary most among these cells, or among all."""
        cells = np.arange(self.n_cells) if cells is None else cells
        sums, squares = np.zeros((2, self.n_genes))
        for block in map(self.logs, in_blocks(cells)):
            sums += np.bincount(block.indices, block.data, self.n_genes)
            squares += np.bincount(block.indices, block.data**2, self.n_genes)
        return np.sort(np.argsort(sums**2 / len(cells) - squares, kind="stable")[:count])
