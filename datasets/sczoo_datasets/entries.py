"""Load a catalogue entry from wherever its files are, and hold it against what is expected."""

import shutil
from dataclasses import replace
from pathlib import Path

from sczoo_datasets import cache
from sczoo_datasets.atomic import atomically
from sczoo_datasets.availability import find_wanted, supplied_path
from sczoo_datasets.catalogue import Entry
from sczoo_datasets.downloads import download_path, matches, obtain
from sczoo_datasets.errors import DatasetError, reading
from sczoo_datasets.labels import match_column, tidy_labels, usual_column
from sczoo_datasets.layouts import XENIUM_CELLS
from sczoo_datasets.loading import load_sample
from sczoo_datasets.options import DataOptions
from sczoo_datasets.readers.embedded import read_embedded
from sczoo_datasets.readers.places import add_places
from sczoo_datasets.sample import Sample, choose_sample

# Table 5 prints two decimals, some of them cut rather than rounded.
SPARSITY_TOLERANCE = 0.02


def _missing_file_message(entry: Entry) -> str:
    return (
        f"{entry.name} has no known public source. It needs the file that the authors of "
        f"scCluBench call {entry.wanted_file}, with {entry.cells:,} cells of {entry.types} types. "
        f"Give it once with: sczoo data fetch {entry.name} --file PATH"
    )


def load_entry(entry: Entry, options: DataOptions) -> Sample:
    """Of `options`, only a choice of slot or values counts: the entry knows its file's layout."""
    chosen = {name: value for name in ("slot", "values") if (value := getattr(options, name))}
    options = DataOptions(**entry.read | chosen)
    if entry.wanted_file:
        if (path := find_wanted(entry)) is None:
            raise DatasetError(_missing_file_message(entry))
        return _accept(entry, path, options)
    if not chosen and (sample := cache.restore(entry)):
        return sample
    sample = _read_files(entry, options)
    if not chosen:
        cache.store(entry, sample)
    return sample


def _read_files(entry: Entry, options: DataOptions) -> Sample:
    if entry.embedded:
        return choose_sample(read_embedded(), options)
    paths = {file.name: obtain(file) for file in entry.files}
    if entry.recipe:
        # rdata takes half a second to import.
        from sczoo_datasets.recipes.following import follow_recipe

        return follow_recipe(entry.recipe, paths, options)
    matrix, *xenium_cells = paths.values()
    sample = load_sample(matrix, options)
    for path in xenium_cells:
        sample = add_places(sample, path, XENIUM_CELLS)
    return sample


def supply(entry: Entry, path: Path) -> None:
    """Copy the user's file into the cache, if it is the one that the entry describes."""
    with reading(path):
        if entry.embedded:
            raise DatasetError(f"{entry.name} comes with sczoo, and needs no file.")
        if path.is_dir():
            raise DatasetError("It is a folder; give one file.")
        if entry.wanted_file:
            _accept(entry, path, DataOptions(**entry.read))
            target = supplied_path(entry)
        elif file := next((file for file in entry.files if matches(path, file)), None):
            target = download_path(file)
        else:
            raise DatasetError(
                f"It does not have the checksum of {entry.name}. Use it under its own name, "
                "with --data PATH."
            )
    with atomically(target) as partial:
        shutil.copyfile(path, partial)


def published_labels(entry: Entry, sample: Sample) -> str | None:
    """The column with the cell types that the entry counts."""
    named = entry.read.get("labels")
    return match_column(sample.cells.columns, named) if named else usual_column(sample.cells)


def _count_types(entry: Entry, sample: Sample) -> int:
    column = published_labels(entry, sample)
    return tidy_labels(sample.cells[column]).nunique() if column else 0


def _accept(entry: Entry, path: Path, options: DataOptions) -> Sample:
    sample = load_sample(path, options)
    cells, types = len(sample.cells), _count_types(entry, sample)
    if (cells, types) != (entry.cells, entry.types):
        with reading(path):
            raise DatasetError(
                f"It has {cells:,} cells of {types} types, but {entry.name} has {entry.cells:,} "
                f"of {entry.types}. Use it under its own name, with --data PATH."
            )
    return sample


def compare(entry: Entry, sample: Sample) -> Sample:
    """Note each way in which the file differs from the catalogue and the paper."""
    found = (*sample.matrix.shape, _count_types(entry, sample))
    expected = (entry.cells, entry.genes, entry.types)
    printed = (entry.paper.cells, entry.paper.genes, entry.paper.clusters) if entry.paper else None
    notes = [note for note in (entry.changes, entry.note) if note]
    if entry.part_of:
        notes.append(
            f"These are not the cells and genes of the paper's {', '.join(entry.part_of)}, "
            "so scores do not compare with the paper's."
        )
    for kind, have, want in zip(
        ("cells", "genes", "types"), found, printed or expected, strict=True
    ):
        if have != want:
            origin = "the paper's Table 5" if printed else "the catalogue"
            notes.append(f"The file has {have:,} {kind}, where {origin} has {want:,}.")
    zeros = 100 * (1 - sample.matrix.nnz / (found[0] * found[1]))
    if entry.paper and abs(zeros - entry.paper.sparsity_percent) > SPARSITY_TOLERANCE:
        notes.append(
            f"The file has {zeros:.2f}% zeros, where the paper's Table 5 has "
            f"{entry.paper.sparsity_percent:.2f}%."
        )
    is_papers = entry.paper is not None and found in (expected, printed)
    record = {
        "paper_dataset": entry.name if is_papers else None,
        "part_of": entry.part_of,
        "credit": entry.credit,
        "notes": [*sample.record["notes"], *notes],
    }
    return replace(sample, record=sample.record | record)
