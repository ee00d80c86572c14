"""Read a table as papers lay it out, under one row of headings or two."""

import csv
import itertools
from dataclasses import replace
from pathlib import Path

import pandas as pd

from sczoo.ranking.cells import is_result
from sczoo.ranking.vocabulary import STACKED, role_of, words
from sczoo_datasets.errors import reading
from sczoo_datasets.streams import read_lines
from sczoo_datasets.tables import Row, frame_of, read_rows

MAX_TABLE_BYTES = 100 * 2**20
HEAD_ROWS = 30


def read_sheet(path: Path) -> pd.DataFrame:
    """The table as text, with two rows of headings joined: `scMAE / ACC`."""
    with reading(path):
        rows = read_rows(path, MAX_TABLE_BYTES)
        if stacked := _stacked_headings(_head(path, rows.separator, len(rows.header))):
            last_line, headings = stacked
            rows = replace(rows, header=headings, body=(r for r in rows.body if r[0] > last_line))
        table = frame_of(rows.header, {line: [*map(str.strip, row)] for line, row in rows.body})
    table.attrs["separator"] = rows.separator
    # Tables that were joined end to end repeat their header, and Markdown rules a line below it.
    repeated = (table == table.columns).all(axis="columns")
    ruled = table.iloc[:, 0].str.fullmatch(r":?-{2,}:?").astype(bool)
    return table[~(repeated | ruled)]


def _head(path: Path, separator: str, width: int) -> list[Row]:
    """The filled rows above the first score."""
    reader = csv.reader(read_lines(path, MAX_TABLE_BYTES), delimiter=separator)
    rows = ((reader.line_num, [*map(str.strip, row[:width])]) for row in reader)
    filled = (row for row in rows if len(row[1]) == width and any(row[1]))
    above = itertools.takewhile(lambda row: not any(map(is_result, row[1][1:])), filled)
    return list(itertools.islice(above, HEAD_ROWS))


def _stacked_headings(head: list[Row]) -> Row | None:
    """The last line of a header of two rows, and its headings. Its lower row repeats itself."""
    for position, ((_, upper), (line, lower)) in enumerate(itertools.pairwise(head)):
        names = [name for name in lower if words(name)]
        if len(set(names)) == len(names) or len({*upper[1:]} - {""}) < 2:
            continue
        # A merged cell is saved as its first column, with blanks beside it.
        spread = [next(filter(None, upper[end::-1]), "") for end in range(len(upper))]
        headings = [
            STACKED.join(filter(None, (group, name))) if name else own
            for own, group, name in zip(upper, spread, lower, strict=True)
        ]
        for index_line, index in head[position + 2 : position + 3]:
            if role_of(index[0]):  # pandas names its index in a third row.
                line, headings = index_line, [a or b for a, b in zip(index, headings, strict=True)]
        headings = [name or f"column {i}" for i, name in enumerate(headings, start=1)]
        if len(set(headings)) == len(headings):
            return line, headings
    return None
