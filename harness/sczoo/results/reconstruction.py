"""Reduce a method's reconstruction, which is too large to keep, to error sums for each gene."""

from pathlib import Path
from typing import Any, Literal

import h5py
import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError
from scipy import sparse

from sczoo.errors import InvalidOutputError, describe_invalid
from sczoo.results.outputs import MIB, load_matrix, plain_file
from sczoo_metrics.normalising import Normalised

COUNTS_PER_CELL = 10_000
NUMBERS_PER_BLOCK = 2**21


class _Description(BaseModel):
    """The entry `reconstruction` of `info.json`."""

    model_config = ConfigDict(extra="forbid", strict=True)

    scale: Literal["input", "log1p", "log1p-per-10k"]
    genes: list[NonNegativeInt] | None = None


def gene_errors(folder: Path, input_file: Path, info: dict[str, Any]) -> pd.DataFrame | None:
    """Compare `reconstruction.npy`, if the method wrote one, with the input.

    Returns a row for each reconstructed gene: its column in the input (`gene`), `squared_error`,
    and `squared_deviation` about the gene's own mean, both summed over the cells.
    """
    path = folder / "reconstruction.npy"
    with h5py.File(input_file, locking=False) as file:
        n_cells, n_genes = map(int, file["X"].attrs["shape"])
        if not plain_file(path, MIB + 8 * n_cells * n_genes):
            return None
        scale, genes = _describe(info, n_genes)
        if (width := load_matrix(path, n_cells).shape[1]) != len(genes):
            raise InvalidOutputError(
                f"{path.name} has {width:,} columns, but info.json names {len(genes):,} genes."
            )
        error, total, squares = np.zeros((3, len(genes)))
        step = max(1, NUMBERS_PER_BLOCK // n_genes)
        for start in range(0, n_cells, step):
            rows = slice(start, min(start + step, n_cells))
            # Mapped anew for each block, so that the pages read so far do not stay in memory.
            rebuilt = load_matrix(path, n_cells)[rows]
            with np.errstate(all="ignore"):
                actual = _read_block(file["X"], rows, n_genes, scale)[:, genes]
                residual = actual - rebuilt
                error += np.einsum("ij,ij->j", residual, residual)
            total += actual.sum(axis=0)
            squares += np.einsum("ij,ij->j", actual, actual)
    if not np.isfinite(total).all():
        raise InvalidOutputError(f"info.json: the scale '{scale}' does not suit negative input.")
    if faulty := int((~np.isfinite(error)).sum()):
        raise InvalidOutputError(f"{path.name}: {faulty:,} genes hold NaN or infinity.")
    deviation = squares - total**2 / n_cells
    deviation[deviation < 1e-12 * squares] = 0
    return pd.DataFrame({"gene": genes, "squared_error": error, "squared_deviation": deviation})


def _describe(info: dict[str, Any], n_genes: int) -> tuple[str, np.ndarray]:
    try:
        described = _Description.model_validate(info.get("reconstruction", {}))
    except ValidationError as error:
        raise InvalidOutputError(
            "info.json must describe reconstruction.npy under 'reconstruction': "
            + describe_invalid(error)[:300]
        ) from error
    genes = range(n_genes) if described.genes is None else described.genes
    if not genes or max(genes) >= n_genes or len(set(genes)) < len(genes):
        raise InvalidOutputError(
            f"info.json: reconstruction.genes must be distinct columns from 0 to {n_genes - 1}."
        )
    return described.scale, np.array(genes)


def _read_block(matrix: h5py.Group, rows: slice, n_genes: int, scale: str) -> np.ndarray:
    starts = matrix["indptr"][rows.start : rows.stop + 1]
    span = slice(starts[0], starts[-1])
    arrays = matrix["data"][span], matrix["indices"][span], starts - starts[0]
    block = sparse.csr_array(arrays, shape=(len(starts) - 1, n_genes))
    if scale != "input":
        total = COUNTS_PER_CELL if scale == "log1p-per-10k" else None
        block = Normalised(block, "normalized", total).logs()
    return block.toarray().astype(np.float64)
