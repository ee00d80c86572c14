"""The steps of Scanpy's tutorial, with Leiden's resolution searched to give k clusters."""

import math
import sys

import numpy as np

from _kit.clustering.communities import CellGraph
from _kit.clustering.neighbours import umap_graph
from _kit.contract import Run
from _kit.embedding.factorisation import principal_components
from _kit.preprocessing import expressed_counts, prepare, variable_genes

LEAST = {"genes": 2, "components": 1, "neighbours": 2}
RESOLUTIONS = (1e-3, 1e3)
MOST_STEPS = 20
LEIDEN_ITERATIONS = 2


def log_values(run: Run) -> np.ndarray:
    if run.values != "log":
        return prepare(run, run.params["genes"]).log.toarray()
    logs = expressed_counts(run)
    return logs[:, variable_genes(logs.expm1(), run.params["genes"])].toarray()


def search(graph: CellGraph, k: int, seed: int) -> tuple[float, np.ndarray]:
    """Halve the range of resolutions on a log scale, from 1. If none gives k, take the nearest."""
    (low, high), tried = RESOLUTIONS, []
    for _ in range(MOST_STEPS):
        resolution = math.sqrt(low * high)
        labels = graph.leiden(resolution, seed, LEIDEN_ITERATIONS)
        tried.append((resolution, labels))
        if (found := labels.max() + 1) == k:
            break
        low, high = (resolution, high) if found < k else (low, resolution)
    return min(tried, key=lambda trial: abs(trial[1].max() + 1 - k))


def main(run: Run) -> None:
    for name, least in LEAST.items():
        if run.params[name] < least:
            sys.exit(f"The parameter {name} must be at least {least}, not {run.params[name]}.")
    components = principal_components(run, log_values(run), run.params["components"]).embedding
    graph = CellGraph(umap_graph(components, run.params["neighbours"]))
    run.info["resolution"], labels = search(graph, run.k, run.seed)
    run.write(labels, components)


if __name__ == "__main__":
    main(Run.read())
