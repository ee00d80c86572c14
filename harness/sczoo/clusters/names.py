"""Suggest a cell type for each cluster, from its genes. The data's true labels are never read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from pydantic import BaseModel

from sczoo.clusters import marker_lists
from sczoo.clusters.expression import gene_names
from sczoo.clusters.marker_lists import MarkerList
from sczoo.clusters.sweep.gene_sets import match_gene_sets
from sczoo.errors import SczooError
from sczoo.hashing import hash_json
from sczoo.progress import Progress
from sczoo.results.runs import StoredDataset
from sczoo_datasets import DataOptions, Dataset, DatasetError, prepare
from sczoo_metrics.contrasts import Contrasts
from sczoo_metrics.naming import TypeMatch, matching_types

if TYPE_CHECKING:
    from anndata import AnnData

UNKNOWN = "unknown"
DATABASE_SPECIES = ("human", "mouse")
MOST_SUPPORTING_GENES = 8
ABOUT_EQUAL = 0.75
VAGUE_WORDS = {"cell", "cells", "precursor", "progenitor", "stem"}


@dataclass(frozen=True, kw_only=True)
class NameOptions:
    """Where the names come from. With nothing given, it is the whole public database.

    Attributes:
        tissue: narrows the public database, such as `blood`.
        marker_list: a table of cell types and their genes, or a GMT file.
        reference: another dataset, whose cells are labelled.
        reference_labels: the reference's column, or file, of cell types.
    """

    tissue: str | None = None
    marker_list: str | Path | None = None
    reference: str | Path | AnnData | None = None
    reference_labels: str | None = None

    def __post_init__(self) -> None:
        if len(self.given) > 1:
            raise SczooError(f"Names come from one source. Give {' or '.join(self.given)}.")
        if self.reference_labels is not None and self.reference is None:
            raise SczooError("--reference-labels needs --reference.")

    @property
    def given(self) -> list[str]:
        sources = {
            "--tissue": self.tissue,
            "--marker-list": self.marker_list,
            "--reference": self.reference,
        }
        return [flag for flag, value in sources.items() if value is not None]


class SuggestedName(BaseModel, frozen=True):
    """`genes` support the `name`. The `runner_up` is the next type that the evidence allows."""

    name: str = UNKNOWN
    genes: list[str] = []
    runner_up: str | None = None


@dataclass(frozen=True, eq=False)
class Namer:
    """A marker list, matched to one dataset's genes by symbol or id in any letter case."""

    known: MarkerList
    genes: pd.DataFrame

    @cached_property
    def markers(self) -> dict[str, list[int]]:
        return match_gene_sets(self.known.genes, self.genes)

    @property
    def content_hash(self) -> str:
        return hash_json([asdict(self.known), self.genes.to_numpy().tolist()])[:20]

    def suggest(self, contrasts: Contrasts) -> list[SuggestedName]:
        absent, names = match_gene_sets(self.known.absent, self.genes), gene_names(self.genes)
        suggestions = []
        for specificity in contrasts.lineage_specificity():
            matches = matching_types(specificity, self.markers, absent)
            if not matches:
                suggestions.append(SuggestedName())
                continue
            name = shared_name(matches) if self.known.has_subtypes else matches[0].name
            genes = names[matches[0].genes[:MOST_SUPPORTING_GENES]].tolist()
            runner_up = next((match.name for match in matches if match.name != name), None)
            suggestions.append(SuggestedName(name=name, genes=genes, runner_up=runner_up))
        return suggestions


def shared_name(matches: Sequence[TypeMatch]) -> str:
    """The best name, less its first words where subtypes fit about equally well: `T cells`."""
    best = matches[0]
    words, endings = best.name.split(), []
    for match in matches:
        if match.evidence >= ABOUT_EQUAL * best.evidence:
            backwards = [name.casefold().split()[::-1] for name in (best.name, match.name)]
            shared = list(takewhile(lambda pair: pair[0] == pair[1], zip(*backwards, strict=False)))
            if any(word not in VAGUE_WORDS for word, _ in shared):
                endings.append(len(shared))
    name = " ".join(words[-min(endings, default=len(words)) :])
    return name if name == best.name else name[0].upper() + name[1:]


class NameSource:
    """Reads what the user asked for at once, so that a mistake in it costs no run."""

    def __init__(self, options: NameOptions) -> None:
        self._reference: Dataset | None = None
        self._asked: MarkerList | None = None
        if options.reference is not None:
            self._reference = prepare(
                options.reference, DataOptions(labels=options.reference_labels)
            )
            self._asked = marker_lists.from_reference(self._reference)
        elif options.marker_list is not None:
            self._asked = marker_lists.from_file(Path(options.marker_list).expanduser())
        elif options.tissue is not None:
            self._asked = marker_lists.from_database(options.tissue)

    def namer(self, dataset: StoredDataset, progress: Progress) -> Namer | None:
        """What was asked for must work. The default gives way, with a note."""
        if self._asked is None:
            return _default_namer(dataset, progress)
        record, reference = dataset.record, self._reference
        if reference is not None and (
            reference.content_hash == record.content_hash
            or reference.record["source"] == record.preparation.get("source")
        ):
            raise SczooError(
                f"The reference is {dataset.name} itself, whose true labels never name its "
                "clusters. Give other cells as --reference."
            )
        namer = Namer(self._asked, dataset.genes())
        if not namer.markers:
            raise SczooError(
                f"{dataset.name} has none of the genes in {self._asked.source}. Its genes are "
                f"named like '{gene_names(namer.genes)[0]}'; give a --marker-list with such names."
            )
        return namer


def _default_namer(dataset: StoredDataset, progress: Progress) -> Namer | None:
    genes, unnamed = dataset.genes(), f"The clusters of {dataset.name} get no names"
    if dataset.record.species not in DATABASE_SPECIES or not genes["feature_name"].any():
        progress.note(
            f"{unnamed}: the marker database needs human or mouse gene symbols. "
            "--species, --marker-list or --reference may help."
        )
        return None
    try:
        return Namer(marker_lists.from_database(), genes)
    except DatasetError as error:
        progress.note(f"{unnamed}. {error}")
        return None
