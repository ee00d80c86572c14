"""Print the tables of docs/names.md: how often the names are right, with no tissue given.

    .venv/bin/python benchmarks/cluster_names.py RESULTS [--design-only]

RESULTS is a folder of benchmarks/recommendation.py; `recommend` is run on what it lacks. The
answers, cell_types.csv, are model-labelled. No design choice may rest on its set-aside studies.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import pandas as pd

import sczoo
from recommendation import consensus_in, print_table, runs_by_dataset
from sczoo.clusters.expression import Expression, gene_names
from sczoo.clusters.naming import databases
from sczoo.clusters.naming.symbols import with_symbols
from sczoo.clusters.naming.voting import VotingNamer
from sczoo_datasets import DataOptions
from sczoo_datasets.catalogue import find_entry
from sczoo_metrics.contrasts import Contrasts

TYPES = pd.read_csv(Path(__file__).with_name("cell_types.csv"))
SPLITS = {"design": "Design studies", "aside": "Set-aside studies"}
GRADES = ["Exact", "Right but broad", "Unknown", "Wrong"]
CELLS = "Percent of cells"
SHUFFLES = 10
HINTS = ("blood", "brain", "liver", "pancreas")


def grade(known: databases.Databases, named: str | None, true: str) -> str:
    if named is None:
        return "Unknown"
    if true in known.lineages[named]:
        return "Exact"
    return "Right but broad" if named in known.lineages[true] else "Wrong"


def terms(
    known: databases.Databases, genes: pd.DataFrame, contrasts: Contrasts, *tissues: str
) -> dict[object, str | None]:
    names = VotingNamer(known, genes, gene_names(genes), tissues).suggest(contrasts)
    return {group: name.ontology_id for group, name in zip(contrasts.groups, names, strict=True)}


def graded(known: databases.Databases, run: sczoo.Run, types: pd.DataFrame) -> Iterator[tuple]:
    """Rows of a table, a grade and a weight. Each type weighs 1, and so do a dataset's cells."""
    expression, genes = Expression(run.dataset), with_symbols(run.dataset.genes())
    labels, answers = run.dataset.cells["label"], types.set_index("label")["cl_id"]
    answers, true = answers[answers.index.isin(labels)], expression.contrasts(labels)
    for hint in [(), *((tissue,) for tissue in HINTS)]:
        named = terms(known, genes, true, *hint)
        table = f"Percent of types, with the hint {hint[0]}" if hint else "Percent of types"
        yield from ((table, grade(known, named[one], term), 1) for one, term in answers.items())

    clusters = run.labels()["cluster"].to_numpy()
    found = expression.contrasts(clusters)
    named = terms(known, genes, found)
    cells = [(c, label) for c, label in zip(clusters, labels, strict=True) if label in answers]
    for cluster, label in cells:
        yield CELLS, grade(known, named[cluster], answers[label]), 1 / len(cells)

    # However right a cluster's name is for most of its cells, it is wrong for those of other types.
    commonest = pd.DataFrame(cells).groupby(0)[1].agg(lambda own: own.map(answers).mode()[0])
    for cluster, label in cells:
        table = "Percent of cells, named by their cluster's commonest true type"
        yield table, grade(known, commonest[cluster], answers[label]), 1 / len(cells)

    for seed in range(SHUFFLES):
        for term in terms(known, genes.sample(frac=1, random_state=seed), true).values():
            yield "Percent of types, with shuffled genes", "Wrong" if term else "Unknown", 1


def percentages(grades: pd.DataFrame, by: str) -> pd.DataFrame:
    sums = grades.pivot_table("weight", by, "grade", "sum").reindex(columns=GRADES).fillna(0)
    return 100 * sums.div(sums.sum(axis=1), axis=0)


def seconds_for_30_clusters(genes: pd.DataFrame) -> float:
    """Loading, matching and naming, on random means of a whole genome."""
    means = np.random.default_rng(0).gamma(0.2, size=(30, len(genes)))
    known = databases.load()
    for row, (_, listed) in enumerate(list(known.markers["PanglaoDB"].groupby("type"))[:30]):
        means[row, genes["feature_name"].str.upper().isin(listed["gene"])] += 2
    contrasts = Contrasts(pd.RangeIndex(30), means, means, -np.expm1(-means), means, means)
    start = time.process_time()
    terms(databases.load(), genes, contrasts)
    return time.process_time() - start


def consensus_of(name: str, folder: Path) -> sczoo.Run:
    if run := consensus_in(runs_by_dataset(folder).get(name, [])):
        return run
    options = DataOptions(max_cells=2000, batch=find_entry(name).batch)
    request = sczoo.Request(methods=["panel"], data=[name], data_options=options, out=folder)
    return sczoo.recommend(request).recommendations[name].run


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--design-only", is_flag=True, help="Leave the set-aside studies unseen.")
def main(folder: Path, *, design_only: bool) -> None:
    known, rows, genes = databases.load(click.echo), [], []
    chosen = TYPES[TYPES["split"] == "design"] if design_only else TYPES
    for (split, name), types in chosen.groupby(["split", "dataset"]):
        run = consensus_of(name, folder)
        rows += [(SPLITS[split], name, *row) for row in graded(known, run, types)]
        genes.append(run.dataset.genes())
    grades = pd.DataFrame(rows, columns=["studies", "dataset", "table", "grade", "weight"])
    for title, own in grades.groupby("table", sort=False):
        print_table(str(title), percentages(own, "studies"))
    print_table(CELLS, percentages(grades[grades["table"] == CELLS], "dataset"))
    most = max(genes, key=len)
    click.echo(f"30 clusters, {len(most):,} genes: {seconds_for_30_clusters(most):.2f} CPU seconds")


if __name__ == "__main__":
    main()
