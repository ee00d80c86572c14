"""Print tables and failures."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click
from rich import box
from rich.console import Console
from rich.table import Table

from sczoo.checks.findings import Check
from sczoo.results.failures import advice, group_by_cause, log_tail, printable_lines
from sczoo.results.runs import Run

if TYPE_CHECKING:
    from sczoo.runner.dispatch import Outcome


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    table = Table(
        *header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for row in rows:
        table.add_row(*map(str, row))
    if title:
        click.secho(f"\n{title}", bold=True)
    # Wide enough never to cut a name or a number short.
    Console(markup=False, highlight=False, emoji=False, width=1000).print(table)


def _number(value: float, form: str) -> str:
    return "" if math.isnan(value) else format(value, form)


def _percent(row: dict[str, Any], metric: str) -> str:
    mean, sd = _number(100 * row[metric], "5.1f"), _number(100 * row[f"{metric}_sd"], ".1f")
    return f"{mean} ± {sd}" if sd else mean


def _remarks(row: dict[str, Any], *, given_number: bool) -> str:
    remarks = {
        "given k": given_number,
        "shared GPU" if row["shared_gpu"] else "GPU": row["device"] == "gpu",
        "not isolated": not row["isolated"],
        "emulated": row["emulated"],
        "designed on this data": row["designed_on"],
        row["failures"]: bool(row["failures"]),
    }
    return ", ".join(remark for remark, applies in remarks.items() if applies)


def print_scores(runs: Sequence[Run]) -> None:
    import pandas as pd

    from sczoo.results.scoring import METRICS, score_table, summarise

    summary = summarise(score_table(runs))
    if summary.empty:
        return
    records = {run.dataset.name: run.dataset.record for run in runs}
    for (dataset, task), rows in summary.groupby(["dataset", "task"]):
        record = records[dataset]
        metrics = [metric for metric in METRICS if rows[metric].notna().any()]
        ranked = rows.sort_values("ari" if task == "cluster" else "acc", ascending=False)
        facts = [f"{record.n_cells:,} cells"]
        facts.append(f"{record.n_types} types" if record.n_types else "no labels")
        if 0 < record.n_labelled < record.n_cells:
            facts.append(f"scored on the {record.n_labelled:,} labelled")
        if task == "classify":
            facts.append("classification of the held-out 20%")
        heading = f"{dataset}: {', '.join(facts)}"
        print_table(
            ["method", *map(str.upper, metrics), "clusters", "seconds", "MB", "ok", ""],
            (
                [
                    f"{row['method']}@{row['variant']}" if row["variant"] else row["method"],
                    *(_percent(row, metric) for metric in metrics),
                    _number(row["n_clusters"], ".3g"),
                    _number(row["seconds"], ".1f"),
                    _number(row["peak_mb"], ".0f"),
                    f"{row['ok']}/{row['seeds']}",
                    _remarks(row, given_number=pd.notna(row["n_clusters_given"])),
                ]
                for row in ranked.to_dict("records")
            ),
            f"{heading} (%, mean ± sd over seeds)" if metrics else heading,
        )


def print_notices(runs: Iterable[Run]) -> None:
    """Print each method's `notice` once for all its seeds."""
    notices = (
        f"{run.series.title} on {run.dataset.name}: {line}"
        for run in runs
        if run.status == "ok"
        for line in printable_lines(str(run.info().get("notice") or ""))
    )
    if lines := list(dict.fromkeys(notices)):
        click.echo("\n".join(["", *lines]))


def print_failures(runs: Iterable[Run]) -> None:
    for group in group_by_cause(runs):
        run, seeds = group[0], ", ".join(str(member.seed) for member in group)
        which = f", seed {seeds}" if run.attempt else ""
        heading = f"\n{run.series.title} on {run.dataset.name}{which}: {run.status}"
        click.secho(heading, fg="red" if run.failed else "yellow")
        lines = [run.cause]
        if run.failed and run.folder and (tail := log_tail(run)):
            lines += [f"End of {run.folder / 'log.txt'}:", *(f"| {line}" for line in tail)]
        if remedy := advice(run):
            lines.append(f"Try: {remedy}")
        click.echo(textwrap.indent("\n".join(lines), "  "))


def finish(outcome: "Outcome") -> None:
    """Print what came of a request, and exit with 1 if a run failed."""
    print_scores(outcome.runs)
    print_notices(outcome.runs)
    print_failures(outcome.runs)
    click.echo(f"\nScores: {outcome.results.folder / 'scores.csv'}")
    if outcome.failures:
        raise click.exceptions.Exit(1)


def print_findings(findings: Iterable[Check]) -> None:
    """Print each finding as it comes, and exit with 1 if one failed."""
    marks = {True: ("ok", "green"), None: ("note", "yellow"), False: ("FAIL", "red")}
    failed = False
    for finding in findings:
        mark, colour = marks[finding.passed]
        message = finding.message.replace("\n", "\n      ")
        click.echo(f"{click.style(mark.ljust(5), fg=colour)} {message}")
        failed |= finding.passed is False
    if failed:
        raise click.exceptions.Exit(1)
