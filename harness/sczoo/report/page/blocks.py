"""What a page is made of. Plain text is a paragraph, and all text is escaped."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sczoo.report.page.charts import Chart
from sczoo.report.page.tables import Table


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Note:
    """A line that stands out: a caveat, or why something is missing."""

    text: str


@dataclass(frozen=True)
class Verbatim:
    """A command or a log."""

    text: str


@dataclass(frozen=True)
class Facts:
    """A strip of headline figures, each under its name."""

    figures: Mapping[str, str]


@dataclass(frozen=True)
class Row:
    """Blocks side by side, in as many columns of at least `least_width` pixels as fit."""

    blocks: Sequence["Block"]
    least_width: int = 420


@dataclass(frozen=True)
class Beside:
    """Text with a figure at its side, or under it on a narrow screen."""

    text: Sequence["Block"]
    figures: Sequence["Block"]


@dataclass(frozen=True)
class Details:
    """Blocks that are folded away under a line."""

    summary: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Switch:
    """A menu that shows one option's blocks. Menus with the same label move together."""

    label: str
    options: Mapping[str, Sequence["Block"]]


@dataclass(frozen=True)
class Explorer:
    """Maps of cells to recolour and click. `templates/explorer.js` says what `data` holds.

    `options` has, for each of its clusterings in turn, the blocks to show under the maps.
    """

    data: Mapping[str, Any]
    options: Mapping[str, Sequence["Block"]]


@dataclass(frozen=True)
class Attachment:
    """A table or chart that is saved with the others, but is not on the page."""

    item: Table | Chart


Block = (
    str
    | Heading
    | Note
    | Verbatim
    | Facts
    | Table
    | Chart
    | Row
    | Beside
    | Details
    | Switch
    | Explorer
    | Attachment
)


@dataclass(frozen=True)
class Section:
    """A part of the page, with an entry in its menu."""

    title: str
    blocks: Sequence[Block]


def walk(blocks: Iterable[Block | Section]) -> Iterator[Block]:
    """Every explorer, and every block that holds no others, in the order of the page."""
    for block in blocks:
        if isinstance(block, Section | Row | Details):
            yield from walk(block.blocks)
        elif isinstance(block, Beside):
            yield from walk([*block.text, *block.figures])
        elif isinstance(block, Switch | Explorer):
            if isinstance(block, Explorer):
                yield block
            for option in block.options.values():
                yield from walk(option)
        else:
            yield block
