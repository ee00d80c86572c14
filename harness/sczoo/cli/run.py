from typing import Any

import click

from sczoo.cli._data_options import data_options
from sczoo.cli._options import execution_options, parse_params, split_commas


@click.command("run")
@click.argument("methods", metavar="METHOD[@VARIANT][,...]|all")
@click.option(
    "--data",
    metavar="NAME|PATH",
    multiple=True,
    required=True,
    help="A catalogue name, a group or a file. Repeat it for more.",
)
@data_options
@click.option(
    "--seeds",
    type=click.IntRange(1, 10_000),
    default=1,
    show_default=True,
    help="Seeds 0 to N - 1.",
)
@click.option("--n-clusters", type=click.IntRange(min=1), help="Default: the number of true types.")
@click.option(
    "--param",
    "params",
    metavar="[METHOD.]NAME=VALUE",
    multiple=True,
    callback=parse_params,
    help="Change a parameter. Repeat it for more.",
)
@click.option("--task", type=click.Choice(["cluster", "classify"]), default="cluster")
@execution_options
def command(methods: str, **options: Any) -> None:
    """Run methods on datasets and print their scores."""
    from sczoo import Request, run
    from sczoo.cli._display import finish
    from sczoo.cli._progress import TerminalProgress

    with TerminalProgress() as progress:
        outcome = run(Request(methods=split_commas(methods), **options), progress)
    finish(outcome)
