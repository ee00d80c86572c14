"""Numbers as tables spell them: with a decimal point or comma, and perhaps grouped thousands."""

import math
import re
from collections.abc import Sequence

from sczoo_datasets.errors import DatasetError

MISSING = frozenset({"", "na", "nan", "n/a", "#n/a", "<na>", "null"})
_NUMBER = re.compile(r"\s*[-+−]?([.,]?\d[\d.,'\u2019\s]*)([eE][-+]?\d+)?\s*")
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}'\u2019\s]\d{{3}})+([{mark}]\d*)?")
    for mark, other in [(".", ","), (",", ".")]
}
# A mark that cannot be grouping thousands: 0,123 or 1234,567 or 1,23 or 1.234,567.
_DECIMAL = re.compile(
    r"([.,])(?!\d{3}(?![\deE]))\d|(?<!\d)0([.,])|\d{4}([.,])|,\d{3}(\.)|\.\d{3}(,)"
)
_TWICE = re.compile(r"([.,])\d{3}\1")


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def decimal_mark(numbers: str) -> str | None:
    """The decimal mark of numbers given one to a line, if any of them settles it."""
    if "." not in numbers and "," not in numbers:
        return None
    if found := _DECIMAL.search(numbers):
        return found[found.lastindex or 0]
    if found := _TWICE.search(numbers):
        return "." if found[1] == "," else ","
    return None


def refuse_unclear_mark(texts: Sequence[str], separator: str) -> str:
    """Settle numbers that all look like 1,234 or 1.234, or refuse them."""
    mark = "," if any("," in text for text in texts) else "."
    marked = [text for text in texts if mark in text]
    # A fixed number of decimals marks every number; grouping marks only the large ones.
    if not marked or len(marked) == len(texts) or (mark == "." and separator != ";"):
        return mark
    raise DatasetError(
        f"In numbers such as '{marked[0].strip()}', the '{mark}' may mark decimals or thousands. "
        "Save the table without thousands separators, or name its decimal mark (--decimal)."
    )


def to_float(text: str, mark: str) -> float:
    text = text.strip().replace("−", "-")
    if text.casefold() in MISSING:
        return math.nan
    other = "," if mark == "." else "."
    if _GROUPED[mark].fullmatch(text):
        text = re.sub(rf"[{other}'\u2019\s]", "", text)
    if other in text or "_" in text:
        raise ValueError(text)
    return float(text.replace(",", "."))
