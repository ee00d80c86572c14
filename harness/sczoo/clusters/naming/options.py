"""The options that decide where names come from. Nothing heavy may be imported here."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from sczoo.errors import SczooError
from sczoo_datasets.declaring import Flag, Options


@dataclass(frozen=True, kw_only=True)
class NameOptions(Options):
    """Where the names come from. With nothing given, it is two public marker databases.

    In Python, `reference` may also be an `AnnData`, and `tissue` a list.
    """

    refusal = SczooError

    tissue: Annotated[
        str | Sequence[str] | None,
        Flag("A hint for the public databases, such as blood, or gut,blood.", "NAME[,...]"),
    ] = ()
    marker_list: Annotated[
        str | Path | None, Flag("Name clusters from your table of cell types and genes.", "FILE")
    ] = None
    reference: Annotated[Any, Flag("Name clusters from other, labelled cells.", "NAME|PATH")] = None
    reference_labels: Annotated[
        str | Path | None,
        Flag("The reference's cell types. Default: a column with a usual name.", "COLUMN|FILE"),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.given) > 1:
            raise SczooError(f"Names come from one source. Give {' or '.join(self.given)}.")
        if self.reference_labels is not None and self.reference is None:
            raise SczooError("--reference-labels needs --reference.")

    @property
    def given(self) -> list[str]:
        sources = {
            "--tissue": self.tissue or None,
            "--marker-list": self.marker_list,
            "--reference": self.reference,
        }
        return [flag for flag, value in sources.items() if value is not None]
