"""The tables on a recommendation and its markers, for the terminal and the report alike."""

from collections.abc import Iterable, Mapping
from typing import Any

from sczoo.clusters.advice import EVIDENCE, LOW_STABILITY, PREDICTIVE, Recommendation
from sczoo.clusters.assessment import STORED_MARKERS
from sczoo.report.page.tables import Cell, Table, number, percent
from sczoo.wording import listing

MARKER_CAPTION = (
    "Each cluster is compared with all other cells, within batches if a batch was named. Genes "
    "that are high in the cluster and low elsewhere come first. The shares are of the cells that "
    "express the gene. The adjusted p is optimistic, because the clusters were found in the same "
    "values: use it to compare genes, not as proof that a cluster is real."
)


def p_text(p: float) -> str:
    return "<1e-99" if p < 1e-99 else f"{p:.1g}"


def genes_table(
    name: str, title: str, genes: Iterable[tuple[str, Any]], names: Mapping[str, str]
) -> Table | None:
    """`genes` are clusters, each with a `MarkerGene` or a row of `Expression.markers`."""
    rows = [
        [
            cluster,
            *([names.get(cluster, "")] if names else []),
            gene.gene_name,
            number(gene.log2_fold_change, ".2f"),
            percent(gene.share_inside),
            percent(gene.share_outside),
            Cell(p_text(gene.p_adjusted), gene.p_adjusted),
        ]
        for cluster, gene in genes
    ]
    columns = ["Cluster", "Name"] if names else ["Cluster"]
    columns += ["Gene", "Log2 fold change", "Inside (%)", "Outside (%)", "Adjusted p"]
    return Table(name, title, columns, rows, MARKER_CAPTION) if rows else None


def name_table(found: Recommendation) -> Table | None:
    rows = [
        [str(number), named.name, ", ".join(named.genes), named.runner_up or ""]
        for number, cluster in enumerate(found.assessment.clusters)
        if (named := cluster.suggestion)
    ]
    caption = (
        f"{found.assessment.name_source} They are suggestions: check the genes. A cluster is "
        "unknown if no type's genes mark it more than chance allows."
    )
    columns = ["Cluster", "Name", "Supporting genes", "Runner-up"]
    name = f"{found.run.dataset.name}/recommendation/names"
    return Table(name, "Suggested cell types", columns, rows, caption) if rows else None


def marker_table(found: Recommendation, top: int = STORED_MARKERS) -> Table | None:
    clusters = enumerate(found.assessment.clusters)
    genes = [(str(position), gene) for position, one in clusters for gene in one.markers[:top]]
    return genes_table(
        f"{found.run.dataset.name}/recommendation/markers", "Marker genes", genes, {}
    )


def cluster_table(found: Recommendation) -> Table:
    rows = [
        [
            str(position),
            cluster.size,
            number(cluster.confidence, ".2f"),
            number(cluster.stability, ".2f", mark="bad" if position in found.disputed else ""),
            Cell(listing([m for m, j in cluster.found_by.items() if j < LOW_STABILITY], 8)),
        ]
        for position, cluster in enumerate(found.assessment.clusters)
    ]
    caption = (
        f"{found.confidence_meaning} The table gives its mean. Stability is the overlap "
        "(Jaccard index) with each run's closest cluster, at any resolution, averaged over the "
        f"methods; a method below {LOW_STABILITY} has not found the cluster."
    )
    columns = ["Cluster", "Cells", "Confidence", "Stability", "Not found by"]
    name = found.run.dataset.name
    return Table(f"{name}/recommendation/clusters", "The clusters", columns, rows, caption)


def evidence_table(found: Recommendation) -> Table:
    rows = [
        [
            row["title"],
            number(row["n_clusters"], ".3g"),
            *(number(row[name], "z.3f") for name in EVIDENCE),
            number(row["rank"]),
        ]
        for row in found.evidence.to_dict("records")
    ]
    used = listing([EVIDENCE[name].lower() for name in PREDICTIVE])
    caption = (
        "Higher is better, and 1 is the most. Stability says how alike a method's seeds are, "
        "and agreement how like the other methods it is (both as ARI). Marker coherence is "
        "the share of its cluster's top markers that a cell expresses. The silhouette says "
        f"how far apart the clusters lie. The rank is the mean of the places in {used}."
    )
    columns = ["Method", "Clusters", *EVIDENCE.values(), "Rank"]
    name = f"{found.run.dataset.name}/recommendation/evidence"
    return Table(name, "Evidence for each method, without labels", columns, rows, caption)
