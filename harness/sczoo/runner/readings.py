"""Name a dataset in a results folder, so that the runs stored there keep their meaning."""

import itertools
from dataclasses import replace
from typing import Any

from sczoo.errors import DamagedError
from sczoo.progress import Progress
from sczoo.results.runs import StoredDataset
from sczoo.results.staging import StagedDataset
from sczoo.results.store import Store
from sczoo_datasets import Dataset
from sczoo_datasets.dataset import KEPT

MEANINGS = {"batch_source": "batch", "label_source": "labels"}


def _differences(stored: dict[str, Any], asked: dict[str, Any]) -> list[str]:
    return [word for key, word in MEANINGS.items() if stored.get(key) != asked.get(key)]


class Readings:
    """A file that is read again takes its earlier name, unless its batch or labels are others."""

    def __init__(self, store: Store, progress: Progress) -> None:
        self._store, self._progress = store, progress
        self._named: dict[str, dict[str, Any]] = {}

    def stage(self, dataset: Dataset) -> StagedDataset:
        stored, asked = self._store.index().datasets, dataset.record
        other_reading = ""
        for number in itertools.count(1):
            name = dataset.name if number == 1 else f"{dataset.name}-{number}"
            if name in self._named:
                taken = self._named[name]
                if taken.get("source") == asked.get("source") and not _differences(taken, asked):
                    break
            elif name not in stored or self._will_mend(dataset, name, stored[name]):
                if other_reading:
                    self._progress.note(f"{other_reading}, so this reading is stored as {name}.")
                break
            elif _is_same_data(earlier := StoredDataset(self._store, stored[name]), dataset):
                dataset = _with_columns_of(earlier, dataset)
                differences = _differences(earlier.record.preparation, asked)
                if not differences and _has_labels_from_elsewhere(earlier, dataset):
                    differences = ["labels"]
                if not differences:
                    break
                other_reading = f"The runs on {name} keep their {' and '.join(differences)}"
        self._named[name] = asked
        return StagedDataset(dataset, name)

    def _will_mend(self, dataset: Dataset, name: str, version: str) -> bool:
        """Whether the stored record is damaged, and this dataset will write it again."""
        try:
            self._store.dataset_record(version)
        except DamagedError:
            return StagedDataset(dataset, name).version == version
        return False


def _is_same_data(stored: StoredDataset, dataset: Dataset) -> bool:
    same_source = stored.record.preparation.get("source") == dataset.record.get("source")
    return same_source or stored.record.content_hash == dataset.content_hash


def _has_labels_from_elsewhere(stored: StoredDataset, dataset: Dataset) -> bool:
    """Other labels are a correction only if they come from the very file that gave the first."""
    records = stored.record.preparation, dataset.record
    before, now = (record.get("label_file") or record.get("source") for record in records)
    if before == now:
        return False
    return stored.record.labels_hash != StagedDataset(dataset, dataset.name).record.labels_hash


def _with_columns_of(stored: StoredDataset, dataset: Dataset) -> Dataset:
    """What an earlier `--keep` named stays, as long as the runs on those cells do."""
    if stored.record.content_hash != dataset.content_hash:
        return dataset
    try:
        # The same matrix has its rows in the same order.
        earlier = stored.cells.sort_values("source_row").set_axis(dataset.cells.index)
    except DamagedError:
        return dataset
    kept = [name for name in earlier if name.startswith(KEPT) and name not in dataset.cells]
    return replace(dataset, cells=dataset.cells.join(earlier[kept]))
