"""Make one attempt at a job: stage its folders, run it, and store the outcome."""

import contextlib
import errno
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import Timeout

from sczoo.contract import Status
from sczoo.hardware import Gpu, describe_machine
from sczoo.records import Attempt
from sczoo.results.attempts import describe_attempt, store_attempt
from sczoo.results.inputs import checked_input, checked_training
from sczoo.results.store import Store
from sczoo.runner.exit_status import judge
from sczoo.runner.plan import Job
from sczoo.runtimes.base import POLL_SECONDS, Exit, Launch, Runtime, StoppedError
from sczoo_datasets.atomic import PARTIAL_PREFIX, remove, remove_abandoned

SIGNAL_GRACE_SECONDS = 1
LEAST_FREE_BYTES = 2**16


def store_failure(
    store: Store, runtime: Runtime, job: Job, status: Status, cause: str, log: str = ""
) -> Attempt:
    """Store a failure of a job that never started."""
    fields = {"run_id": job.run_id, "limits": job.limits, "isolated": runtime.isolated}
    attempt = describe_attempt(job.recipe, job.method, status, cause=cause, **fields)
    return store_attempt(store, attempt, log)


def clean_up_after_killed(store: Store, runtime: Runtime) -> None:
    """A work folder whose lock is free belongs to no living harness."""
    for work in (store.work / "runs").glob("*"):
        with contextlib.suppress(Timeout), store.lock(work.name).acquire(timeout=0):
            _clear(store, runtime, work)
    for folder in (".", "inputs", "datasets", "sources"):
        remove_abandoned(store.folder / folder)


def _clear(store: Store, runtime: Runtime, work: Path) -> None:
    runtime.clean_up(work)
    remove(work)
    for partial in store.run_folder(work.name).glob(f"{PARTIAL_PREFIX}*"):
        remove(partial)


@contextlib.contextmanager
def _claim(store: Store, run_id: str, stop: threading.Event) -> Iterator[None]:
    lock = store.lock(run_id)
    while not lock.is_locked:
        if stop.is_set():
            raise StoppedError
        with contextlib.suppress(Timeout):
            lock.acquire(timeout=POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()


def execute_job(
    store: Store,
    runtime: Runtime,
    job: Job,
    image: dict[str, Any],
    *,
    gpu: Gpu | None,
    stop: threading.Event,
    shared: threading.Event | None = None,
) -> Attempt:
    """`shared` is set as soon as another run is on the same GPU."""
    with _claim(store, job.run_id, stop):
        if job.is_answered(store) and (earlier := store.counting_attempt(job.run_id)):
            return earlier[0]
        work = store.work / "runs" / job.run_id
        if work.exists():
            _clear(store, runtime, work)
        try:
            stage_job(store, job, work, may_link=runtime.isolated)
            method = store.stored_method(job.method, job.recipe.source_hash)
            ended = runtime.execute(
                Launch(method, image, job.task, work, job.weights_folder, job.limits, gpu, stop)
            )
            _raise_if_stopped_with_us(ended, stop)
            status, cause, output = judge(store, job, work / "output", ended)
            if status != "ok" or _is_cut_short(work / "output"):
                _require_space(work)
            # The output is in memory now, and its stored form may need the room.
            if not ended.lost:
                for part in list(work.iterdir()):
                    remove(part)
            attempt = describe_attempt(
                job.recipe,
                job.method,
                status,
                run_id=job.run_id,
                cause=cause,
                seconds=ended.seconds,
                cpu_seconds=ended.cpu_seconds,
                peak_mb=ended.peak_mb,
                exit_code=ended.code,
                limits=job.limits,
                isolated=runtime.isolated,
                image=image | ended.sandbox,
                weights=job.weights_record,
                hardware=_describe_place(gpu),
                shared_gpu=shared is not None and shared.is_set(),
            )
            store_attempt(store, attempt, ended.log, output)
        except BaseException:
            remove(work)
            raise
        # After a lost run the folder stays, so that the next command looks for its container.
        if not ended.lost:
            remove(work)
        return attempt


def _describe_place(gpu: Gpu | None) -> dict[str, Any]:
    place: dict[str, Any] = dict(describe_machine())
    if gpu:
        place |= {"gpu": gpu.name, "driver": gpu.driver}
    if job_id := os.environ.get("SLURM_JOB_ID"):
        place |= {"slurm_job": job_id, "node": os.environ.get("SLURMD_NODENAME", "")}
    return place


def _raise_if_stopped_with_us(ended: Exit, stop: threading.Event) -> None:
    """A scheduler signals all of a job's processes, and the method may be the first to hear."""
    by_signal = (ended.code or 0) > 128 and not (ended.timed_out or ended.out_of_memory)
    if by_signal and stop.wait(SIGNAL_GRACE_SECONDS):
        raise StoppedError


def _is_cut_short(output: Path) -> bool:
    """A method may not notice a failed write, and a table can lose the end of its last value."""
    for table in (output / "labels.csv", output / "embedding.csv"):
        if table.is_file() and not table.is_symlink() and (size := table.stat().st_size):
            with contextlib.suppress(PermissionError), table.open("rb") as file:
                file.seek(size - 1)
                if file.read() != b"\n":
                    return True
    return False


def _require_space(work: Path) -> None:
    """What a full disk did to a run is not its result. Only a write tells of a quota."""
    try:
        with tempfile.TemporaryFile(dir=work, buffering=0) as file:
            if file.write(os.urandom(LEAST_FREE_BYTES)) != LEAST_FREE_BYTES:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            os.fsync(file.fileno())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(work)) from error


def stage_job(store: Store, job: Job, work: Path, *, may_link: bool) -> None:
    for name in ("input", "output", "tmp"):
        (work / name).mkdir(parents=True)
    (work / "input/task.json").write_text(job.task.model_dump_json(indent=1), encoding="utf-8")
    if job.recipe.training_hash:
        shutil.copyfile(checked_training(store, job.recipe.training_hash), work / "input/train.csv")
    shared, own = checked_input(store, job.recipe.input_hash, job.task), work / "input/data.h5ad"
    if may_link:  # Without a read-only mount, a method could change the file that all runs share.
        with contextlib.suppress(OSError):
            own.hardlink_to(shared)
    if not own.exists():
        shutil.copyfile(shared, own)
