"""The figures that go into a paper, for each dataset's leading clustering."""

from sczoo.report.data import ReportData
from sczoo.report.manuscript import Manuscript
from sczoo.report.page.blocks import Attachment, Block, Details, Row, Section, Switch

ORDER = 27
SAVING = (
    "sczoo report --save pdf,png,csv writes these as files, with the same for every other "
    "clustering."
)
OF_THE_PAPER = (
    " It adds the figures of the scCluBench paper: t-SNE maps, marker tracks, marker overlap, "
    "Sankey diagrams, and cosine histograms and heat maps."
)


def section(data: ReportData) -> Section | None:
    options = {name: _one_dataset(data, name) for name in data.views}
    saving = SAVING if data.is_advice else SAVING + OF_THE_PAPER
    return Section("Figures", [Switch("Dataset", options), saving]) if options else None


def _one_dataset(data: ReportData, name: str) -> list[Block]:
    leading, *others = data.views[name]
    files = Manuscript(leading, is_leading=True)
    # The summary shows the tissue or else the map, unless it compares methods or has a tree.
    is_shown = not (data.is_compared(name) or data.is_advised(name))
    maps = [*files.tissue(), *files.umap()][int(is_shown) :]
    compositions = files.compositions()
    blocks: list[Block] = [
        *files.dot_plot(),
        Row([*maps, *(chart for chart, _ in compositions)], 500),
        *(Details("The marker table", [table]) for table in files.marker_table()),
        *(Attachment(table) for _, table in compositions),
    ]
    if data.saves_files:
        for view in others:
            files = Manuscript(view, is_leading=False)
            blocks += map(Attachment, [*files.umap(), *files.tissue(), *files.dot_plot()])
            blocks += map(Attachment, files.marker_table())
            for chart, table in files.compositions():
                blocks += [Attachment(chart), Attachment(table)]
    return blocks
