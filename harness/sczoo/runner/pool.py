"""Build and run jobs on this machine, within its cores, memory and GPUs."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from sczoo.errors import BuildError
from sczoo.hardware import Gpu
from sczoo.progress import Progress
from sczoo.records import Attempt
from sczoo.runner.execute import execute_job, store_failure
from sczoo.runner.plan import Job, Plan, is_crowded_out
from sczoo.runner.seating import WHOLE_GPU, Seat, Seating
from sczoo.runtimes.steps import Activity

BUILDS_AT_ONCE = 3
# On a GPU, and on the machine without --memory, a run is expected to need this much plus a multiple
# of its input file.
BASE_MEMORY = 2**30
INPUT_MULTIPLE = 8

Images = dict[str, dict[str, Any]]
Build = Callable[[Progress], dict[str, Any]]


@contextlib.contextmanager
def _stoppable_threads(count: int) -> Iterator[tuple[ThreadPoolExecutor, threading.Event]]:
    """However the block is left, its threads have stopped their work before this returns."""
    stop, threads = threading.Event(), ThreadPoolExecutor(count)
    try:
        yield threads, stop
    finally:
        stop.set()
        threads.shutdown(cancel_futures=True)


def build_all(plan: Plan, progress: Progress) -> Images:
    """Return the images by source hash. The jobs of a failed build are stored as such."""
    jobs: dict[str, list[Job]] = {}
    for job in plan.to_run.values():
        jobs.setdefault(job.recipe.source_hash, []).append(job)
    methods = {key: plan.store.stored_method(jobs[key][0].method, key) for key in jobs}
    plan.runtime.require_space(list(methods.values()))
    builds = [(m.name, functools.partial(plan.runtime.build, m)) for m in methods.values()]
    images = {}
    for key, outcome in zip(methods, build_side_by_side(builds, progress), strict=True):
        if not isinstance(outcome, BuildError):
            images[key] = outcome
            continue
        for job in jobs[key]:
            failure = store_failure(
                plan.store, plan.runtime, job, "build-failed", str(outcome), outcome.log
            )
            progress.finished(job.title, failure)
    return images


def build_side_by_side(
    builds: Sequence[tuple[str, Build]], progress: Progress
) -> list[dict[str, Any] | BuildError]:
    """Each build has a name to show. One that fails does not stop the others."""

    def attempt(name: str, build: Build) -> dict[str, Any] | BuildError:
        with Activity(f"Building {name}", progress, stop) as activity:
            try:
                return build(activity)
            except BuildError as error:
                return error

    with _stoppable_threads(BUILDS_AT_ONCE) as (threads, stop):
        futures = [threads.submit(attempt, name, build) for name, build in builds]
        return [future.result() for future in futures]


def run_in_pool(plan: Plan, images: Images, progress: Progress) -> None:
    """`--jobs` replaces the bound that the cores set; memory and GPUs still bind."""
    waiting = [job for job in plan.to_run.values() if job.recipe.source_hash in images]
    if not waiting:
        return
    cores, memory = plan.runtime.capacity()
    max_jobs = plan.options.jobs
    slots = max_jobs or cores
    needs = {job.run_id: _expected_memory(plan, job) for job in waiting}
    host_needs = {job.run_id: _host_memory(job, needs[job.run_id], memory) for job in waiting}
    seating = Seating(plan.placement.gpus, plan.options.runs_per_gpu, progress)
    running: dict[Future[Attempt], tuple[Job, Seat | None]] = {}

    def gpu_for(job: Job) -> Gpu | None:
        return seating.find(plan.gpus_for(job), needs[job.run_id])

    def fits(job: Job) -> bool:
        in_use = sum(host_needs[other.run_id] for other, _ in running.values())
        has_memory = in_use + host_needs[job.run_id] <= memory
        has_device = job.task.device == "cpu" or gpu_for(job) is not None
        busy = sum(other.limits.threads for other, _ in running.values())
        has_cores = len(running) < max_jobs if max_jobs else busy + job.limits.threads <= cores
        return (has_cores or not running) and has_device and has_memory

    def start(job: Job) -> None:
        gpu = gpu_for(job)
        seat = seating.take(gpu, needs[job.run_id]) if gpu else None
        progress.working(job.title)
        image = images[job.recipe.source_hash]
        shared = seat.shared if seat else None
        future = threads.submit(
            execute_job, plan.store, plan.runtime, job, image, gpu=gpu, stop=stop, shared=shared
        )
        running[future] = job, seat

    def finish(job: Job, seat: Seat | None, attempt: Attempt) -> None:
        if seat:
            seating.leave(seat)
        if is_crowded_out(attempt):
            progress.done(job.title)
            progress.note(f"{job.title}: {attempt.status} on a shared GPU, so it is tried alone.")
            needs[job.run_id] = WHOLE_GPU
            waiting.append(job)
            return
        progress.finished(job.title, attempt)
        if attempt.status == "lost":  # Rather than lose every other run in turn.
            plan.runtime.require_answer()

    with _stoppable_threads(slots) as (threads, stop):
        while waiting or running:
            while job := next(filter(fits, waiting), None):
                waiting.remove(job)
                start(job)
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                finish(*running.pop(future), future.result())


def _expected_memory(plan: Plan, job: Job) -> float:
    input_bytes = plan.store.input_file(job.recipe.input_hash).stat().st_size
    return BASE_MEMORY + INPUT_MULTIPLE * input_bytes


def _host_memory(job: Job, expected: float, total: int) -> float:
    if job.limits.memory and job.limits.memory < total:
        return job.limits.memory
    return min(total, expected)
