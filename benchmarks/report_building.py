"""What `sczoo report` costs in CPU time, peak memory and size, from nothing cached and again.

    .venv/bin/python benchmarks/report_building.py CASE FOLDER [--before PYTHON]

\b
methods  14 imported k-means clusterings, each of its own embedding, on three real datasets
cells    one embedding of 50,000 simulated cells x 2,000 genes, with true types
atlas    the same of 100,000 cells x 20,000 genes, with 1,340 genes detected in a cell
brain    `sczoo sweep pca --qc` on the 36,602 cells of xenium-mouse-brain

FOLDER keeps the runs for the next time. The report gets one process and one thread.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import anndata
import click
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from sczoo import import_labels
from sczoo_datasets import prepare
from sczoo_metrics.normalising import Normalised

DATASETS = ("human-pancreas-sample", "mouse-pancreas-1", "pbmc68k-small")
METHODS, TYPES, DIMENSIONS = 14, 10, 10
# Cells, genes, and molecules in a cell.
SHAPES = {"cells": (50_000, 2000, 700), "atlas": (100_000, 20_000, 1900)}
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


def store(out: Path, name: str, data: object, cells: pd.Index, points: np.ndarray, k: int) -> None:
    clusters = KMeans(k, random_state=0).fit_predict(points)
    pd.DataFrame({"cell": cells, "cluster": clusters}).to_csv(out / "labels.csv", index=False)
    np.save(out / "embedding.npy", points)
    import_labels(
        out / "labels.csv", name=name, data=data, embedding=out / "embedding.npy", out=out
    )


def many_methods(out: Path) -> None:
    for name in DATASETS:
        dataset = prepare(name)
        logs = Normalised(dataset.matrix, dataset.values).logs()
        variable = np.argsort(logs.power(2).mean(axis=0) - logs.mean(axis=0) ** 2)[-2000:]
        components = PCA(2 * METHODS + 2, random_state=0).fit_transform(logs[:, variable].toarray())
        for number in range(METHODS):
            points, k = components[:, : 2 * number + 4], dataset.cells["label"].nunique()
            store(out, f"pca{points.shape[1]}", name, dataset.cells["name"], points, k + number % 4)


def one_embedding(out: Path, n_cells: int, n_genes: int, depth: int) -> None:
    """Each cell draws its molecules from its type's pool, in which some genes are raised."""
    random, blocks, per_type = np.random.default_rng(0), [], n_cells // TYPES
    usual = random.lognormal(0, 1.7, n_genes)
    for _ in range(TYPES):
        weights = usual * np.where(random.random(n_genes) < 0.02, 8, 1)
        pool = random.choice(n_genes, 1_000_000, p=weights / weights.sum()).astype(np.int32)
        genes = np.sort(random.choice(pool, (per_type, depth)), axis=1).ravel()
        arrays = np.ones(len(genes), np.float32), genes, depth * np.arange(per_type + 1)
        blocks.append(sparse.csr_matrix(arrays, shape=(per_type, n_genes)))
        blocks[-1].sum_duplicates()
    types = np.repeat(np.arange(TYPES), per_type)
    cells = anndata.AnnData(
        sparse.vstack(blocks, format="csr"),
        pd.DataFrame(
            {"cell_type": [f"type {t}" for t in types]}, [f"c{n}" for n in range(n_cells)]
        ),
        pd.DataFrame(index=[f"GENE{n}" for n in range(n_genes)]),
    )
    click.echo(f"{cells.X.nnz:,} values above zero")
    points = random.normal(random.normal(0, 2, (TYPES, DIMENSIONS))[types])
    store(out, "k-means", cells, cells.obs_names, points, TYPES)


def brain(out: Path) -> None:
    command = [
        sys.executable,
        "-m",
        "sczoo",
        "sweep",
        "pca",
        "--data",
        "xenium-mouse-brain",
        "--qc",
    ]
    command += ["--runtime", "local", "--jobs", "1", "--out", str(out)]
    subprocess.run(command, env=os.environ | {"SCZOO_PYTHON": sys.executable}, check=True)


def measure(python: str, out: Path, occasion: str) -> None:
    # The report is started by a small process, because a child inherits its parent's peak memory.
    timer = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "use = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(use.ru_utime + use.ru_stime, use.ru_maxrss)"
    )
    report = [python, "-m", "sczoo", "report", "--jobs", "1", "--out", str(out)]
    said = subprocess.check_output([python, "-c", timer, *report], env=os.environ | ONE_THREAD)
    seconds, kilobytes = map(float, said.split()[-2:])
    size = (out / "report.html").stat().st_size / 1e6
    click.echo(f"{occasion}: {seconds:.0f} CPU s, {kilobytes * 1024 / 1e9:.2f} GB, {size:.1f} MB")


def forget_reports(out: Path) -> None:
    for name in ("maps", "tsne", "markers", "pictures"):
        shutil.rmtree(out / "cache" / name, ignore_errors=True)


@click.command(help=__doc__)
@click.argument("case", type=click.Choice(["methods", *SHAPES, "brain"]))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--before", metavar="PYTHON", help="Measure this interpreter's sczoo too.")
def main(case: str, folder: Path, before: str | None) -> None:
    out = folder / case
    if not (out / "scores.csv").exists():
        out.mkdir(parents=True, exist_ok=True)
        if case in SHAPES:
            one_embedding(out, *SHAPES[case])
        else:
            {"methods": many_methods, "brain": brain}[case](out)
    if before:
        forget_reports(out)
        measure(before, out, "Before")
    forget_reports(out)
    measure(sys.executable, out, "The first report")
    measure(sys.executable, out, "Again")


if __name__ == "__main__":
    main()
