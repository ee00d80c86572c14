"""Sizes past which a file is refused. `docs/data.md` states them."""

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


def check_expansion(packed: int, expanded: int, limit: int = MAX_EXPANDED_BYTES) -> None:
    if expanded > limit:
        raise DatasetError(f"It holds more than the limit of {format_bytes(limit)}.")
    if expanded > max(ALWAYS_EXPANDED_BYTES, MAX_EXPANSION * packed):
        raise DatasetError(
            f"It expands past the limit of {MAX_EXPANSION} times its packed size. "
            "If you trust it, unpack it yourself and give the result."
        )
