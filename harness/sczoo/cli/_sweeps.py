"""Print what came of a sweep, for `sweep` and for a study that is one."""

import click

from sczoo.cli._display import print_failures
from sczoo.cli._tables import echo_lines, echo_table
from sczoo.clusters.sweep.fronts import DETAILS_RULE, NO_FRONT, SCALES_DIFFER, Sweep
from sczoo.clusters.sweep.sweeping import SweepOutcome, reassign_suggestions, suggestions_compared
from sczoo.report import sweep_tables as tables


def finish_sweep(swept: SweepOutcome) -> None:
    """Exit with 1 if a run failed."""
    for sweep in swept.sweeps.values():
        _print_sweep(sweep)
    outcome = swept.outcome
    print_failures(outcome.runs)
    if waiting := sum(run.status == "pending" for run in outcome.runs):
        click.echo(f"\nSlurm has {waiting} runs. Repeat this command to judge them when they end.")
    if swept.sweeps:
        folder = outcome.results.folder
        click.echo(f"\nEvery setting: {folder / 'sweep.csv'}")
        click.echo(f"The suggested clusters: {folder / 'suggested.csv'}")
        click.echo(f"Look at them: sczoo report --out {folder}")
    if outcome.failures:
        raise click.exceptions.Exit(1)


def _print_sweep(sweep: Sweep) -> None:
    name = sweep.dataset.name
    if sweep.suggestions.empty:
        echo_lines(f"{name}: {NO_FRONT}")
        return
    echo_table(tables.settings_table(sweep))
    echo_lines(tables.FRONT_EXPLAINED, tables.LEGEND)
    compared = suggestions_compared(sweep, reassign_suggestions(sweep))
    echo_table(tables.reassignment_table(name, compared))
    echo_lines(tables.REASSIGNED, tables.verdict(compared), *tables.poor_fits(sweep))
    echo_lines(f"Suggested for {name}: {tables.describe(sweep.suggestions.iloc[0])}", bold=True)
    click.echo(f"{sweep.rule}\n{SCALES_DIFFER}")
    if lines := tables.detail_lines(sweep):
        echo_lines(DETAILS_RULE, *lines)
