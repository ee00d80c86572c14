"""A prepared dataset."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sczoo_datasets.options import Values

KEPT = "kept:"
# A column of numbers with no more values than this, such as a day or a donor, names groups.
MOST_NUMBERED_GROUPS = 60


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """Cells in the order of the user's file, less those that preparation dropped.

    Attributes:
        name: what tables and reports call it.
        matrix: cells x genes, float32, with sorted indices and no stored zeros.
        cells: `name` (unique), `original_name`, `source_row` (its row in the file, before
            filtering), and where known `label` (missing for an unlabelled cell) and `batch`
            (only if the user named one or gave a folder of samples), and `kept:NAME` for each
            column that `keep` names. All but `source_row` are text.
        genes: `feature_name` and `ensembl_id`, empty strings where unknown.
        spatial: cells x 2 coordinates.
        values: what the numbers are.
        species: such as `human` or `mouse`, where known.
        content_hash: of the matrix alone, and so the same for the same cells in any format,
            even one that stores no names.
        record: what was found and decided, as plain JSON values. It always has `source` (a
            catalogue name or absolute path), `notes` (sentences to show the user) and
            `paper_dataset` (the scCluBench id if these are the paper's cells and genes, or None).
    """

    name: str
    matrix: sparse.csr_matrix
    cells: pd.DataFrame
    genes: pd.DataFrame
    spatial: np.ndarray | None
    values: Values
    species: str | None
    content_hash: str
    record: dict[str, Any]


def kept_columns(cells: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns that `keep` named, under the user's names. Amounts are numbers again."""
    columns = {}
    for name in cells.columns[cells.columns.str.startswith(KEPT)]:
        column, numbers = cells[name], pd.to_numeric(cells[name], errors="coerce")
        is_amount = numbers.count() == column.count() and numbers.nunique() > MOST_NUMBERED_GROUPS
        columns[name.removeprefix(KEPT)] = numbers if is_amount else column
    return columns
