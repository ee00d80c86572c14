"""Bring a catalogue entry into the cache ahead of a run."""

from pathlib import Path

from sczoo_datasets.catalogue import find_entry
from sczoo_datasets.dataset import Dataset
from sczoo_datasets.entries import supply
from sczoo_datasets.errors import DatasetError
from sczoo_datasets.preparation import prepare


def fetch(name: str, *, file: str | Path | None = None, h5ad: str | Path | None = None) -> Dataset:
    """Download and cache an entry, or take it from `file`; `h5ad` names a new file to write."""
    entry = find_entry(name)
    if h5ad is not None and Path(h5ad).exists():
        raise DatasetError(f"{h5ad} already exists. Remove it, or choose another name.")
    if file is not None:
        supply(entry, Path(file))
    dataset = prepare(entry.name)
    if h5ad is not None:
        # anndata takes a second to import.
        from sczoo_datasets.writing import to_anndata, write_h5ad

        write_h5ad(to_anndata(dataset), Path(h5ad))
    return dataset
