"""The figures of one ranking."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sczoo.hashing import hash_file
from sczoo.ranking.findings import Finding, Friedman, Standing
from sczoo.report.page.charts import Chart, shorten
from sczoo.report.page.palette import COLOURS, GREY, INK

ROW_INCHES = 0.22
AXIS_INCHES = 3.2
LEADER, OTHER = COLOURS[5], COLOURS[0]


def _key(*shown: Finding) -> list[str]:
    return [hash_file(Path(__file__)), *(finding.model_dump_json() for finding in shown)]


def interval_chart(standings: Sequence[Standing], name: str = "ranking/mean-ranks") -> Chart:
    def draw(figure: Figure) -> None:
        ranks, chances = figure.subplots(1, 2, sharey=True, width_ratios=[3, 1])
        for row, standing in enumerate(standings):
            colour = LEADER if standing.place == 1 else OTHER
            if standing.interval:
                ranks.hlines(row, *standing.interval, color=colour, linewidth=2.5, alpha=0.4)
            ranks.plot(standing.mean_rank, row, "o", color=colour, markersize=4.5)
            if chance := standing.chance_first:
                label = "<1%" if chance < 0.01 else ">99%" if 0.99 < chance < 1 else f"{chance:.0%}"
                chances.bar_label(chances.barh(row, chance, 0.6, color=colour), [label], padding=3)
        ranks.set_yticks(range(len(standings)), [shorten(s.method) for s in standings])
        ranks.set(ylim=(len(standings) - 0.4, -0.6), xlim=(0.8, len(standings) + 0.2))
        ranks.set_xlabel("Mean rank (1 is best)")
        ranks.xaxis.set_major_locator(MaxNLocator(14, integer=True))
        ranks.grid(axis="y")
        ranks.set_axisbelow(True)
        chances.set(xlim=(0, 1.35), xticks=[], xlabel="Chance of first")
        chances.spines["bottom"].set_visible(False)
        chances.tick_params(left=False)

    return Chart(
        name,
        "Mean ranks, with 95% intervals",
        draw,
        (6.0, 0.7 + ROW_INCHES * len(standings)),
        key=_key(*standings),
    )


def critical_difference_chart(test: Friedman) -> Chart:
    """Demšar's diagram. Heights are in rows: the axis is at 0, with the bars and names below."""
    count = len(test.mean_ranks)
    on_left = math.ceil(count / 2)
    first_name = 1 + 0.45 * len(test.alike_groups)
    end = max(count, 1 + test.critical_difference)
    names = {method: shorten(method, 26) for method in test.mean_ranks}
    name_inches = 0.55 + 0.07 * max(map(len, names.values()))
    width = AXIS_INCHES + 2 * name_inches

    def draw(figure: Figure) -> None:
        axes = figure.add_axes((name_inches / width, 0, AXIS_INCHES / width, 1))
        margin = 0.04 * (end - 1)
        axes.set(xlim=(1 - margin, end + margin), ylim=(first_name + on_left - 0.5, -2.6))
        axes.set_axis_off()
        axes.hlines(0, 1, count, color=INK, linewidth=0.8)
        for tick in range(1, count + 1, math.ceil(count / 20)):
            axes.vlines(tick, -0.2, 0, color=INK, linewidth=0.8)
            axes.text(tick, -0.35, str(tick), ha="center", va="bottom")
        axes.plot([1, 1 + test.critical_difference], [-1.6] * 2, "|-", color=INK, linewidth=1)
        axes.text(1, -1.85, f"Critical difference {test.critical_difference:.2f}", va="bottom")
        for position, (method, rank) in enumerate(test.mean_ranks.items()):
            left = position < on_left
            height = first_name + (position if left else count - 1 - position)
            edge = 1 - margin if left else end + margin
            axes.plot([rank, rank, edge], [0, height, height], color=GREY, linewidth=0.9, zorder=1)
            axes.plot(rank, 0, "o", color=OTHER, markersize=3)
            name = names[method]
            label = f"{name}  {rank:.2f} " if left else f" {rank:.2f}  {name}"
            axes.text(edge, height, label, ha="right" if left else "left", va="center")
        for row, group in enumerate(test.alike_groups):
            span = [test.mean_ranks[group[0]] - margin / 5, test.mean_ranks[group[-1]] + margin / 5]
            axes.hlines(0.55 + 0.45 * row, *span, color=OTHER, linewidth=3)

    return Chart(
        "ranking/critical-difference",
        "Critical-difference diagram",
        draw,
        (width, ROW_INCHES * (first_name + on_left + 2.6)),
        "A bar joins methods that Nemenyi's test cannot tell apart at the 5% level. The metrics "
        "are first combined into one rank for each dataset.",
        key=_key(test),
        layout="none",
    )
