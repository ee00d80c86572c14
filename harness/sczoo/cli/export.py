from pathlib import Path
from typing import Any

import click

from sczoo.cli._options import out_option
from sczoo.parsing import split_commas, split_methods


def _parse_seeds(_context: object, _option: object, text: str | None) -> list[int] | str:
    seeds = split_commas(text)
    if seeds == ["all"]:
        return "all"
    if not all(seed.isdecimal() for seed in seeds):
        raise click.BadParameter(f"'{text}' must be seeds such as 0,2, or all.")
    return [int(seed) for seed in seeds]


@click.command("export")
@click.argument("to", metavar="[FILE|DIR]", required=False, type=click.Path(path_type=Path))
@click.option(
    "--onto",
    metavar="MINE.h5ad",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Write a copy of this file of yours, with the results added.",
)
@click.option(
    "--columns",
    type=click.Choice(["chosen", "all"], case_sensitive=False),
    help="chosen: the consensus's levels, names, confidences, latent space and 2-D map, or "
    "the clusters of --method. "
    "all: every labelling and embedding. Default: chosen with --onto, and otherwise all.",
)
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["h5ad", "csv"], case_sensitive=False),
    help="Default: as FILE ends, or else h5ad.",
)
@click.option("--data", "datasets", metavar="NAME|PATH", multiple=True, help="Only this dataset.")
@click.option(
    "--method", "methods", metavar="METHOD[@VARIANT]", multiple=True, help="Only this method."
)
@click.option(
    "--seed",
    "seeds",
    metavar="N[,...]|all",
    callback=_parse_seeds,
    help="Default: each method's first seed that finished.",
)
@click.option("--overwrite", is_flag=True, help="Replace an earlier export at FILE or in DIR.")
@out_option
def command(out: Path, methods: tuple[str, ...], **options: Any) -> None:
    """Write each method's labels and embedding under your own cell names.

    They go to FILE, or one file for each dataset goes to DIR. Default: export/ in the results.
    To keep everything else of your own h5ad file: sczoo export NEW.h5ad --onto MINE.h5ad
    """
    from sczoo import Results
    from sczoo.exchange.export import export
    from sczoo_datasets.errors import listing

    # A variant's own name may hold commas.
    names = split_methods(methods)
    for done in export(Results(out), methods=names, **options):
        click.echo(f"{done.dataset}: {done.cells:,} cells, columns {listing(done.columns, 12)}")
        if done.umap_from:
            click.echo(f"  The 2-D map {done.umap} is of the embedding of {done.umap_from}.")
        if done.cells_left_out and options["onto"]:
            were = "cell was" if done.cells_left_out == 1 else "cells were"
            click.echo(f"  {done.cells_left_out:,} {were} not clustered, and marked as missing.")
        elif done.cells_left_out:
            click.echo(
                f"  {done.cells_left_out:,} cells were dropped before clustering; join by name."
            )
        for file in done.files:
            click.echo(f"  Wrote {file}")
