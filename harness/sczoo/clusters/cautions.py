"""Warn of clusters that may be technical, and say what to do about them."""

from collections.abc import Mapping
from typing import Any

from sczoo.clusters.assessment import Assessment
from sczoo.records import DatasetRecord
from sczoo.wording import listing
from sczoo_datasets.names import find_columns

MOST_BATCH_DEPENDENCE = 0.3
MOST_DEPTH_DEPENDENCE = 0.7
SHALLOW = 0.5
BATCH_COLUMNS = (
    *("batch", "batch id", "sample", "sample id", "sample name", "donor", "donor id", "condition"),
    *("stim", "treatment", "patient", "patient id", "subject", "individual", "orig.ident"),
    *("library", "library id", "replicate", "plate", "experiment", "cohort", "dataset"),
)


def named_clusters(numbers: list[int]) -> str:
    """`cluster 3`, or `clusters 3 and 5`."""
    return f"{'cluster' if len(numbers) == 1 else 'clusters'} {listing(map(str, numbers), 12)}"


def cautions(assessment: Assessment, record: DatasetRecord) -> list[str]:
    batch = _of_one_batch(assessment) if record.has_batch else _unnamed_batch(record.preparation)
    return [*batch, *_shallow(assessment)]


def _unnamed_batch(preparation: Mapping[str, Any]) -> list[str]:
    sizes = preparation.get("label_candidates", {})
    columns = [c for c in find_columns(sizes, BATCH_COLUMNS) if c != preparation["label_source"]]
    if not columns:
        return []
    found = listing(f"'{column}' ({sizes[column]} values)" for column in columns)
    return [
        f"No batch was named, but the cells are described by {found}. A cell type may then fall "
        "into one cluster for each sample. To keep it together, run again with "
        f"--batch {columns[0]}."
    ]


def _of_one_batch(assessment: Assessment) -> list[str]:
    by_batch: dict[str, list[int]] = {}
    for number, cluster in enumerate(assessment.clusters):
        if cluster.own_batch is not None:
            by_batch.setdefault(cluster.own_batch, []).append(number)
    dependence = assessment.batch_dependence or 0
    findings = [f"{named_clusters(own)} from '{batch}'" for batch, own in by_batch.items()]
    if findings:
        finding = (
            f"Some clusters follow the batch, with nearly all cells of {listing(findings, 8)}."
        )
    elif dependence > MOST_BATCH_DEPENDENCE:
        finding = "The clusters follow the batch: many of them are mostly from a few batches."
    else:
        return []
    return [
        f"{finding} That is right for a cell type that only one batch holds. If such a cluster "
        "has the name or the markers of another, treat the two as one type, or ask for fewer "
        "with --n-clusters."
    ]


def _shallow(assessment: Assessment) -> list[str]:
    dependence = assessment.depth_dependence or 0
    depths = {n: one.depth for n, one in enumerate(assessment.clusters) if one.depth is not None}
    shallow = [number for number, depth in depths.items() if depth < SHALLOW]
    remedy = "run again with --qc, and a higher --min-genes or a --max-mito"
    if dependence > MOST_DEPTH_DEPENDENCE:
        lowest = shallow or sorted(depths, key=depths.__getitem__)[:1]
        which = f"{named_clusters(lowest)}, the shallowest" if lowest else "the shallow ones"
        return [
            "The clusters follow the sequencing depth: cells with many counts and cells with few "
            f"fall into different ones. Check the markers of {which}. If they fit no cell type, "
            f"{remedy}."
        ]
    if bare := [number for number in shallow if not assessment.clusters[number].markers]:
        return [
            f"The cells of {named_clusters(bare)} have under half the usual depth and no marker, "
            f"so they may be damaged. To drop them, {remedy}."
        ]
    return []
