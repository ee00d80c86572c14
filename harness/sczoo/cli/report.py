from pathlib import Path
from typing import Any

import click

from sczoo.cli._options import out_option, save_option
from sczoo.parsing import split_commas, split_methods


def _genes(_context: object, _option: object, lists: tuple[str, ...]) -> list[str]:
    return [name for text in lists for name in split_commas(text.replace(";", ","))]


@click.command("report")
@save_option
@click.option("--data", "datasets", metavar="NAME", multiple=True, help="Show only this dataset.")
@click.option(
    "--method",
    "methods",
    metavar="METHOD[@VARIANT]",
    multiple=True,
    help="Show only this method, or a sweep's setting such as pca@dimensions=5,resolution=0.3.",
)
@click.option(
    "--genes",
    metavar="GENE[,...]",
    multiple=True,
    callback=_genes,
    help="Genes to colour by and to add to the dot plot, besides the markers.",
)
@click.option(
    "--tsne/--no-tsne", default=None, help="Offer t-SNE beside UMAP. Default: for small data."
)
@click.option(
    "--to",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where report.html and manuscript/ go. Default: the results folder.",
)
@click.option(
    "--jobs", type=click.IntRange(min=1), help="Maps to lay out at a time. Default: cores."
)
@out_option
def command(out: Path, methods: tuple[str, ...], **options: Any) -> None:
    """Write report.html on the stored runs: one file that opens offline."""
    from sczoo import Results, write_report
    from sczoo.cli._progress import TerminalProgress

    # A variant's own name may hold commas.
    names = split_methods(methods)
    with TerminalProgress() as progress:
        report = write_report(Results(out), methods=names, progress=progress, **options)
    if report.saved:
        click.echo(f"Saved {len(report.saved):,} files in {report.page.with_name('manuscript')}")
    click.echo(f"Report: {report.page}")
