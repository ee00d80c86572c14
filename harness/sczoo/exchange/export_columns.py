"""Choose the runs to export, and gather their columns in the order of the user's file."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from natsort import natsorted

from sczoo.clusters.tree import LEVELS
from sczoo.contract import MAIN_LABELLING
from sczoo.errors import SczooError
from sczoo.hashing import hash_json
from sczoo.records import CONSENSUS
from sczoo.results.folder import Results
from sczoo.results.runs import Run, StoredDataset
from sczoo_datasets.errors import unknown_name
from sczoo_datasets.names import make_unique

Columns = Literal["chosen", "all"]
Seeds = Sequence[int] | Literal["all"]
# Keeps our columns apart from the user's own `leiden` when the two tables are joined.
PREFIX = "sczoo"


@dataclass
class Gathered:
    """Every table and array is in the order of the user's file."""

    dataset: StoredDataset
    order: np.ndarray
    prefix: str
    columns: dict[str, pd.Series] = field(default_factory=dict)
    embeddings: dict[str, np.ndarray] = field(default_factory=dict)
    runs: dict[str, Run] = field(default_factory=dict)
    umap: np.ndarray | None = None
    umap_from: str = ""

    @property
    def cells(self) -> pd.DataFrame:
        return self.dataset.cells.iloc[self.order]

    @property
    def umap_key(self) -> str:
        return f"{self.prefix}_umap"

    def obsm(self) -> dict[str, np.ndarray]:
        umap = {} if self.umap is None else {self.umap_key: self.umap}
        return {f"X_{key}": array for key, array in (self.embeddings | umap).items()}

    def provenance(self) -> dict[str, Any]:
        record = self.dataset.record
        return {
            "dataset_hash": record.content_hash,
            "cells": hash_cells(self.dataset),
            "values": record.values,
            "runs": {
                key: {"method": run.series.title, "seed": run.seed, "run_id": run.run_id}
                for key, run in self.runs.items()
            },
            "umap_from": self.umap_from,
            "added": [*self.columns, *self.obsm()],
        }


def as_seeds(seeds: object) -> Seeds:
    if isinstance(seeds, str) and seeds == "all":
        return "all"
    listed: list[Any] = list(seeds) if isinstance(seeds, Iterable) else [seeds]
    if not all(isinstance(seed, int | np.integer) for seed in listed):
        raise SczooError(f"seeds must be a seed, a list such as [0, 2], or 'all', not {seeds!r}.")
    return listed


def _as_names(names: object) -> list[str]:
    listed = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return [str(name) for name in listed if name is not None]


def hash_cells(dataset: StoredDataset) -> str:
    """The same for the same cells, whichever of their genes were kept."""
    return hash_json(sorted(dataset.cells["name"]))


def choose_runs(
    results: Results,
    datasets: Sequence[str],
    methods: Sequence[str],
    seeds: Seeds,
    columns: Columns,
) -> dict[str, list[Run]]:
    """The finished runs that are asked for, by dataset."""
    if columns not in ("chosen", "all"):
        raise SczooError(unknown_name("choice of columns", columns, ["chosen", "all"]))
    runs, datasets, methods = results.runs, _as_names(datasets), _as_names(methods)
    if datasets:
        names = [_dataset_name(results, wanted) for wanted in datasets]
        runs = [run for run in runs if run.dataset.name in names]
    known = {name for run in runs for name in (run.method, run.series.title)}
    for method in methods:
        if method not in known:
            raise SczooError(unknown_name("method in these results called", method, known))
    runs = [run for run in runs if not methods or {run.method, run.series.title} & {*methods}]
    runs = [run for run in runs if run.status in ("ok", "damaged")]
    if seeds != "all":
        if absent := set(seeds) - {run.seed for run in runs}:
            raise SczooError(f"No run with seed {min(absent)} has finished.")
        first = {run.series.key: run.seed for run in sorted(runs, key=lambda run: -run.seed)}
        runs = [run for run in runs if run.seed in (seeds or [first[run.series.key]])]
    if not runs:
        raise SczooError("There is no finished run to export. `sczoo status` says why.")
    chosen: dict[str, list[Run]] = {}
    for run in runs:
        chosen.setdefault(run.dataset.name, []).append(run)
    if not datasets:
        latest = latest_readings(results.datasets[n] for n in results.datasets if n in chosen)
        chosen = {dataset.name: chosen[dataset.name] for dataset in latest}
    if columns == "chosen" and not methods:
        chosen = {name: _the_answer(own) for name, own in chosen.items()}
    if damage := [run.damage for own in chosen.values() for run in own if run.damage]:
        raise SczooError(
            f"{damage[0]} Make the run again, or choose others with --method or --seed."
        )
    return chosen


