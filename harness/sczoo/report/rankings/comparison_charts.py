"""The figure of a comparison: every method's mean rank, and one method's lead over each."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from sczoo.ranking.comparison_findings import Entrant, MethodComparison
from sczoo.report.page.charts import Chart, shorten
from sczoo.report.page.palette import COLOURS, INK

ROW_INCHES = 0.24
OWN, RIVAL = COLOURS[6], "#6B757E"
VERDICT_COLOURS = {"beats": COLOURS[0], "cannot be told from": RIVAL, "loses to": COLOURS[5]}


def marked_name(entrant: Entrant) -> str:
    return f"{entrant.method}*" if entrant.outdated else entrant.method


def comparison_chart(comparison: MethodComparison) -> Chart:
    standings, own = comparison.standings, shorten(comparison.method, 24)
    tests = {test.rival: test for test in comparison.tests}

    def draw(figure: Figure) -> None:
        ranks, leads = figure.subplots(1, 2, sharey=True)
        for row, entrant in enumerate(standings):
            colour = OWN if entrant.method == comparison.method else RIVAL
            if entrant.mean_rank_interval:
                ranks.hlines(row, *entrant.mean_rank_interval, color=colour, lw=2.5, alpha=0.4)
            face = colour if entrant.given_k else "white"
            ranks.plot(entrant.mean_rank, row, "o", color=colour, mfc=face, markersize=5)
            if test := tests.get(entrant.method):
                colour = VERDICT_COLOURS[test.verdict]
                if test.interval:
                    ends = (100 * end for end in test.interval)
                    leads.hlines(row, *ends, color=colour, lw=2.5, alpha=0.5)
                leads.plot(100 * test.lead, row, "D", color=colour, markersize=3.5)
        ranks.set_yticks(range(len(standings)), [shorten(marked_name(e)) for e in standings])
        for label, entrant in zip(ranks.get_yticklabels(), standings, strict=True):
            if entrant.method == comparison.method:
                label.set(color=OWN, fontweight="bold")
        ranks.set(ylim=(len(standings) - 0.4, -0.6), xlim=(0.7, len(standings) + 0.3))
        ranks.set_xlabel("Mean rank by ARI (1 is best)")
        ranks.xaxis.set_major_locator(MaxNLocator(10, integer=True))
        leads.axvline(0, color=INK, linewidth=0.7, zorder=1)
        leads.set_xlabel(f"Lead of {own}, in ARI points")
        leads.tick_params(left=False)
        leads.spines["left"].set_visible(False)
        above = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0, "fontsize": 7}
        above |= {"ncols": 3, "handletextpad": 0.1, "columnspacing": 0.6}
        fills = {"given the number of types": RIVAL, "finds it": "white"}
        ranks.legend([_marker("o", RIVAL, face) for face in fills.values()], list(fills), **above)
        keys = [_marker("D", colour, colour) for colour in VERDICT_COLOURS.values()]
        leads.legend(keys, list(VERDICT_COLOURS), **above)
        for axes in (ranks, leads):
            axes.grid(axis="y")
            axes.set_axisbelow(True)

    return Chart(
        "comparison/figure",
        f"{comparison.method} on the suite {comparison.suite}",
        draw,
        (7.0, 0.9 + ROW_INCHES * len(standings)),
        "Left: mean ranks, with 95% intervals from resampling the studies. Right: how far "
        f"{comparison.method} is ahead of each rival, with 95% intervals that are corrected for "
        "the number of rivals. Two methods are told apart where the interval misses zero.",
    )


def _marker(shape: str, edge: str, face: str) -> Line2D:
    return Line2D([], [], marker=shape, linestyle="", color=edge, mfc=face, markersize=4)
