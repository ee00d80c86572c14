"""From a name or a path to a prepared dataset, with a record of every choice."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from sczoo_datasets.catalogue import catalogue
from sczoo_datasets.dataset import DataOptions, Dataset
from sczoo_datasets.entries import load_entry
from sczoo_datasets.errors import DatasetError, unknown_name
from sczoo_datasets.genes import common_name, infer_species
from sczoo_datasets.labels import (
    blank_missing,
    join_labels,
    require_column,
    usual_column,
)
from sczoo_datasets.loading import load_sample
from sczoo_datasets.matrices import hash_matrix, keep_rows
from sczoo_datasets.names import make_unique


def expand_groups(sources: Iterable[str]) -> list[str]:
    groups = {"scclubench": [name for name, entry in catalogue().items() if entry.paper]}
    return list(dict.fromkeys(name for source in sources for name in groups.get(source, [source])))


def prepare(source: str | Path, options: DataOptions | None = None) -> Dataset:
    options = options or DataOptions()
    entry = catalogue().get(source) if isinstance(source, str) else None
    if entry:
        sample, name, origin = load_entry(entry), entry.name, entry.name
        options = replace(
            options, labels=options.labels or entry.read.get("labels"), species=entry.species
        )
    elif (path := Path(source).expanduser()).exists():
        sample, name, origin = load_sample(path, options), path.stem, str(path.resolve())
    else:
        raise DatasetError(unknown_name("dataset or file", str(source), catalogue()))
    names = make_unique(n or f"cell-{i + 1}" for i, n in enumerate(sample.cells.index))
    cells = pd.DataFrame(
        {
            "name": names,
            "original_name": np.where(sample.cells.index == "", names, sample.cells.index),
            "source_row": np.arange(len(names)),
        }
    )
    if options.labels and Path(options.labels).is_file():
        cells["label"] = join_labels(options.labels, cells["original_name"]).to_numpy()
    elif (
        column := require_column(sample.cells, options.labels, "label")
        if options.labels
        else usual_column(sample.cells)
    ):
        cells["label"] = blank_missing(sample.cells[column]).to_numpy()
    if options.batch:
        cells["batch"] = sample.cells[
            require_column(sample.cells, options.batch, "batch")
        ].to_numpy()
    keep = np.diff(sample.matrix.indptr) > 0
    matrix = keep_rows(sample.matrix, keep)
    return Dataset(
        name=name,
        matrix=matrix,
        cells=cells[keep].reset_index(drop=True),
        genes=sample.genes,
        spatial=None if sample.spatial is None else sample.spatial[keep],
        values=sample.values,
        species=common_name(options.species) if options.species else infer_species(sample.genes)[0],
        content_hash=hash_matrix(matrix),
        record=sample.record
        | {"source": origin, "paper_dataset": entry.name if entry and entry.paper else None},
    )
