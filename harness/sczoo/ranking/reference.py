"""The reference: the suites, and every run of the zoo's methods on them.

`docs/compare.md` describes the folder's files.
"""

import tomllib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
from pydantic import ValidationError

from sczoo.contract import MAIN_LABELLING, Status
from sczoo.errors import SczooError, describe_invalid
from sczoo.hashing import hash_json
from sczoo.methods.discovery import Method
from sczoo.ranking.suites import Suite, pin
from sczoo.results.runs import Run
from sczoo.results.scoring import score_table
from sczoo.spreadsheets import write_csv
from sczoo_datasets import Dataset
from sczoo_datasets.errors import reading, unknown_name
from sczoo_datasets.locations import shipped
from sczoo_metrics import batch_mixing

KEY = ["method", "dataset", "seed"]
PIN_COLUMNS = ["dataset", "cells", "types", "dataset_hash", "labels_hash"]
SCORES = ["ari", "nmi", "acc", "f1", "mixing"]
# Named as in a results folder's `scores.csv`, so that `rank` and `meta` read the file too.
RUN_COLUMNS = [
    *(*KEY, "status", *SCORES, "n_cells", "n_clusters_given", "n_clusters"),
    *("cpu_seconds", "seconds", "peak_mb", "processor", "runtime", "family", "task", "variant"),
    *("labelling", "run_id", "source_hash", "params_hash", "dataset_hash", "cause"),
]
LABEL_COLUMNS = ["dataset", "seed", "labels"]
NUMBERS = dict.fromkeys([*SCORES, "cpu_seconds", "seconds", "peak_mb"], "float64")
NUMBERS |= dict.fromkeys(["n_cells", "n_clusters_given", "n_clusters"], "Int64")
NUMBERS |= dict.fromkeys(["seed", "cells", "types"], "int64")
DIGITS = dict.fromkeys(SCORES, 6)
DIGITS |= dict.fromkeys(["cpu_seconds", "seconds", "peak_mb"], 1)
HASH_LENGTH = 20


def _version(method: Method) -> dict[str, str]:
    """The source's hash covers the method's code, its kit files and its stack."""
    return {
        "source_hash": method.content_hash[:HASH_LENGTH],
        "params_hash": hash_json(method.manifest.params)[:HASH_LENGTH],
    }


def run_rows(runs: Sequence[Run], method: Method) -> pd.DataFrame:
    """The method's finished runs as rows of `runs.csv`."""
    hardware = {run.run_id: run.attempt.hardware for run in runs if run.attempt}
    processors = {key: found.get("gpu") or found.get("cpu") for key, found in hardware.items()}
    scores = score_table(runs)
    rows = scores[scores["labelling"] == MAIN_LABELLING]
    rows = rows.assign(processor=rows["run_id"].map(processors), **_version(method))
    mixing = {run.run_id: _mixing(run) for run in runs if run.status == "ok"}
    return _typed(rows.assign(mixing=rows["run_id"].map(mixing))[RUN_COLUMNS]).round(DIGITS)


def _mixing(run: Run) -> float:
    if not run.dataset.record.has_batch or (embedding := run.embedding()) is None:
        return np.nan
    return batch_mixing(embedding, run.dataset.cells["label"], run.dataset.cells["batch"])


def is_failure(rows: pd.DataFrame) -> pd.Series:
    return ~rows["status"].isin(["ok", "not-applicable"])


def is_outdated(rows: pd.DataFrame, methods: Mapping[str, Method]) -> pd.Series:
    """Whether each run was made by other code or defaults than its method has now.

    The runs of a method that is not among `methods` cannot be judged, and count as current.
    """
    current = {
        name: "".join(_version(methods[name]).values())
        for name in methods.keys() & set(rows["method"])
    }
    made_by = rows["source_hash"] + rows["params_hash"]
    return rows["method"].isin(current) & (made_by != rows["method"].map(current))


