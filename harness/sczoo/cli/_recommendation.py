"""Print a recommendation. The answer comes last, where a terminal leaves it in view."""

import shlex
from collections.abc import Iterable
from pathlib import Path

import click

from sczoo import Recommendation, Results
from sczoo.cli._tables import echo_lines, echo_table
from sczoo.records import CONSENSUS
from sczoo.report.advice_tables import tree_table
from sczoo.report.name_tables import printed_name_tables
from sczoo.report.page.escaping import one_line

PRINTED_GENES, NAME_CHARACTERS = 3, 36


def print_recommendation(found: Recommendation) -> None:
    source = found.assessment.name_source
    names = {one.id: one.suggestion for one in found.assessment.clusters if one.suggestion}
    tables = printed_name_tables(names, source) if source else []
    for table in (*tables, tree_table(found, PRINTED_GENES, NAME_CHARACTERS)):
        echo_table(table)
        if table.caption:
            click.secho(click.wrap_text(one_line(table.caption), 100), dim=True)
    first, *rest = found.sentences()
    echo_lines(f"{found.run.dataset.name}: {first}", bold=True)
    click.echo("\n".join(map(one_line, rest)))
    echo_lines(*(f"Warning: {line}" for line in found.warnings()))


def print_next_steps(results: Results, datasets: Iterable[str], page: Path | None) -> None:
    click.echo()
    for name in datasets:
        data = ["--data", name] if len(results.datasets) > 1 else []
        where = shlex.join([*data, "--out", str(results.folder)])
        click.echo(f"To rename, merge or split: sczoo correct --rename '0=My name' {where}")
        click.echo(f"Your cells with their clusters: sczoo export --method {CONSENSUS} {where}")
    click.echo(f"Report: {page}" if page else f"Figures: sczoo report --out {results.folder}")
