"""Bring a catalogue entry into the cache ahead of a run."""

from pathlib import Path

from sczoo_datasets.atomic import delivering
from sczoo_datasets.catalogue import find_entry
from sczoo_datasets.dataset import Dataset
from sczoo_datasets.entries import supply
from sczoo_datasets.errors import DatasetError
from sczoo_datasets.options import DataOptions
from sczoo_datasets.preparation import prepare


def fetch(name: str, *, file: str | Path | None = None, h5ad: str | Path | None = None) -> Dataset:
    """Download and cache an entry of the catalogue.

    Args:
        name: the entry's name.
        file: a copy of its file, to take instead of a download.
        h5ad: a new h5ad file to write the dataset to, with its batch if it has one.
    """
    entry = find_entry(name)
    if h5ad is not None and Path(h5ad).exists():
        raise DatasetError(f"{h5ad} already exists. Remove it, or choose another name.")
    if file is not None:
        supply(entry, Path(file))
    dataset = prepare(entry.name)
    if h5ad is not None:
        # anndata takes a second to import.
        from sczoo_datasets.writing import to_anndata, write_h5ad

        with_batch = prepare(entry.name, DataOptions(batch=entry.batch)) if entry.batch else dataset
        with delivering(Path(h5ad)) as partial:
            write_h5ad(to_anndata(with_batch), partial)
    return dataset
