"""A clustering's figures and tables for a paper: map, dot plot, composition and markers."""

from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import FigureBase

from sczoo.clusters import markers as recognisable
from sczoo.clusters.expression import values_of
from sczoo.clusters.maps import sampled_cells
from sczoo.hashing import hash_json
from sczoo.report.cell_columns import groups_in, own_columns
from sczoo.report.explorer import p_text
from sczoo.report.figures import clusters, tissue
from sczoo.report.figures.layout import Group
from sczoo.report.interpretation import MOST_DRAWN_GROUPS, codes_in, largest
from sczoo.report.page.charts import Chart
from sczoo.report.page.palette import GREY
from sczoo.report.page.tables import Cell, Table, number, percent
from sczoo.report.views import ClusterView

MOST_DOT_GENES, DOT_GENES_OF_A_CLUSTER = 60, 4
TISSUE_GENES = 4


@dataclass(frozen=True, eq=False)
class Manuscript:
    """The files of a dataset's leading clustering are saved at the top of the folder."""

    view: ClusterView
    is_leading: bool

    def _name(self, kind: str) -> str:
        kind = kind.replace("/", "-")
        if self.is_leading:
            return f"{self.view.dataset.name}-{kind}"
        return f"{self.view.folder}/{kind}"

    @property
    def _groups(self) -> list[Group]:
        return largest(self.view.clusters)

    @property
    def _codes(self) -> np.ndarray:
        return codes_in(self.view.seen.labels, self._groups)

    def _key(self, *more: object) -> list[object]:
        view, groups = self.view, [astuple(group) for group in self._groups]
        return [view.dataset.version, hash_json(self._codes.tolist()), groups, *more]

    def umap(self) -> list[Chart]:
        view, groups = self.view, self._groups
        if (basis := view.basis) is None:
            return []
        points = view.maps.points(basis.source, "UMAP")

        def draw(figure: FigureBase) -> None:
            codes = self._codes[sampled_cells(len(view.seen.labels))]
            clusters.draw_labelled_map(figure, points, codes, groups, "UMAP")

        caption = f"{view.map_caption('UMAP')} {view.legend_note}".strip()
        size, key = (
            clusters.labelled_map_size(points, groups),
            self._key(view.maps.name(basis.source)),
        )
        title = f"The clusters of {view.subject}"
        name = self._name("umap")
        return [Chart(name, title, draw, size, caption, key, "none", photographic=True)]

    def tissue(self) -> list[Chart]:
        view, groups = self.view, self._groups
        if (points := view.dataset.spatial()) is None:
            return []

        def draw(figure: FigureBase) -> None:
            names, genes = view.seen.reference.gene_names, view.top_genes(TISSUE_GENES)
            legend = [
                f"{g.label} ({g.size:,})  {', '.join(names[c] for c in genes.get(g.name, []))}"
                for g in groups
            ]
            colours = [*(group.colour for group in groups), GREY]
            tissue.draw_tissue(figure, points[:, :2], {"": self._codes}, legend, colours)

        return [
            Chart(
                self._name("tissue"),
                f"The clusters of {view.subject} on the tissue",
                draw,
                tissue.tissue_size(points[:, :2], 1, len(groups)),
                "The legend gives each cluster's number of cells and its markers.",
                self._key(recognisable.VERSION),
                "none",
                photographic=True,
            )
        ]

    def dot_plot(self) -> list[Chart]:
        view, groups = self.view, self._groups
        best = view.top_genes(min(DOT_GENES_OF_A_CLUSTER, MOST_DOT_GENES // len(groups)))
        markers = [gene for group in groups for gene in best.get(group.name, [])]
        if not (genes := list(dict.fromkeys([*markers, *view.asked_genes]))):
            return []
        names = [view.seen.reference.gene_names[gene] for gene in genes]

        def draw(figure: FigureBase) -> None:
            logs, codes = values_of(view.dataset).logs(genes).tocsr(), self._codes
            members = [logs[codes == code] for code in range(len(groups))]
            means = np.array([cells.mean(axis=0) for cells in members])
            shares = np.array([(cells > 0).mean(axis=0) for cells in members])
            clusters.draw_dot_plot(figure, means, shares, groups, names)

        caption = (
            "Each cluster's most specific genes. A dot's area is the share of the cluster's cells "
            "that express the gene, and its colour their mean log expression."
        )
        if view.dataset.record.values == "scaled":
            caption += " These values are scaled, so a cell counts if it is above the gene's mean."
        caption = f"{caption} {view.legend_note}".strip()
        title, size = f"Markers of {view.subject}", clusters.dot_plot_size(groups, names)
        return [Chart(self._name("dot-plot"), title, draw, size, caption, self._key(genes), "none")]

    def compositions(self) -> list[tuple[Chart, Table]]:
        """For the batch, and each kept column that sorts the cells into a few groups."""
        return [
            self._composition(name, column.fillna("none"))
            for name, column in own_columns(self.view.dataset).items()
            if not pd.api.types.is_numeric_dtype(column)
            and 1 < column.nunique() <= MOST_DRAWN_GROUPS
        ]

    def _composition(self, name: str, column: pd.Series) -> tuple[Chart, Table]:
        groups, parts = self._groups, groups_in(column)
        counts = pd.crosstab(self.view.seen.labels, column)
        counts = counts.loc[[group.name for group in groups], [part.name for part in parts]].values
        stem, title = self._name(f"composition-by-{name}"), f"Each cluster by {name}"
        chart = Chart(
            stem,
            title,
            lambda figure: clusters.draw_composition(figure, counts, groups, parts, name),
            clusters.composition_size(groups, parts),
            "A bar like that of all cells is an even mix. The numbers are cells.",
            self._key(),
            "none",
        )
        rows = [[group.label, *row] for group, row in zip(groups, counts.tolist(), strict=True)]
        columns = ["Cluster", *(part.name for part in parts)]
        caption = f"Numbers of cells in the clusters of {self.view.subject}."
        return chart, Table(f"{stem}-counts", title, columns, rows, caption)

    def marker_table(self) -> list[Table]:
        view = self.view
        if view.markers is None or view.markers.empty:
            return []
        own = dict(iter(view.markers.groupby("group")))
        rows = [
            [
                group.name,
                *([view.names.get(group.name, "")] if view.names else []),
                row.gene_name,
                number(row.log2_fold_change, ".2f"),
                percent(row.share_inside),
                percent(row.share_outside),
                Cell(p_text(row.p_adjusted), row.p_adjusted),
            ]
            for group in self._groups
            if group.name in own
            for row in own[group.name].itertuples()
        ]
        columns = ["Cluster", "Name"] if view.names else ["Cluster"]
        columns += ["Gene", "Log2 fold change", "Inside (%)", "Outside (%)", "Adjusted p"]
        name, title = self._name("marker-table"), f"Markers of {view.subject}"
        return [Table(name, title, columns, rows, recognisable.CAPTION)]
