"""A suite: a fixed list of catalogue datasets, and the methods that the reference runs on them."""

import pandas as pd
from pydantic import BaseModel, ConfigDict

from sczoo.hashing import hash_json
from sczoo_datasets import DataOptions, Dataset, prepare
from sczoo_datasets.catalogue import find_entry


class Suite(BaseModel):
    """With `mixing`, the mixing of batches is shown too. A `caveat` goes with every result."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    max_cells: int | None = None
    datasets: list[str]
    methods: list[str]
    mixing: bool = False
    caveat: str = ""

    def prepare(self, dataset: str) -> Dataset:
        """The dataset as methods get it here: cut, and with its batch if it has one."""
        options = DataOptions(max_cells=self.max_cells, batch=find_entry(dataset).batch)
        return prepare(dataset, options)


def pin(dataset: Dataset) -> dict[str, str | int]:
    """What must stay the same for a score on the dataset to compare with an earlier one."""
    groupings = dataset.cells.filter(["label", "batch"])
    known = [pd.factorize(groupings[column])[0].tolist() for column in groupings]
    if dataset.spatial is not None:
        known.append(dataset.spatial.round(3).tolist())
    return {
        "dataset": dataset.name,
        "cells": len(dataset.cells),
        "types": dataset.cells["label"].nunique(),
        "dataset_hash": dataset.content_hash,
        "labels_hash": hash_json(known),
    }
