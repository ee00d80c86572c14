"""Say what a request would download, build and run, and do none of it."""

from dataclasses import dataclass

from sczoo.contract import Device
from sczoo.progress import Progress
from sczoo.records import Series
from sczoo.runner.plan import Job
from sczoo.runner.planner import Planner
from sczoo.runner.request import Request


@dataclass(frozen=True)
class PlannedSeries:
    """A series, the runs of it that would be made, and how many are stored."""

    series: Series
    jobs: list[Job]
    stored: int


@dataclass(frozen=True)
class Preview:
    """`unread` counts the runs on each dataset that cannot be looked at before its download."""

    runtime: str
    downloads: list[str]
    builds: list[str]
    rows: list[PlannedSeries]
    unread: dict[str, int]


def preview(request: Request, progress: Progress | None = None) -> Preview:
    planner = Planner(request, progress or Progress(), dry_run=True)
    plan = planner.plan
    for _ in planner.each_dataset():
        pass
    rows = [
        PlannedSeries(
            series,
            [plan.to_run[run_id] for run_id in series.runs.values() if run_id in plan.to_run],
            len(plan.stored.intersection(series.runs.values())),
        )
        for series in plan.series
    ]
    devices: dict[str, Device] = {method.name: "cpu" for method in planner.may_run}
    devices |= {job.method: job.task.device for job in plan.to_run.values()}
    needed = [plan.methods[name].on(devices[name]) for name in sorted(devices)]
    builds = [line for method in needed for line in plan.runtime.still_to_build(method)]
    return Preview(
        plan.runtime.name,
        list(dict.fromkeys(planner.downloads)),
        list(dict.fromkeys(builds)),
        rows,
        dict.fromkeys(planner.unread, len(planner.may_run) * request.seeds),
    )
