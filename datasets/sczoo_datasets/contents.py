"""What a reader finds in a file, before anything is chosen from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sczoo_datasets.errors import DatasetError
from sczoo_datasets.names import unquoted
from sczoo_datasets.options import Orientation

PEEK_VALUES = 200_000
PEEK_PLACES = 4
MAX_NUMERIC_LEVELS = 1000


@dataclass(frozen=True)
class Slot:
    """One matrix of a file. `load` gives cells x features; `peek` gives some of its values."""

    load: Callable[[], sparse.csr_matrix]
    peek: Callable[[], np.ndarray]
    features: pd.DataFrame
    # Set when a matrix covers other cells than the file's main table.
    cells: pd.DataFrame | None = None
    spatial: np.ndarray | None = None

    @classmethod
    def holding(cls, matrix: Any, features: pd.DataFrame) -> "Slot":
        return cls(
            lambda: sparse.csr_matrix(matrix, dtype=np.float32),
            lambda: spread(matrix.data if sparse.issparse(matrix) else matrix.ravel(order="K")),
            features,
        )


@dataclass(frozen=True, kw_only=True)
class Contents:
    """`slots` come in order of preference; those in `on_request` are seldom the whole counts."""

    format: str
    slots: dict[str, Slot]
    cells: pd.DataFrame
    on_request: frozenset[str] = frozenset()
    orientation: Orientation = "cells-by-genes"
    spatial: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    # The files that were read along with it.
    companions: tuple[Path, ...] = ()


def spread(values: np.ndarray) -> np.ndarray:
    return values[:: 1 + len(values) // PEEK_VALUES]


def peek_at(array: Any) -> np.ndarray:
    """Some values of an array that may lie on disk, from a few runs of its rows."""
    height = max(1, PEEK_VALUES // PEEK_PLACES // max(1, int(np.prod(array.shape[1:]))))
    starts = np.unique(np.linspace(0, array.shape[0], PEEK_PLACES, endpoint=False, dtype=int))
    return np.concatenate([np.asarray(array[start : start + height]).ravel() for start in starts])


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def as_text(values: Any) -> np.ndarray:
    """Names, categories or codes as strings; a missing value becomes an empty one."""
    codes, levels = pd.factorize(values)
    return np.array([*map(_text, levels), ""], dtype=object)[codes]


def annotations(names: Any, columns: Mapping[str, Any], size: int = 0) -> pd.DataFrame:
    """A table of text about cells or features. `size` counts the rows that have no names."""
    index = np.full(size, "", dtype=object) if names is None else unquoted(as_text(names))
    table = {}
    for name, values in columns.items():
        if len(values) != len(index):
            raise DatasetError(
                f"The column '{name}' has {len(values):,} rows where {len(index):,} are expected."
            )
        is_measure = values.dtype.kind == "f" and len(pd.unique(values)) > MAX_NUMERIC_LEVELS
        if not is_measure:
            table[str(name)] = as_text(values)
    return pd.DataFrame(table, index=pd.Index(index, dtype=object), dtype=object)
