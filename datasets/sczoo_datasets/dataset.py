"""A prepared dataset, and the options that decide how a file is read."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

Values = Literal["counts", "normalized", "log", "scaled"]


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    labels: str | None = None
    batch: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """Cells in the order of the user's file, less those that preparation dropped.

    Attributes:
        matrix: cells x genes, float32, with sorted indices and no stored zeros.
        cells: `name` (unique), `original_name`, `source_row` (its row in the file, before
            filtering), and where known `label` (missing for an unlabelled cell) and `batch`
            (only if the user named one or gave a folder of samples). All but `source_row` are text.
        genes: `feature_name` and `ensembl_id`, empty strings where unknown.
        spatial: cells x 2 coordinates.
        content_hash: the same for the same cells in any format; labels do not enter it.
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
