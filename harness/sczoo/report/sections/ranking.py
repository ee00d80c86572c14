"""The ranking over all datasets, with its uncertainty."""

from sczoo.ranking.findings import Ranking
from sczoo.report.data import ReportData
from sczoo.report.page.blocks import Details, Note, Row, Section
from sczoo.report.page.charts import Chart
from sczoo.report.rankings.rank_charts import interval_chart
from sczoo.report.rankings.rank_page import failure_sentence, ranking_sections

ORDER = 20
ORDER_WITHOUT_COMPARISON = 56
TITLE = "Ranking"


def section(data: ReportData) -> Section | None:
    scored = data.scores[data.scores["acc"].notna()]
    if len(scored[["method", "variant"]].drop_duplicates()) < 2 or scored["dataset"].nunique() < 2:
        return None
    if isinstance(ranking := data.ranking, str):
        return Section(TITLE, [Note(f"There is no ranking. {ranking}")])
    summary, *details, _ = ranking_sections(ranking)
    folded = [Details(detail.title, detail.blocks) for detail in details]
    blocks = list(summary.blocks)
    if data.leads_with_ranking:
        blocks = [_without_intervals(b, ranking) if isinstance(b, Row) else b for b in blocks]
    return Section(TITLE, [*blocks, failure_sentence(ranking), *ranking.notes, *folded])


def _without_intervals(row: Row, ranking: Ranking) -> Row:
    """The summary shows that chart."""
    name = interval_chart(ranking.standings).name
    return Row([one for one in row.blocks if not (isinstance(one, Chart) and one.name == name)])
