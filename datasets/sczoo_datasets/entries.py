"""Load a catalogue entry from wherever its files are."""

from sczoo_datasets import cache
from sczoo_datasets.catalogue import Entry
from sczoo_datasets.dataset import DataOptions
from sczoo_datasets.downloads import obtain
from sczoo_datasets.loading import load_sample
from sczoo_datasets.readers.embedded import read_embedded
from sczoo_datasets.sample import Sample, choose_sample


def load_entry(entry: Entry) -> Sample:
    options = DataOptions(**entry.read)
    if entry.embedded:
        return choose_sample(read_embedded(), options)
    if (sample := cache.restore(entry)) is None:
        sample = load_sample(obtain(entry.files[0]), options)
        cache.store(entry, sample)
    return sample
