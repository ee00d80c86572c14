"""One clustering on the tissue, before and after its reassignment, with the markers that gained."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sczoo.clusters.sweep.measuring import FIXED_MARKERS, Measurer
from sczoo.report.figures import clusters
from sczoo.report.figures.layout import Group
from sczoo.report.figures.tissue import tissue_chart
from sczoo.report.groups import codes_in, groups_in
from sczoo.report.page.blocks import Attachment, Block, Note
from sczoo.report.page.charts import Chart
from sczoo.results.runs import Run
from sczoo_metrics.coherence import LEAST_GAIN, Markers, marker_gains

MOST_GAINS = 30


@dataclass(frozen=True, eq=False)
class Reassigned:
    title: str
    before: Run
    after: Run
    labelling: str
    measurer: Measurer

    def blocks(self) -> list[Block]:
        """The explorer shows the cells that moved, so their map is only a file."""
        points = self.before.dataset.spatial()
        return [self._dots(), *([] if points is None else [Attachment(self._map(points))])]

    @cached_property
    def _labels(self) -> list[pd.Series]:
        return [run.labels()[self.labelling] for run in (self.before, self.after)]

    @cached_property
    def _markers(self) -> Markers:
        """The largest cluster's first."""
        found = self.after.info()[FIXED_MARKERS][self.labelling]
        return {name: found[name] for name in self._labels[0].value_counts().index if name in found}

    def _name(self, kind: str) -> str:
        return f"{self.before.dataset.name}/tissue/{self.title}/{kind}"

    @property
    def _key(self) -> list[str]:
        return [self.labelling, self.before.run_id, self.after.run_id]

    def _map(self, points: np.ndarray) -> Chart:
        groups = sorted(groups_in(self._labels[0]), key=lambda group: -group.size)
        before, after = (codes_in(labels, groups) for labels in self._labels)
        maps = {"Before reassignment": before, "After reassignment": after}
        names = self.measurer.expression.gene_names
        genes = {cluster: names[columns] for cluster, columns in self._markers.items()}
        title = f"{self.title} on the tissue"
        return tissue_chart(self._name("map"), title, points, maps, groups, genes, self._key)

    def _dots(self) -> Block:
        if not self._markers:
            return Note("A single cluster has no markers, so no cell was moved.")
        before, after = self._labels
        dots = marker_gains(self.measurer.logs, before, after, self._markers, most=MOST_GAINS)
        if dots.empty:
            return Note(f"No marker's mean in its cluster rose by more than {LEAST_GAIN:.0%}.")
        colours = {group.name: group.colour for group in groups_in(before)}
        stages = pd.MultiIndex.from_product([dots["cluster"].unique(), ["before", "after"]])
        rows = [Group(name, 0, colours[name], "", f"{name} {stage}") for name, stage in stages]
        columns = dots["column"].unique()
        genes = self.measurer.expression.gene_names[columns].tolist()
        table = dots.pivot_table(["level", "share", "gained"], ["cluster", "stage"], "column")
        levels, shares, gained = (
            table[name].reindex(index=stages, columns=columns).fillna(0).to_numpy(dtype=float)
            for name in ("level", "share", "gained")
        )
        return Chart(
            self._name("marker-gains"),
            f"Markers that gained from reassigning {self.title}",
            lambda figure: clusters.draw_dot_plot(figure, levels, shares, rows, genes, gained > 0),
            clusters.dot_plot_size(rows, genes),
            f"A dark ring marks a cluster's marker whose mean log expression rose by more than "
            f"{LEAST_GAIN:.0%}; at most the {MOST_GAINS} largest gains are drawn.",
            self._key,
            "none",
        )
