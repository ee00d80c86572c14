"""The scCluBench paper's figures, as files: for each method, and for all methods side by side."""

from dataclasses import replace

from sczoo.report.data import ReportData
from sczoo.report.page.blocks import Attachment, Block, Section
from sczoo.report.page.charts import grid
from sczoo.report.paper.run_figures import KINDS, RunFigures

ORDER = 45


def section(data: ReportData) -> Section | None:
    if not data.saves_files:
        return None
    blocks: list[Block] = []
    for name, views in data.views.items():
        is_featured = data.selections[name].is_featured
        drawn = [RunFigures(view) for view in views if view is views[0] or is_featured(view.run)]
        for figures in drawn:
            blocks += map(Attachment, figures.charts.values())
            blocks += map(Attachment, figures.marker_table())
        if len(drawn) > 1:
            blocks += _grids(name, drawn)
    return Section("The paper's figures", blocks)


def _grids(dataset: str, drawn: list[RunFigures]) -> list[Block]:
    """All methods at once is where a collapsed embedding shows."""
    blocks: list[Block] = []
    for kind, (title, _) in KINDS.items():
        charts = [
            replace(one.charts[kind], title=one.view.title) for one in drawn if kind in one.charts
        ]
        if charts:
            blocks.append(Attachment(grid(f"{dataset}/all-methods/{kind}", title, charts)))
    return blocks
