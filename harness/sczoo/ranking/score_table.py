"""One score for each dataset, method and metric, with the direction of each metric."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from sczoo.errors import SczooError
from sczoo.ranking.cells import read_cells
from sczoo.ranking.layout import ONLY_METRIC, Entries
from sczoo.ranking.roles import KEYS
from sczoo.ranking.studies import cut_datasets, studies_of
from sczoo.ranking.vocabulary import Direction, find_name, fold, stated_direction
from sczoo.wording import counted, listing
from sczoo_datasets.errors import reading

FailureRule = Literal["last", "skip"]

LIMITS = {"dataset": 2_000, "method": 200, "metric": 100}
MAX_CELLS = 1_000_000
# The mean of 0.1 and 0.2 must tie with 0.15.
SIGNIFICANT_DIGITS = 14


class TooFewScoresError(SczooError):
    """No two methods can be compared."""


@dataclass(frozen=True)
class ScoreTable:
    """`scores` and `failed` are datasets x methods x metrics, each axis in alphabetical order.

    Attributes:
        studies: by dataset; empty if each dataset is to count as a study of its own.
        cut: the datasets that hold only some of the cells that their names stand for.
    """

    source: str
    datasets: list[str]
    methods: list[str]
    directions: dict[str, Direction]
    scores: np.ndarray
    failed: np.ndarray
    notes: list[str]
    studies: dict[str, str] = field(default_factory=dict)
    cut: list[str] = field(default_factory=list)

    @property
    def study_numbers(self) -> np.ndarray:
        """For each dataset, the number of its study, from 0."""
        return pd.factorize(pd.Series([self.studies.get(name, name) for name in self.datasets]))[0]

    @property
    def metrics(self) -> list[str]:
        return list(self.directions)

    @property
    def signs(self) -> np.ndarray:
        return np.array([1 if way == "higher" else -1 for way in self.directions.values()])

    def merits(self, rule: FailureRule) -> np.ndarray:
        """The scores with higher better throughout, as `sczoo_metrics.ranks` takes them."""
        return np.where(self.failed & (rule == "last"), -np.inf, self.scores * self.signs)

    def mean_scores(self) -> np.ndarray:
        """Methods x metrics, over the runs that finished."""
        with np.errstate(invalid="ignore"):
            return np.nansum(self.scores, axis=0) / (~np.isnan(self.scores)).sum(axis=0)


def keep(rows: pd.DataFrame, key: str, names: Sequence[str]) -> pd.DataFrame:
    """The rows of the named datasets, methods or metrics; all rows if none is named."""
    known = rows[key].unique()
    return rows[rows[key].isin([find_name(key, name, known) for name in names])] if names else rows


def _mean(scores: pd.Series) -> float:
    finished = scores.dropna()
    return math.fsum(finished) / len(finished) if len(finished) else math.nan


def _one_per_cell(entries: Entries, notes: list[str]) -> pd.DataFrame:
    with reading(entries.source):
        cells = read_cells(entries.rows, entries.separator, entries.decimal)
    cells = cells.set_index(pd.MultiIndex.from_frame(entries.rows[KEYS]))
    if cells.index.has_duplicates:
        repeats = cells.groupby(KEYS)
        cells = pd.DataFrame(
            {"score": repeats["score"].agg(_mean), "failed": repeats["failed"].any()}
        )
        notes.append("Repeated runs of a method on a dataset were averaged before ranking.")
    partly = cells["failed"] & cells["score"].notna()
    if pairs := sorted({f"{method} on {dataset}" for dataset, method, _ in cells.index[partly]}):
        notes.append(f"Some repeats failed, and the rest were averaged, for {listing(pairs)}.")
    cells["failed"] &= ~partly
    cells["score"] = [float(f"{score:.{SIGNIFICANT_DIGITS}g}") for score in cells["score"]]
    return cells


def _comparable(cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The cells of each dataset and metric that has a score and at least two entrants."""
    entered = cells[cells["score"].notna() | cells["failed"]]
    contests = entered.groupby(["dataset", "metric"])["score"]
    kept = entered[(contests.transform("size") > 1) & (contests.transform("count") > 0)]
    for key in KEYS:
        if gone := sorted({*cells.index.unique(key)} - {*kept.index.unique(key)}):
            notes.append(
                f"Left out, with no scores to compare: {counted(len(gone), key)} ({listing(gone)})."
            )
    return kept


def _note_mixed_scales(scores: pd.Series, notes: list[str]) -> None:
    """Fractions that were pasted beside percentages would rank last without a word."""
    for metric, largest in scores.groupby(["metric", "method"]).max().groupby("metric"):
        small = largest[largest.between(0.1, 1)].index.unique("method")
        if len(small) and 10 < largest.max() <= 100 and stated_direction(str(metric)) == "higher":
            notes.append(
                f"Check the scale of {metric}: it never passes 1 for {listing(small)}, but "
                f"reaches {largest.max():g} for others. Fractions and percentages must not be "
                "mixed, unless the percentages carry a % sign."
            )


def _directions(
    entries: Entries, metrics: list[str], higher: Sequence[str], lower: Sequence[str]
) -> dict[str, Direction]:
    if both := {*map(fold, higher)} & {*map(fold, lower)}:
        raise SczooError(f"{listing(sorted(both))} cannot be better both higher and lower.")
    known = dict(entries.directions)
    known.update((fold(name), "higher") for name in higher)
    known.update((fold(name), "lower") for name in lower)
    if unknown := [metric for metric in metrics if fold(metric) not in known]:
        raise SczooError(
            f"{entries.source}: Is higher or lower better for {listing(unknown, 30)}? "
            f"Say so with --higher '{unknown[0]}' or --lower '{unknown[0]}', "
            + (
                "or name the table's metric, as in --metric ARI. "
                "If each column is a metric, give those options the columns' names."
                if unknown == [ONLY_METRIC]
                else "or choose other metrics with --metric."
            )
        )
    return {metric: known[fold(metric)] for metric in metrics}


def build_table(
    entries: Entries, higher: Sequence[str] = (), lower: Sequence[str] = ()
) -> ScoreTable:
    sizes = entries.rows[KEYS].nunique()
    if any(sizes[key] > LIMITS[key] for key in KEYS) or sizes.prod() > MAX_CELLS:
        raise SczooError(
            f"{entries.source} has {listing(counted(sizes[key], key) for key in KEYS)}. The limits "
            f"are {listing(counted(LIMITS[key], key) for key in KEYS)}, and {MAX_CELLS:,} in all."
        )
    notes = list(entries.notes)
    cells = _comparable(_one_per_cell(entries, notes), notes) if len(entries.rows) else None
    if cells is None or cells.empty:
        raise TooFewScoresError(
            f"{entries.source}: A ranking needs two methods with scores on the same dataset."
        )
    _note_mixed_scales(cells["score"], notes)
    datasets, methods, metrics = axes = [sorted(cells.index.unique(key), key=fold) for key in KEYS]
    grid, shape = pd.MultiIndex.from_product(axes), [len(axis) for axis in axes]
    return ScoreTable(
        entries.source,
        datasets,
        methods,
        _directions(entries, metrics, higher, lower),
        cells["score"].reindex(grid).to_numpy().reshape(shape),
        cells["failed"].reindex(grid, fill_value=False).to_numpy().reshape(shape),
        notes,
        studies_of(datasets) if entries.cells else {},
        cut_datasets(entries.cells),
    )
