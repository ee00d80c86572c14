"""A prepared dataset, and the options that decide how a file is read."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from scipy import sparse

from sczoo_datasets.errors import DatasetError, unknown_name
from sczoo_datasets.quality import QualityOptions

Values = Literal["counts", "normalized", "log", "scaled"]
Orientation = Literal["cells-by-genes", "genes-by-cells"]
UnsharedGenes = Literal["zero", "drop"]
KEPT = "kept:"
# A column of numbers with no more values than this, such as a day or a donor, names groups.
MOST_NUMBERED_GROUPS = 60


@dataclass(frozen=True, kw_only=True)
class DataOptions(QualityOptions):
    """How to read a dataset. Whatever is left as None is worked out from the file.

    Attributes:
        labels: the column, or the file, with the true cell types; `none` for no labels.
        label_column: the column to take from a label file that has several.
        batch: the column that says which sample a cell is from, or several between commas, each
            combination of which is then a batch; `none` for no batch in a folder of samples.
        keep: further columns to carry to the report and the export, but never to a method.
        slot: the matrix to take from a file that has several, such as `layers/counts`.
        values: what the numbers are.
        orientation: whether the rows of a table are cells or genes.
        decimal: the decimal mark of a table.
        member: the file to take from an archive, or the object from an R file.
        unshared_genes: `zero` or `drop`, for the genes that only some samples of a folder list.
        species: such as `human` or `mouse`.
        max_cells: keep at most this many cells, drawn with a fixed seed after all filters.
    """

    labels: str | None = None
    label_column: str | None = None
    batch: str | None = None
    keep: str | tuple[str, ...] = ()
    slot: str | None = None
    values: Values | None = None
    orientation: Orientation | None = None
    decimal: Literal[".", ","] | None = None
    species: str | None = None
    member: str | None = None
    unshared_genes: UnsharedGenes | None = None
    max_cells: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        lists = [self.keep] if isinstance(self.keep, str) else self.keep
        names = (name.strip() for text in lists for name in text.split(","))
        object.__setattr__(self, "keep", tuple(dict.fromkeys(filter(None, names))))
        if self.max_cells is not None and self.max_cells < 2:
            raise DatasetError(f"--max-cells must be 2 or more, not {self.max_cells}.")
        for name, known in [
            ("values", get_args(Values)),
            ("orientation", get_args(Orientation)),
            ("decimal", (".", ",")),
            ("unshared_genes", get_args(UnsharedGenes)),
        ]:
            if (chosen := getattr(self, name)) not in (None, *known):
                raise DatasetError(unknown_name(f"choice of {name}", str(chosen), known))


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
