"""Scanpy's usual steps from counts to scaled variable genes, sparse until the last one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from _kit.contract import Run, not_applicable


def expressed_counts(run: Run, *, round_up: bool = False) -> sparse.csr_matrix:
    """Read the counts as float32, without stored zeros or genes that no cell expresses."""
    counts = run.matrix().astype(np.float32, copy=False)
    counts.eliminate_zeros()
    if round_up:
        np.ceil(counts.data, out=counts.data)
    expressed = np.zeros(counts.shape[1], dtype=bool)
    expressed[counts.indices] = True
    if counts.shape[0] < 2 or expressed.sum() < 2:
        not_applicable("This method needs at least two cells and two expressed genes.")
    return counts if expressed.all() else counts[:, expressed]


def size_factors(counts: sparse.csr_matrix, target: float | None = None) -> np.ndarray:
    """Return each cell's total over `target` (by default the median total); 1 if it is empty."""
    totals = counts @ np.ones(counts.shape[1])
    target = target or np.median(totals[totals > 0])
    return np.where(totals > 0, totals / target, 1).astype(np.float32)


def _with_values(matrix: sparse.csr_matrix, values: np.ndarray) -> sparse.csr_matrix:
    return sparse.csr_matrix((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def normalised(counts: sparse.csr_matrix, factors: np.ndarray) -> sparse.csr_matrix:
    """Divide each cell by its factor. The result shares its index arrays with `counts`."""
    return _with_values(counts, counts.data / np.repeat(factors, np.diff(counts.indptr)))


def log_normalised(counts: sparse.csr_matrix, factors: np.ndarray) -> sparse.csr_matrix:
    result = normalised(counts, factors)
    np.log1p(result.data, out=result.data)
    return result


def gene_moments(matrix: sparse.csr_matrix, ddof: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Return each gene's mean and variance; that of a constant gene is exactly 0."""
    n_cells = matrix.shape[0]
    ones = np.ones(n_cells)
    values = _with_values(matrix, matrix.data.astype(np.float64))
    mean = ones @ values / n_cells
    np.square(values.data, out=values.data)
    variance = ones @ values / n_cells - mean**2
    variance[variance < 1e-10 * mean**2] = 0
    return mean, variance * n_cells / (n_cells - ddof)


def variable_genes(normalised_counts: sparse.csr_matrix, n_genes: int) -> np.ndarray:
    """Return the sorted columns of the `n_genes` best genes by Scanpy's `seurat` flavour.

    The input is not logged. Ties go to the earlier gene, so never more than `n_genes` come back.
    """
    mean, variance = gene_moments(normalised_counts)
    dispersion = pd.Series(np.log(np.where(variance > 0, variance, np.nan) / mean))
    bins = dispersion.groupby(pd.cut(np.log1p(mean), 20, labels=False))
    score = (dispersion - bins.transform("mean")) / bins.transform("std")
    score[(bins.transform("count") == 1) & dispersion.notna()] = 1
    return np.sort(np.argsort(-score.to_numpy(), kind="stable")[:n_genes])


def gene_scaling(matrix: sparse.csr_matrix, ddof: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Return each gene's mean and standard deviation, which is 1 for a constant gene."""
    mean, variance = gene_moments(matrix, ddof)
    deviation = np.sqrt(np.where(variance > 0, variance, 1))
    return mean.astype(np.float32), deviation.astype(np.float32)


def scaled(matrix: sparse.csr_matrix, ddof: int = 1) -> np.ndarray:
    """Return dense z-scores, in which all zeros of a gene have the very same value."""
    mean, deviation = gene_scaling(matrix, ddof)
    dense = matrix.toarray()
    dense -= mean
    dense /= deviation
    return dense


@dataclass(frozen=True)
class Prepared:
    """The chosen genes' counts and log-normalised values, and size factors over all genes."""

    counts: sparse.csr_matrix
    log: sparse.csr_matrix
    size_factors: np.ndarray


def prepare(run: Run, n_genes: int | None = None, *, round_up: bool = False) -> Prepared:
    """Normalise to the median total, and keep `n_genes` variable genes or all expressed ones."""
    counts = expressed_counts(run, round_up=round_up)
    factors = size_factors(counts)
    if n_genes is not None and n_genes < counts.shape[1]:
        counts = counts[:, variable_genes(normalised(counts, factors), n_genes)]
    run.info["genes"] = counts.shape[1]
    return Prepared(counts, log_normalised(counts, factors), factors)
