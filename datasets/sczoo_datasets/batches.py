"""Say which batch each cell is of, from the columns that the user named."""

import numpy as np
import pandas as pd

from sczoo_datasets.errors import DatasetError
from sczoo_datasets.labels import listed_columns, means_none, require_column
from sczoo_datasets.spellings import are_barcodes

# So few batches are taken whatever their sizes, as in a small trial.
FEW_BATCHES = 10
FEWEST_CELLS_PER_BATCH = 5
# Wells and libraries may be called by their index sequences, of which a plate has this many.
MOST_INDEX_SEQUENCES = 384


def batch_columns(table: pd.DataFrame, wanted: str | None, pooled_by: str | None) -> list[str]:
    """A folder's samples are its batches, unless the user says otherwise."""
    if not wanted:
        return [pooled_by] if pooled_by else []
    if means_none(wanted, table.columns):
        return []
    names = listed_columns(table.columns, wanted)
    return list(dict.fromkeys(require_column(table, name, "batch") for name in names))


def combine(columns: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Each combination of the columns' values is a batch. Also returns notes."""
    is_blank = columns.to_numpy() == ""
    batches, *others = np.where(is_blank, "unknown", columns.to_numpy()).T
    for other in others:
        batches = batches + " + " + other
    if not (blank := int(is_blank.any(axis=1).sum())):
        return batches, []
    return batches, [f"{blank:,} cells have no value for the batch, and get 'unknown'."]


def refuse_names_of_cells(batches: np.ndarray, source: str) -> None:
    """Correcting for batches of a cell or two each would remove all that tells cells apart."""
    levels = pd.unique(batches).tolist()
    are_tiny = len(levels) > max(FEW_BATCHES, len(batches) / FEWEST_CELLS_PER_BATCH)
    if are_tiny or (len(levels) > MOST_INDEX_SEQUENCES and are_barcodes(levels)):
        raise DatasetError(
            f"--batch {source} has {len(levels):,} different values for {len(batches):,} cells, "
            f"such as '{levels[0]}', so it names or measures cells. Give the column that says "
            "which sample each cell is from."
        )
