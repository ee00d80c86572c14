"""How often `--tissue` names a cell's lineage, on a folder of benchmarks/recommendation.py.

    .venv/bin/python benchmarks/cluster_names.py RESULTS

It also names the clusters with no tissue given, and with the genes' names shuffled 20 times.
"""

import re
import tomllib
from pathlib import Path

import click
import numpy as np
import pandas as pd

from recommendation import print_table
from sczoo import Results, Run
from sczoo.clusters.expression import Expression
from sczoo.clusters.marker_lists import from_database
from sczoo.clusters.names import UNKNOWN, Namer
from sczoo.records import CONSENSUS

TISSUES = tomllib.loads(Path(__file__).with_name("lineages.toml").read_text(encoding="utf-8"))
SHUFFLES = 20


def measure(run: Run, tissue: str) -> dict[str, float]:
    def lineage(name: str) -> str | None:
        patterns = TISSUES[tissue]["lineages"].items()
        return next((key for key, text in patterns if re.search(text, name, re.IGNORECASE)), None)

    labels, genes = run.labels()["cluster"].astype(int), run.dataset.genes()
    contrasts, known = Expression(run.dataset).contrasts(labels), from_database(tissue)
    truth = run.dataset.cells["label"].map(lineage)

    def names(namer: Namer) -> pd.Series:
        return pd.Series([suggestion.name for suggestion in namer.suggest(contrasts)])

    narrowed = labels.map(names(Namer(known, genes)))
    whole = labels.map(names(Namer(from_database(), genes)))
    shuffled = [names(Namer(known, genes.sample(frac=1, random_state=n))) for n in range(SHUFFLES)]
    return {
        "Right lineage": (narrowed.map(lineage) == truth).mean(),
        "Unknown": (narrowed == UNKNOWN).mean(),
        "Right with no tissue given": (whole.map(lineage) == truth).mean(),
        "Clusters unknown if shuffled": float(np.mean(np.equal(shuffled, UNKNOWN))),
    }


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def main(folder: Path) -> None:
    runs = {run.dataset.name: run for run in Results(folder).runs if run.method == CONSENSUS}
    rows = {
        f"{name} ({tissue})": measure(runs[name], tissue)
        for tissue in TISSUES
        for name in TISSUES[tissue]["datasets"]
    }
    print_table("Percent of cells", 100 * pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
