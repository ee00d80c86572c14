"""Add the runs of results folders to the shipped scores, and rewrite the manual's tables of them.

A finished run with default parameters replaces the row of the same dataset, method and seed.
"""

from pathlib import Path

import click
import pandas as pd

import sczoo
from doc_tables import REPOSITORY, markdown, spread, with_table
from fidelity import fidelity_table
from references import paper_ari, paper_methods
from sczoo.spreadsheets import write_csv
from speed import speed_table

SCORES = REPOSITORY / "examples/leaderboard/scores.csv"
DATASETS = ["mouse-pancreas-1", "mouse-pancreas-2", "cite-cbmc"]
OTHERS = {"consensus": "*Consensus*", "random": "*Random*", "one-cluster": "*One cluster*"}
KEY = ["dataset", "method", "seed"]
DIGITS = dict.fromkeys(["acc", "nmi", "ari", "f1"], 6)
DIGITS |= dict.fromkeys(["seconds", "cpu_seconds", "peak_mb"], 2)


def updated(stored: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    rows = scores[
        scores["dataset"].isin(DATASETS)
        & scores["method"].isin([*paper_methods(), *OTHERS])
        & (scores["status"] != "pending")
        & (scores["task"] == "cluster")
        & (scores["labelling"] == "cluster")
        & scores["variant"].fillna("").eq("")
    ]
    both = pd.DataFrame([*stored.to_dict("records"), *rows.to_dict("records")])
    return both.drop_duplicates(KEY, keep="last").sort_values(KEY)


def leaderboard_table(scores: pd.DataFrame, ranking: sczoo.Ranking) -> str:
    titles, paper = paper_methods() | OTHERS, paper_ari()
    rows = []
    for standing in ranking.standings:
        interval = " ({:.1f} to {:.1f})".format(*standing.interval) if standing.interval else ""
        row = [titles[standing.method], f"{standing.mean_rank:.1f}{interval}"]
        for key in ((dataset, standing.method) for dataset in DATASETS):
            runs = scores[(scores["dataset"] == key[0]) & (scores["method"] == key[1])]
            failures = runs.loc[runs["status"] != "ok", "status"].unique()
            ours = spread(100 * runs["ari"]).removesuffix(" (one run)")
            row.append(", ".join(filter(None, [ours, *failures])) or "not run")
            row.append(
                "{mean:.1f} ± {std:.1f}".format(**paper.loc[key]) if key in paper.index else ""
            )
        rows.append(row)
    columns = (heading for name in DATASETS for heading in (f"`{name}`", "Paper"))
    return markdown(["Method", "Mean rank (95% interval)", *columns], rows)


def tables() -> dict[Path, str]:
    scores, docs = pd.read_csv(SCORES), REPOSITORY / "docs"
    return {
        docs / "leaderboard.md": leaderboard_table(scores, sczoo.rank(SCORES)),
        docs / "fidelity.md": fidelity_table(scores),
        docs / "performance.md": speed_table(scores, beside=True),
    }


@click.command(help=__doc__)
@click.argument("results", nargs=-1, type=click.Path(file_okay=False, path_type=Path))
def main(results: tuple[Path, ...]) -> None:
    scores = pd.read_csv(SCORES)
    for folder in results:
        try:
            scores = updated(scores, sczoo.Results(folder).scores())
        except sczoo.SczooError as error:
            raise click.ClickException(str(error)) from error
    write_csv(scores.convert_dtypes().round(DIGITS), SCORES)
    for page, table in tables().items():
        page.write_text(with_table(page.read_text(encoding="utf-8"), table), encoding="utf-8")
        click.echo(table)


if __name__ == "__main__":
    main()
