"""A sweep's Pareto fronts, and its measures over the grid. `rows` are of `Sweep.settings`."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator

from sczoo.clusters.sweep.fronts import as_text
from sczoo.report.figures.layout import inches, name_points, place_axes
from sczoo.report.page.charts import shorten
from sczoo.report.page.palette import COLOURS, GREY, INK, colours_for

FRONT_SIZE = (4.6, 3.5)
OVERALL_SIZE = (9.0, 4.6)
MOST_NAMED_POINTS = 14
ON_FRONT = COLOURS[5]
HEAT_COLUMNS, HEAT_MAP_SIZE = 4, (2.6, 2.2)
MOST_TICKS = 12
LOWER_IS_BETTER = ("davies_bouldin", "mer")


def _values(params: Mapping[str, object]) -> str:
    return ", ".join(map(as_text, params.values()))


def draw_method_front(figure: FigureBase, rows: pd.DataFrame, coherence_title: str) -> None:
    axes, front = _front_axes(figure, coherence_title, 0.15), rows[rows["on_method_front"]]
    axes.scatter(rows["cohesion"], rows["coherence"], 14, GREY, linewidths=0)
    axes.scatter(front["cohesion"], front["coherence"], 26, ON_FRONT, linewidths=0, zorder=3)
    names = front["params"].map(_values)
    _trace_front(figure, axes, front.assign(name=names, star=front["suggested_for_method"]))


def draw_overall_front(figure: FigureBase, rows: pd.DataFrame, coherence_title: str) -> None:
    axes, front = _front_axes(figure, coherence_title, 1.5), rows[rows["on_front"]]
    for method, colour in colours_for(rows["method"]).items():
        own = rows[rows["method"] == method]
        axes.scatter(own["cohesion"], own["coherence"], 14, colour, alpha=0.6, linewidths=0)
        own = front[front["method"] == method]
        style = {"edgecolors": INK, "linewidths": 0.6, "zorder": 3, "label": shorten(method, 18)}
        axes.scatter(own["cohesion"], own["coherence"], 40, colour, **style)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0.1)
    names = front["method"] + ": " + front["params"].map(_values)
    _trace_front(figure, axes, front.assign(name=names, star=front["suggested"]))


def _front_axes(figure: FigureBase, coherence_title: str, right: float) -> Axes:
    width, height = inches(figure)
    axes = place_axes(figure, 0.65, 0.1, width - 0.65 - right, height - 0.6)
    axes.set(xlabel="Silhouette / DBI", ylabel=coherence_title, axisbelow=True)
    axes.margins(0.12)
    axes.grid(visible=True)
    return axes


def _trace_front(figure: FigureBase, axes: Axes, front: pd.DataFrame) -> None:
    """Join the front's points, ring the suggested one, and name as many as fit."""
    line, star = front.sort_values("cohesion"), front[front["star"]]
    axes.plot(line["cohesion"], line["coherence"], color="#8A939B", linewidth=0.7, zorder=2)
    axes.scatter(star["cohesion"], star["coherence"], 150, "none", edgecolors=INK, zorder=4)
    # Neighbouring settings often give the very same clusters.
    named = front.sort_values("star", ascending=False, kind="stable")
    named = named.drop_duplicates(["cohesion", "coherence"]).head(MOST_NAMED_POINTS)
    names = [shorten(name.removesuffix(": "), 28) for name in named["name"]]
    name_points(figure, axes, named[["cohesion", "coherence"]].to_numpy(), dict(enumerate(names)))


def heat_size(n_measures: int) -> tuple[float, float]:
    width, height = HEAT_MAP_SIZE
    return min(n_measures, HEAT_COLUMNS) * width, math.ceil(n_measures / HEAT_COLUMNS) * height


def draw_heat_maps(figure: FigureBase, rows: pd.DataFrame, titles: Mapping[str, str]) -> None:
    """A heat map for each measure: the last parameter across, and all the others down."""
    *others, last = sorted({name for params in rows["params"] for name in params}) or [""]

    def axis(names: list[str]) -> tuple[np.ndarray, list[str]]:
        points = pd.DataFrame([[params.get(n, "") for n in names] for params in rows["params"]])
        texts = [", ".join(map(as_text, point)) for point in points.astype(object).to_numpy()]
        distinct = list(dict.fromkeys(texts))
        if len(names) == 1 and pd.api.types.is_numeric_dtype(points[0]):
            distinct.sort(key=float)
        return pd.Index(distinct).get_indexer(texts), distinct

    (across, columns), (down, lines) = axis([last]), axis(others)
    front, star = rows["on_method_front"].to_numpy(), rows["suggested_for_method"].to_numpy()
    width, height = HEAT_MAP_SIZE
    for place, (measure, title) in enumerate(titles.items()):
        left, top = place % HEAT_COLUMNS * width + 0.5, place // HEAT_COLUMNS * height + 0.25
        axes = place_axes(figure, left, top, width - 1.05, height - 0.8)
        grid = np.full((len(lines), len(columns)), np.nan)
        grid[down, across] = rows[measure].to_numpy(dtype=float)
        shades = "viridis_r" if measure in LOWER_IS_BETTER else "viridis"
        image = axes.imshow(grid, shades, aspect="auto", interpolation="nearest", origin="lower")
        axes.scatter(across[front], down[front], 9, "white", edgecolors=INK, linewidths=0.4)
        axes.scatter(across[star], down[star], 50, "white", marker="*", ec=INK, linewidths=0.4)
        axes.set(xlabel=shorten(last, 26), ylabel=shorten(", ".join(others), 24))
        axes.set_title(title, y=1)
        for ticks, texts, turn in ((axes.xaxis, columns, 90), (axes.yaxis, lines, 0)):
            shown = range(0, len(texts), math.ceil(len(texts) / MOST_TICKS))
            ticks.set_ticks(shown, [shorten(texts[i], 7) for i in shown], size=6.5, rotation=turn)
        axes.tick_params(length=0)
        scale = place_axes(figure, left + width - 1, top, 0.07, height - 0.8)
        figure.colorbar(image, scale, ticks=MaxNLocator(4))
        scale.tick_params(labelsize=6.5, length=2, pad=1)