class ReferenceResults:
    """The shipped reference, or another folder with the same files."""

    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = Path(folder) if folder else shipped("reference")

    @cached_property
    def suites(self) -> dict[str, Suite]:
        path = self.folder / "suites.toml"
        with reading(path):
            tables = tomllib.loads(path.read_text(encoding="utf-8"))
        try:
            return {name: Suite(name=name, **fields) for name, fields in tables.items()}
        except ValidationError as error:
            raise SczooError(f"{path}: {describe_invalid(error)}.") from error

    def suite(self, name: str) -> Suite:
        if name.casefold() not in self.suites:
            raise SczooError(unknown_name("suite", name, self.suites))
        return self.suites[name.casefold()]

    def pins(self) -> pd.DataFrame:
        """By dataset: its cells, types and hashes, as the reference's runs had it."""
        return _read(self.folder / "datasets.csv", PIN_COLUMNS).set_index("dataset")

    def runs(self, suite: Suite | None = None) -> pd.DataFrame:
        rows = _read(self.folder / "runs.csv", RUN_COLUMNS)
        self._require_pinned(rows)
        is_unscored = (rows["status"] == "ok") & ~rows["ari"].between(-1, 1)
        if (unsound := is_unscored | ~rows["status"].isin(get_args(Status))).any():
            row = rows[unsound].iloc[0]
            raise SczooError(
                f"{self.folder / 'runs.csv'}: The run of {row.method} on {row.dataset} has the "
                f"status '{row.status}' and the ARI {row.ari}, which sczoo did not write."
            )
        return rows[rows["dataset"].isin(suite.datasets)] if suite else rows

    def labels(self, method: str, dataset: str, seed: int = 0) -> np.ndarray:
        """A run's cluster for each cell, in the order of the prepared dataset."""
        stored = self._label_rows(method).set_index(["dataset", "seed"])["labels"]
        if (dataset, seed) not in stored.index:
            raise SczooError(f"The reference has no labels of {method} on {dataset}, seed {seed}.")
        return np.array(stored[dataset, seed].split(), dtype=int)

    def prepare(self, suite: Suite, name: str, *, may_pin: bool = False) -> Dataset:
        """One of the suite's datasets, if it is exactly what the reference's runs had.

        With `may_pin`, a dataset that has no hash yet is entered as it is here.
        """
        dataset, pins = suite.prepare(name), self.pins().reset_index()
        found = pin(dataset)
        if name not in set(pins["dataset"]):
            if not may_pin:
                raise SczooError(f"{self.folder / 'datasets.csv'} gives no hash for {name}.")
            _update(self.folder / "datasets.csv", pins, pd.DataFrame([found]), ["dataset"])
        elif found not in pins.to_dict("records"):
            raise SczooError(
                f"The cells or labels of {name} here do not have the hash that "
                f"{self.folder / 'datasets.csv'} gives, so scores on it would not compare. "
                "Delete the folder 'prepared' in SCZOO_HOME, and run the command again."
            )
        return dataset

    def add(self, runs: Sequence[Run], method: Method) -> None:
        """Each run replaces the one of the same method, dataset and seed."""
        labels = {
            (run.method, run.dataset.name, run.seed): _in_dataset_order(run)
            for run in runs
            if run.status == "ok"
        }
        self._store(run_rows(runs, method), labels)

    def merge(self, other: "ReferenceResults", methods: Mapping[str, Method]) -> int:
        """Take the runs that this reference lacks, or has only outdated or failed; count them."""
        own, theirs = self.runs(), other.runs()
        is_new = ~_is_among(theirs, own)
        renews = _is_among(theirs, own[is_outdated(own, methods)])
        mends = _is_among(theirs, own[is_failure(own)]) & ~is_failure(theirs)
        taken = theirs[is_new | ((renews | mends) & ~is_outdated(theirs, methods))]
        labels = {
            (method, dataset, seed): text
            for method in taken["method"].unique()
            for dataset, seed, text in other._label_rows(method).itertuples(index=False)
        }
        self._store(taken, labels)
        return len(taken)

    def _store(self, rows: pd.DataFrame, labels: Mapping[tuple[str, str, int], str]) -> None:
        self._require_pinned(rows)
        for method, new in rows.groupby("method"):
            texts = [labels.get(key, "") for key in new[KEY].itertuples(index=False, name=None)]
            new = new.assign(labels=texts)[LABEL_COLUMNS]
            path = self.folder / "labels" / f"{method}.csv"
            _update(path, self._label_rows(method), new, ["dataset", "seed"])
        _update(self.folder / "runs.csv", self.runs(), rows, KEY)

    def _label_rows(self, method: str) -> pd.DataFrame:
        return _read(self.folder / "labels" / f"{method}.csv", LABEL_COLUMNS)

    def _require_pinned(self, rows: pd.DataFrame) -> None:
        differs = rows["dataset_hash"] != rows["dataset"].map(self.pins()["dataset_hash"])
        if differs.any():
            row = rows[differs].iloc[0]
            raise SczooError(
                f"The run of {row.method} on {row.dataset} has another hash of its dataset than "
                f"{self.folder / 'datasets.csv'} gives, so its scores would not compare."
            )


def _is_among(rows: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    return rows.set_index(KEY).index.isin(others.set_index(KEY).index)


def _in_dataset_order(run: Run) -> str:
    order = run.dataset.cells.sort_values("source_row").index
    clusters, _ = pd.factorize(run.labels()[MAIN_LABELLING][order])
    return " ".join(map(str, clusters))


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    texts = table.columns.difference(list(NUMBERS))
    table = table.assign(**{name: table[name].fillna("").astype(str) for name in texts})
    return table.astype({name: NUMBERS[name] for name in table if name in NUMBERS})


def _read(path: Path, columns: list[str]) -> pd.DataFrame:
    if not path.exists():
        return _typed(pd.DataFrame(columns=columns))
    with reading(path):
        kinds = {name: NUMBERS.get(name, str) for name in columns}
        return _typed(pd.read_csv(path, dtype=kinds, usecols=columns)[columns])


def _update(path: Path, old: pd.DataFrame, new: pd.DataFrame, key: list[str]) -> None:
    both = pd.concat([old, _typed(new)]) if len(old) else _typed(new)
    write_csv(both.drop_duplicates(key, keep="last").sort_values(key), path)
