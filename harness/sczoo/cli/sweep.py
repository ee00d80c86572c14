from dataclasses import replace
from typing import Any

import click

from sczoo.cli._options import (
    data_options,
    execution_options,
    marker_options,
    params_option,
    run_option,
    seeds_option,
    wait_option,
)
from sczoo.clusters.sweep.options import MarkerOptions
from sczoo.parsing import split_commas


def _parse_grid(
    _context: object, _option: object, axes: tuple[str, ...]
) -> dict[str, list[str]] | None:
    grid: dict[str, list[str]] = {}
    for axis in axes:
        name, equals, values = (part.strip() for part in axis.partition("="))
        if not name or not equals:
            raise click.BadParameter(f"'{axis}' names no values. Give NAME=VALUE,VALUE.")
        grid.setdefault(name, []).extend(split_commas(values.strip("[]")))
    return grid or None


@click.command("sweep")
@click.argument("methods", metavar="[METHOD[@VARIANT][,...]|all]", required=False)
@click.option(
    "--data",
    metavar="NAME|PATH",
    multiple=True,
    required=True,
    help="A catalogue name, a file, a Xenium folder, or stored[:NAME]. Repeat it for more.",
)
@click.option(
    "--grid",
    metavar="[METHOD.]NAME=VALUE,VALUE",
    multiple=True,
    callback=_parse_grid,
    help="One axis; repeat it for more. Default: 8 dimensions x 11 resolutions.",
)
@params_option
@click.option("--dry-run", is_flag=True, help="Only list what would be downloaded, built and run.")
@marker_options
@data_options
@seeds_option(1, "Seeds 0 to N - 1; a setting's measures are their means.")
@run_option("n_clusters", help="For methods that need the number.")
@execution_options
@wait_option
def command(
    methods: str | None,
    grid: dict[str, list[str]] | None,
    marker_options: MarkerOptions,
    *,
    dry_run: bool,
    **options: Any,
) -> None:
    """Run a grid of settings, and suggest one without using labels.

    Without METHOD, it runs the seven methods of the family "dimension reduction".
    """
    from sczoo import Request, run_sweep
    from sczoo.cli._progress import TerminalProgress
    from sczoo.cli._sweeps import finish_sweep
    from sczoo.clusters.sweep.grid import axes_left_out, default_methods, expand_grid

    request = Request(methods=split_commas(methods) or default_methods(), **options)
    if dry_run:
        from sczoo.cli._preview import print_preview
        from sczoo.clusters.sweep.criteria import downloads_for
        from sczoo.runner.dry_run import preview

        choices = expand_grid(request.methods, grid, request.methods_dirs, fixed=request.params)
        left_out = axes_left_out(request.methods, grid, request.methods_dirs, fixed=request.params)
        with TerminalProgress() as progress:
            for line in left_out:
                progress.note(line)
            found = preview(replace(request, methods=choices), progress)
        print_preview(found, downloads_for(marker_options))
        return
    with TerminalProgress() as progress:
        swept = run_sweep(request, grid, marker_options, progress)
    finish_sweep(swept)
