"""Run jobs as Slurm job arrays, through submitit. Nodes need only the shared folders."""

import math
import os
import re
import signal
import threading
import time
from pathlib import Path
from typing import Any

from sczoo.errors import SczooError
from sczoo.hardware import Gpu, visible_gpus
from sczoo.progress import Progress
from sczoo.results.store import Store
from sczoo.runner.execute import execute_job, store_failure
from sczoo.runner.plan import Job, Plan
from sczoo.runtimes import open_runtime
from sczoo.runtimes.base import Runtime
from sczoo.runtimes.gpu_probe import why_probe_fails, why_unsupported
from sczoo.runtimes.slurm_queue import (
    Ticket,
    count_states,
    look_at_queue,
    record_submission,
    slurm_folder,
)
from sczoo_datasets.errors import counted

# Slurm's default MaxArraySize is 1001.
LARGEST_ARRAY = 1000
# A job gets this much beyond its run's limits, so that the harness meets them before Slurm does.
SPARE_MINUTES = 10
SPARE_MEMORY_MB = 1024
WARNING_SECONDS = 30
LONGEST_PAUSE_SECONDS = 30
UNANSWERED_LOOKS = 10
WAITING = "Waiting for Slurm"
USERS_VARIABLES = ("SBATCH_", "SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")
RIVAL_VARIABLES = {
    "partition": "SBATCH_PARTITION",
    "account": "SBATCH_ACCOUNT",
    "time": "SBATCH_TIMELIMIT",
    "mem": "SBATCH_MEM_PER_",
    "gres": "SBATCH_GRES",
}


class _OutOfTime(BaseException):
    """Slurm has warned that the job's time is nearly over."""


def resources(job: Job) -> dict[str, Any]:
    """What Slurm is asked for. Without a time limit, the partition's default applies."""
    limits = job.limits
    return {
        "cpus_per_task": limits.threads,
        "mem": f"{math.ceil((limits.memory or 0) / 2**20) + SPARE_MEMORY_MB}M",
        "time": math.ceil(limits.timeout / 60) + SPARE_MINUTES if limits.timeout else None,
        "gres": "gpu:1" if job.task.device == "gpu" else None,
    }


def run_on_slurm(plan: Plan, images: dict[str, dict[str, Any]], progress: Progress) -> None:
    jobs = [job for job in plan.to_run.values() if job.recipe.source_hash in images]
    if not jobs:
        return
    # Held from the look to the record, so that two harnesses do not both submit a run.
    with plan.store.lock("submitting"):
        queued = look_at_queue(plan.store).waiting
        arrays: dict[tuple[object, ...], list[Job]] = {}
        for job in jobs:
            if job.run_id not in queued and not job.is_answered(plan.store):
                arrays.setdefault((job.method, *resources(job).values()), []).append(job)
        if already := sum(job.run_id in queued for job in jobs):
            progress.note(f"Slurm already holds {already} of these runs.")
        for members in arrays.values():
            for start in range(0, len(members), LARGEST_ARRAY):
                _submit(plan, members[start : start + LARGEST_ARRAY], images, progress)
    if plan.options.wait:
        progress.note("Ctrl-C ends the wait, not the jobs; the same command picks them up again.")
        _wait(plan.store, jobs, progress)


