"""Print what a dry run found."""

import click

from sczoo.cli._display import print_table
from sczoo.runner.dry_run import PlannedSeries, Preview
from sczoo_datasets.errors import counted
from sczoo_datasets.limits import format_bytes


def _remark(row: PlannedSeries) -> str:
    if row.series.skipped:
        return f"{row.series.skipped}: {row.series.cause.partition(chr(10))[0]}"
    if not row.jobs:
        return ""
    limits, device = row.jobs[0].limits, row.jobs[0].task.device
    parts = [counted(limits.threads, "thread"), device.upper()]
    parts += [format_bytes(limits.memory)] if limits.memory else []
    return ", ".join(parts + ([f"{limits.timeout:g} s"] if limits.timeout else []))


def print_preview(preview: Preview, other_downloads: list[str]) -> None:
    for title, lines in [
        ("To download", [*preview.downloads, *other_downloads]),
        (f"To build for the {preview.runtime} runtime", preview.builds),
    ]:
        click.secho(f"\n{title}", bold=True)
        click.echo("\n".join(f"  {line}" for line in lines or ["nothing"]))
    known = [
        [row.series.dataset, row.series.title, len(row.jobs), row.stored, _remark(row)]
        for row in preview.rows
    ]
    unread = [
        [name, "each method", count, "", "at most: it is not downloaded yet"]
        for name, count in preview.unread.items()
    ]
    print_table(["dataset", "method", "to run", "stored", ""], [*known, *unread], "To run")
    to_run = len({job.run_id for row in preview.rows for job in row.jobs})
    bound = "At most " if unread else ""
    click.echo(
        f"\n{bound}{to_run + sum(preview.unread.values()):,} runs to make, "
        f"{sum(row.stored for row in preview.rows):,} already stored. Nothing was done."
    )
