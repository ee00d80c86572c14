"""How a consensus's clusters split as their number grows."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import FigureBase

from sczoo.clusters.assessment import Assessment
from sczoo.report.figures.layout import Group, place_axes
from sczoo.report.page.charts import plain_log_ticks
from sczoo.report.page.palette import COLOURS, GREY, INK
from sczoo_metrics.combination import Hierarchy, Merge, merge_levels

SPLITS_SIZE = (10.2, 5.4)
FURTHER_SPLITS = 6
FLOOR = 0.1


def draw_splits(figure: FigureBase, assessment: Assessment, groups: Sequence[Group]) -> None:
    """`groups` are the consensus's clusters, in the order of their numbers."""
    tree, chosen = assessment.tree, len(assessment.clusters)
    merges = [Merge(*merge) for merge in tree.merges]
    most = min(len(tree.sizes), max(chosen + FURTHER_SPLITS, *assessment.alternatives, 0))
    cuts = [Hierarchy(np.arange(len(tree.sizes)), merges).cut(k) for k in range(1, most + 1)]
    # Sorted by every level in turn, each cluster's parts stand together.
    order = np.lexsort(cuts[::-1])
    sizes, final = np.array(tree.sizes)[order], np.array(tree.clusters)[order]
    # A leaf's height grows with the root of its size, so that a rare one can be seen.
    leaf = cuts[-1][order]
    heights = sizes / np.sqrt(np.bincount(leaf, sizes))[leaf]
    edges = np.append(0, np.cumsum(heights)) / heights.sum()

    blocks = place_axes(figure, 0.7, 0.1, SPLITS_SIZE[0] - 0.9, 3.5)
    for k, cut in enumerate(cuts, start=1):
        starts = np.flatnonzero(np.diff(cut[order], prepend=-1))
        for start, end in zip(starts, [*starts[1:], len(order)], strict=True):
            inside, height = np.unique(final[start:end]), edges[end] - edges[start]
            colour = groups[inside[0]].colour if len(inside) == 1 else GREY
            blocks.bar(k, height, 0.86, edges[start], color=colour, edgecolor="white", lw=0.8)
            if k == chosen and height > 0.03:
                box = {"boxstyle": "round,pad=0.13", "fc": "#FFFFFFD0", "lw": 0}
                middle, tag = edges[start] + height / 2, groups[inside[0]].tag
                blocks.text(k, middle, tag, size=7, ha="center", va="center", bbox=box)
    blocks.bar(chosen, 1, 0.96, fill=False, edgecolor=INK, lw=1.2, clip_on=False)
    blocks.set(xlim=(0.4, most + 0.6), ylim=(1, 0))
    blocks.set_axis_off()

    line = place_axes(figure, 0.7, 3.75, SPLITS_SIZE[0] - 0.9, 1.15)
    numbers, levels = np.arange(2, most + 1), np.maximum(merge_levels(merges)[: most - 1], FLOOR)
    line.plot(numbers, levels, color=GREY, zorder=0)
    line.scatter(numbers, levels, 22, np.where(numbers <= chosen, COLOURS[0], GREY))
    line.axhline(assessment.threshold, color=INK, linewidth=0.6, linestyle="--")
    line.set(xlim=blocks.get_xlim(), xlabel="Number of clusters", ylabel="Separation", yscale="log")
    line.set_ylim(0.8 * levels.min(initial=1), 1.5 * levels.max(initial=assessment.threshold))
    line.set_xticks(range(1, most + 1, 1 + most // 40))
    plain_log_ticks(line.yaxis)
