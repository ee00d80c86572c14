"""What the catalogue knows of a table's datasets: their studies, and their full sizes."""

from collections.abc import Iterable

import pandas as pd

from sczoo.ranking.vocabulary import fold
from sczoo_datasets.catalogue import catalogue


def study_of(dataset: str) -> str:
    """A dataset that the catalogue does not know is a study of its own."""
    entry = catalogue().get(fold(dataset))
    return entry.study if entry and entry.study else f"dataset {dataset}"


def studies_of(datasets: Iterable[str]) -> dict[str, str]:
    return {dataset: study_of(dataset) for dataset in datasets}


def studies_of_runs(runs: pd.DataFrame) -> dict[str, str]:
    """The same cells under two names are one study."""
    names = runs["dataset"]
    content = runs.get("dataset_hash", names)
    first = names.groupby(content.mask(content == "", names)).transform("min")
    return {name: study_of(same) for name, same in sorted(set(zip(names, first, strict=True)))}


def cut_datasets(runs: pd.DataFrame) -> list[str]:
    """Those that have fewer cells than the catalogue's dataset of their name."""
    whole = runs["dataset"].map({name: entry.cells for name, entry in catalogue().items()})
    return sorted(set(runs["dataset"][pd.to_numeric(runs.get("n_cells"), "coerce") < whole]))