def _the_answer(runs: list[Run]) -> list[Run]:
    """The consensus where there is one, or else every method that is not a control."""
    combined = [run for run in runs if run.method == CONSENSUS]
    return combined or [run for run in runs if run.series.family != "control"] or runs


def latest_readings(datasets: Iterable[StoredDataset]) -> list[StoredDataset]:
    """Of a file that was read with several options, the first listed, which is the latest."""
    by_source: dict[str, StoredDataset] = {}
    for dataset in datasets:
        by_source.setdefault(dataset.record.preparation.get("source") or dataset.name, dataset)
    return list(by_source.values())


def datasets_from(results: Results, path: str | Path) -> list[str]:
    """The stored datasets that were read from this file or folder."""
    return [
        name
        for name, dataset in results.datasets.items()
        if Path(path).expanduser().resolve() in source_paths(dataset, "source", "backing_file")
    ]


def source_paths(dataset: StoredDataset, *keys: str) -> list[Path]:
    named = (dataset.record.preparation.get(key) for key in keys)
    return [Path(name).resolve() for name in named if name and Path(name).is_absolute()]


def _dataset_name(results: Results, wanted: str) -> str:
    if wanted in results.datasets:
        return wanted
    if found := datasets_from(results, wanted):
        return found[0]
    raise SczooError(unknown_name("dataset in these results called", wanted, results.datasets))


def valid_key(*parts: str) -> str:
    """A name that is valid in HDF5, in R and as a file name."""
    return re.sub(r"[^A-Za-z0-9.]+", "_", "_".join(filter(None, parts)))[:150].strip("_")


def _run_key(run: Run, seeds: Seeds, prefix: str) -> str:
    parts = [prefix, run.series.title]
    if run.series.task == "classify":
        parts.append("classify")
    if seeds == "all" or len(seeds) > 1:
        parts.append(f"seed{run.seed}")
    return valid_key(*parts)


def _columns_of(run: Run, columns: Columns) -> list[tuple[str, pd.Series]]:
    """What a run gives each cell. Every form of export takes its columns from here."""
    labels = run.labels()
    if columns == "chosen":
        labels = labels.loc[
            :, labels.columns.isin(LEVELS if run.method == CONSENSUS else [MAIN_LABELLING])
        ]
    tables = [table for table in (labels, run.cell_values()) if table is not None]
    return [(str(name), values) for table in tables for name, values in table.items()]


def _embedding_of(run: Run, columns: Columns) -> np.ndarray | None:
    return run.embedding() if columns == "all" or run.method == CONSENSUS else None


def gather(
    runs: list[Run], seeds: Seeds, columns: Columns, *, with_umap: bool, prefix: str = PREFIX
) -> Gathered:
    """All that a run adds is named by the run's key, or starts with it."""
    dataset = runs[0].dataset
    gathered = Gathered(dataset, np.argsort(dataset.cells["source_row"].to_numpy()), prefix)
    staged_names = gathered.cells.index
    keys = make_unique(_run_key(run, seeds, prefix) for run in runs)
    names, gathered_columns = [], []
    for key, run in zip(keys, runs, strict=True):
        gathered.runs[key] = run
        for name, values in _columns_of(run, columns):
            names.append(key if name == MAIN_LABELLING else f"{key}_{valid_key(name)}")
            gathered_columns.append(_in_file_order(values, gathered.order, staged_names))
        if (embedding := _embedding_of(run, columns)) is not None:
            gathered.embeddings[key] = embedding[gathered.order]
    gathered.columns = dict(zip(make_unique(names), gathered_columns, strict=True))
    if with_umap:
        _add_umap(gathered)
    return gathered


def _add_umap(gathered: Gathered) -> None:
    """One map is enough to look at every clustering: the consensus's, or else the first."""
    from sczoo.clusters.maps import umap_of

    for key, run in sorted(gathered.runs.items(), key=lambda item: item[1].method != CONSENSUS):
        if (points := umap_of(run)) is not None:
            gathered.umap, gathered.umap_from = points[gathered.order], key
            return


def _in_file_order(values: pd.Series, order: np.ndarray, staged_names: pd.Index) -> pd.Series:
    is_named = not isinstance(values.index, pd.RangeIndex)
    values = values.reindex(staged_names) if is_named else values.iloc[order]
    if pd.api.types.is_numeric_dtype(values):
        return values
    # Cluster 2 comes before cluster 10 in a legend.
    levels = natsorted(values.dropna().unique())
    return values.astype(pd.CategoricalDtype(pd.Index(levels, dtype=object)))
