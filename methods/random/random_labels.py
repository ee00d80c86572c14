"""Negative control: every cell gets one of k clusters at random."""

import numpy as np

from _kit.contract import Run

if __name__ == "__main__":
    run = Run.read()
    k = run.n_clusters or run.params["fallback_clusters"]
    run.write(np.random.default_rng(run.seed).integers(k, size=len(run.cells)))
