"""What the runs of the suites `stress` and `scale` say of each method."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sczoo.ranking.reference import is_failure
from sczoo.ranking.suites import Suite

# A type is found if a cluster matches it with this F1.
FOUND = 0.8


@dataclass(frozen=True)
class Question:
    title: str
    measure: str
    higher_is_better: bool = True


QUESTIONS = {
    "null": Question("One population", "clusters invented", higher_is_better=False),
    "rare": Question("A rare type", "F1 of the rare type"),
    "depth": Question("A tenth of the counts", "ARI"),
    "wrong-k": Question("Half or twice k", "ARI"),
}


def stress_scores(runs: pd.DataFrame, suite: Suite) -> pd.DataFrame:
    """A row for each method and case that asks a question of it, with means over seeds.

    `loss` is the ARI on the unaltered source, with the same seed, less `score`. Judge by `score`,
    since a method that finds nothing loses nothing. A failure has neither.
    """
    questions = {case.name: case.question for case in suite.cases}
    runs = runs.assign(question=runs["dataset"].map(questions), failed=is_failure(runs))
    unaltered = runs.set_index(["method", "dataset", "seed"])["ari"]
    is_spared = (runs["question"] == "wrong-k") & (runs["k"] == "")
    runs = runs[(runs["question"] != "") & (runs["status"] != "not-applicable") & ~is_spared]
    sources = [runs["method"], runs["dataset"].map(suite.sources), runs["seed"]]
    before = unaltered.reindex(pd.MultiIndex.from_arrays(sources)).to_numpy()
    others = {"null": runs["n_clusters"].astype(float) - 1, "rare": runs["rare_f1"]}
    score = np.select([runs["question"] == q for q in others], [*others.values()], runs["ari"])
    runs = runs.assign(
        study=runs["dataset"].map(suite.studies),
        score=score,
        loss=np.where(runs["question"].isin(others), np.nan, before - score),
    )
    table = runs.groupby(["method", "question", "dataset", "study"], as_index=False).agg(
        score=("score", "mean"), loss=("loss", "mean"), failed=("failed", "any")
    )
    table.loc[table["failed"], ["score", "loss"]] = np.nan
    return table


def sizes_reached(runs: pd.DataFrame, suite: Suite) -> pd.DataFrame:
    """By method: the most cells that it finished with the first seed, and its cost and ARI there.

    `stopped_by` is the status of its first failure. Until `is_settled`, it may yet reach more.
    """
    runs = runs[(runs["seed"] == 0) & (runs["status"] != "not-applicable")]
    runs = runs.sort_values("dataset", key=lambda names: names.map(suite.datasets.index))
    largest = runs[runs["status"] == "ok"].drop_duplicates("method", keep="last")
    extent = runs.groupby("method").size()
    table = largest.set_index("method").reindex(extent.index)
    stopped_by = runs[is_failure(runs)].groupby("method")["status"].first()
    return table[["cpu_seconds", "peak_mb", "ari"]].assign(
        cells=table["n_cells"].fillna(0).astype(int),
        stopped_by=stopped_by.reindex(extent.index, fill_value=""),
        is_settled=extent == len(suite.cases),
    )
