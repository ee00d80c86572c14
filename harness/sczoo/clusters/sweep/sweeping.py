"""Run a grid, find its fronts, and reassign the cells of each method's suggested setting."""

from dataclasses import dataclass, replace

import pandas as pd

from sczoo.clusters.sweep.criteria import criteria_for, store_criteria
from sczoo.clusters.sweep.fronts import Sweep, as_text, load_sweep
from sczoo.clusters.sweep.grid import SWITCH, Grid, axes_left_out, expand_grid
from sczoo.clusters.sweep.options import MarkerOptions
from sczoo.clusters.sweep.reassignment import compare, store_reassignment
from sczoo.errors import SczooError
from sczoo.progress import Progress
from sczoo.results.folder import Results
from sczoo.results.runs import Run
from sczoo.runner.dispatch import Outcome, carry_out
from sczoo.runner.plan import Plan
from sczoo.runner.preparing import make_plan
from sczoo.runner.request import Request
from sczoo.spreadsheets import write_csv
from sczoo_datasets.errors import counted

NAMED_ALWAYS = ("dimensions", "resolutions")


@dataclass(frozen=True)
class SweepOutcome:
    """What came of `run_sweep`.

    Attributes:
        outcome: the runs.
        sweeps: by name, an entry for each dataset on which a run finished.
    """

    outcome: Outcome
    sweeps: dict[str, Sweep]


def run_sweep(
    request: Request,
    grid: Grid | None = None,
    options: MarkerOptions | None = None,
    progress: Progress | None = None,
) -> SweepOutcome:
    """Run methods at many settings, and suggest one without using labels.

    Args:
        request: the methods and the data.
        grid: the values to try, by `name` or `method.name`. Default: dimensions and resolutions.
        options: how markers are chosen and tested.
        progress: receives notes and progress while the work goes on. By default nothing is shown.
    """
    if request.task != "cluster":
        raise SczooError("A sweep judges clusters, so its task must be 'cluster'.")
    options, progress = options or MarkerOptions(), progress or Progress()
    choices = expand_grid(request.methods, grid, request.methods_dirs, fixed=request.params)
    for line in axes_left_out(request.methods, grid, request.methods_dirs, fixed=request.params):
        progress.note(line)
    plan = make_plan(replace(request, methods=choices), progress)
    _title_by_values(plan)
    # Before the runs, so that a fault shows early and an interrupted sweep can be reported.
    planned = Results(plan.store.folder)
    _record(planned.runs_of(plan.series), options, progress)
    return _analyse(carry_out(plan, progress), progress)


def _title_by_values(plan: Plan) -> None:
    """Announce a run as `pca with dimensions=5, 11 resolutions`, not by its stored variant."""
    for series in plan.series:
        for job in filter(None, map(plan.to_run.get, series.runs.values())):
            params, defaults = job.recipe.params, plan.methods[job.method].manifest.params
            if params.get(SWITCH) is not True:
                continue
            words = [
                counted(len(value), name.removesuffix("s"))
                if isinstance(value, list)
                else f"{name}={as_text(value)}"
                for name, value in params.items()
                if name != SWITCH and (value != defaults.get(name) or name in NAMED_ALWAYS)
            ]
            title = job.title.replace(series.title, f"{job.method} with {', '.join(words)}", 1)
            plan.to_run[job.run_id] = replace(job, title=title)


def _record(runs: list[Run], options: MarkerOptions, progress: Progress) -> None:
    for name, dataset in {run.dataset.name: run.dataset for run in runs}.items():
        criteria = criteria_for(options, dataset)
        progress.note(f"{name}: {criteria.note}")
        store_criteria(dataset, criteria, [run.series for run in runs if run.dataset.name == name])


def _analyse(outcome: Outcome, progress: Progress) -> SweepOutcome:
    results = outcome.results
    found = {name: load_sweep(results, name, progress) for name in results.datasets}
    sweeps = {name: sweep for name, sweep in found.items() if sweep}
    if not sweeps:
        return SweepOutcome(outcome, {})
    cells = [_suggested_cells(sweep, progress) for sweep in sweeps.values()]
    write_csv(pd.concat(cells), results.folder / "suggested.csv")
    settings = pd.concat(sweep.settings for sweep in sweeps.values())
    write_csv(settings.drop(columns="params"), results.folder / "sweep.csv")
    results.write_scores()
    asked = {run.dataset.name for run in outcome.runs}
    return SweepOutcome(
        replace(outcome, results=Results(results.folder)),
        {name: sweep for name, sweep in sweeps.items() if name in asked},
    )


def reassign_suggestions(sweep: Sweep) -> list[tuple[Run, Run]]:
    parents = map(sweep.run, sweep.suggestions["run_id"])
    return [(parent, store_reassignment(parent, sweep.measurer)) for parent in parents]


def suggestions_compared(
    sweep: Sweep, pairs: list[tuple[Run, Run]], progress: Progress | None = None
) -> pd.DataFrame:
    """`compare`'s rows for the suggested settings, each with a `title`."""
    wanted = sweep.suggestions.assign(title=lambda rows: rows["method"] + ", " + rows["setting"])
    return (
        wanted[["title", "run_id", "labelling"]]
        .rename(columns={"run_id": "parent"})
        .merge(compare(pairs, sweep.measurer, progress), on=["parent", "labelling"])
    )


def _suggested_cells(sweep: Sweep, progress: Progress) -> pd.DataFrame:
    """The suggested clusters under the cells' own names, in the order of the user's file."""
    activity = f"Reassigning cells of {sweep.dataset.name}"
    progress.working(activity)
    pairs = reassign_suggestions(sweep)
    progress.done(activity)
    if not pairs:
        return pd.DataFrame(columns=["dataset", "cell", "cluster", "reassigned"])
    cells, labelling = sweep.dataset.cells, sweep.suggestions["labelling"].iloc[0]
    before, after = (run.labels()[labelling] for run in pairs[0])
    table = pd.DataFrame(
        {"dataset": sweep.dataset.name, "cell": cells["name"], "cluster": before}
        | {"reassigned": after}
    )
    for row in sweep.by_detail.to_dict("records"):
        table[row["detail"]] = sweep.run(row["run_id"]).labels()[row["labelling"]]
    if (coordinates := sweep.dataset.spatial()) is not None:
        table[["x", "y"]] = coordinates[:, :2]
    return table.loc[cells["source_row"].sort_values().index]
