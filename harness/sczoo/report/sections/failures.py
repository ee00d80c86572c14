"""Every run that gave no score, with its cause."""

from sczoo.report.data import ReportData
from sczoo.report.page.blocks import Block, Details, Note, Section, Verbatim
from sczoo.report.page.tables import Cell, Table
from sczoo.results.failures import advice, group_by_cause, log_tail
from sczoo_datasets.errors import counted

ORDER = 80
CAUSE_CHARACTERS = 600


def section(data: ReportData) -> Section:
    groups = group_by_cause(data.runs)
    blocks: list[Block] = []
    if waiting := sum(run.status == "pending" for run in data.runs):
        blocks.append(Note(f"Not finished, and so in no table: {counted(waiting, 'run')}."))
    if not groups:
        return Section("Failures", [*blocks, "No run failed."])
    rows, logs = [], []
    for run, *others in groups:
        seeds = ", ".join(str(member.seed) for member in (run, *others))
        rows.append(
            [
                Cell(
                    run.series.title, note="classification" if run.series.task == "classify" else ""
                ),
                run.dataset.name,
                seeds,
                Cell(run.status, mark="bad" if run.failed else "muted"),
                run.cause[:CAUSE_CHARACTERS],
                advice(run),
            ]
        )
        if run.failed and (tail := log_tail(run)):
            summary = f"End of the log: {run.series.title} on {run.dataset.name}, seed {run.seed}"
            logs.append(Details(summary, [Verbatim("\n".join(tail))]))
    columns = ["Method", "Dataset", "Seeds", "Outcome", "Cause", "What to try"]
    table = Table("all-datasets/failures", "Runs with no score", columns, rows)
    return Section("Failures", [*blocks, table, *logs])
