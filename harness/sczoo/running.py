"""Carry out a request from start to finish."""

from sczoo.progress import Progress
from sczoo.runner.dispatch import Outcome, carry_out
from sczoo.runner.preparing import make_plan
from sczoo.runner.request import Request, asks_for_consensus


def run(request: Request, progress: Progress | None = None) -> Outcome:
    """Make the runs that are not stored yet, and bring `scores.csv` up to date.

    Args:
        request: the methods, the data and the options.
        progress: receives notes and progress while the work goes on. By default nothing is shown.
    """
    progress = progress or Progress()
    outcome = carry_out(make_plan(request, progress), progress)
    if not asks_for_consensus(request):
        return outcome

    from sczoo.clusters.combining import consensus_of_each_seed

    return outcome.with_derived(consensus_of_each_seed(outcome.runs, request, progress))
