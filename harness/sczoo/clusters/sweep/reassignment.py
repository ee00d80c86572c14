"""Move cells to the cluster whose markers they express most, as a run derived from any other."""

import math
from collections.abc import Sequence

import pandas as pd

from sczoo.clusters.sweep.criteria import MARKERS, current_criteria
from sczoo.clusters.sweep.measuring import FIXED_MARKERS, Measurer
from sczoo.clusters.sweep.options import MarkerOptions
from sczoo.errors import SczooError
from sczoo.progress import Progress
from sczoo.results.derived import store_derived
from sczoo.results.folder import Results
from sczoo.results.outputs import Output
from sczoo.results.runs import Run
from sczoo.spreadsheets import write_csv
from sczoo_datasets.errors import unknown_name
from sczoo_metrics.coherence import REASSIGNMENT_THRESHOLD, reassign

SUFFIX = "+mer"
# Raise this when the result of a reassignment changes.
VERSION = "1"


def store_reassignment(
    parent: Run, measurer: Measurer, threshold: float = REASSIGNMENT_THRESHOLD
) -> Run:
    """Reassign each labelling of the run. Only its clusters and the expression are looked at."""
    count = measurer.criteria.markers

    def compute() -> Output:
        before = parent.labels()
        markers = {name: measurer.markers(labels) for name, labels in before.items()}
        after = before.copy()
        for name in (name for name in before if markers[name]):
            after[name] = reassign(measurer.logs, before[name], markers[name], threshold=threshold)
        info = {"moved": (after != before).sum().to_dict(), FIXED_MARKERS: markers}
        return Output(after, parent.embedding(), info)

    changed = []
    if count != MARKERS:
        changed.append(f"mer_markers={count}")
    if threshold != REASSIGNMENT_THRESHOLD:
        changed.append(f"mer_threshold={threshold}")
    return store_derived(
        parent.dataset,
        compute,
        method=parent.method + SUFFIX,
        version=VERSION,
        family="derived",
        variant=",".join(filter(None, [parent.series.variant, *changed])),
        params={"markers": count, "threshold": float(threshold)},
        seed=parent.seed,
        n_clusters=parent.attempt.recipe.n_clusters if parent.attempt else None,
        parents=[parent],
    )


def reassigned_pairs(results: Results, dataset: str) -> list[tuple[Run, Run]]:
    """Each current reassignment on the dataset, after the run that it was derived from."""
    runs = {run.run_id: run for run in results.runs if run.dataset.name == dataset}
    return [
        (runs[parent], run)
        for run in runs.values()
        if run.method.endswith(SUFFIX) and run.attempt
        for parent in run.attempt.recipe.parents
    ]


def usual_reassignments(results: Results, dataset: str, markers: int) -> dict[str, Run]:
    """By the id of its parent, each reassignment with these markers and the paper's threshold."""
    usual = {"markers": markers, "threshold": REASSIGNMENT_THRESHOLD}
    return {
        parent.run_id: run
        for parent, run in reassigned_pairs(results, dataset)
        if run.attempt and run.attempt.recipe.params == usual
    }


def compare(
    pairs: Sequence[tuple[Run, Run]], measurer: Measurer, progress: Progress | None = None
) -> pd.DataFrame:
    """A row for each labelling of each pair, with the share of cells `moved`.

    A measure of the parent ends in `_before`. One of the reassignment ends in `_fixed` if the
    parent's markers were kept, and in `_after` if they were found again.
    """
    before = measurer.table({parent.run_id: parent for parent, _ in pairs}.values(), progress)
    after = measurer.table([run for _, run in pairs], progress)
    links = pd.DataFrame(
        [
            (parent.run_id, run.run_id, name, moved / run.dataset.record.n_cells)
            for parent, run in pairs
            for name, moved in run.info()["moved"].items()
        ],
        columns=["parent", "run_id", "labelling", "moved"],
    )
    before = before.drop(columns=["dataset", "method", "variant", "seed", "space"])
    before = before.loc[:, ~before.columns.str.endswith("_fixed")]
    return after.merge(links, on=["run_id", "labelling"]).merge(
        before.rename(columns={"run_id": "parent"}),
        on=["parent", "labelling"],
        suffixes=("_after", "_before"),
    )


def reassign_runs(
    results: Results,
    methods: Sequence[str] = ("all",),
    options: MarkerOptions | None = None,
    progress: Progress | None = None,
    *,
    threshold: float = REASSIGNMENT_THRESHOLD,
) -> pd.DataFrame:
    """Move cells to the cluster whose markers fit them best, and store that as further runs.

    Args:
        results: an opened results folder.
        methods: each `all`, `method` or `method@variant`.
        options: how markers are chosen and tested.
        progress: receives notes and progress while the work goes on. By default nothing is shown.
        threshold: by how much another cluster's markers must sum higher in a cell to move it.

    Returns:
        The rows of `reassignment.csv`.
    """
    if not 0 <= threshold < math.inf:
        raise SczooError(f"threshold must be a number from 0, not {threshold}.")
    progress, parents, tables = progress or Progress(), _find_runs(results, methods), []
    for name, dataset in results.datasets.items():
        if not (own := [run for run in parents if run.dataset.name == name]):
            continue
        if dataset.record.values == "scaled":
            progress.note(f"{name}: scaled values do not say which markers a cell expresses.")
            continue
        measurer = Measurer(dataset, current_criteria(dataset, options))
        progress.note(f"{name}: {measurer.criteria.note}")
        pairs = [(parent, store_reassignment(parent, measurer, threshold)) for parent in own]
        tables.append(compare(pairs, measurer, progress))
    if not tables:
        raise SczooError("Reassignment needs counts, normalised or log values, not scaled ones.")
    results.write_scores()
    table = pd.concat(tables, ignore_index=True)
    write_csv(table, results.folder / "reassignment.csv")
    return table


def _find_runs(results: Results, methods: Sequence[str]) -> list[Run]:
    runs = [
        run
        for run in results.runs
        if run.status == "ok" and run.series.task == "cluster" and not run.method.endswith(SUFFIX)
    ]
    if not runs:
        raise SczooError(f"{results.folder} holds no finished clustering to reassign.")
    known = {"all", *(name for run in runs for name in (run.method, run.series.title))}
    for name in methods:
        if name.casefold() not in map(str.casefold, known):
            raise SczooError(unknown_name("finished run of", name, known))
    wanted = {name.casefold() for name in methods}
    return [r for r in runs if wanted & {"all", r.method.casefold(), r.series.title.casefold()}]
