"""The fidelity rule and its table, as docs/fidelity.md describes them."""

import numpy as np
import pandas as pd

from doc_tables import markdown, spread
from references import DATASET, original_runs, paper_ari, paper_methods

RULE_SEEDS = [0, 1, 2]
SMALLEST_MARGIN = 5
HEADINGS = ["Method", "Original, blind", "Ours, each seed", "Margin", "Rule met"]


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


def fidelity_table(scores: pd.DataFrame) -> str:
    ours, originals, papers = (
        scores[scores["dataset"] == DATASET],
        original_runs("blind"),
        paper_ari(),
    )
    rows = []
    for name, title in paper_methods().items():
        original, paper = (
            originals.loc[originals["method"] == name, "ari"],
            papers.loc[DATASET, name],
        )
        runs = ours[ours["method"] == name].set_index("seed")
        ari = 100 * runs["ari"].astype(float)
        each = ari.map("{:.1f}".format).astype(str).where(runs["status"] == "ok", runs["status"])
        rows.append(
            [title, spread(original), ", ".join(each), *verdict(ari, original, paper["std"])]
        )
    return markdown(HEADINGS, rows)
