"""Why the consensus can be trusted: its names, its stability, and where the methods disagree."""

from dataclasses import replace

from sczoo.clusters.advice import Recommendation
from sczoo.clusters.maps import sampled_cells
from sczoo.report.advice_tables import cluster_table, evidence_table, name_table
from sczoo.report.data import ReportData
from sczoo.report.figures import consensus, maps
from sczoo.report.page.blocks import Attachment, Block, Note, Section, Switch
from sczoo.report.page.charts import Chart
from sczoo.report.page.tables import Cell, Table
from sczoo.report.views import ClusterView, is_consensus
from sczoo.results.cache import output_key

ORDER = 30


def section(data: ReportData) -> Section | None:
    options = {}
    for name, runs in data.first_runs.items():
        for run in filter(is_consensus, runs):
            views = data.views.get(name, [])
            view = next((view for view in views if view.run is run), None)
            is_summarised = view is not None and view is views[0] and not data.is_compared(name)
            options[name] = _one_dataset(Recommendation(run), view, is_summarised=is_summarised)
    return Section("Recommendation", [Switch("Dataset", options)]) if options else None


def _one_dataset(
    found: Recommendation, view: ClusterView | None, *, is_summarised: bool
) -> list[Block]:
    blocks: list[Block] = [" ".join(found.sentences())]
    if not is_summarised:
        blocks += map(Note, found.warnings())
    tables = [table for table in (name_table(found), cluster_table(found)) if table]
    if view is None:
        return [*blocks, *tables, evidence_table(found)]
    blocks += [_with_colours(table, view) for table in tables]
    return [*blocks, _splits(found, view), evidence_table(found), *_confidence_map(found, view)]


def _with_colours(table: Table, view: ClusterView) -> Table:
    rows = [
        [Cell(group.tag, colour=group.colour), *row[1:]]
        for group, row in zip(view.numbered, table.rows, strict=True)
    ]
    return replace(table, rows=rows)


def _confidence_map(found: Recommendation, view: ClusterView) -> list[Block]:
    if (basis := view.basis) is None or view.confidence is None:
        return []
    confidence = view.confidence[sampled_cells(len(view.confidence))]
    chart = Chart(
        f"{view.folder}/umap-confidence",
        "UMAP by confidence",
        lambda figure: maps.draw_confidence(
            figure, view.maps.points(basis.source, "UMAP"), confidence
        ),
        maps.CONFIDENCE_SIZE,
        found.confidence_meaning,
        layout="none",
    )
    return [Attachment(chart)]


def _splits(found: Recommendation, view: ClusterView) -> Chart:
    groups = view.numbered
    return Chart(
        f"{view.folder}/splits",
        "How the clusters split as their number grows",
        lambda figure: consensus.draw_splits(figure, found.assessment, groups),
        consensus.SPLITS_SIZE,
        "Each column is the clustering with that many clusters, and the frame marks the "
        "recommended one. A grey block holds several recommended clusters, and a taller block has "
        "more cells. The dots say how clearly each column's two closest clusters are separated. "
        "Splits are made as long as that stays above the dashed line; one that could be noise is "
        f"drawn at {consensus.FLOOR}.",
        [output_key(view.run), [group.colour for group in groups]],
        "none",
    )
