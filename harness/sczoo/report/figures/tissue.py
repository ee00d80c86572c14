"""Clusters on the tissue."""

import functools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.figure import FigureBase

from sczoo.report.figures.layout import LEGEND_ROW_INCHES, Group, canvas, place_axes
from sczoo.report.page.charts import Chart, shorten
from sczoo.report.page.palette import GREY

PAGE_INCHES, ONE_MAP_INCHES = 10.2, 6.4
TALLEST_MAP = 5.0
LEGEND_COLUMNS, MOST_LEGEND_LINES = 2, 60


def _page_inches(n_maps: int) -> float:
    return PAGE_INCHES if n_maps > 1 else ONE_MAP_INCHES


def _map_inches(points: np.ndarray, n_maps: int) -> tuple[float, float]:
    across, down = np.ptp(points, axis=0)
    shape = float(np.clip(down / (across or 1), 0.2, 5))
    width = min(_page_inches(n_maps) / n_maps - 0.6, TALLEST_MAP / shape)
    return width, width * shape


def tissue_chart(
    name: str,
    title: str,
    points: np.ndarray,
    maps: Mapping[str, np.ndarray],
    groups: Sequence[Group],
    genes: Mapping[Hashable, Iterable[str]],
    key: object,
) -> Chart:
    """`maps` holds, by title, each cell's place in `groups`, and `genes` each group's markers."""
    points = points[:, :2]
    sizes = np.array([np.bincount(codes + 1, minlength=len(groups) + 1) for codes in maps.values()])
    legend = [
        f"{group.label} ({' → '.join(f'{size:,}' for size in own)})  "
        + ", ".join(genes.get(group.name, []))
        for group, own in zip(groups[:MOST_LEGEND_LINES], sizes.T[1:], strict=False)
    ]
    caption = "The legend gives each cluster's number of cells and its markers."
    if len(legend) < len(groups):
        caption += f" It lists the {len(legend)} largest of {len(groups):,}."
    rows = math.ceil(len(legend) / LEGEND_COLUMNS)
    height = _map_inches(points, len(maps))[1] + 0.75 + rows * LEGEND_ROW_INCHES
    palette = to_rgba_array([*(group.colour for group in groups), GREY])
    draw = functools.partial(_draw, points=points, maps=maps, lines=legend, palette=palette)
    size = _page_inches(len(maps)), height
    return Chart(name, title, draw, size, caption, [key, legend], "none", photographic=True)


def _draw(
    figure: FigureBase,
    points: np.ndarray,
    maps: Mapping[str, np.ndarray],
    lines: Sequence[str],
    palette: np.ndarray,
) -> None:
    """As in an image, y runs down."""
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

    page = canvas(figure)
    column, row = np.divmod(np.arange(len(lines)), math.ceil(len(lines) / LEGEND_COLUMNS))
    xs, ys = 0.55 + column * (legend_span - 0.2), height + 0.7 + row * LEGEND_ROW_INCHES
    page.scatter(xs, ys, 34, palette[: len(lines)], linewidths=0)
    for x, y, line in zip(xs, ys, lines, strict=True):
        page.text(x + 0.1, y, shorten(line, int(15 * legend_span)), size=7.5, va="center")
