import shlex
from typing import TYPE_CHECKING, Any

import click

from sczoo.cli._options import (
    all_options,
    data_options,
    execution_options,
    run_option,
    seeds_option,
    wait_option,
)
from sczoo.clusters.naming.options import NameOptions

if TYPE_CHECKING:
    from sczoo import Recommendation

PRINTED_MARKERS = 3


@click.command("recommend")
@click.option(
    "--data",
    metavar="NAME|PATH",
    multiple=True,
    required=True,
    help="A file, a catalogue name, a group, or stored[:NAME] in --out. Repeat it for more.",
)
@data_options
@seeds_option(2, "Seeds of each method; the consensus combines them all.")
@run_option("n_clusters", help="Default: estimated.")
@all_options(NameOptions, "naming")
@click.option(
    "--names/--no-names",
    default=True,
    help="Suggest cell types (the default), from public marker databases unless told otherwise.",
)
@click.option("--report/--no-report", default=True, help="Also write report.html (the default).")
@execution_options
@wait_option
def command(*, report: bool, names: bool, naming: NameOptions, **options: Any) -> None:
    """Say which clustering to trust, without labels or the number of clusters."""
    from sczoo import Request, recommend, write_report
    from sczoo.cli._display import print_failures, print_notices, print_scores
    from sczoo.cli._progress import TerminalProgress
    from sczoo.records import CONSENSUS
    from sczoo.runner.request import PANEL

    if naming.given and not names:
        raise click.UsageError(f"Give {naming.given[0]} or --no-names, not both.")
    with TerminalProgress() as progress:
        advised = recommend(
            Request(methods=[PANEL], **options), progress, names=naming if names else None
        )
        outcome = advised.outcome
        if report and advised.recommendations:
            page = write_report(outcome.results, progress=progress).page
    print_scores([run for run in outcome.runs if run.dataset.record.n_types])
    print_notices(outcome.runs)
    print_failures(outcome.runs)
    for name, found in advised.recommendations.items():
        _print_recommendation(name, found)
    folder = outcome.results.folder
    if advised.recommendations:
        click.echo()
        for name in advised.recommendations:
            data = ["--data", name] if len(outcome.results.datasets) > 1 else []
            words = ["sczoo", "export", "--method", CONSENSUS, *data, "--out", str(folder)]
            click.echo(f"Your cells with their clusters: {shlex.join(words)}")
        click.echo(f"Report: {page}" if report else f"Figures: sczoo report --out {folder}")
    if outcome.failures or any(run.method == CONSENSUS and not run.attempt for run in outcome.runs):
        raise click.exceptions.Exit(1)


def _print_recommendation(name: str, found: "Recommendation") -> None:
    """The answer comes last, where a terminal leaves it in view."""
    from sczoo.cli._tables import echo_lines, echo_table
    from sczoo.report import advice_tables as tables
    from sczoo.report.page.escaping import one_line

    markers = tables.marker_table(found, PRINTED_MARKERS)
    for table in (
        tables.evidence_table(found),
        markers,
        tables.cluster_table(found),
        tables.name_table(found),
    ):
        if table:
            echo_table(table)
            click.secho(click.wrap_text(one_line(table.caption), 100), dim=True)
    first, *rest = found.sentences()
    echo_lines(f"{name}: {first}", bold=True)
    click.echo("\n".join(rest))
    echo_lines(*(f"Warning: {line}" for line in found.warnings()))
