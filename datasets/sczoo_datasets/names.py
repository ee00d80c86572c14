"""Match the names of columns, and make the names of cells and genes unique."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

_PACKING = re.compile(r"(?i)\.(gz|bz2|xz)$")
_TENX_WORDS = re.compile(
    r"[-_.]?((filtered|raw)_(feature|gene)_bc_matri(x|ces)(_h5)?|cell_feature_matrix)$"
)


def fold(name: str) -> str:
    """`Cell Type`, `cell.type` and `celltype` name the same column."""
    return re.sub(r"[\W_]", "", name.casefold())


def find_columns(columns: Iterable[str], wanted: Iterable[str]) -> list[str]:
    """Those of the columns that have a wanted name, in the order wanted."""
    rank = {name: i for i, name in enumerate(dict.fromkeys(map(fold, wanted)))}
    return sorted((c for c in columns if fold(c) in rank), key=lambda c: rank[fold(c)])


def is_numbering(names: np.ndarray) -> bool:
    """Whether the names only count the rows, such as 0, 1, 2."""
    return all(map(str.isdecimal, names)) and bool((np.diff(names.astype(float)) == 1).all())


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


def stem(path: Path) -> str:
    """A file's name without its extensions, or the words that 10x adds to a sample's name."""
    name = path.name if path.is_dir() else Path(_PACKING.sub("", path.name)).stem
    if ".mtx" in path.name:
        name = name.removesuffix("matrix").rstrip("-_.") or path.parent.name
    return _TENX_WORDS.sub("", name) or name


def dataset_name(path: Path) -> str:
    """A name that is safe in paths and tables. One that says nothing yields to its folder's."""
    name = stem(path)
    if _TENX_WORDS.fullmatch(name) or name == "outs":
        return dataset_name(path.parent)
    return re.sub(r"[^\w.-]+", "-", name).strip("-.")[:80] or "data"
