"""Write tables that a spreadsheet opens without running any of their text."""

from pathlib import Path

import pandas as pd

from sczoo_datasets.atomic import write_text

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if not isinstance(value, str) or not value.startswith(FORMULA_STARTS):
        return value
    try:
        float(value)
    except ValueError:
        return f"'{value}"
    return value


def write_csv(table: pd.DataFrame, target: Path) -> None:
    """Write the columns, without the index."""
    safe = table.apply(lambda c: c if pd.api.types.is_numeric_dtype(c) else c.map(as_text))
    write_text(target, safe.rename(columns=as_text).to_csv(index=False, lineterminator="\n"))
