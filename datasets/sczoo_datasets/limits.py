"""Sizes past which a file is refused. `docs/data.md` states them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

from sczoo_datasets.errors import DatasetError

MAX_CELLS = 20_000_000
MAX_FEATURES = 2_000_000
MAX_TABLE_BYTES = 2**30
MAX_EXPANDED_BYTES = 64 * 2**30
MAX_R_BYTES = 16 * 2**30
MAX_LINE_CHARACTERS = 64 * 2**20
# Count tables shrink some 20 to 150 times; a file of padding shrinks 1,000 times or more.
MAX_EXPANSION = 500
ALWAYS_EXPANDED_BYTES = 32 * 2**20
# Deflate, the strongest of the filters that h5py brings, shrinks data at most 1,032 times.
MAX_ARRAY_EXPANSION = 1100
MAX_MEMBERS = 10_000
MAX_ARCHIVES = 500


def format_bytes(size: float) -> str:
    for unit, scale in [("GB", 2**30), ("MB", 2**20), ("kB", 2**10)]:
        if size >= scale:
            return f"{size / scale:,.1f} {unit}".replace(".0 ", " ")
    return f"{size:.0f} bytes"


def check_shape(cells: int, features: int) -> None:
    if not (0 <= cells <= MAX_CELLS and 0 <= features <= MAX_FEATURES):
        raise DatasetError(
            f"The matrix claims {cells:,} cells and {features:,} features; the limits are "
            f"{MAX_CELLS:,} and {MAX_FEATURES:,}. The file is probably corrupt."
        )


def check_stored(name: str, claimed: int, stored: int) -> None:
    if claimed > max(ALWAYS_EXPANDED_BYTES, MAX_ARRAY_EXPANSION * stored):
        raise DatasetError(
            f"{name} claims {format_bytes(claimed)}, but the file holds "
            f"{format_bytes(stored)} of it. The file is corrupt, or was not written to the end."
        )


@dataclass
class _Unpacked:
    """All that has come out of an archive, and out of whatever was packed inside it."""

    packed: int
    archives: int = 0
    members: int = 0
    expanded: int = 0
    expanded_by_file: dict[Path, int] = field(default_factory=dict)


_outermost: ContextVar[_Unpacked | None] = ContextVar("outermost", default=None)


@contextmanager
def unpacking(path: Path) -> Iterator[None]:
    """Hold an archive and those inside it to one set of limits, which nesting would multiply."""
    unpacked = _outermost.get() or _Unpacked(path.stat().st_size)
    unpacked.archives += 1
    if unpacked.archives > MAX_ARCHIVES:
        raise DatasetError(f"It is past the limit of {MAX_ARCHIVES} archives within an archive.")
    token = _outermost.set(unpacked)
    try:
        yield
    finally:
        _outermost.reset(token)


@contextmanager
def looking_ahead() -> Iterator[bool]:
    """Forget what is counted inside. Yields whether an archive is being unpacked at all."""
    unpacked = _outermost.get()
    token = _outermost.set(replace(unpacked) if unpacked else None)
    try:
        yield unpacked is not None
    finally:
        _outermost.reset(token)


def count_members(count: int) -> None:
    unpacked = _outermost.get() or _Unpacked(0)
    unpacked.members += count
    if unpacked.members > MAX_MEMBERS:
        raise DatasetError(f"It holds more than the limit of {MAX_MEMBERS:,} files.")


def count_expansion(path: Path, expanded: int) -> None:
    """Add what has come out of a packed file so far. Reading it again adds nothing."""
    if unpacked := _outermost.get():
        earlier = unpacked.expanded_by_file.get(path, 0)
        unpacked.expanded_by_file[path] = max(earlier, expanded)
        unpacked.expanded += max(0, expanded - earlier)
        check_expansion(unpacked.packed, unpacked.expanded)


def check_expansion(packed: int, expanded: int, limit: int = MAX_EXPANDED_BYTES) -> None:
    if expanded > limit:
        raise DatasetError(f"It holds more than the limit of {format_bytes(limit)}.")
    if expanded > max(ALWAYS_EXPANDED_BYTES, MAX_EXPANSION * packed):
        raise DatasetError(
            f"It expands past the limit of {MAX_EXPANSION} times its packed size. "
            "If you trust it, unpack it yourself and give the result."
        )
