"""The figures of a meta-analysis."""

import math
from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sczoo.ranking.meta_findings import Contrast, MetaAnalysis
from sczoo.report.page.charts import Chart, shorten
from sczoo.report.page.palette import COLOURS, GREY, INK, colours_for
from sczoo_metrics.ranks import places

ROW_INCHES = 0.3
LARGEST_CIRCLE = 260  # Square points, which fills a row.


def bump_chart(analysis: MetaAnalysis, *, reported: bool) -> Chart:
    """Each benchmark's ranks, as reported or re-ranked, then a divider and the consensus."""
    columns = {
        f"{shorten(name, 16)}\n({'reported' if reported else 're-ranked'})": ranks
        for name, found in analysis.compared.items()
        if (ranks := found.reported_ranks if reported else found.ranks)
    }
    columns["consensus"] = {row.method: row.rank for row in analysis.consensus}
    colours = colours_for(analysis.methods)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        # Tied methods stand side by side at one height, so that none hides another.
        spots: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for position, ranks in enumerate(columns.values()):
            for method in analysis.methods:
                tied = [m for m, rank in ranks.items() if rank == ranks.get(method)] or [method]
                shift = min(0.1, 0.5 / len(tied)) * (tied.index(method) - (len(tied) - 1) / 2)
                spots[method].append((position + shift, ranks.get(method, math.nan)))
        for method, points in spots.items():
            style = {"markersize": 8, "markeredgecolor": "white", "linewidth": 2}
            axes.plot(*zip(*points, strict=True), "o-", color=colours[method], **style)
        for row, standing in enumerate(analysis.consensus, start=1):
            label = shorten(standing.method, 24)
            if standing.rank != standing.place:
                label = f"= {label}"
            colour = colours[standing.method]
            axes.text(len(columns) - 0.7, row, label, va="center", color=colour, weight="bold")
        axes.axvline(len(columns) - 1.5, color=GREY, linestyle="--", linewidth=1, zorder=0)
        axes.set_xticks(range(len(columns)), list(columns))
        axes.set(xlim=(-0.3, len(columns) - 0.72), ylim=(len(analysis.methods) + 0.4, 0.6))
        axes.yaxis.set_major_locator(MaxNLocator(20, integer=True))
        axes.set_ylabel("Rank (1 is best)")

    return Chart(
        f"meta/bump-{'reported' if reported else 're-ranked'}",
        f"{'Reported ranks' if reported else 'Ranks by one rule'}, and the consensus",
        draw,
        (max(5.0, 1.5 + len(columns)), 1.2 + ROW_INCHES * len(analysis.methods)),
    )


def funky_heat_map(analysis: MetaAnalysis, name: str) -> Chart:
    """A circle's area is 1 for a method that is always first, and 0 for one that is always last."""
    found = analysis.benchmarks[name]
    metrics = [metric for metric in analysis.metrics if metric in found.metric_ranks]
    methods = list(found.standings)
    ranks = np.array([[found.metric_ranks[k].get(m, np.nan) for k in metrics] for m in methods])
    sizes = (len(methods) - ranks) / (len(methods) - 1)
    overall = np.nanmean(sizes, axis=1)
    order = np.argsort(places(-overall), kind="stable")
    group_colours = dict(zip(analysis.groups, COLOURS, strict=False))
    group_of = {metric: group for group, names in analysis.groups.items() for metric in names}

    def draw(figure: Figure) -> None:
        bars, grid = figure.subplots(1, 2, sharey=True, width_ratios=[1.8, len(metrics)])
        rows = np.arange(len(methods))
        bars.bar_label(bars.barh(rows, overall[order], 0.6, color=GREY), fmt="%.2f", padding=2)
        bars.set(xlim=(0, 1.45), xticks=[0.5], xticklabels=["mean"])
        numbered = zip(places(-overall, "min")[order], order, strict=True)
        bars.set_yticks(rows, [f"{shorten(methods[i], 22)}  {place:.0f}" for place, i in numbered])
        for column, metric in enumerate(metrics):
            colour = group_colours.get(group_of.get(metric, ""), INK if group_of else COLOURS[0])
            present = ~np.isnan(sizes[order, column])
            spots = np.full(present.sum(), column), rows[present]
            grid.scatter(*spots, LARGEST_CIRCLE, facecolors="none", edgecolors="#DDE1E5", lw=0.6)
            grid.scatter(*spots, LARGEST_CIRCLE * sizes[order, column][present], color=colour, lw=0)
        labels = [f"{shorten(k, 9)}\n{shorten(group_of.get(k, ''), 9)}".strip() for k in metrics]
        grid.set_xticks(range(len(metrics)), labels)
        grid.set(xlim=(-0.5, len(metrics) - 0.5), ylim=(len(methods) - 0.5, -0.5))
        for axes in (bars, grid):
            axes.spines[:].set_visible(False)
            axes.tick_params(length=0, labeltop=True, labelbottom=False)

    size = (1.9 + 0.5 * max(3, len(metrics)), 0.5 + ROW_INCHES * len(methods))
    return Chart(f"meta/heat-map-{name}", name, draw, size)


def contrast_chart(title: str, contrast: Contrast) -> Chart:
    sides = contrast.mean_ranks
    first = next(iter(sides.values()))
    methods = sorted(set().union(*sides.values()), key=lambda m: (first.get(m, math.inf), m))

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for position, (name, ranks) in enumerate(sides.items()):
            shift = 0.4 * (position - (len(sides) - 1) / 2) / len(sides)
            values = [ranks.get(method, math.nan) for method in methods]
            label = f"{shorten(name, 16)}: {shorten(contrast.datasets[name], 24)}"
            axes.plot(values, np.arange(len(methods)) + shift, "osD^v"[position % 5], label=label)
        axes.set_yticks(range(len(methods)), map(shorten, methods))
        axes.set(ylim=(len(methods) - 0.5, -0.5), xlim=(0.8, len(methods) + 0.2))
        axes.set_xlabel("Mean rank over the metrics (1 is best)")
        axes.xaxis.set_major_locator(MaxNLocator(14, integer=True))
        axes.grid(axis="y")
        figure.legend(loc="outside upper center", ncols=2)

    size = (5.0, 1.0 + ROW_INCHES * len(methods))
    return Chart(f"meta/shared-{title}", f"The same data: {title}", draw, size)
