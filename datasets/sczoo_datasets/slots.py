"""Load the matrix that holds the counts, and make sure that it holds them for every sample."""

import numpy as np
import pandas as pd
from scipy import sparse

from sczoo_datasets.contents import Contents
from sczoo_datasets.errors import DatasetError
from sczoo_datasets.matrices import canonical
from sczoo_datasets.options import DataOptions
from sczoo_datasets.values import choose_slot, detect_values

# Fewer blank cells than this share are looked into only if they are a whole group.
MANY_BLANK = 0.02
PROBE_CELLS = 200


def load_slot(contents: Contents, options: DataOptions) -> tuple[str, sparse.csr_matrix, list[str]]:
    """The slot's name, its matrix, and a note if a likelier slot was passed over.

    Merging samples of which only some have a layer leaves that layer blank for the others.
    """
    name = choose_slot(contents, options)
    matrix = canonical(contents.slots[name].load())
    others = [other for other in contents.slots if other not in (name, *contents.on_request)]
    if options.slot is not None or not others:
        return name, matrix, []
    blank = _blank_cells(contents, name, matrix)
    if not _may_be_a_sample(blank, contents.cells):
        return name, matrix, []
    fuller = []
    for other in others:
        values = canonical(contents.slots[other].load())
        if _fills(contents, other, values, blank):
            fuller.append(other)
            if not _blank_cells(contents, other, values)[~blank].any() and _are_counts(values):
                note = f"Passed over {name}, which is empty for {blank.sum():,} cells of {other}."
                return other, values, [note]
    if fuller:
        raise DatasetError(
            f"The slot {name} is empty for {blank.sum():,} cells that have values in {fuller[0]}, "
            f"as after merging samples of which only some had it. Choose with --slot: {name} "
            f"leaves those cells out, and {fuller[0]} may not hold counts."
        )
    return name, matrix, []


def _are_counts(matrix: sparse.csr_matrix) -> bool:
    return matrix.data.min() >= 0 and detect_values(matrix) == "counts"


def _blank_cells(contents: Contents, name: str, matrix: sparse.csr_matrix) -> np.ndarray:
    """Which of the file's cells are absent from a slot, or all zero or NaN in it."""
    is_blank = np.diff(matrix.indptr) == 0
    is_blank[~is_blank] = np.isnan(matrix.data[matrix.indptr[:-1][~is_blank]])
    own = contents.slots[name].cells
    return is_blank if own is None else ~contents.cells.index.isin(own.index[~is_blank])


def _may_be_a_sample(blank: np.ndarray, cells: pd.DataFrame) -> bool:
    if len(blank) != len(cells) or blank.sum() < 2:
        return False
    if blank.mean() >= MANY_BLANK:
        return True
    groups = (cells[column].to_numpy() for column in cells)
    return any(0 < len({*of[blank]} - {*of[~blank]}) < blank.sum() / 2 for of in groups)


def _fills(contents: Contents, name: str, matrix: sparse.csr_matrix, blank: np.ndarray) -> bool:
    if matrix.shape[0] != len(blank) or _blank_cells(contents, name, matrix)[blank].mean() > 0.5:
        return False
    # Scaling gives cells with no counts values too, but the same ones.
    rows = matrix[np.flatnonzero(blank)[:PROBE_CELLS]]
    return (rows[1:] != rows[:-1]).nnz > 0
