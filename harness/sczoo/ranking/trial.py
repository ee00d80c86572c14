"""Run one method on a suite, and set it against the reference."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from sczoo.errors import SczooError
from sczoo.methods.discovery import list_methods
from sczoo.progress import Progress
from sczoo.ranking.assessment import assess
from sczoo.ranking.board import Board
from sczoo.ranking.comparison_findings import MethodComparison
from sczoo.ranking.findings import Track
from sczoo.ranking.reference import KEY, ReferenceResults, is_outdated, of_suite
from sczoo.ranking.suite_runs import Contender, SuiteRuns
from sczoo.ranking.suite_scores import suite_table
from sczoo.ranking.suites import Case, Suite
from sczoo.ranking.tracks import tracks
from sczoo.records import CONSENSUS
from sczoo.results.failures import build_error
from sczoo.results.runs import Run
from sczoo.runner.dispatch import Outcome, carry_out
from sczoo.runner.planner import PREPARING
from sczoo.runner.preparing import make_plan
from sczoo.runner.request import PANEL, Request, select_methods
from sczoo.wording import listing
from sczoo_datasets import Dataset
from sczoo_datasets.errors import counted

DEFAULT_OUT = Path("results/compare")
FIXED_BY_SUITE = {"data", "data_options", "task", "n_clusters", "n_clusters_from_labels", "wait"}


@dataclass(frozen=True)
class CompareOutcome:
    """What came of `compare`.

    Attributes:
        outcome: the method's runs.
        comparison: where it stands among the reference's methods.
    """

    outcome: Outcome
    comparison: MethodComparison


@dataclass(frozen=True)
class _PlanningProgress(Progress):
    """Passes on all but the notes on the suite's datasets, about which the user has no choice."""

    shown: Progress
    suite: Suite

    def note(self, message: str) -> None:
        if message.partition(":")[0] not in self.suite.datasets:
            self.shown.note(message)

    def working(self, activity: str, detail: str = "") -> None:
        self.shown.working(activity, detail)

    def done(self, activity: str) -> None:
        self.shown.done(activity)


def compare(
    method: str,
    *,
    suite: str = "quick",
    k: Track | None = None,
    reference: str | Path | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> CompareOutcome:
    """Run this method alone on a suite, and say where it stands among the reference's methods.

    Args:
        method: `name` or `name@variant`.
        suite: such as `quick`, `holdout`, `stress`, `scale`, `standard` or `batches`.
        k: rank it only among the methods that were `given` the number of types, or that `found` it.
            Default: among those that were told what it was.
        reference: a folder to use instead of the shipped reference.
        progress: receives notes and progress while the work goes on. By default nothing is shown.
        options: fields of `Request`, such as `seeds`, `params`, `methods_dirs` and `out`.
    """
    progress, stored = progress or Progress(), ReferenceResults(reference)
    chosen = stored.suite(suite)
    if fixed := options.keys() & FIXED_BY_SUITE:
        raise SczooError(f"The suite decides {listing(sorted(fixed))}, so that scores compare.")
    if "," in method or method.casefold() in ("all", PANEL, CONSENSUS):
        raise SczooError(f"Name one method to compare with the reference, not '{method}'.")
    if chosen.time_limit and options.get("threads", 1) != 1:
        raise SczooError(f"Every run of {chosen.name} has one thread, so that times compare.")
    options.setdefault("out", DEFAULT_OUT)
    request = Request(methods=[method], data=chosen.datasets, **options)
    # A misspelt variant or parameter is refused before any download.
    found = select_methods(request)[0].method
    rivals = _rivals(stored, chosen, k, request)
    outcome, own = _run(stored, chosen, Contender.of(found), request, progress)
    title = own["method"].iloc[0]
    rivals, notes = _without_itself(rivals, own)
    if stored.runs(chosen)["seed"].max() >= request.seeds:
        notes.append(
            f"Rivals count with the same {counted(request.seeds, 'seed')}, so places may differ "
            "from the leaderboard's, which has more."
        )
    runs = pd.concat([rivals, own], ignore_index=True)
    return CompareOutcome(outcome, assess(title, runs, chosen, stored.pins(chosen), notes, k))


def _run(
    stored: ReferenceResults, suite: Suite, method: Contender, request: Request, progress: Progress
) -> tuple[Outcome, pd.DataFrame]:
    """The method's runs, and their rows."""
    outcomes: list[Outcome] = []

    def prepare(case: Case) -> Dataset:
        progress.working(PREPARING, case.name)
        return stored.prepare(case)

    def run(part: Request) -> list[Run]:
        plan = make_plan(part, _PlanningProgress(progress, suite))
        for series in plan.series:
            if series.skipped == "unavailable":
                raise SczooError(f"{series.title} is unavailable: {series.cause}")
        outcomes.append(carry_out(plan, progress))
        for failed in outcomes[-1].failures:
            if failed.status == "build-failed":
                title = failed.series.title
                raise SczooError(
                    f"{title} was not built, so it has no place. {build_error(failed)}"
                )
        return outcomes[-1].runs

    rows = pd.concat(SuiteRuns(suite, method, request, prepare, run).rows(suite.cases))
    if not outcomes:
        hint = "" if suite.batch else " If it needs a batch, use --suite batches."
        raise SczooError(f"{method.title} applies to no dataset of {suite.name}.{hint}")
    runs = [made for outcome in outcomes for made in outcome.runs]
    failures = [failed for outcome in outcomes for failed in outcome.failures]
    # A method that is not told k has the same run under several cases.
    rows = rows.drop_duplicates(KEY).assign(method=runs[0].series.title, outdated=False)
    return Outcome(outcomes[-1].results, runs, failures), of_suite(rows, suite)


def _rivals(
    reference: ReferenceResults, suite: Suite, k: Track | None, request: Request
) -> pd.DataFrame:
    """The reference's runs with the same seeds, so that a method's copy ties with it."""
    runs = reference.runs(suite)
    runs = runs[runs["seed"] < request.seeds]
    runs = runs.assign(outdated=is_outdated(runs, list_methods(request.methods_dirs)))
    if not tracks(Board(suite_table(runs, suite, ["ari"])), k)[0].table.methods:
        raise SczooError(
            f"The reference has no method with a result on every dataset of {suite.name}. "
            "Choose another --suite, or fill the reference as docs/compare.md says."
        )
    return runs


def _without_itself(rivals: pd.DataFrame, own: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """A method of the zoo meets its own stored runs only if it has changed since."""
    title = own["method"].iloc[0]
    is_own = rivals["method"] == title
    if not is_own.any():
        return rivals, []
    if rivals.loc[is_own, "outdated"].any():
        return rivals.assign(method=rivals["method"].mask(is_own, f"{title} (reference)")), []
    return rivals[~is_own], [f"These runs of {title} take the place of the reference's."]
