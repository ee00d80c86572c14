from pathlib import Path

import click

from sczoo.cli._options import marker_options, out_option
from sczoo.clusters.sweep.options import MarkerOptions
from sczoo.parsing import split_methods


@click.command("reassign")
@click.argument("methods", metavar="METHOD[@VARIANT]...|all", nargs=-1, required=True)
@click.option(
    "--threshold",
    type=float,
    default=0.1,
    show_default=True,
    help="How much higher another cluster's markers must sum for a cell to move.",
)
@marker_options
@out_option
def command(
    methods: tuple[str, ...], threshold: float, marker_options: MarkerOptions, out: Path
) -> None:
    """Move cells to the cluster whose markers they express most, as new runs named METHOD+mer."""
    from sczoo import Results, reassign_runs
    from sczoo.cli._progress import TerminalProgress
    from sczoo.cli._tables import echo_lines, echo_table
    from sczoo.clusters.sweep.measuring import main_labellings
    from sczoo.report.sweep_tables import REASSIGNED, reassignment_table, verdict

    # A variant's own name may hold commas.
    names = split_methods(methods)
    results = Results(out)
    with TerminalProgress() as progress:
        compared = reassign_runs(results, names, marker_options, progress, threshold=threshold)
    for dataset, means in main_labellings(compared).groupby("dataset"):
        echo_table(reassignment_table(str(dataset), means))
        echo_lines(verdict(means))
    echo_lines(REASSIGNED)
    click.echo(f"\nEvery run and labelling: {results.folder / 'reassignment.csv'}")
