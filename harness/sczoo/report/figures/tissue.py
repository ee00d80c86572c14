"""Clusters on the tissue, and the markers that gain from a reassignment."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.colors import hsv_to_rgb, to_hex, to_rgba_array
from matplotlib.figure import FigureBase

from sczoo.report.figures.layout import LEGEND_ROW_INCHES, canvas, place_axes, text_inches
from sczoo.report.page.charts import shorten
from sczoo.report.page.palette import COLOURS, GREY, INK

PAGE_INCHES, ONE_MAP_INCHES = 10.2, 6.4
TALLEST_MAP = 5.0
LEGEND_COLUMNS, MOST_LEGEND_LINES = 2, 60
DOT_COLUMN, DOT_ROW, LARGEST_DOT = 0.2, 0.17, 95


def cluster_colours(count: int) -> list[str]:
    """The palette, and beyond it hues a golden angle apart, so that no colour repeats."""
    steps = np.arange(max(0, count - len(COLOURS)))[:, None] * (0.618034, 0.414214, 0.732051) % 1
    further = hsv_to_rgb((0, 0.35, 0.55) + steps * (1, 0.6, 0.4))
    return [*COLOURS[:count], *map(to_hex, further)]


def _page_inches(n_maps: int) -> float:
    return PAGE_INCHES if n_maps > 1 else ONE_MAP_INCHES


def _map_inches(points: np.ndarray, n_maps: int) -> tuple[float, float]:
    across, down = np.ptp(points, axis=0)
    shape = float(np.clip(down / (across or 1), 0.2, 5))
    width = min(_page_inches(n_maps) / n_maps - 0.6, TALLEST_MAP / shape)
    return width, width * shape


def tissue_size(points: np.ndarray, n_maps: int, n_clusters: int) -> tuple[float, float]:
    rows = math.ceil(min(n_clusters, MOST_LEGEND_LINES) / LEGEND_COLUMNS)
    return _page_inches(n_maps), _map_inches(points, n_maps)[1] + 0.75 + rows * LEGEND_ROW_INCHES


def draw_tissue(
    figure: FigureBase,
    points: np.ndarray,
    maps: Mapping[str, np.ndarray],
    legend: Sequence[str],
    colours: Sequence[str] = (),
) -> None:
    """`maps` holds, by title, each cell's place in `legend`. As in an image, y runs down."""
    palette = to_rgba_array(colours or cluster_colours(len(legend)))
    width, height = _map_inches(points, len(maps))
    area = np.clip(0.5 * 72**2 * width * height / len(points), 0.2, 25)
    span, legend_span = (_page_inches(len(maps)) / n for n in (len(maps), LEGEND_COLUMNS))
    for place, (title, codes) in enumerate(maps.items()):
        axes = place_axes(figure, span * place + (span - width + 0.4) / 2, 0.28, width, height)
        axes.scatter(*points.T, area, palette[codes], linewidths=0, rasterized=True)
        axes.margins(0.015)
        axes.set_aspect("equal", adjustable="datalim")
        axes.invert_yaxis()
        axes.set_title(title)
        axes.tick_params(labelsize=6.5)

    page, lines = canvas(figure), legend[:MOST_LEGEND_LINES]
    column, row = np.divmod(np.arange(len(lines)), math.ceil(len(lines) / LEGEND_COLUMNS))
    xs, ys = 0.55 + column * (legend_span - 0.2), height + 0.7 + row * LEGEND_ROW_INCHES
    page.scatter(xs, ys, 34, palette[: len(lines)], linewidths=0)
    for x, y, line in zip(xs, ys, lines, strict=True):
        page.text(x + 0.1, y, shorten(line, int(15 * legend_span)), size=7.5, va="center")


def _dot_box(dots: pd.DataFrame) -> tuple[float, float, float]:
    left = text_inches([shorten(name, 20) for name in dots["gene"]], 7) + 0.25
    width = max(2 * DOT_COLUMN * dots["cluster"].nunique(), 1)
    return left, width, max(DOT_ROW * dots["column"].nunique(), 1)


def dots_size(dots: pd.DataFrame) -> tuple[float, float]:
    left, width, height = _dot_box(dots)
    return left + width + 1.7, max(height + 0.95, 2.9)


def draw_dots(figure: FigureBase, dots: pd.DataFrame) -> None:
    """`dots` come from `marker_gains`, with each column's `gene` name added."""
    left, width, height = _dot_box(dots)
    axes = place_axes(figure, left, 0.45, width, height)
    pair, clusters = pd.factorize(dots["cluster"])
    row, _ = pd.factorize(dots["column"])
    genes = [shorten(name, 20) for name in dots.drop_duplicates("column")["gene"]]
    for start in range(0, 2 * len(clusters), 4):
        axes.axvspan(start - 0.5, start + 1.5, color="#F1F3F5", linewidth=0, zorder=0)
    drawn = axes.scatter(
        2 * pair + (dots["stage"] == "after"),
        row,
        LARGEST_DOT * dots["share"],
        dots["level"].fillna(0),
        cmap="YlOrRd",
        vmin=dots["level"].min(),
        edgecolors=np.where(dots["gained"], INK, GREY),
        linewidths=np.where(dots["gained"], 0.9, 0.2),
    )
    axes.set(xlim=(-0.5, 2 * len(clusters) - 0.5), ylim=(len(genes) - 0.4, -0.6))
    axes.set_yticks(range(len(genes)), genes, size=7)
    axes.set_xticks(range(2 * len(clusters)), ["before", "after"] * len(clusters), rotation=90)
    axes.tick_params(length=0, labelsize=7)
    names = axes.secondary_xaxis("top", xlabel="Cluster")
    names.set_xticks(2 * np.arange(len(clusters)) + 0.5, [shorten(name, 6) for name in clusters])
    names.tick_params(length=0, labelsize=7)

    scale = place_axes(figure, left + width + 0.25, 0.45, 0.1, 1.2)
    figure.colorbar(drawn, scale, label="Mean where expressed")
    page, x = canvas(figure), left + width + 0.3
    page.text(x - 0.08, 1.95, "Cells expressing")
    for y, share in zip((2.15, 2.35, 2.55), (0.25, 0.5, 1), strict=True):
        page.scatter(x, y, LARGEST_DOT * share, GREY, linewidths=0)
        page.text(x + 0.14, y, f"{share:.0%}", va="center")
