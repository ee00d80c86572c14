"""Markers of 70 labellings of one dataset, beside scanpy's `rank_genes_groups`.

    .venv/bin/python benchmarks/markers.py [--data pbmc-facs] [--scanpy-labellings 70]

Our time includes normalising and ranking the genes; scanpy's leaves out normalising and a first
call that compiles its code. If it gets fewer labellings, its time is scaled up to 70.
"""

import time

import anndata
import click
import pandas as pd
import scanpy as sc
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD

from sczoo_datasets import prepare
from sczoo_metrics import GeneRanks

LABELLINGS = 70


@click.command(help=__doc__)
@click.option("--data", default="pbmc-facs")
@click.option("--scanpy-labellings", type=click.IntRange(1, LABELLINGS), default=LABELLINGS)
def main(data: str, scanpy_labellings: int) -> None:
    dataset = prepare(data)
    cells = anndata.AnnData(dataset.matrix.copy())
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    points = TruncatedSVD(10, random_state=0).fit_transform(cells.X)
    labellings = [
        KMeans(6 + seed % 7, random_state=seed).fit_predict(points) for seed in range(LABELLINGS)
    ]

    started = time.process_time()
    ranks = GeneRanks(dataset.matrix)
    for labels in labellings:
        ranks.markers(labels)
    ours = time.process_time() - started

    times = []
    for labels in [labellings[0], *labellings[:scanpy_labellings]]:
        cells.obs["cluster"] = pd.Categorical(labels.astype(str))
        started = time.process_time()
        sc.tl.rank_genes_groups(cells, "cluster", method="wilcoxon", n_genes=100)
        times.append(time.process_time() - started)
    theirs = sum(times[1:]) * LABELLINGS / scanpy_labellings

    click.echo(f"{cells.n_obs:,} cells x {cells.n_vars:,} genes, {LABELLINGS} labellings")
    click.echo(f"sczoo {ours:.1f} CPU s, scanpy {theirs:.0f} CPU s: {theirs / ours:.0f} times")


if __name__ == "__main__":
    main()
