"""Leiden on the directions of denoised principal components, with Harmony for batches."""

from dataclasses import replace

import numpy as np
from denoised_components import denoised_components
from representatives import representatives
from sklearn.preprocessing import normalize

from _kit.contract import Run, not_applicable
from _kit.embedding.reduction import leiden_labellings

# harmonypy makes one soft cluster for every 30 cells. With fewer than two, it would erase types.
FEWEST_CELLS_TO_CORRECT = 60
FEWEST_NEIGHBOURS = 4
FEWEST_REPRESENTATIVES = 100
SMALL_CLUSTER_SHARE = 0.05
FEWEST_CELLS_TO_SPLIT = 40
HIGHEST_RESOLUTION_WITHIN = 0.3


def without_batches(run: Run, points: np.ndarray) -> np.ndarray:
    if run.batch is None or len(np.unique(run.batch)) == 1:
        return points
    if len(points) < FEWEST_CELLS_TO_CORRECT:
        run.info["notice"] = f"Batches are not corrected in under {FEWEST_CELLS_TO_CORRECT} cells."
        return points
    import harmonypy  # Data without batches can run where it is not installed.

    options = {"random_state": run.seed, "ncores": run.threads}
    return harmonypy.run_harmony(points, {"batch": run.batch}, "batch", **options).Z_corr


def small_clusters_split(
    run: Run, directions: np.ndarray, labels: np.ndarray, resolution: float
) -> np.ndarray:
    """In a large graph, Leiden joins rare types that few links connect. Alone, it parts them."""
    sizes, labels = np.bincount(labels), labels.copy()
    is_small = (sizes >= FEWEST_CELLS_TO_SPLIT) & (sizes < SMALL_CLUSTER_SHARE * len(labels))
    within = min(resolution, HIGHEST_RESOLUTION_WITHIN)
    for cluster in np.flatnonzero(is_small):
        rows = np.flatnonzero(labels == cluster)
        parts = leiden_labellings(replace(run, info={}), directions[rows], {within})[within]
        labels[rows] = np.where(parts, labels.max() + parts, cluster)
    return labels


def labellings(
    run: Run, directions: np.ndarray, resolutions: set[float]
) -> dict[float, np.ndarray]:
    most = max(run.params["most_cells"], FEWEST_REPRESENTATIVES)
    if len(directions) <= most:
        return leiden_labellings(run, directions, resolutions)
    chosen, stand_ins = representatives(directions, most, run.seed)
    run.info["representatives"] = len(chosen)
    return {
        resolution: small_clusters_split(run, directions[chosen], labels, resolution)[stand_ins]
        for resolution, labels in leiden_labellings(run, directions[chosen], resolutions).items()
    }


def main(run: Run) -> None:
    if min(len(run.cells), len(run.genes)) < 3:
        not_applicable("This method needs at least three cells and three genes.")
    if len(run.cells) < FEWEST_CELLS_TO_CORRECT:
        # More neighbours would reach into the other types.
        most = max(len(run.cells) // 4, FEWEST_NEIGHBOURS)
        run.params["neighbours"] = min(run.params["neighbours"], most)
    points = without_batches(run, denoised_components(run))
    own, further = run.params["resolution"], run.params["resolutions"]
    labels = labellings(run, normalize(points).astype(np.float32, copy=False), {own, *further})
    run.write(
        labels[own],
        points,
        further_labellings={f"resolution={value}": labels[value] for value in further},
    )


if __name__ == "__main__":
    main(Run.read())
