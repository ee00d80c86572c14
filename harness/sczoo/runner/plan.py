"""A plan: the jobs still to run, and the runs that are stored."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sczoo.contract import Task
from sczoo.errors import DamagedError
from sczoo.hardware import Gpu
from sczoo.methods.discovery import Method
from sczoo.records import Attempt, Limits, Recipe, Series
from sczoo.results.store import Store
from sczoo.runner.options import RunOptions
from sczoo.runner.placement import Placement
from sczoo.runtimes.base import Runtime


@dataclass(frozen=True)
class Job:
    """One run to make. With the results folder, it is all that another machine needs.

    `earlier` is the number of attempts that the run had when it was planned.
    """

    run_id: str
    title: str
    method: str
    recipe: Recipe
    task: Task
    limits: Limits
    weights_folder: Path | None = None
    weights_record: dict[str, Any] = field(default_factory=dict)
    earlier: int = 0

    def is_answered(self, store: Store) -> bool:
        """Whether an attempt since then, perhaps another harness's, leaves nothing to do."""
        counting = store.counting_attempt(self.run_id)
        is_old = len(store.attempts(self.run_id)) <= self.earlier
        return not needs_attempt(counting[0] if counting else None, self.limits, retry=is_old)


@dataclass
class Plan:
    """`optional` holds the methods that only `all` chose, which may be unavailable.

    Only a dry run fills `downloads`, `unread` and `methods_on_unread`.
    """

    store: Store
    runtime: Runtime
    options: RunOptions
    gpus: list[Gpu] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)
    methods: dict[str, Method] = field(default_factory=dict)
    optional: set[str] = field(default_factory=set)
    to_run: dict[str, Job] = field(default_factory=dict)
    stored: set[str] = field(default_factory=set)
    downloads: list[str] = field(default_factory=list)
    unread: dict[str, int] = field(default_factory=dict)
    methods_on_unread: set[str] = field(default_factory=set)
    damaged: dict[Path, DamagedError] = field(default_factory=dict)
    gpus_by_method: dict[str, list[Gpu]] = field(default_factory=dict)

    @classmethod
    def begin(cls, placement: Placement) -> "Plan":
        store = Store(placement.options.out)
        store.index()
        return cls(
            store,
            placement.runtime,
            placement.options,
            placement.gpus,
            gpus_by_method=placement.gpus_by_method,
        )

    def add(self, job: Job, n_cells: int | None = None) -> bool:
        """Count the job as stored or as to run, and say whether it is to run.

        With `n_cells`, its stored attempts are checked byte for byte.
        """
        found = self.store.examine(job.run_id, n_cells)
        self.damaged |= found.damaged
        earlier = found.counting[0] if found.counting and not found.loss else None
        if needs_attempt(earlier, job.limits, retry=self.options.retry):
            self.to_run[job.run_id] = replace(job, earlier=len(found.sound))
        else:
            self.stored.add(job.run_id)
        return job.run_id in self.to_run

    def is_queued(self, run_id: str) -> bool:
        job = None if self.options.wait else self.to_run.get(run_id)
        return job is not None and not job.is_answered(self.store)


def is_crowded_out(attempt: Attempt) -> bool:
    """Whether it failed in a way that the other runs on its GPU may have caused."""
    return attempt.shared_gpu and attempt.status in ("gpu-out-of-memory", "timeout")


def needs_attempt(earlier: Attempt | None, limits: Limits, *, retry: bool) -> bool:
    if earlier is None or is_crowded_out(earlier):
        return True
    if earlier.status in ("ok", "not-applicable"):
        return False
    unlimited = float("inf")
    raised = {
        "timeout": (limits.timeout or unlimited) > (earlier.limits.timeout or unlimited),
        "out-of-memory": (limits.memory or unlimited) > (earlier.limits.memory or unlimited),
    }
    return retry or raised.get(earlier.status, False)
