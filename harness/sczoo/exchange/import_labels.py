"""Store labels that were made elsewhere, so that an unpackaged method can be compared."""

from __future__ import annotations

import hashlib
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from sczoo.contract import MAIN_LABELLING
from sczoo.errors import SczooError
from sczoo.exchange.export_columns import datasets_from, latest_readings
from sczoo.exchange.imported_files import read_imported, title_of
from sczoo.exchange.same_cells import find_cells, stored_expression
from sczoo.exchange.user_cells import Expression, UserCells
from sczoo.hashing import hash_json
from sczoo.methods.discovery import list_methods
from sczoo.records import CONSENSUS
from sczoo.results.derived import store_derived
from sczoo.results.folder import Results
from sczoo.results.outputs import Output
from sczoo.results.runs import Run, StoredDataset
from sczoo.results.staging import StagedDataset
from sczoo.results.store import Store
from sczoo_datasets import DataOptions, Dataset, prepare
from sczoo_datasets.matching import MismatchError
from sczoo_datasets.preparation import is_anndata

if TYPE_CHECKING:
    from anndata import AnnData

FAMILY = "imported"
NAME_CHARACTERS = 100
READING_OPTIONS = ("slot", "values", "orientation", "decimal", "member")


def import_labels(
    file: str | Path | AnnData,
    *,
    name: str,
    data: str | Path | AnnData | None = None,
    column: str | None = None,
    embedding: str | Path | None = None,
    seed: int = 0,
    n_clusters: int | None = None,
    data_options: DataOptions | None = None,
    out: str | Path = "results",
) -> Run:
    """Add one clustering to a results folder, as a run that is marked as not isolated.

    Args:
        file: a table of cell names and clusters, an h5ad file or an AnnData, with every cell.
            The last two are refused if their expression shows them to be other cells.
        name: `METHOD[@VARIANT]`. Seeds under one name add up, and a seed given again is replaced.
        data: a dataset in `out`, a catalogue name, a path or an AnnData. Default: the only one in
            `out`.
        column: the column with the clusters, where the file has several.
        embedding: a table with cell names, a `.npy` in the order of `file`, or a key of its `obsm`.
        seed: the seed to store it under.
        n_clusters: the number of clusters that the method was told, if it was.
        data_options: how to read `data`.
        out: the results folder.
    """
    store, options = Store(out), data_options or DataOptions()
    method, variant = _check_name(name, store)
    dataset = _find_or_stage(store, data, options)
    path = file if is_anndata(file) else Path(file).expanduser()
    names = dataset.cells["name"].to_numpy()
    with _expression(dataset) as ours:
        found = read_imported(
            path, names, ours, column=column, embedding=embedding, decimal=options.decimal
        )
    labels, points = found.labels, found.embedding
    if isinstance(dataset, StagedDataset):
        dataset.save(store)
        dataset = Results(out).datasets[dataset.name]

    info = {"file": title_of(path), "column": labels.name}
    table = pd.DataFrame({MAIN_LABELLING: labels.to_numpy()}, index=dataset.cells.index)
    points_hash = None if points is None else hashlib.sha256(points.tobytes()).hexdigest()
    run = store_derived(
        dataset,
        lambda: Output(table, points, info),
        method=method,
        variant=variant,
        version=hash_json([variant, info, labels.tolist(), points_hash]),
        family=FAMILY,
        seed=seed,
        n_clusters=n_clusters,
    )
    Results(out).write_scores()
    return run


def _expression(dataset: StoredDataset | StagedDataset) -> AbstractContextManager[Expression]:
    if isinstance(dataset, StoredDataset):
        return stored_expression(dataset)
    return nullcontext(Expression(dataset.dataset.matrix, dataset.dataset.genes, dataset.order))


def _check_name(name: str, store: Store) -> tuple[str, str]:
    method, _, variant = (part.strip() for part in name.partition("@"))
    if not method or len(name) > NAME_CHARACTERS or not name.isprintable():
        raise SczooError(f"--name must be one line of 1 to {NAME_CHARACTERS} characters.")
    stored = (series.method for series in store.index().series if series.family != FAMILY)
    if method.casefold() in map(str.casefold, [*list_methods(), CONSENSUS, *stored]):
        raise SczooError(
            f"'{method}' is a method that sczoo runs itself, and the two must not be mixed up. "
            f"Choose another --name, such as my-{method}."
        )
    return method, variant


def _find_or_stage(
    store: Store, data: str | Path | AnnData | None, options: DataOptions
) -> StoredDataset | StagedDataset:
    results = Results(store.folder) if store.index_file.exists() else None
    stored = results.datasets if results else {}
    if data is None:
        if len(latest_readings(stored.values())) != 1:
            known = f"{store.folder} holds {', '.join(stored) or 'none'}"
            raise SczooError(f"Say with --data which dataset these are the labels of; {known}.")
        return _read_as(list(stored.values()), options)
    if is_anndata(data):
        dataset = prepare(data, options)
        same = [one for one in stored.values() if one.record.content_hash == dataset.content_hash]
        return _read_as(same, options) if same else _stage(stored, dataset, options)
    if (name := str(data).removeprefix("stored:")) in stored:
        return _read_as([stored[name]], options)
    if results and (names := datasets_from(results, data)):
        found = _read_as([stored[name] for name in names], options)
        if (path := Path(data).expanduser()).exists():
            _require_unchanged(found, path)
        return found
    return _stage(stored, prepare(data, options), options)


def _read_as(readings: list[StoredDataset], options: DataOptions) -> StoredDataset:
    """The latest reading of one file that agrees with the options given."""
    defaults = asdict(DataOptions())
    given = dict(asdict(options).items() - defaults.items())
    for dataset in readings:
        earlier = defaults | dataset.record.preparation["options"]
        earlier["keep"] = tuple(earlier["keep"])
        others = [key for key in given if key != "decimal" and given[key] != earlier[key]]
        if not others:
            return dataset
    raise SczooError(
        f"{dataset.name} is stored already, and was read with another "
        f"--{others[0].replace('_', '-')}. Leave that out, or use another --out folder."
    )


def _require_unchanged(dataset: StoredDataset, path: Path) -> None:
    """Another sample may have been saved under the same name since."""
    earlier = dataset.record.preparation["options"]
    now = prepare(path, DataOptions(labels="none", **{k: earlier.get(k) for k in READING_OPTIONS}))
    cells = UserCells(now.cells.set_index("name"), [Expression(now.matrix, now.genes)])
    try:
        find_cells(dataset, cells)
    except MismatchError as miss:
        raise SczooError(
            f"{path} no longer holds the cells that are stored as {dataset.name}. Give --data "
            f"{dataset.name} for those, or use another --out folder."
        ) from miss


def _stage(
    stored: dict[str, StoredDataset], dataset: Dataset, options: DataOptions
) -> StoredDataset | StagedDataset:
    """A stored dataset's file may have been moved or copied. It is never staged over that one."""
    staged = StagedDataset(dataset, dataset.name)
    if dataset.name not in stored:
        return staged
    hashes = staged.record.input_hash, staged.record.labels_hash
    same = [d for d in stored.values() if (d.record.input_hash, d.record.labels_hash) == hashes]
    if not same:
        raise SczooError(
            f"{stored[dataset.name].store.folder} holds other cells or true labels under the name "
            f"{dataset.name}. Give --data {dataset.name} for those, rename your file, or use "
            "another --out."
        )
    # The labels agree, wherever they were read from.
    return _read_as(same, replace(options, labels=None, label_column=None))
