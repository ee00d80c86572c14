"""Check the arrays of a Zarr store, which gives a fill value for every chunk that it lacks.

Writers leave out the chunks that hold only that value, so a missing file alone proves nothing.
"""

import math

import numpy as np
import zarr
from scipy import sparse

from sczoo_datasets.errors import DatasetError
from sczoo_datasets.limits import check_stored

# Each chunk costs time to look for, even if it is not there.
ALWAYS_READ_CHUNKS = 5000
SMALLEST_CHUNK_BYTES = 16
# Zeros that fill a chunk by chance less often than this did not.
BY_CHANCE = 1e-3
PLACES = ("indices", "indptr")


def check_claims(node: zarr.Array | zarr.Group) -> None:
    """Refuse an element whose arrays declare far more than the store holds."""
    members = [node] if isinstance(node, zarr.Array) else dict(node.members(None)).values()
    arrays = [member for member in members if isinstance(member, zarr.Array)]
    stored = sum(array.nbytes_stored() for array in arrays)
    check_stored(node.name, sum(math.prod(a.shape) * a.dtype.itemsize for a in arrays), stored)
    chunks = sum(math.prod(array.cdata_shape) for array in arrays)
    if chunks > max(ALWAYS_READ_CHUNKS, stored / SMALLEST_CHUNK_BYTES):
        raise _lost(node.name, f"it claims {chunks:,} chunks, and holds few of them")


def check_chunks(group: zarr.Group, matrix: sparse.csr_matrix | sparse.csc_matrix) -> None:
    """Refuse a sparse matrix, as it was read from `group`, in which fill values replaced others."""
    # A lost chunk of indices or pointers puts one place in a row or column many times.
    if any(_blank_chunks(group, matrix, key) for key in PLACES) and not matrix.has_canonical_format:
        places = matrix.copy()
        places.sum_duplicates()
        if places.nnz < matrix.nnz:
            raise _lost(group.name, "a chunk of its indices is missing")
    blank = _blank_chunks(group, matrix, "data")
    if blank and not _are_stored_zeros(matrix, blank):
        raise _lost(group.name, f"its values from number {blank[0].start + 1:,} on are missing")


def _blank_chunks(group: zarr.Group, matrix: sparse.spmatrix, key: str) -> list[slice]:
    array, values = group[key], getattr(matrix, key)
    assert isinstance(array, zarr.Array)
    (size,) = array.chunks
    spans = (slice(start, min(start + size, len(values))) for start in range(0, len(values), size))
    return [span for span in spans if not values[span].any()]


def _are_stored_zeros(matrix: sparse.spmatrix, blank: list[slice]) -> bool:
    """Whether the blank chunks are zeros that the user set, of which other chunks have some too."""
    is_blank = np.zeros(matrix.nnz, dtype=bool)
    for span in blank:
        is_blank[span] = True
    is_zero = matrix.data == 0
    share = is_zero[~is_blank].mean() if not is_blank.all() else 0.0
    for span in blank:
        # Blanking whole cells or genes leaves zeros from the start of one to the end of another.
        first = matrix.indptr[np.searchsorted(matrix.indptr, span.start, "right") - 1]
        last = matrix.indptr[np.searchsorted(matrix.indptr, span.stop)]
        are_whole_rows = share > 0 and is_zero[first:last].all()
        if not are_whole_rows and share ** (span.stop - span.start) < BY_CHANCE:
            return False
    return True


def check_names(group: zarr.Group, names: np.ndarray) -> None:
    if (names == "").any():
        raise _lost(group.name, f"{(names == '').sum():,} of its names are missing")


def _lost(name: str, cause: str) -> DatasetError:
    return DatasetError(
        f"{name} has lost part of its files: {cause}. Copy or save the whole store again."
    )
