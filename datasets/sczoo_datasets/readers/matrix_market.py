"""A Matrix Market file and the lists of names beside it, from whichever pipeline."""

import re
import shutil
import tempfile
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io
from scipy import sparse

from sczoo_datasets.contents import Contents, Slot
from sczoo_datasets.errors import DatasetError
from sczoo_datasets.limits import check_shape
from sczoo_datasets.names import without_packing
from sczoo_datasets.options import DataOptions, Orientation
from sczoo_datasets.orientation import look_like_cells, name_genes
from sczoo_datasets.readers.name_lists import NameList, Role, choose_list, lists_beside
from sczoo_datasets.streams import open_bytes

USUAL_LISTS: dict[Role, str] = {"cells": "barcodes.tsv", "genes": "features.tsv"}
SHORTEST_ENTRY_BYTES = 2
LONGEST_BANNER_BYTES = 1024
# Parse, alevin and kallisto put cells in the rows. That matters only if the matrix is square.
CELLS_IN_ROWS = re.compile(r"count_matrix\.mtx|DGE\.mtx|quants_mat\.mtx|cells_x_genes.*")
# alevin-fry lists each gene three times: spliced, unspliced and ambiguous.
SPLICE_SUFFIXES = ("", "-U", "-A")


def read_matrix_market(path: Path, options: DataOptions) -> Contents:
    with tempfile.TemporaryDirectory(prefix="sczoo-") as scratch:
        plain = _as_real(path, Path(scratch) / "matrix.mtx")
        height, width, entries = scipy.io.mminfo(plain)[:3]
        check_shape(max(height, width), min(height, width))
        if entries * SHORTEST_ENTRY_BYTES > plain.stat().st_size:
            raise DatasetError(
                f"Its header claims {entries:,} values, more than it can hold. "
                "It is truncated or corrupt."
            )
        cell_list, gene_list = _find_lists(path, (height, width))
        orientation = _orientation(path, (height, width), cell_list, gene_list, options)
        matrix = scipy.io.mmread(plain, spmatrix=False)
    matrix = matrix.T if orientation == "genes-by-cells" else matrix
    cells = cell_list.table(matrix.shape[0], "cells")
    features = gene_list.table(matrix.shape[1], "genes")
    notes = []
    lists = [cell_list.path, gene_list.path]
    prefix = without_packing(path.name).removesuffix("matrix.mtx")
    if not all(re.match(rf"{re.escape(prefix)}(barcodes|features|genes)\.", p.name) for p in lists):
        notes.append(
            f"Took the cells' names from {lists[0].name} and the genes' from {lists[1].name}."
        )
    if (genes := _spliced_genes(features.index)) is not None:
        stacked = sparse.vstack([sparse.identity(len(genes))] * len(SPLICE_SUFFIXES))
        matrix, features = matrix @ stacked, features.iloc[: len(genes)]
        notes.append("Summed each gene's spliced, unspliced and ambiguous counts.")
    return Contents(
        format="10x folder" if not notes else "Matrix Market folder",
        slots={"matrix": Slot.holding(matrix, features)},
        cells=cells,
        orientation=orientation,
        notes=notes,
        companions=tuple(lists),
    )


def _as_real(path: Path, target: Path) -> Path:
    """SciPy refuses STARsolo's word `float`, and cuts the fractions off a file of `integer`s."""
    with open_bytes(path) as stream, target.open("wb") as file:
        banner = stream.readline(LONGEST_BANNER_BYTES)
        file.write(re.sub(rb"(?i)\b(integer|float|double)\b", b"real", banner))
        shutil.copyfileobj(stream, file, 2**20)
    return target


def _find_lists(path: Path, shape: tuple[int, int]) -> tuple[NameList, NameList]:
    beside = lists_beside(path)
    found: dict[Role, NameList] = {}
    for distance, group in groupby(beside, key=lambda item: item[0]):
        _add_lists(found, [listed for _, listed in group], shape, are_own=distance == 0)
    for role, usual in USUAL_LISTS.items():
        # One that does not fit is named in the message on the sizes.
        unfitting = next((listed for _, listed in beside if listed.role == role), None)
        if (chosen := found.get(role, unfitting)) is None:
            name = without_packing(path.name)
            prefix = name.removesuffix("matrix.mtx") if name.endswith("matrix.mtx") else ""
            raise DatasetError(
                f"It needs {prefix}{usual} beside it, gzipped or not, with the names of its {role}."
            )
        found[role] = chosen
    return found["cells"], found["genes"]


def _add_lists(
    found: dict[Role, NameList], lists: list[NameList], shape: tuple[int, int], *, are_own: bool
) -> None:
    """The matrix's own list is taken even if it does not fit: no other may stand in for it."""
    for role in USUAL_LISTS.keys() - found.keys():
        if named := [listed for listed in lists if listed.role == role]:
            chosen = choose_list(named, shape, are_own=are_own)
            if are_own or any(map(chosen.fits, shape)):
                found[role] = chosen
    if len(found) == len(USUAL_LISTS):
        return
    # Names such as rows.txt say nothing, so the lengths and contents must.
    left = [one for one in lists if one.role is None and any(map(one.fits, shape))]
    for role, is_of_role in zip(USUAL_LISTS, (_lists_cells, _lists_genes), strict=True):
        if role not in found and (alike := list(filter(is_of_role, left))):
            found[role] = choose_list(alike, shape, are_own=False)
    left = [listed for listed in left if listed not in found.values()]
    if len(found) == 1 and len(left) == 1:
        found["genes" if "cells" in found else "cells"] = left[0]


def _lists_cells(listed: NameList) -> bool:
    return look_like_cells(row[0] for row in listed.rows)


def _lists_genes(listed: NameList) -> bool:
    return any(name_genes(row[side] for row in listed.rows) for side in (0, -1))


def _orientation(
    path: Path,
    shape: tuple[int, int],
    cells: NameList,
    genes: NameList,
    options: DataOptions,
) -> Orientation:
    height, width = shape
    fitting: list[Orientation] = []
    if genes.fits(height) and cells.fits(width):
        fitting.append("genes-by-cells")
    if cells.fits(height) and genes.fits(width):
        fitting.append("cells-by-genes")
    if not fitting:
        raise DatasetError(
            f"The matrix is {height:,} x {width:,}, but the files beside it name {genes.size:,} "
            f"features and {cells.size:,} barcodes ({genes.path.name} and {cells.path.name}). "
            "They are of another sample, are truncated, or have a header of unusual words."
        )
    if options.orientation in fitting:
        return options.orientation
    has_cell_rows = CELLS_IN_ROWS.search(path.name) or re.search(
        r"[._]rows|rownames", cells.path.name
    )
    return fitting[-1] if has_cell_rows else fitting[0]


def _spliced_genes(names: pd.Index) -> pd.Index | None:
    genes = names[: len(names) // len(SPLICE_SUFFIXES)]
    expected = np.concatenate([genes + suffix for suffix in SPLICE_SUFFIXES])
    return genes if len(genes) and np.array_equal(expected, names) else None
