"""One score for each dataset, method and metric, with the direction of each metric."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal

import numpy as np
import pandas as pd

from sczoo.errors import SczooError
from sczoo.ranking.cells import read_cells
from sczoo.ranking.layout import ONLY_METRIC, Entries
from sczoo.ranking.roles import KEYS
from sczoo.ranking.studies import cut_datasets, studies_of_runs
from sczoo.ranking.vocabulary import Direction, find_name, fold, stated_direction
from sczoo_datasets.errors import counted, listing, reading
from sczoo_metrics.ranks import weighted_mean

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
        studies: by dataset; empty for a table from elsewhere, where each is a study of its own.
        cut: the datasets that hold only some of the cells that their names stand for.
        is_own: whether these are sczoo's own scores, which alone say what follows.
        suite: the suite that fixes the datasets, if there is one.
        given_k: the methods that were told the number of types.
        given_batch: those that were told the batch. In a suite, it is offered to all or to none.
        designed: the methods that were designed on the labels of some of the datasets.
        no_embedding: the methods that are known to give none.
        not_applicable: pairs of a dataset and a method.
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
    is_own: bool = False
    suite: str = ""
    controls: frozenset[str] = frozenset()
    given_k: frozenset[str] = frozenset()
    given_batch: frozenset[str] = frozenset()
    designed: frozenset[str] = frozenset()
    no_embedding: frozenset[str] = frozenset()
    not_applicable: frozenset[tuple[str, str]] = frozenset()

    def part(
        self,
        datasets: Iterable[str] | None = None,
        methods: Iterable[str] | None = None,
        metrics: Iterable[str] | None = None,
    ) -> "ScoreTable":
        axes = self.datasets, self.methods, self.metrics
        kept = [
            np.isin(axis, axis if names is None else list(names))
            for axis, names in zip(axes, (datasets, methods, metrics), strict=True)
        ]
        datasets, methods, metrics = map(list, map(compress, axes, kept))
        return replace(
            self,
            datasets=datasets,
            methods=methods,
            directions={metric: self.directions[metric] for metric in metrics},
            scores=self.scores[np.ix_(*kept)],
            failed=self.failed[np.ix_(*kept)],
        )

    @property
    def shares(self) -> np.ndarray:
        """Each dataset's weight, by which every study counts once."""
        numbers = self.study_numbers
        return 1 / np.bincount(numbers)[numbers]

    @cached_property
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
        return weighted_mean(np.moveaxis(self.scores, 0, -1), self.shares)


def keep(rows: pd.DataFrame, key: str, names: Sequence[str]) -> pd.DataFrame:
    """The rows of the named datasets, methods or metrics; all rows if none is named."""
    known = rows[key].unique()
    return rows[rows[key].isin([find_name(key, name, known) for name in names])] if names else rows


def _one_per_cell(entries: Entries, notes: list[str]) -> pd.DataFrame:
    with reading(entries.source):
        cells = read_cells(entries.rows, entries.separator, entries.decimal)
    cells = cells.set_index(pd.MultiIndex.from_frame(entries.rows[KEYS]))
    if cells.index.has_duplicates:
        cells = cells.sort_values("score").groupby(KEYS).agg({"score": "mean", "failed": "any"})
        if entries.runs is None:
            notes.append("Repeated runs of a method on a dataset were averaged before ranking.")
    partly = cells["failed"] & cells["score"].notna()
    if pairs := sorted({f"{method} on {dataset}" for dataset, method, _ in cells.index[partly]}):
        notes.append(f"Only some repeats failed, which counts as a failure, for {listing(pairs)}.")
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


def _told_by_runs(runs: pd.DataFrame) -> dict[str, Any]:
    columns = ["family", "n_clusters_given", "given_batch", "designed_on", "dimensions"]
    facts = runs.reindex(columns=columns, fill_value="")
    skipped = runs[runs["status"] == "not-applicable"]
    return {
        "is_own": True,
        "studies": studies_of_runs(runs),
        "cut": cut_datasets(runs),
        "controls": frozenset(runs["method"][facts["family"] == "control"]),
        "given_k": frozenset(runs["method"][facts["n_clusters_given"] != ""]),
        "given_batch": frozenset(runs["method"][facts["given_batch"].map(fold) == "true"]),
        "designed": frozenset(runs["method"][facts["designed_on"].map(fold) == "true"]),
        "no_embedding": frozenset(runs["method"][facts["dimensions"] == "0"]),
        "not_applicable": frozenset(zip(skipped["dataset"], skipped["method"], strict=True)),
    }


def build_table(
    entries: Entries,
    higher: Sequence[str] = (),
    lower: Sequence[str] = (),
    expected: Mapping[str, Sequence[str]] | None = None,
) -> ScoreTable:
    """The table keeps a place for the `expected` datasets and methods, with scores or not."""
    sizes = entries.rows[KEYS].nunique()
    if any(sizes[key] > LIMITS[key] for key in KEYS) or sizes.prod() > MAX_CELLS:
        raise SczooError(
            f"{entries.source} has {listing(counted(sizes[key], key) for key in KEYS)}. The limits "
            f"are {listing(counted(LIMITS[key], key) for key in KEYS)}, and {MAX_CELLS:,} in all."
        )
    notes = list(entries.notes)
    cells = _one_per_cell(entries, notes) if len(entries.rows) else None
    if cells is not None and not expected:
        cells = _comparable(cells, notes)
    if cells is None or cells.empty:
        raise TooFewScoresError(
            f"{entries.source}: A ranking needs two methods with scores on the same dataset."
        )
    _note_mixed_scales(cells["score"], notes)
    names = [{*cells.index.unique(key), *(expected or {}).get(key, ())} for key in KEYS]
    datasets, methods, metrics = axes = [sorted(axis, key=fold) for axis in names]
    grid, shape = pd.MultiIndex.from_product(axes), [len(axis) for axis in axes]
    return ScoreTable(
        entries.source,
        datasets,
        methods,
        _directions(entries, metrics, higher, lower),
        cells["score"].reindex(grid).to_numpy().reshape(shape),
        cells["failed"].reindex(grid, fill_value=False).to_numpy().reshape(shape),
        notes,
        **({} if entries.runs is None else _told_by_runs(entries.runs)),
    )
