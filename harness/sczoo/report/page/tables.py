"""A table for the page, and its forms for spreadsheets, Markdown and LaTeX."""

import numbers
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from sczoo.hashing import hash_json
from sczoo.report.page.escaping import escape_latex, escape_markdown
from sczoo.report.page.escaping import one_line as one_line
from sczoo.spreadsheets import write_csv
from sczoo_datasets.atomic import write_text

Mark = Literal["", "best", "second", "good", "bad", "muted"]
LATEX_ROWS_ON_A_PAGE = 40
LATEX_WRAPPED_CHARACTERS = 60


@dataclass(frozen=True)
class Cell:
    """One entry of a table.

    Attributes:
        value: what it sorts by, and what a spreadsheet gets in place of `text`.
        sd: goes into a spreadsheet column of its own; `text` shows it already.
        note: small print under the text.
        more: text that the page shows on request, and no file.
        bar: the share of the cell's width to shade.
        colour: a swatch before the text.
    """

    text: str = ""
    value: float | None = None
    sd: float | None = None
    note: str = ""
    more: str = ""
    mark: Mark = ""
    bar: float | None = None
    colour: str = ""


def number(value: Any, form: str = ",.1f", **style: Any) -> Cell:
    return Cell(**style) if pd.isna(value) else Cell(format(value, form), float(value), **style)


def percent(mean: Any, sd: Any = None, **style: Any) -> Cell:
    """A fraction as a percentage: `87.3 ± 1.2`."""
    if pd.isna(mean):
        return Cell(**style)
    if pd.isna(sd):
        return Cell(f"{100 * mean:z.1f}", 100 * mean, **style)
    return Cell(f"{100 * mean:z.1f} ± {100 * sd:.1f}", 100 * mean, 100 * sd, **style)


def mark_best(cells: Sequence[Cell], compete: Sequence[bool]) -> list[Cell]:
    """Mark the highest and second highest value, as shown, among the cells that compete."""
    shown = [
        round(cell.value, 1) if competes and cell.value is not None else None
        for cell, competes in zip(cells, compete, strict=True)
    ]
    values = [value for value in shown if value is not None]
    # Being best of one, or second of two, is no distinction.
    places: list[Mark] = ["best", "second"]
    marks = dict(zip(sorted(set(values), reverse=True), places[: len(values) - 1], strict=False))
    return [
        cell if value is None else replace(cell, mark=marks.get(value, cell.mark))
        for cell, value in zip(cells, shown, strict=True)
    ]


def as_cell(entry: Any) -> Cell:
    if isinstance(entry, Cell):
        return entry
    if pd.api.types.is_bool(entry):
        return Cell("yes" if entry else "no")
    if isinstance(entry, numbers.Real):
        return number(entry, "," if isinstance(entry, numbers.Integral) else "z,.3f")
    return Cell() if entry is None or entry is pd.NA else Cell(str(entry))


