"""The options on markers and gene sets."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from sczoo.errors import SczooError
from sczoo_datasets.declaring import Count, Flag, Options

if TYPE_CHECKING:
    import pandas as pd

NO_GENE_SETS = "none"


@dataclass(frozen=True, kw_only=True)
class MarkerOptions(Options):
    """How markers are chosen and tested. Files are read, and so checked, at once."""

    refusal = SczooError
    markers: Annotated[
        Count | None, Flag("Genes for each cluster. Default: 5.", "N", takes="a number above 0")
    ] = None
    gene_sets: Annotated[
        str | Path | None,
        Flag("A GMT file for the enrichment, or 'none'. Default: MSigDB Hallmark.", "FILE|none"),
    ] = None
    orthologues: Annotated[
        str | Path | None,
        Flag("A table that pairs the data's genes with those of the gene sets.", "FILE"),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.own_sets, self.pairs

    @cached_property
    def own_sets(self) -> dict[str, list[str]] | None:
        from sczoo.clusters.sweep.gene_sets import read_gmt

        if self.gene_sets is None or str(self.gene_sets).casefold() == NO_GENE_SETS:
            return None
        return read_gmt(Path(self.gene_sets).expanduser())

    @cached_property
    def pairs(self) -> "pd.DataFrame | None":
        from sczoo.clusters.sweep.gene_sets import read_orthologues

        return read_orthologues(Path(self.orthologues).expanduser()) if self.orthologues else None
