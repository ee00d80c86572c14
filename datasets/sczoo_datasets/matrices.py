"""Build, check and hash sparse matrices without copying them more than once."""

import hashlib
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from sczoo_datasets.errors import DatasetError
from sczoo_datasets.limits import check_shape

BLOCK_VALUES = 2**22


def check_pointers(indptr: np.ndarray, n_major: int, n_values: int) -> None:
    if len(indptr) != n_major + 1:
        raise DatasetError(
            f"The matrix is corrupt: its shape claims {n_major:,} rows or columns, "
            f"but it stores {max(len(indptr) - 1, 0):,}."
        )
    if indptr[0] != 0 or indptr[-1] != n_values or (indptr[1:] < indptr[:-1]).any():
        raise DatasetError(
            "The matrix is corrupt: its index pointer does not rise from 0 to the number of "
            "values. That happens when more than 2^31 - 1 values are saved with 32-bit indices. "
            "Save it again from its source."
        )


def from_compressed(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    shape: tuple[int, int],
    *,
    by_row: bool,
) -> sparse.csr_matrix | sparse.csc_matrix:
    """Check the arrays first: SciPy's compiled code trusts them, and crashes on bad ones."""
    n_major, n_minor = shape if by_row else shape[::-1]
    check_pointers(indptr, n_major, len(data))
    if len(indices) != len(data) or (
        len(indices) and not 0 <= indices.min() <= indices.max() < n_minor
    ):
        raise DatasetError("The matrix is corrupt: its indices do not fit its values and shape.")
    build = sparse.csr_matrix if by_row else sparse.csc_matrix
    return build((data.astype(np.float32, copy=False), indices, indptr), shape=shape)


def from_blocks(blocks: Iterable[np.ndarray], width: int) -> sparse.csr_matrix:
    parts = [sparse.csr_matrix(block, dtype=np.float32) for block in blocks]
    return sparse.vstack(parts, format="csr") if parts else sparse.csr_matrix((0, width))


def canonical(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    check_shape(*matrix.shape)
    if not (matrix.data.flags.writeable and matrix.indices.flags.writeable):
        matrix = matrix.copy()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def keep_rows(matrix: sparse.csr_matrix, keep: np.ndarray) -> sparse.csr_matrix:
    if np.diff(matrix.indptr)[~keep].any():
        return matrix[keep]
    # Only empty rows go, so the values stay where they are.
    indptr = np.append(matrix.indptr[:-1][keep], matrix.indptr[-1])
    shape = (len(indptr) - 1, matrix.shape[1])
    return sparse.csr_matrix((matrix.data, matrix.indices, indptr), shape=shape)


def hash_matrix(matrix: sparse.csr_matrix) -> str:
    """Stored results are filed under this hash, so its recipe must never change."""
    digest = hashlib.sha256(np.array(matrix.shape, dtype="<i8").tobytes())
    for array, dtype in [(matrix.indptr, "<i8"), (matrix.indices, "<i4"), (matrix.data, "<f4")]:
        for start in range(0, len(array), BLOCK_VALUES):
            digest.update(np.ascontiguousarray(array[start : start + BLOCK_VALUES], dtype).data)
    return digest.hexdigest()
