"""The ranking over all datasets, with its uncertainty."""

from sczoo.report.data import ReportData
from sczoo.report.page.blocks import Details, Note, Section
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
    # The report's summary may show the chart already.
    summary, *details, _ = ranking_sections(ranking, with_chart=not data.leads_with_ranking)
    folded = [Details(detail.title, detail.blocks) for detail in details]
    return Section(TITLE, [*summary.blocks, failure_sentence(ranking), *ranking.notes, *folded])
