"""Score stored runs against the true labels, and summarise the scores over seeds."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

import sczoo_metrics
from sczoo.contract import MAIN_LABELLING
from sczoo.errors import DamagedError
from sczoo.records import Attempt
from sczoo.results.cache import JSON, Cache, output_key
from sczoo.results.design_split import split, was_designed_on
from sczoo.results.inputs import checked_training
from sczoo.results.runs import Run, StoredDataset

# Raise this when a metric's definition changes; cached scores are then computed again.
METRICS_VERSION = 2
METRICS = ["acc", "nmi", "ari", "f1"]
SERIES_KEY = ["dataset", "task", "method", "variant"]
COLUMNS = [
    *("dataset", "dataset_hash", "task", "method", "variant", "labelling", "seed", "status"),
    *("n_cells", "n_clusters_given", "n_clusters", *METRICS, "seconds", "peak_mb", "run_id"),
    *("family", "n_scored", "cpu_seconds", "threads", "device", "runtime", "isolated", "emulated"),
    *("image", "parents", "designed_on", "cause", "shared_gpu", "neighbour_purity", "given_batch"),
]
WHOLE_NUMBERS = ["seed", "n_cells", "n_clusters_given", "n_clusters", "n_scored", "threads"]
FRACTIONS = [*METRICS, "neighbour_purity", "seconds", "peak_mb", "cpu_seconds"]
# A `scores.csv` of an earlier release may lack one of these.
MARKS = ["emulated", "designed_on", "shared_gpu", "given_batch"]


def score_table(runs: Iterable[Run]) -> pd.DataFrame:
    rows = [row for run in runs if run.status != "pending" for row in _rows(run)]
    types = dict.fromkeys(WHOLE_NUMBERS, "Int64") | dict.fromkeys(FRACTIONS, "float64")
    table = pd.DataFrame(rows, columns=COLUMNS).astype(types)
    return table.sort_values([*SERIES_KEY, "seed"], kind="stable", ignore_index=True)


def _rows(run: Run) -> list[dict[str, Any]]:
    if run.status != "ok":
        return [_describe(run)]
    try:
        return [_describe(run) | scores for scores in _cached_scores(run)]
    except DamagedError as error:
        return [_describe(Run(run.dataset, run.series, run.seed, damage=error.finding))]


def _describe(run: Run) -> dict[str, Any]:
    row = {
        **run.series.model_dump(include={*SERIES_KEY, "family"}),
        "dataset_hash": run.dataset.record.content_hash,
        "labelling": MAIN_LABELLING,
        "seed": run.seed,
        "status": run.status,
        "n_cells": run.dataset.record.n_cells,
        "run_id": run.run_id,
        "designed_on": run.method in split()["methods"] and was_designed_on(run.dataset.record),
        "cause": " ".join(run.cause.split()),
    }
    if attempt := run.attempt:
        row |= attempt.model_dump(include={"seconds", "cpu_seconds", "peak_mb", "isolated"})
        row |= {
            "shared_gpu": attempt.shared_gpu,
            "n_clusters_given": attempt.recipe.n_clusters,
            "given_batch": _was_given_batch(attempt, run.dataset),
            "threads": attempt.limits.threads,
            "device": attempt.recipe.device,
            "runtime": attempt.recipe.runtime,
            "emulated": attempt.image.get("emulated", False),
            "image": attempt.image.get("id"),
            "parents": " ".join(attempt.recipe.parents),
        }
    return row


def _was_given_batch(attempt: Attempt, dataset: StoredDataset) -> bool:
    """Only the batch makes an input differ from the plain one. A run knows what its parents did."""
    parents = filter(None, map(dataset.store.counting_attempt, attempt.recipe.parents))
    return dataset.record.has_batch and (
        attempt.recipe.input_hash != dataset.record.input_hash
        or any(_was_given_batch(parent, dataset) for parent, _ in parents)
    )


def _cached_scores(run: Run) -> list[dict[str, Any]]:
    key = [output_key(run), run.dataset.record.labels_hash, METRICS_VERSION]
    return Cache(run.dataset.store, "scores", JSON).get_or_make(key, lambda: _score(run))


def _score(run: Run) -> list[dict[str, Any]]:
    truth = run.dataset.true_labels
    truth = pd.Series(dtype=str) if truth is None else truth.dropna()
    if run.attempt and (training_hash := run.attempt.recipe.training_hash):
        training = pd.read_csv(checked_training(run.dataset.store, training_hash), usecols=["cell"])
        truth = truth.drop(training["cell"], errors="ignore")
    score = (
        sczoo_metrics.classification_scores
        if run.series.task == "classify"
        else sczoo_metrics.clustering_scores
    )
    labels, of_run = run.labels(), {"n_scored": len(truth), "neighbour_purity": math.nan}
    if len(truth) and (embedding := run.embedding()) is not None:
        scored = embedding[labels.index.get_indexer(truth.index)]
        of_run["neighbour_purity"] = sczoo_metrics.neighbour_purity(scored, truth)
    return [
        {"labelling": name, "n_clusters": predicted.nunique(), **of_run}
        | (score(truth, predicted[truth.index]) if len(truth) else {})
        for name, predicted in labels.items()
    ]


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """One row per series: the mean and sample sd of its `ok` seeds, and what the others were.

    Only the labelling `cluster` counts. A series has one device, so its timings can be averaged.
    """
    scores = scores[scores["labelling"] == MAIN_LABELLING]
    rows = []
    for key, runs in scores.groupby(SERIES_KEY):
        ok = runs[runs["status"] == "ok"]
        others = runs.loc[runs["status"] != "ok", "status"].value_counts()
        rows.append(
            dict(zip(SERIES_KEY, key, strict=True))
            | runs.iloc[0][
                ["family", "device", "n_clusters_given", "n_scored", "n_cells"]
            ].to_dict()
            | {"seeds": len(runs), "ok": len(ok), "peak_mb": ok["peak_mb"].max()}
            | {"isolated": not runs["isolated"].eq(other=False).any()}
            | runs.reindex(columns=MARKS).eq(other=True).any().to_dict()
            | {"failures": ", ".join(f"{count} {status}" for status, count in others.items())}
            | ok[[*METRICS, "n_clusters", "seconds"]].astype(float).mean().to_dict()
            | ok[METRICS].std().add_suffix("_sd").to_dict()
        )
    return pd.DataFrame(rows)
