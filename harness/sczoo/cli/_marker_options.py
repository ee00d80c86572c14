"""The options on markers and gene sets, each named after its field in `MarkerOptions`."""

import functools
from typing import Any

import click

from sczoo.cli._options import Command


def marker_options(function: Command) -> Command:
    """Add the options to a command, and pass them as one keyword, `marker_options`."""

    @click.option(
        "--markers", type=click.IntRange(min=1), help="Genes for each cluster. Default: 5."
    )
    @click.option(
        "--gene-sets",
        metavar="FILE|none",
        help="A GMT file for the enrichment. Default: MSigDB Hallmark.",
    )
    @click.option(
        "--orthologues",
        metavar="FILE",
        help="A table that pairs the data's genes with those of the gene sets.",
    )
    @functools.wraps(function)
    def gather(*args: Any, **keywords: Any) -> Any:
        from sczoo import MarkerOptions

        given = {name: keywords.pop(name) for name in ("markers", "gene_sets", "orthologues")}
        return function(*args, marker_options=MarkerOptions(**given), **keywords)

    return gather
