from pathlib import Path
from typing import Any

import click

from sczoo.cli._options import data_options, out_option, run_option
from sczoo.parsing import MOST_SEEDS


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--name", metavar="METHOD[@VARIANT]", required=True, help="Its name in the tables.")
@click.option("--column", metavar="NAME", help="The column of FILE that holds the clusters.")
@click.option(
    "--embedding",
    metavar="FILE|KEY",
    help="A table with cell names, a .npy in the order of FILE, or a key of FILE's obsm.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, MOST_SEEDS - 1),
    default=0,
    show_default=True,
    help="Import each seed in turn to get a mean and sd.",
)
@run_option("n_clusters", help="If the method was told this number.")
@click.option(
    "--data",
    metavar="NAME|PATH",
    help="A dataset in --out, a catalogue name or a file. Default: the only one in --out.",
)
@data_options
@out_option
def command(file: Path, out: Path, **options: Any) -> None:
    """Add clusters that were made elsewhere, to compare a method that is not packaged.

    FILE is a table of cell names and clusters, or an h5ad file. The row is marked as not isolated,
    because nothing kept that method from the true labels.
    """
    from sczoo import Results, import_labels
    from sczoo.cli._display import print_scores

    run = import_labels(file, out=out, **options)
    column = run.info()["column"]
    click.echo(f"Imported the column '{column}' as {run.series.title}, seed {run.seed}.")
    print_scores([other for other in Results(out).runs if other.dataset.name == run.dataset.name])
    folder = "" if out == Path("results") else f" --out {out}"
    click.echo(f"\nSee it with: sczoo report{folder}")
