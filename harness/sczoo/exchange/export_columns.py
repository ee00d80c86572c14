"""Choose the runs to export, and gather their columns in the order of the user's file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from sczoo.contract import MAIN_LABELLING
from sczoo.errors import SczooError
from sczoo.records import CONSENSUS
from sczoo.results.folder import Results
from sczoo.results.runs import Run, StoredDataset
from sczoo_datasets.errors import unknown_name
from sczoo_datasets.names import make_unique

Columns = Literal["chosen", "all"]
Seeds = Sequence[int] | Literal["all"]
# Keeps our columns apart from the user's own `leiden` when the two tables are joined.
PREFIX = "sczoo"
UMAP = f"{PREFIX}_umap"


@dataclass
class Gathered:
    """Every table and array is in the order of the user's file."""

    dataset: StoredDataset
    order: np.ndarray
    columns: dict[str, pd.Series] = field(default_factory=dict)
    embeddings: dict[str, np.ndarray] = field(default_factory=dict)
    runs: dict[str, Run] = field(default_factory=dict)
    umap: np.ndarray | None = None
    umap_from: str = ""

    @property
    def cells(self) -> pd.DataFrame:
        return self.dataset.cells.iloc[self.order]

    def obsm(self) -> dict[str, np.ndarray]:
        arrays = self.embeddings if self.umap is None else self.embeddings | {UMAP: self.umap}
        return {f"X_{key}": array for key, array in arrays.items()}

    def provenance(self) -> dict[str, Any]:
        record = self.dataset.record
        return {
            "dataset_hash": record.content_hash,
            "values": record.values,
            "runs": {
                key: {"method": run.series.title, "seed": run.seed, "run_id": run.run_id}
                for key, run in self.runs.items()
            },
            "umap_from": self.umap_from,
            "added": [*self.columns, *self.obsm()],
        }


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
    runs = results.runs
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


def _key(*parts: str) -> str:
    """A name that is valid in HDF5, in R and as a file name."""
    return re.sub(r"[^A-Za-z0-9.]+", "_", "_".join(filter(None, parts)))[:150].strip("_")


def _run_key(run: Run, seeds: Seeds) -> str:
    parts = [PREFIX, run.series.title]
    if run.series.task == "classify":
        parts.append("classify")
    if seeds == "all" or len(seeds) > 1:
        parts.append(f"seed{run.seed}")
    return _key(*parts)


def gather(runs: list[Run], seeds: Seeds, columns: Columns, *, with_umap: bool) -> Gathered:
    """`all` adds each run's further labellings and its embedding to what `chosen` has."""
    dataset = runs[0].dataset
    gathered = Gathered(dataset, np.argsort(dataset.cells["source_row"].to_numpy()))
    staged_names = gathered.cells.index
    names, gathered_columns = [], []
    for key, run in zip(make_unique(_run_key(run, seeds) for run in runs), runs, strict=True):
        gathered.runs[key] = run
        labels = run.labels() if columns == "all" else run.labels()[[MAIN_LABELLING]]
        tables = [table for table in (labels, run.cell_values()) if table is not None]
        for name, values in (column for table in tables for column in table.items()):
            names.append(key if name == MAIN_LABELLING else f"{key}_{_key(str(name))}")
            gathered_columns.append(_in_file_order(values, gathered.order, staged_names))
        if columns == "all" and (embedding := run.embedding()) is not None:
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
    levels = sorted(
        values.dropna().unique(), key=lambda name: (len(name) if name.isdecimal() else 0, name)
    )
    return values.astype(pd.CategoricalDtype(pd.Index(levels, dtype=object)))
