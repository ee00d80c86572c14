"""What stands behind a consensus: its names, its stability, and its methods for a paper."""

from sczoo.clusters.advice import Recommendation, corrections_of, is_consensus
from sczoo.clusters.maps import sampled_cells
from sczoo.report.advice_tables import cluster_table, evidence_table, names_of, tree_table
from sczoo.report.data import ReportData
from sczoo.report.figures import maps
from sczoo.report.page.blocks import Attachment, Block, Details, Heading, Note, Section, Switch
from sczoo.report.page.charts import Chart
from sczoo.report.page.tables import Table
from sczoo.report.views import ClusterView

ORDER = 30
MARKERS_SHOWN = 4


def section(data: ReportData) -> Section | None:
    options = {}
    for name, runs in data.first_runs.items():
        if run := max(filter(is_consensus, runs), key=corrections_of, default=None):
            view = next((view for view in data.views.get(name, []) if view.run is run), None)
            is_summarised = data.is_advised(name) and view is data.views[name][0]
            options[name] = _one_dataset(Recommendation(run), view, is_summarised=is_summarised)
    return Section("Recommendation", [Switch("Dataset", options)]) if options else None


def _one_dataset(
    found: Recommendation, view: ClusterView | None, *, is_summarised: bool
) -> list[Block]:
    blocks: list[Block] = []
    if not is_summarised:
        blocks += [" ".join(found.sentences()), *map(Note, found.warnings())]
    names, methods = names_of(found), found.methods()
    return [
        *blocks,
        tree_table(found, MARKERS_SHOWN),
        *names[:1],
        *(Details(table.title, [table]) for table in names[1:]),
        cluster_table(found),
        Details("The single methods", [evidence_table(found)]),
        Heading("For your paper's methods"),
        methods,
        Attachment(Table(f"{found.run.dataset.name}-methods", "Methods", ["Methods"], [[methods]])),
        *(_confidence_map(found, view) if view else []),
    ]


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
