"""Open a results folder: its datasets, its current runs and their scores."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sczoo.errors import SczooError
from sczoo.records import Series
from sczoo.results.runs import Run, StoredDataset
from sczoo.results.store import INDEX_REMEDY, Store

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger(__name__)


class Results:
    """The current runs of a results folder, as they stood when it was opened.

    A run whose files have changed has the status `damaged`.

    Args:
        folder: the results folder.
        quick: check only the files' sizes at first, and each file's content when it is read.
    """

    def __init__(self, folder: str | Path = "results", *, quick: bool = False) -> None:
        self.store, self._quick = Store(folder), quick
        self.folder = self.store.folder
        if not self.store.index_file.exists():
            if (self.folder / "runs").is_dir():
                raise SczooError(f"{self.store.index_file} is missing. {INDEX_REMEDY}")
            raise SczooError(
                f"{self.folder} holds no results. Run `sczoo run` first, or give --out."
            )
        self._index = self.store.index()
        self.datasets = {
            name: StoredDataset(self.store, version)
            for name, version in self._index.datasets.items()
        }

    @cached_property
    def runs(self) -> list[Run]:
        """Every current run. A consensus is superseded along with any run that it combined."""
        runs = self.runs_of(self._index.series)
        for run in runs:
            if run.damage and not self._quick:
                _log.warning("%s, seed %d, is left out. %s", run.series.title, run.seed, run.damage)
        while True:
            current = {run.run_id for run in runs}
            kept = [
                r for r in runs if not r.attempt or current.issuperset(r.attempt.recipe.parents)
            ]
            if len(kept) == len(runs):
                return runs
            runs = kept

    def runs_of(self, chosen: Iterable[Series]) -> list[Run]:
        return [self._run(series, seed) for series in chosen for seed in series.runs]

    def _run(self, series: Series, seed: int) -> Run:
        dataset, run_id = self.datasets[series.dataset], series.runs[seed]
        if not run_id:
            return Run(dataset, series, seed)
        found = self.store.examine(run_id, None if self._quick else dataset.record.n_cells)
        if found.loss:
            return Run(dataset, series, seed, damage=found.loss.finding)
        run = Run(dataset, series, seed, *(found.counting or ()))
        if dataset.name != series.dataset or not _is_as_listed(run):
            raise self.store.damaged_index(f"{run_id} is not {series.title} on {series.dataset}")
        return run

    def scores(self) -> pd.DataFrame:
        """The rows of `scores.csv`: one per current run and labelling."""
        from sczoo.results.scoring import score_table

        return score_table(self.runs)

    def write_scores(self) -> Path:
        from sczoo.spreadsheets import write_csv

        target = self.folder / "scores.csv"
        # Opened again under the lock, so that the last of two harnesses writes the runs of both.
        with self.store.lock("scores"):
            write_csv(Results(self.folder, quick=True).scores(), target)
        return target


def _is_as_listed(run: Run) -> bool:
    """An index without a checksum can only be held to the records that it points to."""
    if run.attempt is None:
        return True
    recipe = run.attempt.recipe
    setting = "imported" if recipe.runtime == "imported" else recipe.setting()
    return (recipe.seed, recipe.task, setting) == (run.seed, run.series.task, run.series.setting)