@dataclass(frozen=True)
class Table:
    """Rows of `Cell`s, text or numbers. All text is escaped wherever it is written.

    Attributes:
        name: its file name when saved, with no suffix; `/` makes folders.
        footer: rows that stay at the bottom when the page sorts the others.
    """

    name: str
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""
    footer: Sequence[Sequence[Any]] = ()

    @classmethod
    def from_frame(cls, name: str, title: str, frame: pd.DataFrame, caption: str = "") -> "Table":
        """The frame's columns, without its index."""
        rows = list(frame.itertuples(index=False, name=None))
        return cls(name, title, [str(column) for column in frame.columns], rows, caption)

    def cells(self) -> list[list[Cell]]:
        """The rows, then the footer."""
        return [[as_cell(entry) for entry in row] for row in (*self.rows, *self.footer)]

    def numeric(self) -> list[bool]:
        cells = self.cells()
        return [any(row[i].value is not None for row in cells) for i in range(len(self.columns))]

    def frame(self) -> pd.DataFrame:
        """Numbers as numbers, with deviations and notes in columns of their own."""
        cells, columns = self.cells(), []
        for position, name in enumerate(self.columns):
            column = [row[position] for row in cells]
            parts = {
                name: [cell.text if cell.value is None else _plain(cell.value) for cell in column],
                f"{name} sd": ["" if cell.sd is None else _plain(cell.sd) for cell in column],
                f"{name} note": [cell.note for cell in column],
            }
            columns += [
                pd.Series(entries, name=title, dtype=object)
                for title, entries in parts.items()
                if title == name or any(entries)
            ]
        return pd.concat(columns, axis=1)

    def markdown(self) -> str:
        def show(cell: Cell) -> str:
            text = escape_markdown(cell.text)
            text = {"best": f"**{text}**", "second": f"*{text}*"}.get(cell.mark, text)
            return f"{text} ({escape_markdown(cell.note)})" if cell.note else text

        lines = [
            [escape_markdown(name) for name in self.columns],
            ["---:" if numeric else "---" for numeric in self.numeric()],
            *([show(cell) for cell in row] for row in self.cells()),
        ]
        grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        parts = [f"**{escape_markdown(self.title)}**", grid, escape_markdown(self.caption)]
        return "\n\n".join(filter(None, parts)) + "\n"

    @property
    def label(self) -> str:
        """What a LaTeX document refers to it by, such as `tab:kang-leaderboard`."""
        words = re.findall(r"[A-Za-z0-9.]+", self.name)
        # Names that differ only in the characters left out must not share a label.
        if re.search(r"[^A-Za-z0-9./-]", self.name):
            words.append(hash_json(self.name)[:6])
        return "tab:" + "-".join(words)

    def latex(self) -> str:
        """A `table` float, or one for each page. It needs the package booktabs.

        In a document that loads graphicx, a wide table is shrunk to the width of the text.
        """
        cells = self.cells()
        rows = [" & ".join(map(_latex_cell, row)) + r" \\" for row in cells]
        if self.footer:
            rows[len(self.rows)] = "\\midrule\n" + rows[len(self.rows)]
        alignment = ""
        for position, numeric in enumerate(self.numeric()):
            if any(len(row[position].text) > LATEX_WRAPPED_CHARACTERS for row in cells):
                alignment += "p{20em}"
            else:
                alignment += "r" if numeric else "l"
        caption = escape_latex(f"{self.title}. {self.caption}")
        heading = f"\\caption[{{{escape_latex(self.title)}}}]{{{caption}}}\n\\label{{{self.label}}}"
        floats = []
        for start in range(0, max(len(rows), 1), LATEX_ROWS_ON_A_PAGE):
            lines = [
                r"\begin{table}",
                r"\centering",
                f"Table~\\ref{{{self.label}}}, continued\\par\\smallskip" if start else heading,
                r"\providecommand{\resizebox}[3]{#3}",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                f"\\begin{{tabular}}{{{alignment}}}",
                r"\toprule",
                " & ".join(map(escape_latex, self.columns)) + r" \\",
                r"\midrule",
                *rows[start : start + LATEX_ROWS_ON_A_PAGE],
                r"\bottomrule",
                r"\end{tabular}}",
                r"\end{table}",
            ]
            floats.append("\n".join(lines) + "\n")
        return "\\clearpage\n".join(floats)

    def save(self, target: Path) -> None:
        """Write the form that the suffix names: `.csv`, `.md` or `.tex`."""
        if target.suffix == ".csv":
            write_csv(self.frame(), target)
        else:
            write_text(target, {".md": self.markdown, ".tex": self.latex}[target.suffix]())


def _plain(value: float) -> str:
    return f"{value:.10g}"


def _latex_cell(cell: Cell) -> str:
    text = escape_latex(cell.text)
    if command := {"best": "textbf", "second": "underline"}.get(cell.mark):
        text = f"\\{command}{{{text}}}"
    return f"{text} {{\\scriptsize ({escape_latex(cell.note)})}}" if cell.note else text
