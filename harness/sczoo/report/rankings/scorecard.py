"""The scorecard, as a heat map and as a table."""

from __future__ import annotations

import itertools
import math
import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sczoo.ranking.findings import TRACKS, CardRow, Mark
from sczoo.report.page.blocks import Block, Details
from sczoo.report.page.charts import Chart, shorten
from sczoo.report.page.palette import INK
from sczoo.report.page.tables import Cell, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ROW_INCHES, COLUMN_INCHES, NAME_INCHES = 0.21, 0.84, 1.5
ORIGIN_INCHES = 2.5
HEAD_ROWS, FOOT_ROWS = 2.6, 2.4
LEAST_SHADED_RANGE = 0.15
FAINT = "#7A848D"


@dataclass(frozen=True)
class Column:
    """`factor` turns a value into what is shown, and is negative where lower is better."""

    heading: str
    title: str
    measure: str
    factor: float = 100
    form: str = "z.1f"
    is_logarithmic: bool = False

    def text(self, mark: Mark) -> str:
        if math.isnan(mark.value):
            return {"does not apply": "–", "measured": ""}.get(mark.state, mark.state)
        figure = format(abs(self.factor) * mark.value, self.form)
        return "≥ " * (mark.state == "at least") + figure + "‡" * mark.other_processor

    def merits(self, marks: Sequence[Mark]) -> np.ndarray:
        values = np.array([mark.value for mark in marks])
        return np.sign(self.factor) * (np.log1p(values) if self.is_logarithmic else values)


COLUMNS = {
    "neighbour_purity": Column("Purity", "Neighbour purity", "%"),
    "ari": Column("ARI", "True types", "ARI"),
    "null": Column("False clusters", "One population", "false clusters", -1),
    "rare": Column("Rare F1", "A rare type", "its F1", form="z.0f"),
    "depth": Column("Tenth: ARI", "A tenth of the counts", "ARI", form="z.0f"),
    "wrong-k": Column("Wrong k: ARI", "Half or twice k", "ARI", form="z.0f"),
    "cells": Column(
        "Most cells", "Most cells finished", "in the limit", 1, ",.0f", is_logarithmic=True
    ),
    "seconds_there": Column(
        "CPU s there", "Time at that size", "CPU s", -1, ",.0f", is_logarithmic=True
    ),
    "mb_there": Column("MB there", "Memory at that size", "MB", -1, ",.0f", is_logarithmic=True),
    "ari_there": Column("ARI there", "Accuracy at that size", "ARI"),
    "cpu_seconds": Column("CPU s", "Cost of a run", "CPU s", -1, ",.1f", is_logarithmic=True),
}


def _block_title(row: CardRow) -> str:
    return "Controls" if row.control else f"Methods {TRACKS['given' if row.given_k else 'found']}"


def _name(row: CardRow) -> str:
    return row.method + "†" * row.designed


def _legend(rows: Sequence[CardRow]) -> list[str]:
    lines = ["Darker is better within a column. – does not apply."]
    if any(mark.groups for row in rows for mark in row.marks.values()):
        lines.append("Methods that share a letter cannot be told apart; for ARI, within one block.")
    if any(row.designed for row in rows):
        lines[0] += " † designed on some of these labels."
    lines[0] += _processor_note(rows)
    return lines


def _processor_note(rows: Sequence[CardRow]) -> str:
    is_mixed = any(mark.other_processor for row in rows for mark in row.marks.values())
    return " ‡ timed on another processor than most." * is_mixed


def _draw_column(
    axes: Axes, x: int, name: str, rows: Sequence[CardRow], heights: list[float]
) -> None:
    from matplotlib import colormaps
    from matplotlib.patches import Rectangle

    column, marks = COLUMNS[name], [row.marks[name] for row in rows]
    title = textwrap.fill(column.title, 12)
    axes.text(x + 0.5, -0.75, title, ha="center", va="bottom", weight="bold", size=7.5)
    axes.text(x + 0.5, -0.05, column.measure, ha="center", va="bottom", color=FAINT, size=7)
    merits = np.ma.masked_invalid(column.merits(marks))
    merits[[row.control for row in rows]] = np.ma.masked
    # A narrow range is not stretched, which would make a slight difference look large.
    least = LEAST_SHADED_RANGE if column.factor == 100 else 1
    shades = 1 - (merits.max() - merits) / np.ma.maximum(merits.max() - merits.min(), least)
    for mark, y, shade in zip(marks, heights, shades.filled(np.nan), strict=True):
        face = "#F3F4F6" if np.isnan(shade) else colormaps["Blues"](0.1 + 0.75 * shade)
        if mark.state != "not run":
            axes.add_patch(Rectangle((x, y), 1, 1, facecolor=face, edgecolor="white", linewidth=1))
        colour = "white" if shade > 0.62 else FAINT if np.isnan(mark.value) else INK
        style = {"va": "center", "color": colour, "size": 6.5 if np.isnan(mark.value) else 7.5}
        if mark.groups:
            letters = mark.groups if len(mark.groups) < 5 else f"{mark.groups[0]}–{mark.groups[-1]}"
            axes.text(x + 0.5, y + 0.55, column.text(mark), ha="right", **style)
            axes.text(x + 0.57, y + 0.55, letters, **style | {"size": 6.5})
        else:
            axes.text(x + 0.5, y + 0.55, column.text(mark), ha="center", **style)


