"""The ranking again, on each kind of dataset and by each score."""

from collections.abc import Iterator

import pandas as pd

from sczoo.ranking.board import Board
from sczoo.ranking.comparison_findings import SuitePart
from sczoo.ranking.findings import Track
from sczoo.ranking.suites import Suite
from sczoo.ranking.tracks import tracks
from sczoo_datasets.catalogue import Entry, find_entry

# Labels from outside the expression values favour no kind of method.
INDEPENDENT_ORIGINS = {"genotype", "sorting", "hashing", "time", "condition", "source", "anatomy"}
FEWEST_STUDIES = 3


def _origin(entry: Entry) -> str:
    if entry.label_origin in INDEPENDENT_ORIGINS:
        return "independent of expression"
    return "from a clustering" if entry.label_origin == "clustering" else "of unknown origin"


def kinds_of_datasets(suite: Suite, pins: pd.DataFrame) -> dict[str, pd.Series]:
    """By aspect, the kind of each dataset."""
    entries = pins.index.to_series().map(suite.sources).map(find_entry)
    sizes = ["under 500", "500 to 1,499", "1,500 or more"]
    types = ["up to 5", "6 to 10", "over 10"]
    return {
        "Labels": entries.map(_origin),
        "Cells": pd.cut(pins["cells"], [0, 499, 1499, float("inf")], labels=sizes),
        "Types": pd.cut(pins["types"], [0, 5, 10, float("inf")], labels=types),
        "Protocol": entries.map(lambda entry: entry.capture),
        "Batches": entries.map(lambda entry: "several" if entry.batch else "one"),
    }


def _parts(whole: Board, suite: Suite, pins: pd.DataFrame) -> Iterator[tuple[str, str, Board]]:
    table = whole.table
    for aspect, kinds in kinds_of_datasets(suite, pins.loc[table.datasets]).items():
        for name, datasets in kinds.groupby(kinds, observed=True):
            yield aspect, str(name), Board(table.part(datasets.index, metrics=["ARI"]))
    for metric in ("NMI", "ACC"):
        yield "Score", metric, whole.of_metric(metric)


def suite_parts(
    whole: Board, track: Track | None, suite: Suite, pins: pd.DataFrame, method: str
) -> list[SuitePart]:
    """A method that the whole suite cannot rank joins each part on which it is complete."""
    found = []
    for aspect, name, everyone in _parts(whole, suite, pins):
        part = tracks(everyone, track, [method])[0]
        if part.n_studies < FEWEST_STUDIES or len(part.table.methods) < 2:
            continue
        leaders = [other for other, place in part.places.items() if place == 1]
        found.append(
            SuitePart(
                aspect=aspect,
                name=name,
                datasets=len(part.table.datasets),
                studies=part.n_studies,
                places=part.places,
                place_interval=part.place_interval(method),
                leaders=leaders,
                close=[test.rival for test in part.tests(leaders[0]) if test.verdict != "beats"],
            )
        )
    return found
