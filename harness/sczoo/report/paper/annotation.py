"""How clusters get their names: the marker-overlap heat map and the Sankey diagram."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.figure import FigureBase

from sczoo.report.figures.layout import (
    NAME_POINTS,
    Group,
    canvas,
    inches,
    place_axes,
    short_names,
    text_inches,
)
from sczoo.report.page.palette import INK

SANKEY_COLUMNS = ("True type", "Best mapping", "Marker overlap", "True type")
SANKEY_GAP_INCHES = 0.125
NODE_INCHES = 0.09


def _name_inches(types: Sequence[Group]) -> float:
    return text_inches(short_names(types), NAME_POINTS) + 0.3


def _square_inches(types: Sequence[Group], clusters: Sequence[Group]) -> float:
    return float(np.clip(3.2 / max(len(types), len(clusters)), 0.17, 0.36))


def overlap_size(types: Sequence[Group], clusters: Sequence[Group]) -> tuple[float, float]:
    square = _square_inches(types, clusters)
    return _name_inches(types) + square * len(clusters) + 0.8, max(square * len(types), 1.3) + 0.8


def draw_overlap(
    figure: FigureBase,
    shared: pd.DataFrame,
    types: Sequence[Group],
    clusters: Sequence[Group],
    longest_list: int,
) -> None:
    """`shared` counts the genes in both lists, with types as rows and clusters as columns."""
    shared = shared.reindex(
        index=[group.name for group in types],
        columns=[group.name for group in clusters],
        fill_value=0,
    )
    counts, winners = shared.to_numpy(), shared.index.get_indexer(shared.sort_index().idxmax())
    order = np.lexsort((-counts.max(axis=0), winners, counts.max(axis=0) == 0))
    page, square, left = canvas(figure), _square_inches(types, clusters), _name_inches(types)
    xs = left + square * np.arange(len(clusters) + 1)
    ys = 0.08 + square * np.arange(len(types) + 1)
    mesh = page.pcolormesh(
        xs, ys, counts[:, order], cmap="Blues", vmin=0, vmax=longest_list, ec="white", lw=0.4
    )
    middles_x, middles_y = xs[:-1] + square / 2, ys[:-1] + square / 2
    for x, column in zip(middles_x, order, strict=True):
        tag, count = clusters[column].tag, counts[winners[column], column]
        turn = 90 if text_inches([tag], 7) > square else 0
        page.text(x, ys[-1] + 0.15, tag, size=7, ha="center", va="top", rotation=turn)
        if count:
            colour = "white" if count > 0.55 * longest_list else INK
            y = middles_y[winners[column]]
            page.text(x, y, f"{count:.0f}", size=6.5, color=colour, ha="center", va="center")
    for y, name in zip(middles_y, short_names(types), strict=True):
        page.text(left - 0.16, y, name, size=NAME_POINTS, ha="right", va="center")
    page.scatter([left - 0.08] * len(types), middles_y, 26, [t.colour for t in types], lw=0)
    colours = [clusters[column].colour for column in order]
    page.scatter(middles_x, [ys[-1] + 0.07] * len(clusters), 26, colours, lw=0)
    page.text(xs.mean(), ys[-1] + 0.66, "Cluster", ha="center")
    figure.colorbar(mesh, place_axes(figure, xs[-1] + 0.12, 0.1, 0.1, 1.2), label="Shared markers")


def sankey_size(types: Sequence[Group]) -> tuple[float, float]:
    return _name_inches(types) + 4.2, 2.7 + SANKEY_GAP_INCHES * len(types)


def draw_sankey(figure: FigureBase, columns: Sequence[np.ndarray], types: Sequence[Group]) -> None:
    """`columns` hold each cell's place in `types`. A type keeps its row, so errors are slopes."""
    page, (width, height) = canvas(figure), inches(figure)
    sizes = np.array([np.bincount(codes, minlength=len(types)) for codes in columns])
    scale = (height - 0.4 - SANKEY_GAP_INCHES * len(types)) / sizes.max(axis=0).sum()
    slots = scale * sizes.max(axis=0) + SANKEY_GAP_INCHES
    middles = 0.3 + np.cumsum(slots) - slots / 2
    tops = middles - scale * sizes / 2
    xs = np.linspace(_name_inches(types) - 0.1, width - 0.4, len(columns))

    along = np.linspace(0, 1, 24)
    eased = along**2 * (3 - 2 * along)
    ribbons, colours = [], []
    for step, (sources, targets) in enumerate(pairwise(columns)):
        flows = np.zeros((len(types), len(types)))
        np.add.at(flows, (sources, targets), scale)
        starts = tops[step][:, None] + flows.cumsum(axis=1) - flows
        ends = tops[step + 1] + flows.cumsum(axis=0) - flows
        x = xs[step] + (xs[step + 1] - xs[step]) * along
        for link in zip(*flows.nonzero(), strict=True):
            y = starts[link] + (ends[link] - starts[link]) * eased
            ribbons.append(np.r_[np.c_[x, y], np.c_[x, y + flows[link]][::-1]])
            colours.append(types[link[0]].colour)
    page.add_collection(PolyCollection(ribbons, fc=colours, ec=colours, lw=0.15, alpha=0.5))

    square = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
    lengths = np.maximum(scale * sizes, 0.02)
    nodes = [
        square * (NODE_INCHES, lengths[step, code]) + (xs[step], middles[code])
        for step, code in zip(*sizes.nonzero(), strict=True)
    ]
    page.add_collection(
        PolyCollection(nodes, fc=[types[c].colour for c in sizes.nonzero()[1].tolist()])
    )
    for x, title in zip(xs, SANKEY_COLUMNS, strict=True):
        page.text(x, 0.2, title, ha="center", weight="bold", size=NAME_POINTS)
    for y, name in zip(middles, short_names(types), strict=True):
        page.text(xs[0] - 0.1, y, name, size=NAME_POINTS, ha="right", va="center")
