"""Print the tables of docs/recommend.md, and draw its calibration figure.

    .venv/bin/python benchmarks/recommendation.py RESULTS [--figure FILE]

It runs `sczoo recommend` into RESULTS on every dataset of design_split.toml that is not there yet,
cut to 2,000 cells and with its batch named.
"""

from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import scanpy as sc
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

import sczoo
from sczoo import Recommendation, Results, Run
from sczoo.cli._options import run_option
from sczoo.clusters.assessment import Judge
from sczoo.clusters.combining import combined
from sczoo.clusters.tree import LEVELS, MAIN, column_of
from sczoo.ranking.reference import ReferenceResults
from sczoo.ranking.studies import study_of
from sczoo.records import CONSENSUS
from sczoo.report.advice_tables import LEVEL_TITLES
from sczoo.report.page.tables import Table, number
from sczoo.results.design_split import split
from sczoo.results.runs import StoredDataset
from sczoo_datasets import DataOptions
from sczoo_datasets.catalogue import find_entry
from sczoo_metrics import adjusted_rand_index
from sczoo_metrics.confidence import confidence

GROUPS = {"development": "Development", "set_aside": "Set aside"}
RESOLUTIONS = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.2, 1.5, 2.0]
RARE, FOUND_F1 = 0.02, 0.8
MEASURES = list(range(5))
EDGES = [0, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
FEWEST_CELLS_A_POINT = 20


def runs_by_dataset(folder: Path) -> dict[str, list[Run]]:
    found: dict[str, list[Run]] = {}
    for run in Results(folder).runs if folder.exists() else []:
        found.setdefault(run.dataset.name.removesuffix("-file"), []).append(run)
    return found


def consensus_in(runs: list[Run]) -> Run | None:
    return next((run for run in runs if run.method == CONSENSUS), None)


def judged(dataset: StoredDataset, labellings: dict[Any, Any]) -> tuple[pd.Series, float]:
    """Each labelling's ARI, and the percentage of the types that one of them finds."""
    known = dataset.cells["label"].notna().to_numpy()
    truth, scores, best = dataset.cells["label"][known].to_numpy(), {}, []
    for name, labels in labellings.items():
        scores[name] = 100 * adjusted_rand_index(truth, np.asarray(labels)[known])
        shared = pd.crosstab(truth, np.asarray(labels)[known]).to_numpy()
        best.append((2 * shared / np.add.outer(shared.sum(1), shared.sum(0))).max(axis=1))
    return pd.Series(scores), 100 * (np.max(best, axis=0) >= FOUND_F1).mean()


def scanpy_clusters(dataset: StoredDataset) -> dict[float, pd.Series]:
    """Scanpy's tutorial "Preprocessing and clustering", at each resolution."""
    cells = sc.AnnData(dataset.matrix())
    if dataset.record.values != "log":
        sc.pp.normalize_total(cells)
        sc.pp.log1p(cells)
    sc.pp.highly_variable_genes(cells, n_top_genes=2000)
    sc.pp.pca(cells)
    sc.pp.neighbors(cells)
    for value in RESOLUTIONS:
        sc.tl.leiden(cells, resolution=value, key_added=str(value), flavor="igraph", n_iterations=2)
    return {value: cells.obs[str(value)] for value in RESOLUTIONS}


def scores(own: Run, members: list[Run]) -> dict[str, float]:
    dataset, scanpy = own.dataset, scanpy_clusters(own.dataset)
    levels, found = judged(dataset, dict(own.labels().items()))
    given = combined(Judge(dataset), members, dataset.record.n_types)[0].labels
    others = {run.series.title: run.labels()["cluster"] for run in members} | {"Given": given}
    by_resolution = judged(dataset, scanpy)[0]
    return {
        "Types": dataset.record.n_types or 0,
        "Clusters": Recommendation(own).n_clusters,
        **{LEVEL_TITLES[level]: levels[level] for level in LEVELS},
        "Best level": levels.max(),
        "Types found": found,
        **judged(dataset, others)[0],
        "Scanpy": by_resolution[1.0],
        "Scanpy at its best": by_resolution.max(),
        "Found by Scanpy": judged(dataset, {1.0: scanpy[1.0]})[1],
    }


def cell_outcomes(own: Run, members: list[Run]) -> pd.DataFrame:
    """A cell is right if its type is the commonest in its cluster. Each dataset weighs 1."""
    tables, study, values = [], study_of(own.dataset.name), own.cell_values()
    assert values is not None
    for name, level in zip(
        LEVELS, combined(Judge(own.dataset), members, None)[0].levels, strict=True
    ):
        cells = pd.DataFrame(level.evidence).assign(level=name, study=study, cluster=level.labels)
        cells["confidence"] = values[column_of(name, "confidence")].to_numpy()
        cells = cells.assign(type=own.dataset.cells["label"].to_numpy()).dropna(subset="type")
        types = cells.groupby("cluster")["type"]
        right = cells["type"] == types.transform(lambda own: own.mode()[0])
        rare = types.transform("size") < RARE * len(cells)
        tables.append(cells.assign(right=right, rare=rare, weight=1 / len(cells)))
    return pd.concat(tables, ignore_index=True)


def fitted_weights(cells: pd.DataFrame) -> np.ndarray:
    model = LogisticRegression(C=1000, solver="newton-cholesky")
    model.fit(cells[MEASURES[:-1]].to_numpy(), cells["right"], cells["weight"])
    return np.append(model.intercept_, model.coef_)


def with_each_study_left_out(cells: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(
        own.assign(
            confidence=confidence(own[MEASURES].to_numpy(), fitted_weights(cells.drop(own.index)))
        )
        for _, own in cells.groupby("study")
    )


def errors(cells: pd.DataFrame) -> dict[str, float]:
    bins = calibration(cells)
    gaps = (bins["confidence"] - bins["right"]).abs()
    return {
        "Error, by cells": np.average(gaps, weights=bins["weight"]),
        "Error, by bins": gaps[bins["cells"] >= FEWEST_CELLS_A_POINT].mean(),
        **weighted_means(cells),
    }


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
@click.option("--figure", type=click.Path(path_type=Path))
@run_option("runtime")
def main(folder: Path, figure: Path | None, runtime: str | None) -> None:
    names, stored = [name for group in GROUPS for name in split()[group]], runs_by_dataset(folder)
    for name in (name for name in names if not consensus_in(stored.get(name, []))):
        options = DataOptions(max_cells=2000, batch=find_entry(name).batch)
        settings: dict[str, Any] = {"seeds": 1, "runtime": runtime, "out": folder}
        sczoo.recommend(
            sczoo.Request(methods=["panel"], data=[name], data_options=options, **settings)
        )
    runs, rows, cells_of = runs_by_dataset(folder), {}, {}
    for name in names:
        own = consensus_in(runs[name])
        assert own
        members = [run for run in runs[name] if run is not own]
        rows[name], cells_of[name] = scores(own, members), cell_outcomes(own, members)
    table = pd.DataFrame(rows).T
    print_table("ARI", table)
    sets = {title: split()[group] for group, title in GROUPS.items()}
    outcomes = {
        title: pd.concat([cells_of[n] for n in sets[title]], ignore_index=True) for title in sets
    }
    sets["Batches suite"] = list(ReferenceResults().suite("batches").datasets)
    print_table("Mean", pd.DataFrame({title: table.loc[sets[title]].mean() for title in sets}))
    click.echo(
        f"The confidence's weights, fitted: {fitted_weights(outcomes['Development']).round(2)}"
    )
    outcomes["Development"] = with_each_study_left_out(outcomes["Development"])
    for title, cells in outcomes.items():
        parts = {LEVEL_TITLES[level]: own for level, own in cells.groupby("level")}
        parts |= {f"{level}, under 2%": own[own["rare"]] for level, own in parts.items()}
        parts = {key: own for key, own in parts.items() if len(own) >= FEWEST_CELLS_A_POINT}
        print_table(title, pd.DataFrame({key: errors(own) for key, own in parts.items()}).T, ".3f")
    if figure:
        draw({title: own[own["level"] == MAIN] for title, own in outcomes.items()}, figure)


if __name__ == "__main__":
    main()
