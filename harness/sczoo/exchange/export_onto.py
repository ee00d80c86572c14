"""Add results to a copy of the user's own AnnData or h5ad file, and keep all else in it."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np
import pandas as pd

from sczoo.errors import SczooError
from sczoo.exchange.export_columns import (
    PREFIX,
    Columns,
    Gathered,
    Seeds,
    choose_runs,
    datasets_from,
    gather,
)
from sczoo.results.folder import Results
from sczoo.results.runs import Run, StoredDataset
from sczoo_datasets.atomic import atomically
from sczoo_datasets.contents import as_text
from sczoo_datasets.errors import DatasetError, reading
from sczoo_datasets.matching import CellNames, MismatchError, match_names
from sczoo_datasets.names import counts_rows
from sczoo_datasets.preparation import is_anndata
from sczoo_datasets.readers.h5ad import read_h5ad
from sczoo_datasets.readers.hdf5_arrays import attribute

if TYPE_CHECKING:
    from anndata import AnnData


@dataclass(frozen=True)
class Additions:
    """Results laid out on the user's cells. `positions` is -1 for a cell that no method saw."""

    gathered: Gathered
    positions: np.ndarray

    def obs(self) -> dict[str, Any]:
        return {
            name: pd.api.extensions.take(values.values, self.positions, allow_fill=True)
            for name, values in self.gathered.columns.items()
        }

    def obsm(self) -> dict[str, np.ndarray]:
        return {
            key: pd.api.extensions.take(array, self.positions, allow_fill=True)
            for key, array in self.gathered.obsm().items()
        }

    def provenance(self, present: Collection[str], earlier: Any) -> dict[str, Any]:
        """The new `uns["sczoo"]`. Only what an earlier export added may be replaced."""
        new = self.gathered.provenance()
        if earlier is None:
            earlier = {"runs": {}, "added": []}
        if not isinstance(earlier, Mapping) or "runs" not in earlier:
            raise SczooError(f"Your data has a uns['{PREFIX}'] of its own. Rename it first.")
        ours = list(map(str, earlier.get("added", [])))
        if taken := [name for name in new["added"] if name in present and name not in ours]:
            raise SczooError(f"Your data has a '{taken[0]}' of its own. Rename it first.")
        return new | {
            "runs": {**earlier["runs"], **new["runs"]},
            "added": list(dict.fromkeys([*ours, *new["added"]])),
        }


def add_results(
    data: AnnData,
    results: Results | str | Path = "results",
    *,
    dataset: str | None = None,
    methods: Sequence[str] = (),
    seeds: Seeds = (),
    columns: Columns = "chosen",
) -> AnnData:
    """Return a copy of `data`, in memory, with clusters, confidences and a 2-D map added.

    They are `obs["sczoo_METHOD"]` and `obsm["X_sczoo_umap"]`, missing for a cell that was not
    clustered. Cells are matched by name, so `data` may have been filtered or sorted since the run.

    Args:
        data: your cells.
        results: an opened results folder.
        dataset: needed only if several datasets of the results have these cells' names.
        methods: by default the consensus, or else every method that is not a control.
        seeds: by default each method's first seed that finished.
        columns: `all` adds every method, with its further labellings and its embedding.
    """
    if not is_anndata(data):
        raise SczooError("add_results takes an AnnData. For a file, use export(..., onto=FILE).")
    results = results if isinstance(results, Results) else Results(results)
    chosen = choose_runs(results, [dataset] if dataset else [], methods, seeds, columns)
    additions = _lay_out(chosen, list(map(str, data.obs_names)), seeds, columns)
    provenance = additions.provenance([*data.obs, *data.obsm], data.uns.get(PREFIX))
    copy = data.to_memory(copy=True) if data.isbacked else data.copy()
    copy.obs = copy.obs.assign(**additions.obs())
    copy.obsm.update(additions.obsm())
    copy.uns[PREFIX] = provenance
    return copy