def _submit(
    plan: Plan, jobs: list[Job], images: dict[str, dict[str, Any]], progress: Progress
) -> None:
    import submitit
    from submitit.core.utils import FailedJobError

    options, first = plan.options, jobs[0]
    executor = submitit.SlurmExecutor(slurm_folder(plan.store) / "logs")
    executor.update_parameters(
        **resources(first),
        job_name="sczoo-" + re.sub(r"[^\w.-]", "_", first.method),
        partition=options.partition,
        account=options.account,
        array_parallelism=options.jobs or LARGEST_ARRAY,
        signal_delay_s=WARNING_SECONDS,
        stderr_to_stdout=True,
        wckey=None,
        # From Slurm 22.05 on, srun does not take this from sbatch.
        srun_args=[f"--cpus-per-task={first.limits.threads}"],
    )
    folder, runtime = plan.store.folder, plan.runtime
    calls = [(folder, runtime.name, job, images[job.recipe.source_hash]) for job in jobs]
    try:
        kept = _kept_variables(executor.parameters)
        # Within an interactive job, that job's variables would reach ours.
        with submitit.helpers.clean_env():
            os.environ.update(kept)
            submitted = executor.map_array(run_on_node, *zip(*calls, strict=True))
    except FailedJobError as error:
        raise SczooError(
            f"Slurm refused the jobs of {first.method}: {str(error).strip()}\nCheck --partition, "
            "--account, --memory, --threads and --timeout. The same command submits what is left."
        ) from error
    tickets = {
        element.job_id: Ticket(
            run_id=job.run_id,
            title=job.title,
            method=job.method,
            recipe=job.recipe,
            limits=job.limits,
            isolated=runtime.isolated,
            earlier=job.earlier,
        )
        for element, job in zip(submitted, jobs, strict=True)
    }
    record_submission(plan.store, tickets)
    array = submitted[0].job_id.partition("_")[0]
    progress.note(f"Slurm job {array}: {counted(len(jobs), 'run')} of {first.method}.")


def _kept_variables(parameters: dict[str, Any]) -> dict[str, str]:
    """The user's settings, less those that sbatch would prefer to what we ask for."""
    rivals = [variable for name, variable in RIVAL_VARIABLES.items() if parameters[name]]
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(USERS_VARIABLES) and not name.startswith(tuple(rivals))
    }


def _wait(store: Store, jobs: list[Job], progress: Progress) -> None:
    left, started, unanswered = {job.run_id: job for job in jobs}, time.monotonic(), 0
    try:
        while left:
            time.sleep(min(LONGEST_PAUSE_SECONDS, 1 + (time.monotonic() - started) / 20))
            try:
                waiting, unanswered = look_at_queue(store).waiting, 0
            except SczooError as error:  # A busy controller misses a call now and then.
                if (unanswered := unanswered + 1) == UNANSWERED_LOOKS:
                    raise
                progress.note(str(error))
                continue
            for job in [job for run_id, job in left.items() if run_id not in waiting]:
                del left[job.run_id]
                if counting := store.counting_attempt(job.run_id):
                    progress.finished(job.title, counting[0])
            if left:
                progress.working(WAITING, count_states([waiting[run_id] for run_id in left]))
    finally:
        progress.done(WAITING)


def run_on_node(folder: Path, runtime_name: str, job: Job, image: dict[str, Any]) -> None:
    def out_of_time(*_: object) -> None:
        raise _OutOfTime

    # submitit would ignore the first, which cancels a job, and requeue the job on the second.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGUSR2, out_of_time)
    store, runtime = Store(folder), open_runtime(runtime_name)
    gpus = visible_gpus() if job.task.device == "gpu" else []
    try:
        if job.task.device == "gpu" and (problem := _why_no_gpu(store, runtime, job, image, gpus)):
            store_failure(store, runtime, job, "lost", problem)
            return
        execute_job(store, runtime, job, image, gpu=next(iter(gpus), None), stop=threading.Event())
    except _OutOfTime:
        cause = "Its Slurm job reached its time limit. Give a longer --timeout, with --retry."
        store_failure(store, runtime, job, "timeout", cause)
    except KeyboardInterrupt:
        raise SystemExit(128 + signal.SIGTERM) from None


def _why_no_gpu(
    store: Store, runtime: Runtime, job: Job, image: dict[str, Any], gpus: list[Gpu]
) -> str | None:
    """Only the node knows its card, and by then the run's id has settled the device."""
    if not gpus:
        return "Its Slurm job was given no GPU."
    method = store.stored_method(job.method, job.recipe.source_hash)
    problem = why_unsupported(runtime, method, gpus[0]) or why_probe_fails(
        runtime, method, gpus[0], Progress(), image
    )
    return problem and f"{problem} Give another --partition, or --device cpu."
