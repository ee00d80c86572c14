"""Apply the fidelity rule and rewrite the table in docs/fidelity.md.

Each method found in the given results folders replaces its rows in fidelity_scores/ours.csv.
"""

import re
from pathlib import Path

import click
import numpy as np
import pandas as pd

from sczoo.methods import list_methods

REPOSITORY = Path(__file__).resolve().parent.parent
PAGE = REPOSITORY / "docs/fidelity.md"
PAPER = REPOSITORY / "examples/scclubench/scores.csv"
ORIGINALS = REPOSITORY / "benchmarks/fidelity_scores/originals.csv"
OURS = REPOSITORY / "benchmarks/fidelity_scores/ours.csv"

DATASET = "mouse-pancreas-1"
RULE_SEEDS = [0, 1, 2]
SMALLEST_MARGIN = 5
KEPT_COLUMNS = [
    *("method", "seed", "status", "n_clusters", "acc", "nmi", "ari", "cpu_seconds", "peak_mb"),
    *("threads", "device", "runtime", "run_id"),
]
HEADINGS = ["Method", "Paper", "Original, blind", "Ours", "Each seed", "Margin", "Rule met"]
HEADINGS += ["CPU s, original", "CPU s, ours"]
TABLE = re.compile(r"^\| Method \| Paper .*\n(?:\|.*\n)*", re.MULTILINE)


def paper_scores() -> pd.DataFrame:
    table = pd.read_csv(PAPER)
    return table[(table["dataset"] == DATASET) & (table["metric"] == "ARI")].set_index("method")


def updated(stored: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Replace the stored rows of each of the paper's methods that ran with its defaults."""
    rows = scores[
        (scores["dataset"] == DATASET)
        & (scores["task"] == "cluster")
        & (scores["labelling"] == "cluster")
        & scores["variant"].isna()
        & scores["method"].isin(paper_scores().index)
    ]
    kept = stored[~stored["method"].isin(rows["method"])]
    return pd.concat([kept, rows[KEPT_COLUMNS]]).sort_values(["method", "seed"])


def judge(ours: pd.Series, original: pd.Series, paper_sd: float) -> tuple[float, bool]:
    """Return the margin, and whether our mean ARI is within it; a failed run misses."""
    margin = max(SMALLEST_MARGIN, 2 * paper_sd, 2 * np.nan_to_num(ours.std()))
    return margin, bool(ours.mean(skipna=False) >= original.mean() - margin)


def verdict(ours: pd.Series, original: pd.Series, paper_sd: float) -> list[str]:
    """Return the margin and the outcome for seeds 0 to 2, and for all seeds after a miss."""
    if original.empty:
        return ["", "no reference"]
    if ours.empty:
        return ["", "not measured"]
    if not set(RULE_SEEDS) <= set(ours.index):
        margin, met = judge(ours, original, paper_sd)
        return [f"{margin:.1f}", f"{'yes' if met else 'no'}, on only {len(ours)} of the 3 seeds"]
    margin, met = judge(ours[RULE_SEEDS], original, paper_sd)
    if met or len(ours) == len(RULE_SEEDS):
        return [f"{margin:.1f}", "yes" if met else "no"]
    wider, met = judge(ours, original, paper_sd)
    return [f"{margin:.1f}; {wider:.1f}", f"no; {'yes' if met else 'no'} over {len(ours)} seeds"]


def spread(values: pd.Series) -> str:
    if values.count() < 2:
        return f"{values.mean():.1f} (one run)" if values.count() else ""
    return f"{values.mean():.1f} ± {values.std():.1f}"


def table(ours: pd.DataFrame) -> str:
    originals = pd.read_csv(ORIGINALS)
    originals = originals[(originals["dataset"] == DATASET) & (originals["mode"] == "blind")]
    methods = list_methods()
    lines = [HEADINGS, ["---"] * len(HEADINGS)]
    for name, paper in paper_scores().iterrows():
        original = originals[originals["method"] == name]
        runs = ours[ours["method"] == name].set_index("seed")
        ari = 100 * runs["ari"].astype(float)
        each = ari.map("{:.1f}".format).astype(str).where(runs["status"] == "ok", runs["status"])
        seconds = [part["cpu_seconds"].dropna() for part in (original, runs)]
        lines.append(
            [
                methods[name].manifest.title,
                f"{paper['mean']:.1f} ± {paper['std']:.1f}",
                *(spread(original["ari"]), spread(ari), ", ".join(each)),
                *verdict(ari, original["ari"], paper["std"]),
                *(f"{part.mean():.0f}" if len(part) else "" for part in seconds),
            ]
        )
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


@click.command(help=__doc__)
@click.argument("results", nargs=-1, type=click.Path(file_okay=False, path_type=Path))
def main(results: tuple[Path, ...]) -> None:
    ours = pd.read_csv(OURS)
    for folder in results:
        if not (folder / "scores.csv").is_file():
            raise click.ClickException(f"{folder} is no results folder: it has no scores.csv.")
        ours = updated(ours, pd.read_csv(folder / "scores.csv"))
    ours.to_csv(OURS, index=False, float_format="%.6g")
    text = table(pd.read_csv(OURS))
    PAGE.write_text(TABLE.sub(text, PAGE.read_text(encoding="utf-8")), encoding="utf-8")
    click.echo(text, nl=False)


if __name__ == "__main__":
    main()
