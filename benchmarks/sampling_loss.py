"""What the consensus loses by clustering representatives, on labelled data that is small enough
to be clustered whole as well.

    .venv/bin/python benchmarks/sampling_loss.py FOLDER
"""

from pathlib import Path

import click

import sczoo
from doc_tables import markdown
from sczoo.cli._options import run_option
from sczoo_metrics import adjusted_rand_index

DATASETS = ["worm-neuron", "human-kidney-top2000", "cite-cbmc", "xenium-breast"]
SHARE = 0.3


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@run_option("runtime")
def main(folder: Path, runtime: str | None) -> None:
    def consensus(name: str, **params: int) -> sczoo.Run:
        request = sczoo.Request(
            methods=["panel"], data=[name], params=params, seeds=1, runtime=runtime, out=folder
        )
        return sczoo.recommend(request).recommendations[name].run

    rows = []
    for name in DATASETS:
        whole = consensus(name)
        sampled = consensus(name, most_cells=round(SHARE * whole.dataset.record.n_cells))
        truth = whole.dataset.cells["label"].dropna()
        labels = [run.labels()["cluster"][truth.index] for run in (whole, sampled)]
        pairs = [(truth, labels[0]), (truth, labels[1]), labels]
        rows.append([name, *(f"{100 * adjusted_rand_index(*pair):.1f}" for pair in pairs)])
    click.echo(markdown(["Dataset", "ARI, whole", "ARI, sampled", "Between the two"], rows))


if __name__ == "__main__":
    main()
