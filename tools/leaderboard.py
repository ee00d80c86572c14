"""Write the leaderboard's findings, tables and figure again from the shipped results.

RESULTS are folders with runs on the paper's three whole datasets. A finished run of theirs with
default parameters first replaces the shipped row of the same dataset, method and seed.
"""

from pathlib import Path

import click
import pandas as pd

import sczoo
from doc_tables import REPOSITORY, markdown, spread
from fidelity import fidelity_table
from passages import with_passage, with_table
from reference_findings import ReferenceFindings
from references import paper_ari, paper_methods
from sczoo.ranking.reference import ReferenceResults
from sczoo.report.rankings.scorecard import scorecard_chart
from sczoo.spreadsheets import write_csv
from sczoo_datasets.catalogue import find_entry
from speed import speed_table

SCORES = REPOSITORY / "examples/leaderboard/scores.csv"
PAGES = [REPOSITORY / "docs/leaderboard.md", REPOSITORY / "README.md"]
FIGURE = REPOSITORY / "docs/leaderboard.png"
DATASETS = ["mouse-pancreas-1", "mouse-pancreas-2", "cite-cbmc"]
OTHERS = {"consensus": "*Consensus*", "random": "*Random*", "one-cluster": "*One cluster*"}
KEY = ["dataset", "method", "seed"]
DIGITS = dict.fromkeys(["acc", "nmi", "ari", "f1"], 6)
DIGITS |= dict.fromkeys(["seconds", "cpu_seconds", "peak_mb"], 2)


def updated(stored: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    whole = {name: find_entry(name).cells for name in DATASETS}
    rows = scores[
        (scores["n_cells"] == scores["dataset"].map(whole))
        & scores["method"].isin([*paper_methods(), *OTHERS])
        & (scores["status"] != "pending")
        & (scores["task"] == "cluster")
        & (scores["labelling"] == "cluster")
        & scores["variant"].fillna("").eq("")
    ]
    both = pd.DataFrame([*stored.to_dict("records"), *rows.to_dict("records")])
    return both.drop_duplicates(KEY, keep="last").sort_values(KEY)


def paper_table(scores: pd.DataFrame) -> str:
    """In the paper's order of methods: two studies are too few to rank them."""
    paper, rows = paper_ari(), []
    for method, title in (paper_methods() | OTHERS).items():
        row = [title]
        for dataset in DATASETS:
            runs = scores[(scores["dataset"] == dataset) & (scores["method"] == method)]
            failures = runs.loc[runs["status"] != "ok", "status"].unique()
            ours = spread(100 * runs["ari"]).removesuffix(" (one run)")
            row.append(", ".join(filter(None, [ours, *failures])) or "not run")
            key = dataset, method
            row.append(
                "{mean:.1f} ± {std:.1f}".format(**paper.loc[key]) if key in paper.index else ""
            )
        rows.append(row)
    columns = (heading for name in DATASETS for heading in (f"`{name}`", "Paper"))
    return markdown(["Method", *columns], rows)


def with_passages(page: Path, passages: dict[str, str]) -> str:
    text = page.read_text(encoding="utf-8")
    for name, passage in passages.items():
        text = with_passage(text, name, passage)
    return text


def tables() -> dict[Path, str]:
    scores, docs = pd.read_csv(SCORES), REPOSITORY / "docs"
    return {
        docs / "leaderboard.md": paper_table(scores),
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
    findings = ReferenceFindings(ReferenceResults())
    passages = findings.passages() | {"versions": findings.versions()}
    for page in PAGES:
        page.write_text(with_passages(page, passages), encoding="utf-8")
    scorecard_chart("scorecard", findings.card).save(FIGURE)
    click.echo(passages["headline"])


if __name__ == "__main__":
    main()
