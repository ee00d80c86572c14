"""Store labels that were made elsewhere, so that an unpackaged method can be compared."""

from __future__ import annotations

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from sczoo.contract import MAIN_LABELLING
from sczoo.errors import SczooError
from sczoo.exchange.imported_files import read_embedding, read_labels, title_of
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
from sczoo_datasets.preparation import is_anndata

if TYPE_CHECKING:
    from anndata import AnnData

FAMILY = "imported"
NAME_CHARACTERS = 100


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
    labels = read_labels(path, names, column)
    points = read_embedding(embedding, path, names, options.decimal) if embedding else None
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
    if not is_anndata(data):
        return _find_stored(store, data, options) or _stage(store, prepare(data or "", options))
    dataset = prepare(data, options)
    stored = Results(store.folder).datasets.values() if store.index_file.exists() else []
    same = [one for one in stored if one.record.content_hash == dataset.content_hash]
    found = _find_stored(store, same[0].name, options) if same else None
    return found or _stage(store, dataset)


def _find_stored(
    store: Store, data: str | Path | None, options: DataOptions
) -> StoredDataset | None:
    stored = Results(store.folder).datasets if store.index_file.exists() else {}
    if data is None and len(stored) != 1:
        known = f"{store.folder} holds {', '.join(stored) or 'none'}"
        raise SczooError(f"Say with --data which dataset these are the labels of; {known}.")
    wanted = str(data or next(iter(stored))).removeprefix("stored:")
    source = str(Path(wanted).expanduser().resolve())
    from_source = (d for d in stored.values() if d.record.preparation.get("source") == source)
    found = stored.get(wanted) or next(from_source, None)
    earlier = asdict(DataOptions()) | (found.record.preparation["options"] if found else {})
    earlier["keep"] = tuple(earlier["keep"])
    for option, value in asdict(options).items() - asdict(DataOptions()).items():
        if found and option != "decimal" and value != earlier[option]:
            raise SczooError(
                f"{found.name} is stored already, and was read with another "
                f"--{option.replace('_', '-')}. Leave that out, or use another --out folder."
            )
    return found


def _stage(store: Store, dataset: Dataset) -> StagedDataset:
    stored = store.index().datasets
    staged = StagedDataset(dataset, dataset.name)
    if dataset.name in stored:
        old, new = store.dataset_record(stored[dataset.name]), staged.record
        if (old.input_hash, old.labels_hash) != (new.input_hash, new.labels_hash):
            raise SczooError(
                f"{store.folder} holds other cells or true labels under the name {dataset.name}. "
                f"Give --data {dataset.name} for those, rename your file, or use another --out."
            )
    return staged
