"""Walk a parsed R file, converting only the parts that are asked for."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import CharFlags, RObject, RObjectType, parse_data
from scipy import sparse

from sczoo_datasets.contents import annotations
from sczoo_datasets.errors import DatasetError
from sczoo_datasets.limits import MAX_R_BYTES, check_shape
from sczoo_datasets.matrices import from_compressed
from sczoo_datasets.streams import open_bytes

NUMBERS = {RObjectType.INT, RObjectType.REAL}
SPARSE_CLASSES = {"dgCMatrix", "dgRMatrix", "dgTMatrix"}
SAVE_COUNTS = "In R, save the count matrix alone with saveRDS(), and give the labels in --labels."


def parse_r_file(path: Path) -> "RValue":
    with open_bytes(path, MAX_R_BYTES) as stream:
        data = stream.read()
    try:
        with warnings.catch_warnings(action="ignore"):
            return RValue(parse_data(data).object)
    except (NotImplementedError, KeyError, RecursionError) as error:
        raise DatasetError(
            f"It holds an R value that cannot be read ({error}). {SAVE_COUNTS}"
        ) from error
    except (AssertionError, IndexError) as error:
        raise EOFError("the R object ends early") from error


def _resolve(node: RObject | None) -> RObject | None:
    return node and (node.referenced_object or node)


def _text(node: RObject) -> str:
    encoding = "latin-1" if node.info.gp & CharFlags.LATIN1 else "utf-8"
    return (node.value or b"").decode(encoding, errors="replace")


def _pairs(node: RObject | None) -> dict[str, "RValue"]:
    pairs = {}
    while node is not None and node.info.type == RObjectType.LIST:
        if tag := _resolve(node.tag):
            pairs[_text(tag.value)] = RValue(_resolve(node.value[0]))
        node = node.value[1]
    return pairs


@dataclass(frozen=True)
class RValue:
    """An R value, or a missing one. `value / "name"` is its slot, attribute or list element."""

    node: RObject | None

    def __truediv__(self, name: str) -> "RValue":
        return self.attributes.get(name) or self.items.get(name) or RValue(None)

    @property
    def type(self) -> RObjectType:
        return self.node.info.type if self.node else RObjectType.NILVALUE

    @cached_property
    def attributes(self) -> dict[str, "RValue"]:
        return _pairs(self.node and self.node.attributes)

    @cached_property
    def classes(self) -> set[str]:
        return set(self.attributes.get("class", RValue(None)).strings())

    @cached_property
    def elements(self) -> list["RValue"]:
        is_list = self.node is not None and self.type == RObjectType.VEC
        return [RValue(_resolve(node)) for node in self.node.value] if self.node and is_list else []

    @cached_property
    def items(self) -> dict[str, "RValue"]:
        if self.node and self.type == RObjectType.ENV:
            chains = [self.node.value.frame, *(self.node.value.hash_table.value or [])]
            return {name: value for chain in chains for name, value in _pairs(chain).items()}
        if self.type == RObjectType.LIST:
            return _pairs(self.node)
        names = self.attributes.get("names", RValue(None)).strings() if self.elements else []
        names += [""] * (len(self.elements) - len(names))
        return {names[i] or str(i + 1): value for i, value in enumerate(self.elements)}

    def strings(self) -> list[str]:
        is_text = self.type == RObjectType.STR
        return [_text(node) for node in self.node.value] if self.node and is_text else []

    def numbers(self) -> np.ndarray:
        """NA becomes NaN."""
        if self.node is None or self.type not in {*NUMBERS, RObjectType.LGL}:
            return np.empty(0)
        values = self.node.value
        return (
            values.astype(float).filled(np.nan) if np.ma.is_masked(values) else np.asarray(values)
        )

    def column(self) -> np.ndarray:
        if self.type == RObjectType.STR:
            return np.array(self.strings(), dtype=object)
        if "factor" in self.classes:
            levels = np.array(["", *(self / "levels").strings()], dtype=object)
            return levels[np.nan_to_num(self.numbers()).astype(int)]
        return self.numbers()

    @property
    def is_frame(self) -> bool:
        return not self.classes.isdisjoint({"data.frame", "DFrame", "DataFrame"})

    def row_names(self) -> list[str]:
        names = self.attributes.get("row.names") or self.attributes.get("rownames")
        return names.strings() if names else []

    def frame(self, names: list[str] | None = None) -> pd.DataFrame:
        """The plain columns of a data frame, under its own row names or the given ones."""
        source = self.attributes.get("listData", self)
        columns = {name: value.column() for name, value in source.items.items()}
        names = names or self.row_names()
        size = len(names) or next(map(len, columns.values()), 0)
        plain = {name: values for name, values in columns.items() if len(values) == size}
        return annotations(np.array(names, dtype=object) if names else None, plain, size)

    @cached_property
    def shape(self) -> tuple[int, int] | None:
        """Rows and columns, if this is a matrix of numbers or a data frame of them."""
        if self.classes & {*SPARSE_CLASSES, "dgeMatrix"}:
            size = (self / "Dim").numbers()
        elif "data.frame" in self.classes:
            if not all(e.type in NUMBERS and "factor" not in e.classes for e in self.elements):
                return None
            size = np.array(
                [len(self.elements[0].numbers()), len(self.elements)] if self.elements else []
            )
        else:
            size = (self / "dim").numbers() if self.type in NUMBERS else np.empty(0)
        return (int(size[0]), int(size[1])) if len(size) == 2 and size.all() else None

    def dimnames(self) -> tuple[list[str], list[str]]:
        if "data.frame" in self.classes:
            return self.row_names(), (self / "names").strings()
        both = (self / "Dimnames").elements or (self / "dimnames").elements
        return (both[0].strings(), both[1].strings()) if len(both) == 2 else ([], [])

    def matrix(self) -> Any:
        """A NumPy or SciPy matrix, rows by columns as in R."""
        if (shape := self.shape) is None:
            raise DatasetError(
                f"A matrix in it is empty, or is kept in another file. {SAVE_COUNTS}"
            )
        check_shape(max(shape), min(shape))
        if "data.frame" in self.classes:
            return np.column_stack([element.numbers() for element in self.elements])
        x, i, j, p = ((self / name).numbers() for name in "xijp")
        if "dgTMatrix" in self.classes:
            return sparse.coo_matrix((x, (i, j)), shape=shape)
        if self.classes & SPARSE_CLASSES:
            by_row = "dgRMatrix" in self.classes
            return from_compressed(x, j if by_row else i, p, shape, by_row=by_row)
        return (x if "dgeMatrix" in self.classes else self.numbers()).reshape(shape, order="F")

    def values(self) -> np.ndarray:
        """The stored numbers of a matrix, in any order."""
        if "data.frame" in self.classes:
            return self.matrix().ravel()
        return (self / "x").numbers() if self.type == RObjectType.S4 else self.numbers()
