"""The time and memory of the consensus step on 100,000 simulated cells x 50 labellings.

    .venv/bin/python benchmarks/consensus.py [--cells 100000]

The cells are of 20 types of very unequal sizes, with 2,000 genes. The labellings are k-means with
5 to 54 clusters. The step includes making the common space; the peak is that of its own process,
with the matrix and labellings in it.
"""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np
from scipy import sparse
from sklearn.cluster import MiniBatchKMeans

from sczoo_metrics import CommonSpace, adjusted_rand_index, consensus

TYPES, GENES, LABELLINGS, CELLS_PER_BLOCK = 20, 2000, 50, 5000


def simulate(folder: Path, n_cells: int) -> None:
    random = np.random.default_rng(0)
    shares = 0.75 ** np.arange(TYPES)
    types = random.choice(TYPES, n_cells, p=shares / shares.sum())
    means = random.gamma(0.5, 0.3, GENES) * np.where(random.random((TYPES, GENES)) < 0.03, 10, 1)
    blocks = np.array_split(types, -(-n_cells // CELLS_PER_BLOCK))
    matrix = sparse.vstack([sparse.csr_array(random.poisson(means[b]), dtype="f") for b in blocks])
    points = CommonSpace.of(matrix).components
    labellings = [
        MiniBatchKMeans(5 + seed, random_state=seed).fit_predict(points)
        for seed in range(LABELLINGS)
    ]
    sparse.save_npz(folder / "matrix.npz", matrix, compressed=False)
    np.save(folder / "labels.npy", [types, *labellings])


def measure(folder: Path) -> str:
    matrix = sparse.load_npz(folder / "matrix.npz")
    types, *labellings = np.load(folder / "labels.npy")
    started = time.process_time()
    labels = consensus(labellings, CommonSpace.of(matrix)).labels
    seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return (
        f"{len(labels):,} cells x {len(labellings)} labellings: {seconds:.1f} CPU s, "
        f"{peak:.2f} GB; {labels.max() + 1} clusters, ARI {adjusted_rand_index(types, labels):.3f}"
    )


@click.command(help=__doc__)
@click.option("--cells", type=click.IntRange(min=1000), default=100_000)
def main(cells: int) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        pool.submit(simulate, Path(folder), cells).result()
        click.echo(pool.submit(measure, Path(folder)).result())


if __name__ == "__main__":
    main()
