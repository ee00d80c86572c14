from pathlib import Path

import click

from sczoo.cli._options import out_option
from sczoo.parsing import split_commas


@click.command("correct")
@click.option(
    "--split",
    metavar="CLUSTER[,...]",
    multiple=True,
    help="Replace a cluster by its fine clusters or, if it has none, by two halves.",
)
@click.option(
    "--merge",
    metavar="CLUSTER,CLUSTER[,...]",
    multiple=True,
    help="Join these clusters under the first one's id. Repeat it for more.",
)
@click.option(
    "--rename",
    metavar="CLUSTER=NAME",
    multiple=True,
    help="Give a cluster of any level your own name. Repeat it for more.",
)
@click.option("--restart", is_flag=True, help="Drop the earlier corrections first.")
@click.option("--data", "dataset", metavar="NAME", help="Which dataset, if there are several.")
@click.option("--report/--no-report", default=True, help="Also write report.html (the default).")
@out_option
def command(
    *,
    split: tuple[str, ...],
    merge: tuple[str, ...],
    rename: tuple[str, ...],
    restart: bool,
    dataset: str | None,
    report: bool,
    out: Path,
) -> None:
    """Split, merge and rename the clusters of `recommend`, in that order. The original stays.

    Corrections add to the earlier ones, and the report and the export follow. No method is run.
    """
    from sczoo import Results, correct, write_report
    from sczoo.cli._progress import TerminalProgress
    from sczoo.cli._recommendation import print_next_steps, print_recommendation

    found = correct(
        Results(out),
        split=[name for text in split for name in split_commas(text)],
        merge=[split_commas(text) for text in merge],
        rename=dict(text.partition("=")[::2] for text in rename),
        restart=restart,
        dataset=dataset,
    )
    results = Results(out)
    with TerminalProgress() as progress:
        page = write_report(results, progress=progress).page if report else None
    print_recommendation(found)
    print_next_steps(results, [found.run.dataset.name], page)
