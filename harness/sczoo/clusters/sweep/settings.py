"""A sweep's settings as runs of their own, named by their values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from sczoo.clusters.sweep.fronts import Sweep, as_text
from sczoo.clusters.sweep.reassignment import SUFFIX
from sczoo.contract import MAIN_LABELLING
from sczoo.methods.manifest import Params
from sczoo.records import Series
from sczoo.results.runs import Run


@dataclass(frozen=True, eq=False)
class SettingRun(Run):
    """One labelling of a stored run, which holds a labelling for each resolution."""

    labelling: str = MAIN_LABELLING

    def labels(self) -> pd.DataFrame:
        return super().labels()[[self.labelling]].set_axis([MAIN_LABELLING], axis="columns")


def _named(series: Series, params: Params) -> Series:
    variant = ",".join(f"{name}={as_text(value)}" for name, value in params.items())
    return series.model_copy(update={"variant": variant})


def setting_run(run: Run, row: Mapping[Any, Any]) -> SettingRun:
    """`row` is of `Sweep.settings`, and `run` is its run or the reassignment of that."""
    series = _named(run.series, row["params"])
    return SettingRun(
        run.dataset, series, run.seed, run.attempt, run.folder, labelling=row["labelling"]
    )


def is_named_by(text: str, sweep: Sweep, row: Mapping[Any, Any]) -> bool:
    """Whether every value in `METHOD@NAME=VALUE,...` is the setting's, in any order."""
    method, _, variant = text.partition("@")
    attempt = sweep.run(row["run_id"]).attempt
    if method != row["method"] or not variant or attempt is None:
        return False
    params = attempt.recipe.params | row["params"]
    pairs = (part.partition("=") for part in variant.replace(" ", "").split(","))
    return all(name in params and _is_equal(value, params[name]) for name, _, value in pairs)


def _is_equal(typed: str, value: object) -> bool:
    try:
        return float(typed) == value
    except ValueError:
        return typed.casefold() == as_text(value).casefold()


def named_by_values(runs: Iterable[Run], sweeps: Iterable[Sweep]) -> list[Run]:
    """The runs, with each swept one named after the setting that gave its labelling `cluster`."""
    values: dict[tuple[str, str, str], Params] = {}
    for sweep in sweeps:
        names = sweep.settings.groupby("method")["params"].agg(lambda all_: set().union(*all_))
        for run in sweep.runs:
            params = run.attempt.recipe.params if run.attempt else {}
            own = {name: params[name] for name in sorted(names[run.method]) if name in params}
            values[sweep.dataset.name, run.method, run.series.variant] = own
    named: dict[object, Run] = {}
    for run in runs:
        found = values.get((run.dataset.name, run.method.removesuffix(SUFFIX), run.series.variant))
        if found is not None and run.series.task == "cluster":
            run = replace(run, series=_named(run.series, found))
        # Two sweeps whose grids overlap hold the same setting twice.
        named[run.series.key, run.seed] = run
    return list(named.values())
