"""Leiden on the principal components of log-normalised values."""

import numpy as np

from _kit.contract import Run
from _kit.factorisation import principal_components
from _kit.reduction import Reduction, blocks, reduce_and_cluster

LARGEST_Z = 10


def scaled_components(run: Run, values: np.ndarray, dimensions: int) -> Reduction:
    """Turn `values` into clipped z-scores in place; the reconstruction is on their old scale."""
    mean = values.mean(axis=0, dtype=np.float64)
    squares = sum(np.square(values[rows] - mean).sum(axis=0) for rows in blocks(len(values)))
    deviation = np.sqrt(np.where(np.ptp(values, axis=0) > 0, squares / (len(values) - 1), 1))
    for rows in blocks(len(values)):
        values[rows] = ((values[rows] - mean) / deviation).clip(-LARGEST_Z, LARGEST_Z)
    scaled = principal_components(run, values, dimensions)
    return Reduction(scaled.embedding, lambda rows: scaled.rebuild(rows) * deviation + mean)


def main(run: Run) -> None:
    reduce_and_cluster(run, scaled_components if run.params["scale"] else principal_components)


if __name__ == "__main__":
    main(Run.read())
