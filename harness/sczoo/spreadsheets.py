"""Write tables that a spreadsheet opens without running any of their text."""

import re
from pathlib import Path

import pandas as pd

from sczoo_datasets.atomic import write_text

# Text that has apostrophes there already gets one more, so that a reader can always take one off.
FORMULA = re.compile(r"'*[-+=@]|[\t\r]")
NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def as_text(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    is_formula = isinstance(value, str) and FORMULA.match(value) and not NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def write_csv(table: pd.DataFrame, target: Path) -> None:
    """Write the columns, without the index."""
    safe = table.apply(lambda c: c if pd.api.types.is_numeric_dtype(c) else c.map(as_text))
    write_text(target, safe.rename(columns=as_text).to_csv(index=False, lineterminator="\n"))
