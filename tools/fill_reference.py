"""Make the runs that the reference lacks, or has only from an earlier version of a method.

First each method gets one seed on the first suite, and then, method by method, the other suites
and its further seeds. The cheapest method comes first. Rows are written as they arrive, so you can
stop at any time, and the same command resumes.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import click

import sczoo
from sczoo.cli._display import print_failures
from sczoo.cli._options import run_option, run_options
from sczoo.cli._progress import TerminalProgress
from sczoo.methods.discovery import Method, find_method
from sczoo.parsing import split_commas
from sczoo.ranking.reference import ReferenceResults, is_failure, is_outdated
from sczoo.ranking.suites import Suite
from sczoo.runner.dispatch import carry_out
from sczoo.runner.preparing import make_plan
from sczoo.wording import counted
from sczoo_datasets import DatasetError

CHEAP_CPU_SECONDS = 30
SEEDS_IF_CHEAP = 3
DATASETS_PER_JOB = 4
# These say what went wrong with the machine, and nothing about the method.
NO_RESULT = {"pending", "damaged", "lost", "build-failed", "unavailable"}
# The reference says what is to be run, whatever failures the results folder remembers.
FIXED_OPTIONS = {"memory": "8G", "device": "cpu", "retry": True}


@dataclass(frozen=True)
class Filler:
    """`options` are fields of `sczoo.Request`. With `retry`, a stored failure counts as lacking."""

    reference: ReferenceResults
    methods: Mapping[str, Method]
    options: Mapping[str, Any]
    progress: sczoo.Progress
    retry: bool

    def steps(
        self, suites: Sequence[Suite], names: Sequence[str]
    ) -> Iterator[tuple[Suite, str, int]]:
        """Each suite, method and number of seeds. A method's cost is known once it has run."""
        for name in names:
            if name in suites[0].methods:
                yield suites[0], name, 1
        for name in names:
            own = [suite for suite in suites if name in suite.methods]
            yield from ((suite, name, 1) for suite in own)
            runs = self.reference.runs()
            if runs.loc[runs["method"] == name, "cpu_seconds"].mean() < CHEAP_CPU_SECONDS:
                yield from ((suite, name, SEEDS_IF_CHEAP) for suite in own)

    def lacking(self, suite: Suite, name: str, seeds: int) -> list[tuple[str, int]]:
        runs = self.reference.runs(suite)
        current = runs[(runs["method"] == name) & ~is_outdated(runs, self.methods)]
        if self.retry:
            current = current[~is_failure(current)]
        stored = set(zip(current["dataset"], current["seed"], strict=True))
        return [key for key in product(suite.datasets, range(seeds)) if key not in stored]

    def fill(self, suite: Suite, name: str, seeds: int) -> None:
        lacking = self.lacking(suite, name, seeds)
        datasets = list(dict.fromkeys(dataset for dataset, _ in lacking))
        size = DATASETS_PER_JOB * (self.options.get("jobs") or 1)
        for start in range(0, len(datasets), size):
            data = [
                self.reference.prepare(suite, dataset, may_pin=True)
                for dataset in datasets[start : start + size]
            ]
            request = sczoo.Request(methods=[name], data=data, seeds=seeds, **self.options)
            runs = self._run(request, lacking)
            print_failures(run for run in runs if run.failed)
            if results := [run for run in runs if run.status not in NO_RESULT]:
                self.reference.add(results, self.methods[name])
            if any(run.status == "build-failed" for run in runs):
                return

    def _run(self, request: sczoo.Request, wanted: list[tuple[str, int]]) -> list[sczoo.Run]:
        plan = make_plan(request, self.progress)
        for series in plan.series:
            for seed, run_id in series.runs.items():
                if (series.dataset, seed) not in wanted:
                    plan.to_run.pop(run_id, None)
        outcome = carry_out(plan, self.progress, max_jobs=request.jobs)
        return [run for run in outcome.runs if (run.dataset.name, run.seed) in wanted]


@click.command(help=__doc__)
@click.option("--suite", metavar="A,B", help="Only these suites.")
@click.option("--method", metavar="A,B", help="Only these methods, in this order.")
@click.option(
    "--seeds", "most_seeds", type=click.IntRange(1, SEEDS_IF_CHEAP), help="At most this many."
)
@click.option("--dry-run", is_flag=True, help="Only count the runs that are lacking.")
@click.option("--reference", "folder", metavar="FOLDER", help="Default: the shipped one.")
@click.option(
    "--merge",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Run nothing, and take the new rows of this copy of the reference.",
)
@run_options("methods_dirs", "runtime", "executor", "partition", "account", "retry")
@run_option("jobs", default=1, help="Runs at a time.")
@run_option("out", default="results-reference")
def main(
    suite: str | None,
    method: str | None,
    most_seeds: int | None,
    folder: str | None,
    merge: Path | None,
    *,
    dry_run: bool,
    retry: bool,
    **options: Any,
) -> None:
    try:
        reference, methods = ReferenceResults(folder), sczoo.list_methods(options["methods_dirs"])
        if merge:
            taken = reference.merge(ReferenceResults(merge), methods)
            click.echo(f"Took {counted(taken, 'run')}.")
            return
        suites = [reference.suite(name) for name in split_commas(suite) or reference.suites]
        listed = dict.fromkeys(name for chosen in suites for name in chosen.methods)
        names = [find_method(name, methods).name for name in split_commas(method) or listed]
        if unlisted := [name for name in names if name not in listed]:
            raise sczoo.SczooError(f"First add {unlisted[0]} to {reference.folder}/suites.toml.")
        with TerminalProgress() as progress:
            filler = Filler(reference, methods, options | FIXED_OPTIONS, progress, retry)
            done = []
            for chosen, name, seeds in filler.steps(suites, names):
                if (step := (chosen, name, min(seeds, most_seeds or seeds))) in done:
                    continue
                done.append(step)
                if not dry_run:
                    filler.fill(*step)
                if lacking := len(filler.lacking(*step)):
                    runs, extent = counted(lacking, "run"), counted(step[2], "seed")
                    click.echo(f"{name} lacks {runs} on {chosen.name} with {extent}.")
    except (sczoo.SczooError, DatasetError) as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
