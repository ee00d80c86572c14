"""The figures that the scCluBench paper prints, to stand beside ours."""

import functools
from dataclasses import replace
from typing import Any

import pandas as pd

from sczoo.report.page.tables import Cell
from sczoo.results.runs import StoredDataset
from sczoo_datasets.locations import shipped

LABEL_BLIND = (
    "“Paper” is the figure that scCluBench prints for the same method and dataset. Ours are "
    "label-blind: no method here saw the true labels, while some of the original programs use "
    "them, for example to pick their best epoch. So ours may be lower with no fault in the method."
)
TASKS = {"clustering": "cluster", "classification": "classify"}


@functools.cache
def _printed() -> dict[tuple[str, str, str, str], str]:
    """By dataset, method, task and metric. An annotation's strategy stands as its metric."""

    def read(name: str) -> pd.DataFrame:
        return pd.read_csv(shipped("examples") / f"scclubench/{name}.csv", dtype=str)

    foundation = read("foundation")
    annotation = read("annotation").rename(columns={"strategy": "metric", "acc": "mean"})
    rows = pd.concat(
        [
            read("scores").assign(task="cluster"),
            foundation.assign(task=foundation["task"].map(TASKS)),
            annotation.dropna(subset="mean").assign(task="cluster"),
        ]
    )
    figures = rows["mean"].fillna(rows["status"]) + (" ± " + rows["std"]).fillna("")
    keys = zip(
        rows["dataset"], rows["method"], rows["task"], rows["metric"].str.lower(), strict=True
    )
    return dict(zip(keys, figures, strict=True))


def with_published(cell: Cell, dataset: StoredDataset, row: Any, metric: str) -> Cell:
    """Note the paper's figure under ours, for its own cells and a method's default parameters.

    `row` is a series, or a row of the summary.
    """
    paper_dataset = dataset.record.preparation.get("paper_dataset") or ""
    printed = _printed().get((paper_dataset, row.method, row.task, metric))
    if printed is None or row.variant or row.family == "imported":
        return cell
    return replace(cell, note="; ".join(filter(None, [cell.note, f"paper {printed}"])))


def label_blind_note(rows: list[list[Any]]) -> str:
    """The caveat, for a table that holds a published figure."""
    notes = (cell.note for row in rows for cell in row if isinstance(cell, Cell))
    return f" {LABEL_BLIND}" if any("paper " in note for note in notes) else ""
