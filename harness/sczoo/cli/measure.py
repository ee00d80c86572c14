from pathlib import Path

import click

from sczoo.cli._options import marker_options, out_option
from sczoo.clusters.sweep.options import MarkerOptions


@click.command("measure")
@marker_options
@out_option
def command(marker_options: MarkerOptions, out: Path) -> None:
    """Judge the stored runs of any method without labels: silhouette, CMC, MER and more."""
    from sczoo import Results, measure_runs
    from sczoo.cli._progress import TerminalProgress
    from sczoo.cli._tables import echo_lines, echo_table
    from sczoo.clusters.sweep.fronts import SCALES_DIFFER
    from sczoo.clusters.sweep.measuring import main_labellings
    from sczoo.report.sweep_tables import LEGEND, measures_table

    results = Results(out)
    with TerminalProgress() as progress:
        measures = measure_runs(results, marker_options, progress)
    for dataset, means in main_labellings(measures).groupby("dataset"):
        echo_table(measures_table(str(dataset), means))
    echo_lines(LEGEND, SCALES_DIFFER)
    click.echo(f"\nEvery run and labelling: {results.folder / 'measures.csv'}")
