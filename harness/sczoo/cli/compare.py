from pathlib import Path
from typing import Any

import click

from sczoo.cli._options import params_option, placement_options, run_option, run_options


@click.command("compare")
@click.argument("method", metavar="METHOD[@VARIANT]")
@click.option(
    "--suite",
    metavar="NAME",
    default="quick",
    show_default=True,
    help="The datasets: quick (20 small ones), holdout (18 others), stress, scale, standard (38), "
    "batches (12), domains (3) or tissues (5).",
)
@click.option(
    "--k",
    type=click.Choice(["given", "found"], case_sensitive=False),
    help="Only rivals that were given the number of types, or only those that found it. "
    "Default: those told what it was.",
)
@click.option(
    "--reference",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Suites and results to use instead of the shipped ones.",
)
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
@params_option
@run_options("seeds", "methods_dirs", "images", "threads")
@placement_options
@run_option("out", default="results/compare", help="Where the runs and the page go.")
def command(method: str, *, as_json: bool, **options: Any) -> None:
    """Run one method on a suite of datasets, and set it against the zoo's stored results."""
    import contextlib
    import sys

    from sczoo.cli._display import print_failures
    from sczoo.cli._progress import TerminalProgress
    from sczoo.cli._tables import echo_lines, echo_table
    from sczoo.ranking.trial import compare
    from sczoo.report.rankings import comparison_page

    with TerminalProgress() as progress:
        compared = compare(method, progress=progress, **options)
    comparison, outcome = compared.comparison, compared.outcome
    page = comparison_page.write_comparison(comparison, outcome.results.folder)
    with contextlib.redirect_stdout(sys.stderr):
        # One log of each kind is enough: the tables name every dataset with a failure.
        print_failures({(run.status, run.cause): run for run in outcome.failures}.values())
    if as_json:
        click.echo(comparison.model_dump_json(indent=2))
    else:
        for table in comparison_page.main_tables(comparison):
            echo_table(table)
        echo_lines(comparison_page.cost_sentence(comparison), *comparison.notes)
        echo_lines(*comparison_page.conclusions(comparison), bold=True)
    click.echo(f"\nPage: {page}", err=as_json)
    click.echo(f"Figure and LaTeX tables: {page.with_suffix('')}", err=as_json)
    if outcome.failures:
        raise click.exceptions.Exit(1)
