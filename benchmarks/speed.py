"""Our CPU time and peak memory beside the original programs'."""

from statistics import geometric_mean

import pandas as pd

from doc_tables import markdown
from references import DATASET, original_runs, paper_methods

CALL_THE_ORIGINAL = ("louvain", "leiden")
HEADINGS = ["Method", "CPU s", "Original's", "Speed-up", "Peak MB", "Original's", "Reference"]


def speed_table(scores: pd.DataFrame, *, beside: bool) -> str:
    """`beside` says that the scores are from the machine of the originals' `side-by-side` runs."""
    ours = scores[(scores["dataset"] == DATASET) & (scores["status"] == "ok")]
    references = {"side by side": original_runs("side-by-side")} if beside else {}
    references["another machine"] = original_runs("blind")
    rows, speed_ups = [], []
    for name, title in paper_methods().items():
        runs = ours[ours["method"] == name]
        if runs.empty:
            continue
        seconds, peak = runs["cpu_seconds"].mean(), runs["peak_mb"].max()
        kind = next((kind for kind, of in references.items() if name in set(of["method"])), "none")
        if kind == "none" or name in CALL_THE_ORIGINAL:
            kind = "calls the original" if name in CALL_THE_ORIGINAL else kind
            rows.append([title, f"{seconds:,.1f}", "", "", f"{peak:,.0f}", "", kind])
            continue
        original = references[kind][references[kind]["method"] == name]
        theirs, their_peak = original["cpu_seconds"].mean(), original["peak_rss_mb"].max()
        speed_ups.append(theirs / seconds)
        times = (f"{value:,.1f}" for value in (seconds, theirs, speed_ups[-1]))
        rows.append([title, *times, f"{peak:,.0f}", f"{their_peak:,.0f}", kind])
    if speed_ups:
        mean = f"**{geometric_mean(speed_ups):.1f}**"
        rows.append([f"**Geometric mean of {len(speed_ups)}**", "", "", mean, "", "", ""])
    return markdown(HEADINGS, rows)
