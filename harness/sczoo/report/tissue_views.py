"""One clustering on the tissue, before and after its reassignment, with the markers that gained."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.figure import FigureBase

from sczoo.clusters.sweep.criteria import MARKERS
from sczoo.clusters.sweep.expression import Expression
from sczoo.clusters.sweep.measuring import FIXED_MARKERS
from sczoo.report.figures import tissue
from sczoo.report.page.blocks import Block, Note
from sczoo.report.page.charts import Chart
from sczoo.results.runs import Run
from sczoo_metrics.coherence import LEAST_GAIN, Markers, marker_gains

MOST_GAINS = 30


@dataclass(frozen=True, eq=False)
class TissueView:
    title: str
    before: Run
    after: Run | None
    labelling: str
    expression: Expression

    def blocks(self) -> list[Block]:
        maps = [self._map()] if self.before.dataset.record.has_spatial else []
        return [*maps, *([self._dots()] if self.after else [])]

    @cached_property
    def _runs(self) -> list[Run]:
        return [self.before, *([self.after] if self.after else [])]

    @cached_property
    def _labels(self) -> list[pd.Series]:
        return [run.labels()[self.labelling] for run in self._runs]

    @cached_property
    def _markers(self) -> Markers:
        """The largest cluster's first."""
        found = (
            self.after.info()[FIXED_MARKERS][self.labelling]
            if self.after
            else self.expression.markers(self._labels[0], MARKERS)
        )
        return {name: found[name] for name in self._labels[0].value_counts().index if name in found}

    @cached_property
    def _gene_names(self) -> list[str]:
        genes = self.before.dataset.genes().itertuples(index=False)
        return [name or code or f"gene {i}" for i, (name, code) in enumerate(genes, start=1)]

    def _name(self, kind: str) -> str:
        return f"{self.before.dataset.name}/tissue/{self.title}/{kind}"

    @property
    def _key(self) -> list[str]:
        return [self.labelling, *(run.run_id for run in self._runs)]

    def _map(self) -> Chart:
        points, clusters = self.before.dataset.spatial(), self._labels[0].value_counts().index
        assert points is not None
        titles = ["Before reassignment", "After reassignment"] if self.after else [""]

        def draw(figure: FigureBase) -> None:
            codes = [clusters.get_indexer(labels) for labels in self._labels]
            sizes = np.array([np.bincount(one, minlength=len(clusters)) for one in codes]).T
            legend = [
                f"{name} ({' → '.join(f'{size:,}' for size in own)})  "
                + ", ".join(self._gene_names[gene] for gene in self._markers.get(name, []))
                for name, own in zip(clusters, sizes, strict=True)
            ]
            tissue.draw_tissue(figure, points, dict(zip(titles, codes, strict=True)), legend)

        caption = "The legend gives each cluster's number of cells and its markers."
        if len(clusters) > tissue.MOST_LEGEND_LINES:
            caption += f" It lists the {tissue.MOST_LEGEND_LINES} largest of {len(clusters):,}."
        size = tissue.tissue_size(points, len(titles), len(clusters))
        title = f"{self.title} on the tissue"
        return Chart(
            self._name("map"), title, draw, size, caption, self._key, "none", photographic=True
        )

    def _dots(self) -> Block:
        if not self._markers:
            return Note("A single cluster has no markers, so no cell was moved.")
        before, after = self._labels
        dots = marker_gains(self.expression.log, before, after, self._markers, most=MOST_GAINS)
        if dots.empty:
            return Note(f"No marker's mean in its cluster rose by more than {LEAST_GAIN:.0%}.")
        dots["gene"] = [self._gene_names[column] for column in dots["column"]]
        return Chart(
            self._name("marker-gains"),
            f"Markers that gained from reassigning {self.title}",
            lambda figure: tissue.draw_dots(figure, dots),
            tissue.dots_size(dots),
            f"A dark ring marks a cluster's marker whose mean log expression rose by more than "
            f"{LEAST_GAIN:.0%}; at most the {MOST_GAINS} largest gains are drawn.",
            self._key,
            "none",
        )
