"""The ranking again, on each kind of dataset, among each kind of method and by each score."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from sczoo.ranking.board import Board
from sczoo.ranking.comparison_findings import SuitePart
from sczoo_datasets.catalogue import Entry, find_entry

# Labels from outside the expression values favour no kind of method.
INDEPENDENT_ORIGINS = {"genotype", "sorting", "hashing", "time", "condition", "source", "anatomy"}
FEWEST_STUDIES = 3
K_GROUPS = {"given": "given the number of types", "found": "finding the number themselves"}


def with_k(runs: pd.DataFrame, k: str) -> pd.Series:
    """Which rows are of methods that were `given` the number of types, or `found` it."""
    is_given = runs["n_clusters_given"].notna().groupby(runs["method"]).transform("any")
    return is_given if k == "given" else ~is_given


def _origin(entry: Entry) -> str:
    if entry.label_origin in INDEPENDENT_ORIGINS:
        return "independent of expression"
    return "from a clustering" if entry.label_origin == "clustering" else "of unknown origin"


def _kinds(pins: pd.DataFrame) -> dict[str, pd.Series]:
    """By aspect, the kind of each dataset."""
    entries = pins.index.to_series().map(find_entry)
    sizes = ["under 500", "500 to 1,499", "1,500 or more"]
    types = ["up to 5", "6 to 10", "over 10"]
    return {
        "Labels": entries.map(_origin),
        "Cells": pd.cut(pins["cells"], [0, 499, 1499, float("inf")], labels=sizes),
        "Types": pd.cut(pins["types"], [0, 5, 10, float("inf")], labels=types),
        "Protocol": entries.map(lambda entry: entry.capture),
        "Batches": entries.map(lambda entry: "several" if entry.batch else "one"),
    }


def _parts(board: Board, pins: pd.DataFrame) -> Iterator[tuple[str, str, Board]]:
    for aspect, kinds in _kinds(pins.loc[board.studies.index]).items():
        for name, studies in board.studies.groupby(kinds, observed=True):
            yield aspect, str(name), replace(board, studies=studies)
    for k, name in K_GROUPS.items():
        yield "Methods", name, replace(board, runs=board.runs[with_k(board.runs, k)])
    for metric in ("nmi", "acc"):
        yield "Score", metric.upper(), replace(board, metric=metric)


def suite_parts(board: Board, pins: pd.DataFrame, method: str) -> list[SuitePart]:
    """A method that the whole suite cannot rank joins each part on which it is complete."""
    found = []
    for aspect, name, part in _parts(board, pins):
        if part.studies.nunique() < FEWEST_STUDIES or part.entered.empty or len(part.places) < 2:
            continue
        leaders = [other for other, place in part.places.items() if place == 1]
        found.append(
            SuitePart(
                aspect=aspect,
                name=name,
                datasets=len(part.studies),
                studies=part.studies.nunique(),
                places=part.places,
                place_interval=part.place_interval(method) if method in part.places else None,
                leaders=leaders,
                close=[test.rival for test in part.tests(leaders[0]) if test.verdict != "beats"],
            )
        )
    return found
