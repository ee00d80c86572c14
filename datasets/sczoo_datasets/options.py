"""The options that decide how a file is read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Le

from sczoo_datasets.declaring import Flag, Options

Values = Literal["counts", "normalized", "log", "scaled"]
Orientation = Literal["cells-by-genes", "genes-by-cells"]
UnsharedGenes = Literal["zero", "drop"]
Share = Annotated[float, Ge(0), Le(1)]
Number = Annotated[int, Ge(0)]


def _share(meaning: str) -> Flag:
    return Flag(meaning, "SHARE", takes="a number from 0 to 1")


@dataclass(frozen=True, kw_only=True)
class DataOptions(Options):
    """How to read a dataset. Whatever is left as None is worked out from the file.

    A filter of cells or genes that is given a value is on without `qc`.
    """

    labels: Annotated[
        str | None,
        Flag("The true cell types, or 'none'. Default: a column with a usual name.", "COLUMN|FILE"),
    ] = None
    label_column: Annotated[
        str | None, Flag("The column to take from a file of labels that has several.", "COLUMN")
    ] = None
    batch: Annotated[
        str | None,
        Flag(
            "The column that says which sample a cell is from, or 'none'. Of several, each "
            "combination is a batch.",
            "COLUMN[,...]",
        ),
    ] = None
    keep: Annotated[
        str | Sequence[str],
        Flag(
            "Further columns for the report and export, such as a donor. No method sees them.",
            "COLUMN[,...]",
        ),
    ] = ()
    slot: Annotated[
        str | None,
        Flag("The matrix to read, such as X, raw/X or layers/counts. Default: the counts.", "NAME"),
    ] = None
    values: Annotated[
        Values | None, Flag("What the numbers are. Default: told from the numbers.", read=str.lower)
    ] = None
    orientation: Annotated[
        Orientation | None,
        Flag("Rows by columns of a table. Default: told from their names.", read=str.lower),
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None,
        Flag("The decimal mark of a table. Default: told from the numbers."),
    ] = None
    species: Annotated[
        str | None, Flag("Such as human or mouse. Default: told from the genes.", "NAME")
    ] = None
    member: Annotated[
        str | None, Flag("The file to read in an archive, or the object in an .rda.", "NAME")
    ] = None
    unshared_genes: Annotated[
        UnsharedGenes | None,
        Flag(
            "For genes that only some samples of a folder list. Default: told from the counts.",
            read=str.lower,
        ),
    ] = None
    max_cells: Annotated[
        Annotated[int, Ge(2)] | None,
        Flag(
            "Keep at most this many cells, drawn with a fixed seed after all filters.",
            "N",
            takes="a whole number of 2 or more",
        ),
    ] = None
    qc: Annotated[bool, Flag("Apply the next four filters, at their defaults.")] = False
    min_cells: Annotated[
        Number | None, Flag("Drop genes seen in fewer cells. With --qc: 3.", "N")
    ] = None
    min_genes: Annotated[
        Number | None,
        Flag("Drop cells with fewer genes. With --qc: 2% of all genes, at most 200.", "N"),
    ] = None
    max_control_share: Annotated[
        Share | None,
        _share("Drop cells with more of their counts from control probes. With --qc: 0.05."),
    ] = None
    doublet_threshold: Annotated[
        Share | None,
        _share("Drop cells with a higher Scrublet score; 1 is off. With --qc: 0.2."),
    ] = None
    max_mito: Annotated[
        Share | None,
        _share(
            "Drop cells with more of their counts from mitochondrial genes, such as 0.1 for 10%. "
            "It has no default, since the usual share depends on the tissue."
        ),
    ] = None
    max_dropped: Annotated[
        Share, _share("Stop if the filters drop a larger share of the cells.")
    ] = 0.5

    def __post_init__(self) -> None:
        if isinstance(self.labels, os.PathLike):
            object.__setattr__(self, "labels", os.fspath(self.labels))
        super().__post_init__()
        lists = [self.keep] if isinstance(self.keep, str) else self.keep
        names = (name.strip() for text in lists for name in text.split(","))
        object.__setattr__(self, "keep", tuple(dict.fromkeys(filter(None, names))))
