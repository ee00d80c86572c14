"""A suite: fixed datasets, what methods are told of them, and the methods to run on them."""

from dataclasses import replace
from typing import Annotated, Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from sczoo.hashing import hash_json
from sczoo.ranking.studies import study_of
from sczoo.results.staging import StagedDataset
from sczoo_datasets import DataOptions, Dataset, altering, prepare
from sczoo_datasets.catalogue import find_entry

Share = Annotated[float, Field(gt=0, lt=1)]


class Case(BaseModel):
    """One dataset of a suite: a catalogue entry, perhaps cut or altered.

    Attributes:
        question: the stress that it tests.
        k: what a method that takes the number of types is told of it.
        only: the one type to keep.
        rare: the type to thin, and the share of the cells that it then has.
        depth: the share of the counts to keep.
        simulate: the number of cells to simulate from what is left.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = ""
    source: str
    question: Literal["", "null", "rare", "depth", "wrong-k"] = ""
    max_cells: PositiveInt | None = None
    k: Literal["exact", "half", "twice", "withheld"] = "exact"
    only: str | None = None
    rare: tuple[str, Share] | None = None
    depth: Share | None = None
    simulate: PositiveInt | None = None

    @property
    def dataset(self) -> str:
        """Its cells' name in the reference, under which suites share their runs."""
        return self.name if self.only or self.rare or self.depth or self.simulate else self.source

    @property
    def cut(self) -> int:
        """The number of cells that the source is cut to, or 0 if it is whole."""
        is_cut = self.max_cells and self.max_cells < find_entry(self.source).cells
        return self.max_cells if self.max_cells and is_cut else 0

    def prepare(self) -> Dataset:
        """With its batch if it has one, which is withheld later where the suite says so."""
        options = DataOptions(max_cells=self.max_cells, batch=find_entry(self.source).batch)
        dataset = prepare(self.source, options)
        if self.only:
            dataset = altering.one_type(dataset, self.only)
        if self.rare:
            dataset = altering.rare_type(dataset, *self.rare)
        if self.depth:
            dataset = altering.shallower(dataset, self.depth)
        if self.simulate:
            dataset = altering.simulated(dataset, self.simulate)
        return replace(dataset, name=self.name, record=dataset.record | {"case": self.name})


class Suite(BaseModel):
    """A table of `suites.toml`.

    Attributes:
        made: how each of the datasets that is no catalogue entry is made from one.
        methods: those that the reference is to hold, cheapest first.
        stored_only: methods whose stored runs count, but that are not run further.
        batch: whether a method that takes the batch is told it.
        mixing: whether the mixing of batches is shown.
        time_limit: the seconds that a run has. A method stops at its first failure.
        caveat: a sentence that goes with every result.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    max_cells: PositiveInt | None = None
    datasets: list[str] = Field(min_length=1)
    made: dict[str, Case] = {}
    methods: list[str]
    stored_only: list[str] = []
    batch: bool = True
    mixing: bool = False
    time_limit: PositiveInt | None = None
    caveat: str = ""

    @property
    def cases(self) -> list[Case]:
        cases = {name: self.made.get(name) or Case(source=name) for name in self.datasets}
        return [
            case.model_copy(update={"name": name, "max_cells": case.max_cells or self.max_cells})
            for name, case in cases.items()
        ]

    @property
    def sources(self) -> dict[str, str]:
        return {case.name: case.source for case in self.cases}

    @property
    def studies(self) -> dict[str, str]:
        return {case.name: study_of(case.source) for case in self.cases}

    def table(self) -> pd.DataFrame:
        """What a row of the reference must say, to be a run of each case."""
        rows = [(case.name, case.dataset, case.cut, case.k) for case in self.cases]
        table = pd.DataFrame(rows, columns=["case", "dataset", "cut", "k"])
        return table.assign(batch="given" if self.batch else "withheld")


def pin(case: Case, dataset: Dataset) -> dict[str, str | int]:
    """What must stay the same for a score on the dataset to compare with an earlier one."""
    groupings = dataset.cells.filter(["label", "batch"])
    known = [pd.factorize(groupings[column])[0].tolist() for column in groupings]
    if dataset.spatial is not None:
        known.append(dataset.spatial.round(3).tolist())
    return {
        "dataset": case.dataset,
        "cut": case.cut,
        "cells": len(dataset.cells),
        "types": dataset.cells["label"].nunique(),
        "dataset_hash": dataset.content_hash,
        "labels_hash": hash_json(known),
        "input_hash": StagedDataset(dataset, dataset.name).record.input_hash,
    }
