"""Store a run that no container made: one derived from stored runs, or imported."""

import time
from collections.abc import Callable, Sequence

from sczoo.hashing import hash_json
from sczoo.methods.manifest import Params
from sczoo.records import Recipe, Series
from sczoo.results.attempts import describe_attempt, store_attempt
from sczoo.results.outputs import Output
from sczoo.results.runs import Run, StoredDataset


def store_derived(
    dataset: StoredDataset,
    compute: Callable[[], Output],
    *,
    method: str,
    version: str,
    family: str,
    variant: str = "",
    params: Params | None = None,
    seed: int = 0,
    n_clusters: int | None = None,
    parents: Sequence[Run] = (),
) -> Run:
    """Call `compute`, unless its result is stored already, and make the run current.

    `version` stands for the code, or for an imported file's content. The run's cost includes its
    parents', and it counts as isolated only if it has parents and all of them were.
    """
    store = dataset.store
    sources = [parent.attempt for parent in parents if parent.attempt]
    recipe = Recipe(
        task="cluster",
        input_hash=dataset.record.input_hash,
        source_hash=hash_json([method, version]),
        params=params or {},
        n_clusters=n_clusters,
        seed=seed,
        runtime="derived" if parents else "imported",
        device="gpu" if any(source.recipe.device == "gpu" for source in sources) else "cpu",
        parents=sorted({parent.run_id for parent in parents}),
    )
    run_id = recipe.run_id()
    with store.lock(run_id):
        found = store.examine(run_id, dataset.record.n_cells)
        for folder in found.damaged:
            store.set_aside(folder)
        if found.counting is None:
            started, cpu_before = time.monotonic(), time.process_time()
            output = compute()
            seconds = time.monotonic() - started + sum(source.seconds or 0 for source in sources)
            cpu_seconds = (
                time.process_time() - cpu_before + sum(s.cpu_seconds or 0 for s in sources)
            )
            attempt = describe_attempt(
                recipe,
                method,
                "ok",
                seconds=seconds if parents else None,
                cpu_seconds=cpu_seconds if parents else None,
                peak_mb=max((s.peak_mb for s in sources if s.peak_mb), default=None),
                isolated=bool(sources) and all(source.isolated for source in sources),
                shared_gpu=any(source.shared_gpu for source in sources),
            )
            store_attempt(store, attempt, "", output)
    series = Series(
        dataset=dataset.name,
        task="cluster",
        method=method,
        variant=variant,
        family=family,
        # Each imported seed is a file of its own, yet they add up to one series.
        setting=recipe.setting() if parents else "imported",
        runs={seed: run_id},
    )
    store.set_series([series])
    return Run(dataset, series, seed, *(store.counting_attempt(run_id) or ()))
