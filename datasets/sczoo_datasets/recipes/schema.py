"""The `[recipe]` of a catalogue entry. `docs/datasets.md` is its manual.

An address is the name of one of the entry's files, then `:` and a path if the file holds several
things, as in `sce.rda:sce/colData`.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from sczoo_datasets.options import Orientation, Values


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Part(_Strict):
    """One matrix, and the addresses of what describes its cells and genes.

    Attributes:
        cells: a table with a row for each cell, in the matrix's order unless `join` is given.
        join: makes a cell's name from its row of that table, as in `{barcode}`.
        columns: further lists, with one value for each cell in the matrix's order.
    """

    matrix: str
    cell_names: str | None = None
    gene_names: str | None = None
    cells: str | None = None
    join: str | None = None
    columns: dict[str, str] = {}


class Column(_Strict):
    """Text for each cell: a column, cut at `before`, with codes turned into `names`."""

    column: str
    before: str | None = None
    names: dict[str, str] = {}
    drop: list[str] = []


class ReadingRecipe(_Strict):
    """Several parts are pooled on the genes that they all have.

    Attributes:
        counts_from: the logarithm that was taken of 1 plus each cell's rescaled counts.
        keep: the value that a cell must have in each of these columns.
        coordinates: two columns, each with the factor that turns it into a distance.
    """

    parts: list[Part]
    orientation: Orientation = "genes-by-cells"
    values: Values = "counts"
    counts_from: Literal["log", "log2"] | None = None
    label: Column
    batch: Column | None = None
    keep: dict[str, str] = {}
    coordinates: dict[str, float] = {}
