"""The scCluBench paper's figures of one method on one dataset."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sczoo.clusters.maps import Maps, embedding_file_of, read_sample, sampled_cells
from sczoo.report.figures import annotation, embedding, tracks
from sczoo.report.figures.layout import Group
from sczoo.report.interpretation import (
    MOST_DRAWN_GROUPS,
    MOST_TESTED_GROUPS,
    Interpretation,
    codes_in,
    expression_of,
    largest,
    output_name,
)
from sczoo.report.page.charts import Chart
from sczoo.report.page.palette import GREY
from sczoo.report.page.tables import Table
from sczoo_metrics.markers import TOP_MARKERS

_TRACKS = (
    "Each row is a gene's log expression, up to its own maximum, and each bar a cell. The strip on "
    "the left says whose marker it is. Similar clusters stand together; a cluster's width grows "
    "with the root of its size, and a large one shows a sample of its cells."
)
# File name: title and caption.
KINDS = {
    "tsne-clusters": (
        "t-SNE by predicted cluster",
        "A map of the method's own embedding. With true types, a cluster has the colour of the "
        "type that it is matched to one to one.",
    ),
    "tsne-types": (
        "t-SNE by true type",
        "Each cell in the colour of its true type; grey cells have none. Distances between islands "
        "mean little in a t-SNE.",
    ),
    "cosine-histogram": (
        "Cosine histogram",
        "Cosine similarity of all pairs of cells in the embedding. One tall bar near 1 suggests "
        "representation collapse, though shifting an embedding off the origin has the same effect. "
        "The coloured half is the paper's figure.",
    ),
    "cosine-heat-map": (
        "Cosine heat map",
        "Mean cosine similarity between blocks of cells, sorted by predicted cluster. Distinct "
        "clusters show as squares on the diagonal.",
    ),
    "tracks-top-3": ("Tracks of the top 3 markers", _TRACKS),
    "tracks-top-10": ("Tracks of the top 10 markers", _TRACKS),
    "marker-overlap": (
        "Marker overlap",
        f"How many of a cluster's top {TOP_MARKERS} markers are also a true type's. The number "
        "marks the type that the cluster is named after.",
    ),
    "sankey": (
        "Sankey diagram",
        "Cells flow from their true type through the names that the two annotations give their "
        "cluster, and back. A type keeps its row, so each sloping band is a disagreement.",
    ),
}


@dataclass(frozen=True, eq=False)
class RunFigures:
    seen: Interpretation
    maps: Maps

    @property
    def title(self) -> str:
        return self.seen.run.series.title

    @property
    def folder(self) -> str:
        return f"{self.seen.run.dataset.name}/methods/{self.title}"

    @cached_property
    def embedding_file(self) -> Path | None:
        return embedding_file_of(self.seen.run)

    @cached_property
    def charts(self) -> dict[str, Chart]:
        """By kind, those that apply."""
        return self._embedding_charts() | self._track_charts() | self._annotation_charts()

    def gaps(self) -> list[str]:
        """One line on each thing that this method's figures lack."""
        seen, n_clusters = self.seen, len(self.seen.clusters)
        lines = {
            "The data has no gene names, so its markers are not shown.": (
                not seen.run.dataset.record.has_gene_names
            ),
            "It gave no embedding, so it has no map or cosine figures of its own.": (
                not self.embedding_file
            ),
            "It put all cells in one cluster, which has no markers.": n_clusters == 1,
            f"Markers are tested for up to {MOST_TESTED_GROUPS:,} clusters, and it made "
            f"{n_clusters:,}.": n_clusters > MOST_TESTED_GROUPS,
            f"The figures name its {MOST_DRAWN_GROUPS} largest clusters, of {n_clusters:,}.": (
                n_clusters > MOST_DRAWN_GROUPS
            ),
        }
        return [line for line, applies in lines.items() if applies]

    def marker_table(self) -> list[Table]:
        markers, reference = self.seen.markers, self.seen.reference
        if markers is None or not reference.dataset.record.has_gene_names:
            return []
        frame = pd.DataFrame(
            {
                "Cluster": markers["group"],
                "Rank": markers.groupby("group").cumcount() + 1,
                "Gene": [reference.gene_names[gene] for gene in markers["gene"]],
                "Wilcoxon score": markers["score"],
                "Share expressing": markers["share"],
                "Log2 fold change": markers["log2_fold_change"],
            }
        )
        title = f"Wilcoxon markers of {self.title}"
        caption = (
            f"Each cluster's {TOP_MARKERS} genes with the highest score against all other cells."
        )
        return [Table.from_frame(f"{self.folder}/markers", title, frame, caption)]

    def _chart(
        self, kind: str, size: tuple[float, float], draw: Callable[[Any], None], **options: Any
    ) -> dict[str, Chart]:
        run, (title, caption) = self.seen.run, KINDS[kind]
        colours = [group.colour for group in self.seen.reference.types]
        key = [output_name(run), run.dataset.record.labels_hash, colours]
        name = f"{self.folder}/{kind}"
        return {kind: Chart(name, title, draw, size, caption, key, layout="none", **options)}

    def _embedding_charts(self) -> dict[str, Chart]:
        if (file := self.embedding_file) is None:
            return {}
        seen, cells = self.seen, sampled_cells(len(self.seen.labels))
        clusters, types = largest(seen.clusters), largest(seen.reference.types)

        def map_by(kind: str, labels: Any, groups: list[Group]) -> dict[str, Chart]:
            return self._chart(
                kind,
                embedding.map_size(groups),
                lambda figure: embedding.draw_map(
                    figure, self.maps.points(file), codes_in(labels, groups)[cells], groups
                ),
                photographic=True,
            )

        return (
            map_by("tsne-clusters", seen.labels, clusters)
            | (map_by("tsne-types", seen.run.dataset.true_labels, types) if types else {})
            | self._chart(
                "cosine-histogram",
                embedding.HISTOGRAM_SIZE,
                lambda figure: embedding.draw_histogram(figure, read_sample(file)),
            )
            | self._chart(
                "cosine-heat-map",
                embedding.SIMILARITY_SIZE,
                lambda figure: embedding.draw_similarity(
                    figure, read_sample(file), codes_in(seen.labels, clusters)[cells], clusters
                ),
                photographic=True,
            )
        )

    def _track_charts(self) -> dict[str, Chart]:
        seen, markers = self.seen, self.seen.markers
        if markers is None or not seen.run.dataset.record.has_gene_names:
            return {}
        clusters, best = largest(seen.clusters), markers.groupby("group").head(10)
        places, genes = pd.factorize(best["gene"])

        def chart(top: int) -> dict[str, Chart]:
            return self._chart(
                f"tracks-top-{top}",
                tracks.tracks_size(len(clusters), top),
                lambda figure: tracks.draw_tracks(
                    figure,
                    expression_of(seen.run.dataset, genes.tolist()),
                    [seen.reference.gene_names[gene] for gene in genes],
                    codes_in(seen.labels, clusters),
                    clusters,
                    best.assign(place=places).groupby("group")["place"].agg(list).to_dict(),
                    top,
                ),
            )

        return chart(3) | chart(10)

    def _annotation_charts(self) -> dict[str, Chart]:
        seen, overlap, type_markers = self.seen, self.seen.overlap, self.seen.reference.markers
        if overlap is None or type_markers is None:
            return {}
        clusters, types = largest(seen.clusters), largest(seen.reference.types)
        rest = "unassigned" if len(types) == len(seen.reference.types) else "unassigned or other"
        rows = [*types, Group(rest, 0, GREY, "", "")]

        def draw_overlap(figure: Any) -> None:
            longest = max(type_markers["group"].value_counts(), default=1)
            annotation.draw_overlap(figure, overlap * TOP_MARKERS, types, clusters, longest)

        def draw_sankey(figure: Any) -> None:
            truth, cluster = seen.labelled["type"], seen.labelled["cluster"]
            names = [truth, cluster.map(seen.by_cells), cluster.map(seen.by_markers), truth]
            columns = np.array([codes_in(column, types) for column in names]) % len(rows)
            annotation.draw_sankey(
                figure, list(columns), rows[: max(columns.max() + 1, len(types))]
            )

        return self._chart(
            "marker-overlap", annotation.overlap_size(types, clusters), draw_overlap
        ) | self._chart("sankey", annotation.sankey_size(rows), draw_sankey, photographic=True)
