"""Print the tables of docs/recommend.md, and draw its calibration figure.

    .venv/bin/python benchmarks/recommendation.py RESULTS [--earlier FOLDER] [--figure FILE]

It runs `sczoo recommend` into RESULTS on every dataset of design_split.toml that is not there yet,
cut to 2,000 cells and with its batch named. FOLDER holds another release's results on those cells.
"""

from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import scanpy as sc
from matplotlib.figure import Figure

import sczoo
from sczoo import Recommendation, Results, Run
from sczoo.cli._options import run_option
from sczoo.clusters.advice import EVIDENCE
from sczoo.clusters.assessment import Judge
from sczoo.clusters.combining import combine
from sczoo.ranking.reference import ReferenceResults
from sczoo.records import CONSENSUS
from sczoo.report.page.tables import Table, number
from sczoo.results.design_split import split
from sczoo.results.runs import StoredDataset
from sczoo_datasets import DataOptions
from sczoo_datasets.catalogue import find_entry
from sczoo_metrics import adjusted_rand_index

GROUPS = {"development": "Development", "set_aside": "Set aside"}
RESOLUTIONS = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.2, 1.5, 2.0]
RARE = 0.02
EDGES = [0, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
FEWEST_CELLS_A_POINT = 20


def runs_by_dataset(folder: Path) -> dict[str, list[Run]]:
    found: dict[str, list[Run]] = {}
    for run in Results(folder).runs if folder.exists() else []:
        found.setdefault(run.dataset.name.removesuffix("-file"), []).append(run)
    return found


def consensus_in(runs: list[Run]) -> Run | None:
    return next((run for run in runs if run.method == CONSENSUS), None)


def ari(dataset: StoredDataset, labels: pd.Series) -> float:
    known = dataset.cells["label"].notna().to_numpy()
    return 100 * adjusted_rand_index(dataset.cells["label"][known], np.asarray(labels)[known])


def scanpy_scores(dataset: StoredDataset) -> pd.Series:
    """Scanpy's tutorial "Preprocessing and clustering", at each resolution."""
    cells = sc.AnnData(dataset.matrix())
    if dataset.record.values != "log":
        sc.pp.normalize_total(cells)
        sc.pp.log1p(cells)
    sc.pp.highly_variable_genes(cells, n_top_genes=2000)
    sc.pp.pca(cells)
    sc.pp.neighbors(cells)
    scores = {}
    for resolution in RESOLUTIONS:
        sc.tl.leiden(cells, resolution=resolution, flavor="igraph", n_iterations=2)
        scores[resolution] = ari(dataset, cells.obs["leiden"])
    return pd.Series(scores)


def scores(own: Run, runs: list[Run], earlier: Run | None) -> dict[str, float]:
    dataset, members = own.dataset, [run for run in runs if run is not own]
    given = combine(Judge(dataset), members, dataset.record.n_types).labels["cluster"]
    singles = pd.Series([ari(dataset, run.labels()["cluster"]) for run in members])
    singles = singles.groupby([run.series.title for run in members]).mean()
    evidence, scanpy = Recommendation(own).evidence.set_index("title"), scanpy_scores(dataset)
    return {
        "Types": dataset.record.n_types or 0,
        "Clusters": Recommendation(own).n_clusters,
        "Consensus": ari(dataset, own.labels()["cluster"]),
        "Given the number": ari(dataset, given),
        **singles,
        "Favoured member": singles[evidence.index[0]],
        **{f"Best in {name}": singles[evidence[name].idxmax()] for name in EVIDENCE},
        "Earlier": ari(earlier.dataset, earlier.labels()["cluster"]) if earlier else np.nan,
        "Scanpy": scanpy[1.0],
        "Scanpy at its best": scanpy.max(),
    }


def cell_outcomes(own: Run) -> pd.DataFrame:
    """A cell is right if its type is the commonest in its cluster. Each dataset weighs 1."""
    cells = pd.DataFrame({"type": own.dataset.cells["label"], "cluster": own.labels()["cluster"]})
    cells = cells.join(own.cell_values()).dropna(subset="type")
    types = cells.groupby("cluster")["type"]
    return cells.assign(
        right=cells["type"] == types.transform(lambda own: own.mode()[0]),
        rare=types.transform("size") < RARE * len(cells),
        weight=1 / len(cells),
    )


def weighted_means(cells: pd.DataFrame) -> pd.Series:
    return cells[["confidence", "right"]].mul(cells["weight"], axis=0).sum() / cells["weight"].sum()


def calibration(cells: pd.DataFrame) -> pd.DataFrame:
    bins = [part for _, part in cells.groupby(pd.cut(cells["confidence"], EDGES), observed=True)]
    return pd.DataFrame(
        weighted_means(part).to_dict() | {"cells": len(part), "weight": part["weight"].sum()}
        for part in bins
    )


def draw(outcomes: dict[str, pd.DataFrame], path: Path) -> None:
    figure = Figure(figsize=(7.6, 3.9), layout="constrained")
    for axes, (title, cells) in zip(figure.subplots(1, 2), outcomes.items(), strict=True):
        axes.axline((0, 0), slope=1, color="grey", linewidth=0.8, linestyle="--")
        for label, some in {"All cells": cells, "Clusters under 2%": cells[cells["rare"]]}.items():
            points = calibration(some).query(f"cells >= {FEWEST_CELLS_A_POINT}")
            axes.plot(points["confidence"], points["right"], "o-", label=label)
        axes.set(title=title, xlim=(0.2, 1.02), ylim=(0.2, 1.02), xlabel="Confidence")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Share of their cluster's main type")
    figure.axes[0].legend(frameon=False)
    figure.savefig(path, dpi=110)


def print_table(title: str, frame: pd.DataFrame, form: str = ".1f") -> None:
    rows = [[name, *(number(value, form) for value in row)] for name, row in frame.iterrows()]
    click.echo(Table(title, title, [title, *frame.columns], rows).markdown())


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--earlier", type=click.Path(exists=True, path_type=Path))
@click.option("--figure", type=click.Path(path_type=Path))
@run_option("runtime")
def main(folder: Path, earlier: Path | None, figure: Path | None, runtime: str | None) -> None:
    names, stored = [name for group in GROUPS for name in split()[group]], runs_by_dataset(folder)
    for name in (name for name in names if not consensus_in(stored.get(name, []))):
        options = DataOptions(max_cells=2000, batch=find_entry(name).batch)
        settings: dict[str, Any] = {"seeds": 2, "runtime": runtime, "out": folder}
        sczoo.recommend(
            sczoo.Request(methods=["panel"], data=[name], data_options=options, **settings)
        )
    runs, before = runs_by_dataset(folder), runs_by_dataset(earlier) if earlier else {}
    own = {name: run for name in names if (run := consensus_in(runs[name]))}
    table = pd.DataFrame(
        {name: scores(own[name], runs[name], consensus_in(before.get(name, []))) for name in own}
    ).T
    print_table("ARI", table)
    sets = {title: split()[group] for group, title in GROUPS.items()}
    outcomes = {title: pd.concat(cell_outcomes(own[n]) for n in sets[title]) for title in sets}
    sets["Batches suite"] = list(ReferenceResults().suite("batches").datasets)
    print_table("Mean", pd.DataFrame({title: table.loc[sets[title]].mean() for title in sets}))
    for title, cells in outcomes.items():
        bins = calibration(cells)
        error = np.average((bins["confidence"] - bins["right"]).abs(), weights=bins["weight"])
        means = {"All": weighted_means(cells), "Rare": weighted_means(cells[cells["rare"]])}
        print_table(f"{title}: mean error {error:.3f}", pd.DataFrame(means).T, ".2f")
    if figure:
        draw(outcomes, figure)


if __name__ == "__main__":
    main()
