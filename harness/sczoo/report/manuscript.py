"""A clustering's figures and tables for a paper: map, dot plot, composition and markers."""

from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import FigureBase

from sczoo.clusters.maps import sampled_cells
from sczoo.hashing import hash_json
from sczoo.report.advice_tables import genes_table
from sczoo.report.figures import clusters, maps
from sczoo.report.figures.layout import Group
from sczoo.report.figures.tissue import tissue_chart
from sczoo.report.groups import MOST_DRAWN_GROUPS, codes_in, groups_in, largest, own_columns
from sczoo.report.page.charts import Chart
from sczoo.report.page.tables import Table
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
        box = maps.fitting_box(points, groups)

        def draw(figure: FigureBase) -> None:
            codes = self._codes[sampled_cells(len(view.seen.labels))]
            maps.draw_map(figure, points, codes, groups, "UMAP", box)

        caption = f"{view.map_caption('UMAP')} {view.legend_note}".strip()
        size, key = maps.map_size(box, groups), self._key(view.maps.name(basis.source))
        title = f"The clusters of {view.subject}"
        name = self._name("umap")
        return [Chart(name, title, draw, size, caption, key, "none", photographic=True)]

    def tissue(self) -> list[Chart]:
        view, groups = self.view, self._groups
        if (points := view.dataset.spatial()) is None:
            return []
        names = view.expression.gene_names
        genes = {cluster: names[own] for cluster, own in view.top_genes(TISSUE_GENES).items()}
        name, title = self._name("tissue"), f"The clusters of {view.subject} on the tissue"
        return [tissue_chart(name, title, points, {"": self._codes}, groups, genes, self._key())]

    def dot_plot(self) -> list[Chart]:
        view, groups = self.view, self._groups
        best = view.top_genes(min(DOT_GENES_OF_A_CLUSTER, MOST_DOT_GENES // len(groups)))
        markers = [gene for group in groups for gene in best.get(group.name, [])]
        if not (genes := list(dict.fromkeys([*markers, *view.asked_genes]))):
            return []
        names = view.expression.gene_names[genes].tolist()

        def draw(figure: FigureBase) -> None:
            logs, codes = view.expression.values.logs(genes=genes), self._codes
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
        if view.markers is None:
            return []
        own = dict(iter(view.markers.groupby("group")))
        listed = [group.name for group in self._groups if group.name in own]
        genes = [(cluster, row) for cluster in listed for row in own[cluster].itertuples()]
        name, title = self._name("marker-table"), f"Markers of {view.subject}"
        return [table] if (table := genes_table(name, title, genes, view.names)) else []
