"""Match the names of columns, and make the names of cells and genes unique."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np


def fold(name: str) -> str:
    """`Cell Type`, `cell.type` and `celltype` name the same column."""
    return re.sub(r"[\W_]", "", name.casefold())


def find_columns(columns: Iterable[str], wanted: Iterable[str]) -> list[str]:
    """Those of the columns that have a wanted name, in the order wanted."""
    rank = {name: i for i, name in enumerate(dict.fromkeys(map(fold, wanted)))}
    return sorted((c for c in columns if fold(c) in rank), key=lambda c: rank[fold(c)])


def make_unique(names: Iterable[str]) -> np.ndarray:
    """Repeats become `name-1`, `name-2` and so on, as in scanpy. Empty names stay empty."""
    names = list(names)
    taken, seen = set(names), set()
    repeats: Counter[str] = Counter()
    for position, name in enumerate(names):
        if name and name in seen:
            while names[position] in taken:
                repeats[name] += 1
                names[position] = f"{name}-{repeats[name]}"
            taken.add(names[position])
        seen.add(name)
    return np.array(names, dtype=object)
