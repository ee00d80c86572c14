"""Print a page's tables in the terminal."""

import click

from sczoo.cli._display import print_table
from sczoo.report.page.tables import Table, one_line


def echo_table(table: Table) -> None:
    rows = ([one_line(cell.text) for cell in row] for row in table.cells())
    print_table([one_line(name) for name in table.columns], rows, one_line(table.title))


def echo_lines(*lines: str, bold: bool = False) -> None:
    if lines:
        click.secho("\n" + "\n".join(map(one_line, lines)), bold=bold)
