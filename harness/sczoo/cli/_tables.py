"""Print a page's tables in the terminal."""

import itertools
from collections.abc import Sequence

import click

from sczoo.cli._display import print_table
from sczoo.report.page.tables import Table, one_line


def echo_table(table: Table) -> None:
    rows = ([one_line(cell.text) for cell in row] for row in table.cells())
    print_table([one_line(name) for name in table.columns], rows, one_line(table.title))


def echo_tables(tables: Sequence[Table]) -> None:
    """With their captions, each given once."""
    for table, following in itertools.zip_longest(tables, tables[1:]):
        echo_table(table)
        if following is None or following.caption != table.caption:
            echo_lines(table.caption)


def echo_lines(*lines: str, bold: bool = False) -> None:
    if lines:
        click.secho("\n" + "\n".join(map(one_line, lines)), bold=bold)
