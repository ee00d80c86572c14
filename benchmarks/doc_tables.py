"""Markdown tables of a benchmark's figures."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

REPOSITORY = Path(__file__).resolve().parent.parent


def markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def spread(values: pd.Series) -> str:
    if values.count() < 2:
        return f"{values.mean():.1f} (one run)" if values.count() else ""
    return f"{values.mean():.1f} ± {values.std():.1f}"
