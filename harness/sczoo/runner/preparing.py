"""Plan a request, and store what its jobs will need: inputs, sources and the index."""

from pathlib import Path

from sczoo.errors import DamagedError
from sczoo.progress import Progress
from sczoo.results.staging import StagedDataset
from sczoo.results.store import Store
from sczoo.results.verifying import input_checks
from sczoo.runner.earlier_code import mark_earlier_code
from sczoo.runner.options import RunOptions
from sczoo.runner.plan import Job, Plan
from sczoo.runner.planner import Planner
from sczoo.runner.request import Request
from sczoo.runtimes.slurm_queue import look_at_queue, require_slurm


def consult_slurm(options: RunOptions) -> None:
    """Check that Slurm can take jobs if it is to, and store what became of its earlier ones."""
    if options.executor == "slurm":
        require_slurm(options.out, options.partition)
    store = Store(options.out)
    store.index()  # A folder of a newer format is refused before anything is written to it.
    look_at_queue(store)


def make_plan(request: Request, progress: Progress) -> Plan:
    """Plan the request, store its inputs and make its series current."""
    consult_slurm(request)
    planner = Planner(request, progress, dry_run=False)
    plan, names = planner.plan, []
    for staged, jobs in planner.each_dataset():
        _set_damaged_inputs_aside(plan.store, staged, jobs, progress)
        _store_inputs(plan, staged, jobs)
        names.append(staged.name)
    with plan.store.editing_index() as index:
        index.datasets = {name: index.datasets[name] for name in [*names, *index.datasets]}
    plan.store.set_series(plan.series)
    mark_earlier_code(plan, progress)
    return plan


def set_aside(store: Store, stored: Path, damage: DamagedError, progress: Progress) -> None:
    progress.note(f"{damage.finding} It is moved to {store.damaged} and made again.")
    store.set_aside(stored)


def _set_damaged_inputs_aside(
    store: Store, staged: StagedDataset, jobs: list[Job], progress: Progress
) -> None:
    made = [(job.method, job.recipe) for job in jobs]
    for stored, check in input_checks(store, staged.version, staged.record, made).items():
        try:
            if stored.exists():
                check()
        except DamagedError as damage:
            set_aside(store, stored, damage, progress)


def _store_inputs(plan: Plan, staged: StagedDataset, jobs: list[Job]) -> None:
    staged.save(plan.store)
    for job in jobs:
        plan.store.add_source(plan.methods[job.method].on(job.task.device))
        staged.save_input(plan.store, with_batch=job.recipe.input_hash != staged.record.input_hash)
        if job.recipe.training_hash:
            staged.save_training(plan.store, job.recipe.seed)
