"""One dimension of PCA at 11 resolutions with every measure, beside a plain scanpy loop.

    .venv/bin/python benchmarks/spatial.py [--cells 191125]

The data is simulated at the paper's size, 480 genes: each cell is a Poisson draw around a cell of
`xenium-breast`, blended with a near one, and 100 of its 380 genes are drawn twice. Both sides use
this interpreter and one thread, and are timed in CPU seconds, children included. The loop does
three settings, each on its own, after a small one that compiles scanpy's code.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anndata
import click
import igraph
import numpy as np
import pandas as pd
import psutil
import scanpy as sc
from pynndescent import PyNNDescentTransformer
from scipy import sparse
from sklearn import metrics
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from sczoo import Results
from sczoo_datasets import prepare

GENES, DIMENSIONS, SETTINGS = 480, 10, 11
LOOP_RESOLUTIONS = (0.2, 0.6, 1.0)
CELLS_PER_BLOCK = 10_000


def simulate(n_cells: int) -> anndata.AnnData:
    real, random = prepare("xenium-breast"), np.random.default_rng(0)
    counts = real.matrix.toarray()
    points = sc.pp.pca(np.log1p(100 * counts / counts.sum(axis=1, keepdims=True)), n_comps=20)
    near = NearestNeighbors(n_neighbors=30).fit(points).kneighbors(return_distance=False)
    genes = np.arange(GENES) % counts.shape[1]
    blocks = []
    for rows in np.array_split(np.arange(n_cells), -(-n_cells // CELLS_PER_BLOCK)):
        own, share = rows % len(counts), random.random((len(rows), 1))
        other = near[own, random.integers(near.shape[1], size=len(rows))]
        means = share * counts[own] + (1 - share) * counts[other]
        blocks.append(sparse.csr_matrix(random.poisson(means[:, genes]), dtype=np.float32))
    cells = anndata.AnnData(sparse.vstack(blocks, format="csr"))
    cells.var_names = real.genes["feature_name"].to_numpy()[genes]
    cells.var_names_make_unique()
    return cells


def sweep(data: Path, out: Path) -> tuple[float, float]:
    """The CPU seconds of the whole command, and the peak GB of all its processes together."""
    command = [sys.executable, "-m", "sczoo", "sweep", "pca", "--data", str(data)]
    command += ["--param", f"dimensions={DIMENSIONS}", "--runtime", "local", "--out", str(out)]
    variables = {"SCZOO_PYTHON": sys.executable, "OPENBLAS_NUM_THREADS": "1"}
    process, peak = psutil.Popen(command, env=os.environ | variables), 0
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime, peak / 2**30


class ScanpySearch(PyNNDescentTransformer):
    """Scanpy's default search, with the type of result that scanpy 1.11 can read."""

    def fit_transform(self, *args: object, **kwargs: object) -> sparse.csr_matrix:
        return sparse.csr_matrix(super().fit_transform(*args, **kwargs))


def one_setting(raw: anndata.AnnData, resolution: float) -> anndata.AnnData:
    """What a user would write. It has no enrichment, CMC or MER, which favours it."""
    cells = raw.copy()
    sc.pp.normalize_total(cells, target_sum=1e4)
    sc.pp.log1p(cells)
    sc.pp.pca(cells, n_comps=DIMENSIONS)
    trees, rounds = 5 + round(cells.n_obs**0.5 / 20), round(np.log2(cells.n_obs))
    search = ScanpySearch(n_neighbors=15, n_trees=trees, n_iters=rounds, n_jobs=1, random_state=0)
    sc.pp.neighbors(cells, n_neighbors=15, transformer=search)
    sc.tl.leiden(cells, resolution=resolution, flavor="igraph", n_iterations=2)
    sc.tl.rank_genes_groups(cells, "leiden", method="wilcoxon", n_genes=5)
    points, labels = cells.obsm["X_pca"], cells.obs["leiden"]
    metrics.silhouette_score(points, labels, sample_size=10_000, random_state=0)
    metrics.davies_bouldin_score(points, labels)
    return cells


def modularity(cells: anndata.AnnData, labels: pd.Series, resolution: float) -> float:
    edges = sparse.triu(cells.obsp["connectivities"], format="coo")
    graph = igraph.Graph(cells.n_obs, np.column_stack([edges.row, edges.col]))
    return graph.modularity(pd.factorize(labels)[0], edges.data.tolist(), resolution)


@click.command(help=__doc__)
@click.option("--cells", "n_cells", type=click.IntRange(min=10_000), default=191_125)
def main(n_cells: int) -> None:
    raw, sc.settings.n_jobs = simulate(n_cells), 1
    with threadpool_limits(1):
        one_setting(raw[:10_000], 1)
    with tempfile.TemporaryDirectory() as folder:
        raw.write_h5ad(Path(folder, "simulated.h5ad"))
        ours, peak = sweep(Path(folder, "simulated.h5ad"), Path(folder, "results"))
        run = next(run for run in Results(Path(folder, "results")).runs if run.method == "pca")
        labellings = run.labels().set_index(run.dataset.cells["name"]).loc[raw.obs_names]
    click.echo(f"sczoo: {ours:.0f} CPU s for {SETTINGS} settings, peak {peak:.2f} GB")

    times = []
    with threadpool_limits(1):
        for resolution in LOOP_RESOLUTIONS:
            started = time.process_time()
            cells = one_setting(raw, resolution)
            times.append(time.process_time() - started)
            own, theirs = (
                modularity(cells, labels, resolution)
                for labels in (labellings[f"resolution={resolution}"], cells.obs["leiden"])
            )
            click.echo(
                f"scanpy at {resolution}: {times[-1]:.0f} CPU s; on its graph, modularity "
                f"{theirs:.4f} against our {own:.4f}"
            )
    loop = SETTINGS * np.mean(times)
    click.echo(f"scanpy: {loop:.0f} CPU s for {SETTINGS} settings, {loop / ours:.1f} times ours")


if __name__ == "__main__":
    main()