def _heights(rows: Sequence[CardRow]) -> list[float]:
    """In rows, with room for each block's title."""
    blocks = list(dict.fromkeys(map(_block_title, rows)))
    return [i + 1.3 * (1 + blocks.index(_block_title(row))) for i, row in enumerate(rows)]


def scorecard_size(rows: Sequence[CardRow]) -> tuple[float, float]:
    """The inches that its text needs."""
    height = ROW_INCHES * (HEAD_ROWS + _heights(rows)[-1] + 1 + FOOT_ROWS)
    return NAME_INCHES + COLUMN_INCHES * len(rows[0].marks), height


def draw_scorecard(axes: Axes, rows: Sequence[CardRow], own: Collection[str] = ()) -> None:
    """The `own` methods are in bold. Heights are in rows, and widths in columns."""
    heights, left = _heights(rows), -NAME_INCHES / COLUMN_INCHES
    end = heights[-1] + 1
    axes.set(xlim=(left, len(rows[0].marks)), ylim=(end + FOOT_ROWS, -HEAD_ROWS))
    axes.set_axis_off()
    for title, members in itertools.groupby(rows, _block_title):
        axes.text(left, heights[rows.index(next(members))] - 0.25, title, weight="bold", size=8)
    for row, y in zip(rows, heights, strict=True):
        style = {"weight": "bold" if row.method in own else "normal", "size": 8}
        axes.text(-0.08, y + 0.55, shorten(_name(row), 22), ha="right", va="center", **style)
    for x, column in enumerate(rows[0].marks):
        _draw_column(axes, x, column, rows, heights)
    axes.text(left, end + 0.6, "\n".join(_legend(rows)), va="top", color=FAINT, size=7)


def scorecard_chart(
    name: str,
    rows: Sequence[CardRow],
    own: Collection[str] = (),
    origins: Mapping[str, str] | None = None,
) -> Chart:
    """`origins` are lines to write beside the methods."""
    width, height = scorecard_size(rows)
    whole = width + ORIGIN_INCHES * bool(origins)

    def draw(figure: Figure) -> None:
        axes = figure.add_axes((0.01, 0, 0.98 * width / whole, 1))
        draw_scorecard(axes, rows, own)
        for row, y in zip(rows, _heights(rows), strict=True):
            if line := (origins or {}).get(row.method):
                axes.text(len(row.marks) + 0.08, y + 0.55, line, va="center", color=FAINT, size=6)

    return Chart(f"{name}-figure", "Scorecard", draw, (whole, height), layout="none")


def scorecard_table(name: str, rows: Sequence[CardRow], own: Collection[str] = ()) -> Table:
    def cell(column: Column, mark: Mark) -> Cell:
        value = None if math.isnan(mark.value) else abs(column.factor) * mark.value
        lost = "" if math.isnan(mark.loss) else f" ({-100 * mark.loss:+z.0f})"
        return Cell(f"{column.text(mark)}{lost} {mark.groups}".strip(), value)

    columns = {key: COLUMNS[key] for key in rows[0].marks}
    has_losses = any(not math.isnan(mark.loss) for row in rows for mark in row.marks.values())
    return Table(
        name,
        "Scorecard",
        ["Method", "k", *(column.heading for column in columns.values())],
        [
            [
                Cell(_name(row), mark="best" if row.method in own else ""),
                "given" if row.given_k else "found",
                *(cell(column, row.marks[key]) for key, column in columns.items()),
            ]
            for row in rows
        ],
        "Stress and scale rest on too few studies for a test, so they only describe."
        + " 'Tenth' is with a tenth of the counts, and 'wrong k' with half or twice k." * has_losses
        + " In brackets is the change from the unaltered data." * has_losses
        + _processor_note(rows),
    )


def in_words(row: CardRow) -> str:
    marks = [
        (COLUMNS[key], mark)
        for key, mark in row.marks.items()
        if mark.state != "does not apply" and key not in ("ari", "neighbour_purity", "cpu_seconds")
    ]
    return " ".join(f"{c.title} ({c.measure}): {c.text(mark)}." for c, mark in marks)


def scorecard_blocks(name: str, rows: Sequence[CardRow], origins: Mapping[str, str]) -> list[Block]:
    if not rows:
        return []
    table = scorecard_table(name, rows)
    return [scorecard_chart(name, rows, (), origins), Details("The scorecard as a table", [table])]
