"""What a dataset's clusters are judged by, kept in the results folder with what was swept."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from sczoo.clusters.sweep.gene_sets import HALLMARK, match_gene_sets, read_gmt
from sczoo.clusters.sweep.options import MarkerOptions
from sczoo.records import FORMAT, Series
from sczoo.results.runs import StoredDataset
from sczoo.results.store import read_record
from sczoo.runner.downloads import describe_download
from sczoo_datasets.atomic import write_text
from sczoo_datasets.downloads import obtain
from sczoo_datasets.errors import DatasetError

MARKERS = 5
FEWEST_MATCHED_GENES = 20


class Criteria(BaseModel, frozen=True):
    """`gene_sets` holds columns of the dataset, and is empty if there is no enrichment to test."""

    markers: int
    gene_sets: dict[str, list[int]]
    note: str


class SweepRecord(BaseModel):
    """A file of `sweeps/`. `series` holds the method and variant of each series swept."""

    format: int = FORMAT
    dataset: str
    criteria: Criteria
    series: list[tuple[str, str]] = []


def downloads_for(options: MarkerOptions) -> list[str]:
    """What would have to be downloaded, for a dry run."""
    return [] if options.gene_sets else describe_download("the gene sets", [HALLMARK])


def criteria_for(options: MarkerOptions, dataset: StoredDataset) -> Criteria:
    gene_sets, note = _match(options, dataset)
    return Criteria(markers=options.markers or MARKERS, gene_sets=gene_sets, note=note)


def _match(options: MarkerOptions, dataset: StoredDataset) -> tuple[dict[str, list[int]], str]:
    if options.gene_sets is not None and options.own_sets is None:
        return {}, "No enrichment: no gene sets were given."
    if not dataset.record.has_gene_names:
        return {}, "No enrichment: the data has no gene names."
    try:
        named = options.own_sets or read_gmt(obtain(HALLMARK))
    except DatasetError as error:
        return {}, f"No enrichment: give --gene-sets FILE. {error}"
    gene_sets = match_gene_sets(named, dataset.genes(), options.pairs)
    matched, n_genes = len(set().union(*gene_sets.values())), dataset.record.n_genes
    source = Path(options.gene_sets).name if options.gene_sets else "MSigDB Hallmark 7.0 (human)"
    note = (
        f"{matched:,} of {n_genes:,} genes ({matched / n_genes:.0%}) are in "
        f"{len(gene_sets):,} of the {len(named):,} sets of {source}, matched by "
        f"{'orthologue, or else by ' if options.orthologues else ''}name in any letter case."
    )
    if dataset.record.species not in (None, "human") and not options.orthologues:
        note += " A renamed orthologue is found only with --orthologues FILE."
    if matched < FEWEST_MATCHED_GENES:
        return {}, f"No enrichment, which needs {FEWEST_MATCHED_GENES} matched genes: {note}"
    return gene_sets, note


def read_sweep_record(dataset: StoredDataset) -> SweepRecord | None:
    path = dataset.store.sweep_file(dataset.record)
    return read_record(path, SweepRecord) if path.exists() else None


def store_criteria(
    dataset: StoredDataset, criteria: Criteria, swept: Iterable[Series] = ()
) -> SweepRecord:
    """Replace the dataset's criteria, and add series to those swept before."""
    with dataset.store.lock("sweeps"):
        earlier = read_sweep_record(dataset)
        series = [*(earlier.series if earlier else []), *((s.method, s.variant) for s in swept)]
        record = SweepRecord(
            dataset=dataset.name, criteria=criteria, series=list(dict.fromkeys(series))
        )
        write_text(dataset.store.sweep_file(dataset.record), record.model_dump_json())
    return record


def current_criteria(dataset: StoredDataset, options: MarkerOptions | None = None) -> Criteria:
    """The criteria last used on the dataset, with whatever `options` changes; they are stored."""
    options, earlier = options or MarkerOptions(), read_sweep_record(dataset)
    keeps_sets = earlier and not (options.gene_sets or options.orthologues)
    criteria = earlier.criteria if earlier and keeps_sets else criteria_for(options, dataset)
    markers = options.markers or (earlier.criteria.markers if earlier else MARKERS)
    return store_criteria(dataset, criteria.model_copy(update={"markers": markers})).criteria
