from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from sczoo.cli._options import (
    data_options,
    execution_options,
    params_option,
    run_options,
    wait_option,
)
from sczoo.parsing import split_commas

if TYPE_CHECKING:
    from sczoo_datasets import DataOptions


@click.command("run")
@click.argument("methods", metavar="METHOD[@VARIANT][,...]|all", required=False)
@click.option(
    "--study",
    metavar="FILE|NAME",
    help="A study file, or leaderboard, scclubench or spatial. Other options override it.",
)
@click.option("--dry-run", is_flag=True, help="Only list what would be downloaded, built and run.")
@click.option(
    "--data",
    metavar="NAME|PATH",
    multiple=True,
    help="A catalogue name, a group, a file, or stored[:NAME] in --out. Repeat it for more.",
)
@data_options
@run_options("seeds", "n_clusters", "task")
@params_option
@execution_options
@wait_option
def command(methods: str | None, study: str | None, *, dry_run: bool, **options: Any) -> None:
    """Run methods on datasets and print their scores."""
    if study is None and not (methods and options["data"]):
        raise click.UsageError(f"Give {'--data' if methods else 'METHOD and --data'}, or --study.")

    from sczoo import Request, run
    from sczoo.cli._display import finish
    from sczoo.cli._progress import TerminalProgress

    options["methods"] = split_commas(methods)
    loaded = None
    if study is not None:
        from sczoo.study import load_study

        loaded = load_study(study)
        options = _overrides(options, loaded.data_options)
    if dry_run:
        from sczoo.cli._preview import print_preview
        from sczoo.runner.dry_run import preview

        with TerminalProgress() as progress:
            found = preview(loaded.request(**options) if loaded else Request(**options), progress)
        print_preview(found, loaded.other_downloads() if loaded else [])
        return
    if loaded and loaded.is_sweep:
        from sczoo.cli._sweeps import finish_sweep

        with TerminalProgress() as progress:
            swept = loaded.sweep(progress, **options)
        finish_sweep(swept)
        return
    with TerminalProgress() as progress:
        outcome = loaded.run(progress, **options) if loaded else run(Request(**options), progress)
    if waiting := sum(run.status == "pending" for run in outcome.runs):
        click.echo(f"Slurm has {waiting} runs. Follow them with `sczoo status`, or this command.")
    finish(outcome)


def _overrides(options: dict[str, Any], reading: "DataOptions") -> dict[str, Any]:
    """Only what was typed: an option's default must not replace the study's value."""

    def is_typed(name: str) -> bool:
        source = click.get_current_context().get_parameter_source(name)
        return source is ParameterSource.COMMANDLINE

    typed = [field.name for field in fields(reading) if is_typed(field.name)]
    reading = replace(reading, **{name: getattr(options["data_options"], name) for name in typed})
    return {name: options[name] for name in filter(is_typed, options)} | {"data_options": reading}
