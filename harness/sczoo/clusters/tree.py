"""The clusters of a consensus's three levels, as its `info.json` stores them.

Stored runs must still open, so add only fields with defaults.
"""

from collections.abc import Iterator, Sequence
from itertools import count, product
from string import ascii_lowercase

import numpy as np
import pandas as pd
from natsort import natsorted
from pydantic import BaseModel

from sczoo.clusters.names import SuggestedName
from sczoo.contract import MAIN_LABELLING
from sczoo_metrics.artefacts import Kind

COARSE, MAIN, FINE = LEVELS = "coarse", MAIN_LABELLING, "fine"


class MarkerGene(BaseModel, frozen=True):
    """Scaled values have no fold change and no shares."""

    gene_name: str
    log2_fold_change: float | None
    share_inside: float | None
    share_outside: float | None
    p_adjusted: float


class Flag(BaseModel, frozen=True):
    """Why a cluster is no cell type.

    Attributes:
        like: the clusters that explain it.
        limit: the value of the option that removes it, if the option takes one.
    """

    kind: Kind
    like: list[str] = []
    genes: list[str] = []
    limit: float | None = None


class Cluster(BaseModel, frozen=True):
    """One cluster of one level.

    Attributes:
        found_by: each member's best Jaccard index with it; `stability` is their mean.
        together: the share of the votes that put two of its cells together.
        inner: the highest separation within it; 0 if noise could explain every division.
        own_batch: the batch that nearly all of its cells are from, if there is one.
        depth: its median cell's depth, over that of all cells.
        counts, genes, mitochondrial: its median cell's total, detected genes and share.
        sibling_markers: against the other clusters of its parent, if there are any.
    """

    id: str
    parent: str | None = None
    size: int
    confidence: float
    stability: float
    found_by: dict[str, float]
    together: float | None = None
    inner: float | None = None
    own_batch: str | None = None
    depth: float | None = None
    counts: float | None = None
    genes: float | None = None
    mitochondrial: float | None = None
    markers: list[MarkerGene] = []
    sibling_markers: list[MarkerGene] = []
    suggestion: SuggestedName | None = None
    flag: Flag | None = None


# By level, from the coarsest. The first release's runs have only the main one.
Tree = dict[str, list[Cluster]]


def letters() -> Iterator[str]:
    """a to z, then aa, ab and so on."""
    return ("".join(word) for n in count(1) for word in product(ascii_lowercase, repeat=n))


def with_ids(levels: Sequence[np.ndarray]) -> pd.DataFrame:
    """Each cell's cluster at each level: such as `B`, `3` and `3a`, or `3` if that is undivided."""
    coarse, main, fine = levels
    capitals = [
        letter.upper() for letter, _ in zip(letters(), range(coarse.max() + 1), strict=False)
    ]
    parents = pd.Series(main).groupby(fine).first()
    small = np.empty(len(parents), object)
    for parent, parts in parents.groupby(parents).indices.items():
        endings = letters() if len(parts) > 1 else [""]
        small[parts] = [f"{parent}{ending}" for ending, _ in zip(endings, parts, strict=False)]
    columns = np.array(capitals, object)[coarse], main.astype(str).astype(object), small[fine]
    return pd.DataFrame(dict(zip(LEVELS, columns, strict=True)))


def rows_by_id(labels: pd.Series) -> dict[str, np.ndarray]:
    rows = labels.groupby(labels).indices
    return {name: rows[name] for name in natsorted(rows)}


def column_of(level: str, value: str) -> str:
    """Its name among a consensus's `cell_values`."""
    return value if level == MAIN else f"{level}_{value}"