def lay_out_on_file(
    results: Results, chosen: dict[str, list[Run]], path: Path, seeds: Seeds, columns: Columns
) -> Additions:
    with reading(path):
        refusal = DatasetError(
            "--onto takes an h5ad file. For any other, export a CSV file and join it by cell name."
        )
        if path.exists() and not h5py.is_hdf5(path):
            raise refusal
        with h5py.File(path, locking=False) as file:
            if "obs" not in file or "var" not in file or "mod" in file or "exprs" in file:
                raise refusal
            names = read_h5ad(file).cells.index.tolist()
    own = {name: chosen[name] for name in datasets_from(results, path) if name in chosen}
    return _lay_out(own or chosen, names, seeds, columns)


def _lay_out(
    chosen: dict[str, list[Run]], names: list[str], seeds: Seeds, columns: Columns
) -> Additions:
    fitting, misses = {}, []
    for name, runs in chosen.items():
        try:
            fitting[name] = _positions(runs[0].dataset, names)
        except MismatchError as miss:
            cause = str(miss) if miss.shared else "No cell has the same name in both."
            misses.append(f"The results of {name} do not fit your cells. {cause}")
    if not fitting:
        raise SczooError(" ".join(misses[:3]))
    if len(fitting) > 1:
        raise SczooError(
            f"Several datasets have these cells' names: {', '.join(fitting)}. "
            "Choose one with --data, or with dataset= in Python."
        )
    ((name, positions),) = fitting.items()
    return Additions(gather(chosen[name], seeds, columns, with_umap=True), positions)


def _positions(dataset: StoredDataset, names: list[str]) -> np.ndarray:
    cells = dataset.cells.sort_values("source_row")
    rows = cells["source_row"].to_numpy()
    # In the very object that was read, even cells that share a name are told apart by their rows.
    is_whole = len(names) == dataset.record.preparation.get("cells_in_file")
    if is_whole and [names[row] for row in rows] == cells["original_name"].tolist():
        return pd.Index(rows).get_indexer(range(len(names)))
    originals = cells["original_name"]
    is_pooled = "sample_column" in dataset.record.preparation
    if not is_pooled and originals.duplicated().any() and set(names) <= set(originals):
        raise MismatchError(
            "Several of its cells share a name, and yours have been filtered or sorted since. "
            "Give the data as it was run, or make the names unique and run it again.",
            shared=len(names),
        )
    if not is_whole and counts_rows(names):
        raise MismatchError(
            "Yours are named by their row numbers, which may have changed since the run. "
            "Give the data as it was run.",
            shared=len(names),
        )
    return match_names(CellNames(names), CellNames(cells["name"].tolist())).positions


def write_onto(additions: Additions, source: Path, target: Path) -> None:
    """Copy the file and add to the copy, so that nothing else in it is loaded or changed."""
    # anndata takes a second to import.
    import anndata
    from anndata.io import read_elem, write_elem

    from sczoo_datasets.writing import write_h5ad

    with atomically(target) as partial:
        with h5py.File(source, locking=False) as file:
            is_current = attribute(file["obs"], "encoding-version") == "0.2.0"
        if is_current:
            shutil.copyfile(source, partial)
        else:
            with reading(source):
                upgraded = anndata.read_h5ad(source)
            write_h5ad(upgraded, partial)
        # Through a Python file, since HDF5's own driver gives no OSError on a full disk.
        with partial.open("r+b") as stream, h5py.File(stream, "r+") as file:
            for key in ("obsm", "uns"):
                if key not in file:
                    write_elem(file, key, {})
            obs, obsm, uns = file["obs"], file["obsm"], file["uns"]
            earlier = read_elem(uns[PREFIX]) if PREFIX in uns else None
            write_elem(uns, PREFIX, additions.provenance([*obs, *obsm], earlier))
            for group, arrays in [(obs, additions.obs()), (obsm, additions.obsm())]:
                for key, array in arrays.items():
                    write_elem(group, key, array)
            order = [*as_text(np.atleast_1d(obs.attrs["column-order"])), *additions.obs()]
            obs.attrs["column-order"] = list(dict.fromkeys(order))
