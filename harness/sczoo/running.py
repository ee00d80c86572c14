"""Carry out a request from start to finish."""

from dataclasses import dataclass

from sczoo.execution import clean_up_after_killed
from sczoo.executors.pool import build_all, run_in_pool
from sczoo.planning import Plan, make_plan
from sczoo.progress import Progress
from sczoo.request import Request
from sczoo.results import Results, Run


@dataclass(frozen=True)
class Outcome:
    """`runs` are those that the request stood for; `failures` are those that fail a command."""

    results: Results
    runs: list[Run]
    failures: list[Run]


def run(request: Request, progress: Progress | None = None) -> Outcome:
    """Make the runs that are not stored yet, and bring `scores.csv` up to date."""
    progress = progress or Progress()
    return carry_out(make_plan(request, progress), progress, max_jobs=request.jobs)


def carry_out(plan: Plan, progress: Progress, *, max_jobs: int | None = None) -> Outcome:
    clean_up_after_killed(plan.store, plan.runtime)
    progress.planned(len(plan.to_run), len(plan.stored))
    try:
        run_in_pool(plan, build_all(plan, progress), progress, max_jobs=max_jobs)
    except KeyboardInterrupt:
        Results(plan.store.folder).write_scores()
        raise
    return conclude(plan)


def conclude(plan: Plan) -> Outcome:
    results = Results(plan.store.folder)
    results.write_scores()
    runs = results.runs_of(plan.series)
    failures = [
        run
        for run in runs
        if run.failed and not (run.status == "unavailable" and run.method in plan.optional)
    ]
    return Outcome(results, runs, failures)
