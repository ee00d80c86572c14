from pathlib import Path

import click

from sczoo.cli._options import out_option


@click.command("status")
@out_option
def command(out: Path) -> None:
    """Show which runs are done, failed and still to run."""
    from collections import Counter

    from sczoo import Results
    from sczoo.cli._display import print_failures, print_table

    runs = Results(out).runs
    states = {"ok": "done", "not-applicable": "not applicable", "pending": "to run"}
    columns = ["done", "failed", "to run", "not applicable"]
    counts: dict[tuple[str, ...], Counter[str]] = {}
    for run in runs:
        key = (run.series.dataset, run.series.task, run.series.title)
        counts.setdefault(key, Counter())[states.get(run.status, "failed")] += 1
    print_table(
        ["dataset", "task", "method", *columns],
        ([*key, *(count[name] for name in columns)] for key, count in sorted(counts.items())),
    )
    print_failures(runs)
    total = sum(counts.values(), Counter[str]())
    click.echo("\n" + ", ".join(f"{total[name]} {name}" for name in columns) + ".")
