"""Clusters, true types and the user's own columns, with the colours and names that pages give."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from natsort import natsorted

from sczoo.clusters.interpretation import Interpretation, type_sizes
from sczoo.report.figures.layout import NAME_CHARACTERS, Group
from sczoo.report.page.charts import shorten
from sczoo.report.page.palette import colours_for
from sczoo.results.runs import StoredDataset
from sczoo_datasets.dataset import kept_columns

MOST_DRAWN_GROUPS = 60


def own_columns(dataset: StoredDataset) -> dict[str, pd.Series]:
    """Under the names that they have in the user's file. Measurements are numbers."""
    columns = {}
    if dataset.record.has_batch:
        columns[dataset.record.preparation.get("batch_source") or "batch"] = dataset.cells["batch"]
    return columns | kept_columns(dataset.cells)


def groups_in(column: pd.Series) -> list[Group]:
    sizes = column.value_counts()
    names = {name: shorten(name, NAME_CHARACTERS) for name in natsorted(sizes.index)}
    colours = colours_for(names)
    return [Group(name, int(sizes[name]), colours[name], tag, tag) for name, tag in names.items()]


def type_groups(dataset: StoredDataset, colours: Mapping[str, str]) -> list[Group]:
    """Largest first; none without true labels."""
    return [
        Group(name, int(size), colours[name], str(n), f"{n}  {shorten(name, NAME_CHARACTERS)}")
        for n, (name, size) in enumerate(type_sizes(dataset).items(), start=1)
    ]


def cluster_groups(seen: Interpretation, types: Sequence[Group]) -> list[Group]:
    """A cluster has the colour of its best-mapping type; the others, colours no type has."""
    sizes, type_colours = seen.labels.value_counts(), {group.name: group.colour for group in types}
    spare = colours_for(
        sizes.index.difference(list(seen.by_cells), sort=False), type_colours.values()
    )
    names = natsorted(sizes.index)
    # Long names, such as predicted types, cannot stand inside a figure.
    numbered = max(map(len, names)) > 4
    groups = []
    for number, name in enumerate(names, start=1):
        tag, mapped = str(number) if numbered else shorten(name), seen.by_cells.get(name)
        label = f"{tag}  {shorten(name, NAME_CHARACTERS)}" if numbered else tag
        if mapped is not None and not numbered:
            label += f" → {shorten(mapped, NAME_CHARACTERS)}"
        colour = spare[name] if mapped is None else type_colours[str(mapped)]
        groups.append(Group(name, int(sizes[name]), colour, tag, label))
    return groups


def largest(groups: Sequence[Group], most: int = MOST_DRAWN_GROUPS) -> list[Group]:
    """As many groups as a figure can show, in their order."""
    kept = set(sorted(groups, key=lambda group: -group.size)[:most])
    return [group for group in groups if group in kept]


def codes_in(labels: pd.Series, groups: Sequence[Group]) -> np.ndarray:
    return pd.Index([group.name for group in groups]).get_indexer(labels)
