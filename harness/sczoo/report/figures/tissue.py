"""Clusters on the tissue."""

import functools
import math
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.figure import FigureBase
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from sczoo.report.figures.layout import LEGEND_ROW_INCHES, NAME_POINTS, Group, canvas, place_axes
from sczoo.report.page.charts import Chart, shorten
from sczoo.report.page.palette import GREY

PAGE_INCHES, ONE_MAP_INCHES = 10.2, 6.4
TALLEST_MAP = 5.0
MOST_LEGEND_LINES = 60
LEGEND_LEFT, LEGEND_GAP = 0.3, 0.3


def _page_inches(n_maps: int) -> float:
    return PAGE_INCHES if n_maps > 1 else ONE_MAP_INCHES


def _map_inches(points: np.ndarray, n_maps: int) -> tuple[float, float]:
    across, down = np.ptp(points, axis=0)
    shape = float(np.clip(down / (across or 1), 0.2, 5))
    width = min(_page_inches(n_maps) / n_maps - 0.6, TALLEST_MAP / shape)
    return width, width * shape


def _inches(line: str) -> float:
    """Measured, since gene names in capitals are far wider than other text."""
    font = FontProperties(family="DejaVu Sans", size=NAME_POINTS)
    with warnings.catch_warnings(action="ignore"):  # of characters that the font lacks
        return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] / 72


def _fitted(line: str, inches: float) -> str:
    while (width := _inches(line)) > inches:
        line = shorten(line, min(len(line) - 1, int(len(line) * inches / width)))
    return line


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
    room = _page_inches(len(maps)) - LEGEND_LEFT
    legend = [_fitted(line, room - LEGEND_GAP) for line in legend]
    columns = max(1, int(room // (max(map(_inches, legend), default=0) + LEGEND_GAP)))
    rows = math.ceil(len(legend) / columns)
    height = _map_inches(points, len(maps))[1] + 0.75 + rows * LEGEND_ROW_INCHES
    palette = to_rgba_array([*(group.colour for group in groups), GREY])
    draw = functools.partial(
        _draw, points=points, maps=maps, lines=legend, rows=rows, palette=palette
    )
    size = _page_inches(len(maps)), height
    return Chart(name, title, draw, size, caption, [key, legend], "none", photographic=True)


def _draw(
    figure: FigureBase,
    points: np.ndarray,
    maps: Mapping[str, np.ndarray],
    lines: Sequence[str],
    rows: int,
    palette: np.ndarray,
) -> None:
    """As in an image, y runs down."""
    width, height = _map_inches(points, len(maps))
    area = np.clip(0.5 * 72**2 * width * height / len(points), 0.2, 25)
    span = _page_inches(len(maps)) / len(maps)
    for place, (title, codes) in enumerate(maps.items()):
        axes = place_axes(figure, span * place + (span - width + 0.4) / 2, 0.28, width, height)
        axes.scatter(*points.T, area, palette[codes], linewidths=0, rasterized=True)
        axes.margins(0.015)
        axes.set_aspect("equal", adjustable="datalim")
        axes.invert_yaxis()
        axes.set_title(title)
        axes.tick_params(labelsize=6.5)

    page = canvas(figure)
    column, row = np.divmod(np.arange(len(lines)), rows)
    xs = LEGEND_LEFT + column * (_page_inches(len(maps)) - LEGEND_LEFT) / (column.max() + 1)
    ys = height + 0.7 + row * LEGEND_ROW_INCHES
    page.scatter(xs, ys, 34, palette[: len(lines)], linewidths=0)
    for x, y, line in zip(xs, ys, lines, strict=True):
        page.text(x + 0.1, y, line, size=NAME_POINTS, va="center")
