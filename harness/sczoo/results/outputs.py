"""Check what a method left in `/output`, trusting none of it, and store it in one form."""

import json
import stat
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sczoo.contract import MAIN_LABELLING
from sczoo.errors import InvalidOutputError

MISSING_LABELS = {"", "NA", "NaN", "nan", "<NA>", "None", "NULL", "null"}
MIB = 2**20
LABEL_BYTES_PER_CELL = 4096
CSV_BYTES_PER_NUMBER = 32
# An embedding may be as wide as the data, or as a large model's hidden layer.
WIDEST_MODEL = 8192


@dataclass(frozen=True)
class Output:
    """A run's result in staged order.

    Attributes:
        labels: one text column per labelling, `cluster` first, indexed by cell.
        cell_values: further values for each cell, such as a derived run's confidence.
        gene_errors: per-gene sums of a reconstruction's errors.
    """

    labels: pd.DataFrame
    embedding: np.ndarray | None = None
    info: dict[str, Any] = field(default_factory=dict)
    cell_values: pd.DataFrame | None = None
    gene_errors: pd.DataFrame | None = None

    def save(self, folder: Path) -> None:
        self.labels.to_csv(folder / "labels.csv", index_label="cell")
        (folder / "info.json").write_text(json.dumps(self.info, indent=1))
        if self.embedding is not None:
            np.save(folder / "embedding.npy", np.asarray(self.embedding, dtype=np.float32))
        if self.cell_values is not None:
            self.cell_values.to_parquet(folder / "cell_values.parquet")
        if self.gene_errors is not None:
            self.gene_errors.to_parquet(folder / "gene_errors.parquet")


def plain_file(path: Path, max_bytes: int) -> bool:
    """Whether the file exists; anything but a plain file within the limit is refused."""
    try:
        status = path.lstat()
    except FileNotFoundError:
        return False
    if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
        raise InvalidOutputError(f"{path.name} is a link or special file, not a plain file.")
    if status.st_size > max_bytes:
        raise InvalidOutputError(
            f"{path.name} has {status.st_size:,} bytes; the limit for this data is {max_bytes:,}."
        )
    path.chmod(0o600)
    return True


def read_info(folder: Path) -> dict[str, Any]:
    path = folder / "info.json"
    if not plain_file(path, 4 * MIB):
        return {}
    try:
        info = json.loads(path.read_bytes(), parse_constant=lambda _: None)
    except (ValueError, RecursionError) as error:
        raise InvalidOutputError(f"info.json is not valid JSON: {error}") from error
    if info == []:  # How R writes an empty list.
        return {}
    if not isinstance(info, dict):
        raise InvalidOutputError("info.json must hold one JSON object.")
    return info


def read_output(
    folder: Path, cells: pd.Index, n_genes: int, training_labels: Collection[str] = ()
) -> Output:
    """Read and check the output. A training label is a label even if it is spelt `NA`."""
    missing = MISSING_LABELS.difference(training_labels)
    labels = _read_labels(folder, cells, missing)
    return Output(labels, _read_embedding(folder, cells, n_genes), read_info(folder))


def _read_labels(folder: Path, cells: pd.Index, missing: set[str]) -> pd.DataFrame:
    path = folder / "labels.csv"
    if not plain_file(path, MIB + LABEL_BYTES_PER_CELL * len(cells)):
        written = ", ".join(sorted(entry.name for entry in folder.iterdir())[:10]) or "nothing"
        raise InvalidOutputError(f"The method wrote no labels.csv. It wrote: {written}.")
    table = _read_by_cell(path, cells, dtype=str, keep_default_na=False).fillna("")
    if MAIN_LABELLING not in table:
        raise InvalidOutputError(
            f"labels.csv has no column '{MAIN_LABELLING}'; its header must start with cell,cluster."
        )
    for name, column in table.items():
        if unlabelled := int(column.str.strip().isin(missing).sum()):
            raise InvalidOutputError(
                f"labels.csv: {unlabelled:,} of {len(cells):,} cells have no label in '{name}'."
            )
    return table[[MAIN_LABELLING, *table.columns.drop(MAIN_LABELLING)]]


def _read_by_cell(path: Path, cells: pd.Index, **options: Any) -> pd.DataFrame:
    try:
        table = pd.read_csv(path, encoding="utf-8-sig", compression=None, **options)
    except ValueError as error:
        raise InvalidOutputError(f"{path.name} is not a comma-separated table: {error}") from error
    if "cell" not in table:
        header = ",".join(map(str, table.columns))[:100]
        raise InvalidOutputError(f"{path.name} has no column 'cell'. Its header is: {header}")
    # R's write.csv and pandas add row numbers under an empty header unless told not to.
    table = table.drop(columns="Unnamed: 0", errors="ignore").set_index("cell")
    faults = {
        "missing": cells.difference(table.index, sort=False),
        "unknown": table.index.difference(cells, sort=False),
        "repeated": table.index[table.index.duplicated()],
    }
    found = [
        f"{len(n):,} {fault} (first: {str(n[0])[:40]})" for fault, n in faults.items() if len(n)
    ]
    if found:
        raise InvalidOutputError(
            f"{path.name} must list each of the {len(cells):,} cells once: {', '.join(found)}."
        )
    return table.reindex(cells)


def load_matrix(path: Path, n_cells: int) -> np.ndarray:
    """Map an untrusted `.npy` of one row of numbers per cell."""
    try:
        matrix = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OSError, OverflowError) as error:
        raise InvalidOutputError(f"{path.name} is not a NumPy array of numbers: {error}") from error
    if matrix.dtype.kind not in "fiu" or matrix.ndim != 2 or len(matrix) != n_cells:
        raise InvalidOutputError(
            f"{path.name} must hold {n_cells:,} rows of numbers, "
            f"but is {matrix.dtype} of shape {matrix.shape}."
        )
    return matrix


def _read_embedding(folder: Path, cells: pd.Index, n_genes: int) -> np.ndarray | None:
    most_numbers = len(cells) * max(n_genes, WIDEST_MODEL)
    if plain_file(path := folder / "embedding.npy", MIB + 8 * most_numbers):
        values = load_matrix(path, len(cells))
    elif plain_file(path := folder / "embedding.csv", MIB + CSV_BYTES_PER_NUMBER * most_numbers):
        table = _read_by_cell(path, cells, dtype={"cell": str})
        values = table.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=np.float64)
    else:
        return None
    return as_embedding(values, cells, lambda fault: InvalidOutputError(f"{path.name}: {fault}"))


def as_embedding(
    values: np.ndarray, cells: pd.Index | np.ndarray, refusal: Callable[[str], Exception]
) -> np.ndarray:
    """The values as they are stored, if each is a finite number."""
    with np.errstate(over="ignore"):
        embedding = np.array(values, dtype=np.float32)
    if embedding.shape[1] == 0:
        raise refusal("The embedding has no dimensions.")
    if len(faulty := np.flatnonzero(~np.isfinite(embedding).all(axis=1))):
        dimension = np.isfinite(embedding[faulty[0]]).argmin() + 1
        raise refusal(
            f"{len(faulty):,} of {len(cells):,} cells hold an empty value, NaN, infinity or text, "
            f"such as '{cells[faulty[0]]}' in dimension {dimension}."
        )
    return embedding
