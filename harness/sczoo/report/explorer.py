"""What the page's explorer is given of one dataset: maps, colourings, markers and genes."""

import base64
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sczoo.clusters.maps import MapKind, sampled_cells
from sczoo.clusters.names import UNKNOWN
from sczoo.report.advice_tables import LEVEL_TITLES, MARKER_CAPTION, nodes
from sczoo.report.figures.layout import Group
from sczoo.report.groups import codes_in, groups_in, largest, own_columns
from sczoo.report.page.palette import GREY
from sczoo.report.tree_nodes import level_groups, marker_figures, tree_nodes
from sczoo.report.views import ClusterView
from sczoo_datasets.errors import counted
from sczoo_datasets.names import make_unique

Json = dict[str, Any]

# A colouring takes one byte for each cell, and the last value is for cells that have none.
MISSING = 255
LEVELS = 100
MARKERS_LISTED = 15
GENE_STEPS = 20
MOST_CELLS_FOR_ALL_GENES = 20_000
# Of more cells, the cells x genes that the page may hold, which is about 3 MB.
MOST_GENE_VALUES = 12_000_000


def explorer_data(
    views: Sequence[ClusterView], kinds: Sequence[MapKind], *, is_first: bool
) -> Json:
    """`views` are of one dataset, the leading one first. Only a page's first gets all genes."""
    dataset = views[0].dataset
    cells = sampled_cells(dataset.record.n_cells)
    names = list(make_unique(views[0].expression.gene_names))
    maps: dict[str, Json] = {}
    if (tissue := dataset.spatial()) is not None:
        # As in an image, y runs down.
        maps["tissue"] = _coordinates(tissue[cells, :2] * (1, -1))
    clusterings = []
    for view in views:
        own = {}
        if tissue is not None:
            sample = f" It shows a random {len(cells):,} cells." if len(cells) < len(tissue) else ""
            own["Tissue"] = {"id": "tissue", "caption": f"The cells in the tissue.{sample}"}
        for kind in kinds:
            assert view.basis
            key = f"{kind}-{view.maps.name(view.basis.source)}"
            if key not in maps:
                maps[key] = _coordinates(view.maps.points(view.basis.source, kind))
            own[kind] = {"id": key, "caption": view.map_caption(kind)}
        clusterings.append(_clustering(view, cells, names) | {"maps": own})
    is_all = len(cells) * len(names) <= MOST_GENE_VALUES
    is_all |= len(cells) <= MOST_CELLS_FOR_ALL_GENES and is_first
    return {
        "cells": len(cells),
        "maps": maps,
        "clusterings": clusterings,
        "colourings": _cell_colourings(views[0], cells),
        "genes": _gene_colourings(views, cells, names, is_all=is_all),
        "geneUnit": "scaled expression" if dataset.record.values == "scaled" else "log expression",
        "holdsAllGenes": is_all,
        "markerCaption": MARKER_CAPTION,
    }


def _packed(values: np.ndarray, dtype: str) -> str:
    # Most of a gene's values are zero, so runs alone pack them as well, and several times faster.
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    return base64.b64encode(
        packer.compress(values.astype(dtype).tobytes()) + packer.flush()
    ).decode()


def _coordinates(points: np.ndarray) -> Json:
    shifted = points - points.min(axis=0)
    x, y = np.round(shifted * ((2**16 - 1) / (shifted.max() or 1))).T
    return {"x": _packed(x, "<u2"), "y": _packed(y, "<u2")}


def _by_group(
    title: str, labels: pd.Series, groups: Sequence[Group], cells: np.ndarray, *, on_map: bool
) -> Json:
    """`on_map`: the groups are places on a map, and so are named there."""
    listed = largest(groups, MISSING)
    codes = codes_in(labels, listed)
    return {
        "title": title,
        "values": _packed(np.where(codes < 0, MISSING, codes)[cells], "u1"),
        "groups": [
            {"tag": g.tag, "label": g.label, "colour": g.colour, "size": g.size} for g in listed
        ],
        "rest": {
            "label": "none" if len(listed) == len(groups) else "all others",
            "colour": GREY,
            "size": int((codes < 0).sum()),
        },
        "onMap": on_map,
    }


def _by_amount(
    title: str, unit: str, amounts: np.ndarray, span: tuple[float, float] | None = None
) -> Json:
    known = np.isfinite(amounts)
    if known.any():
        low, high = span or (amounts[known].min(), amounts[known].max())
    else:
        low = high = 0
    levels = np.round(LEVELS * np.clip((amounts - low) / ((high - low) or 1), 0, 1))
    return {
        "title": title,
        "unit": unit,
        "values": _packed(np.where(known, levels, MISSING), "u1"),
        "low": float(low),
        "high": float(high),
    }


def _clustering(view: ClusterView, cells: np.ndarray, names: Sequence[str]) -> Json:
    labels = view.seen.labels
    clusters = _by_group("Cluster", labels, view.clusters, cells, on_map=True)
    markers = {} if view.markers is None else dict(iter(view.markers.groupby("group")))
    short = {group.name: group.tag for group in view.numbered}
    for entry, group in zip(clusters["groups"], largest(view.clusters, MISSING), strict=True):
        entry |= {"short": short[group.name], "markers": []}
        if group.name in markers:
            rows = markers[group.name].head(MARKERS_LISTED).itertuples()
            entry["markers"] = [[names[row.gene], *marker_figures(row)] for row in rows]
    clusters["note"] = view.legend_note
    colourings, tree = [clusters], []
    if (found := view.recommendation) and len(view.clusters) <= MISSING:
        levels, stored = level_groups(view, found), view.run.labels()
        for level, groups in list(levels.items())[1:]:
            colourings.append(
                _by_group(LEVEL_TITLES[level], stored[level], groups, cells, on_map=True)
            )
            for entry, group in zip(colourings[-1]["groups"], groups, strict=False):
                entry["short"] = group.name
        tree = tree_nodes(found, levels)
    if view.names:
        named = labels.map(view.names)
        sizes = named.value_counts()
        # A name has the colour of its largest cluster.
        by_size = sorted(view.clusters, key=lambda group: group.size)
        colours = {view.names.get(g.name): g.colour for g in by_size} | {UNKNOWN: GREY}
        groups = [Group(name, int(n), colours[name], name, name) for name, n in sizes.items()]
        colourings.append(_by_group("Name", named, groups, cells, on_map=True))
    if view.confidence is not None:
        colourings.append(_by_amount("Confidence", "", view.confidence[cells], (0, 1)))
    label = f"{view.title} ({counted(len(view.clusters), 'cluster')})"
    return {
        "title": view.title,
        "label": f"{view.role.capitalize()}: {label}" if view.role else label,
        "colourings": colourings,
        "tree": tree,
    }


def _cell_colourings(view: ClusterView, cells: np.ndarray) -> list[Json]:
    dataset, colourings = view.dataset, []
    if (truth := dataset.true_labels) is not None:
        types = [Group(t.name, t.size, t.colour, t.name, t.name) for t in view.types]
        colourings.append(_by_group("True type", truth, types, cells, on_map=True))
    for position, (name, column) in enumerate(own_columns(dataset).items()):
        is_batch = position == 0 and dataset.record.has_batch
        title = f"Batch ({name})" if is_batch and name.casefold() != "batch" else name
        if pd.api.types.is_numeric_dtype(column):
            colourings.append(_by_amount(title, "", column.to_numpy(dtype=float)[cells]))
        else:
            colourings.append(_by_group(title, column, groups_in(column), cells, on_map=False))
    depths = view.expression.values.depths[cells]
    if dataset.record.values == "counts":
        depth = np.log10(np.maximum(depths, 1))
        colourings.append(_by_amount("Depth", "counts", depth) | {"isLog": True})
    elif dataset.record.values != "scaled":
        colourings.append(_by_amount("Depth", "genes detected", depths))
    if dataset.record.values != "scaled" and view.expression.is_mitochondrial.any():
        shares = view.expression.quality["mitochondrial"].to_numpy()[cells]
        colourings.append(_by_amount("Mitochondrial share", "%", 100 * shares))
    return colourings


def _marker_genes(views: Sequence[ClusterView], n_cells: int) -> list[int]:
    """The user's genes, and as many markers as fit: every cluster's best before any second."""
    places = []
    for position, view in enumerate(views):
        lists = [*view.top_genes(MARKERS_LISTED).values(), *_tree_genes(view)]
        for genes in lists:
            # The leading clustering's lists fill three times as fast as the others'.
            places += [(rank * (3 if position else 1), gene) for rank, gene in enumerate(genes, 1)]
    markers = list(dict.fromkeys(gene for _, gene in sorted(places)))
    return list(dict.fromkeys([*views[0].asked_genes, *markers[: MOST_GENE_VALUES // n_cells]]))


def _tree_genes(view: ClusterView) -> list[list[int]]:
    if view.recommendation is None:
        return []
    columns = {name: column for column, name in enumerate(view.expression.gene_names)}
    lists = (one.sibling_markers or one.markers for _, one in nodes(view.recommendation))
    return [[columns[g.gene_name] for g in own if g.gene_name in columns] for own in lists]


def _gene_colourings(
    views: Sequence[ClusterView], cells: np.ndarray, names: Sequence[str], *, is_all: bool
) -> list[list[Any]]:
    dataset = views[0].dataset
    if not dataset.record.has_gene_names:
        return []
    genes = None if is_all else _marker_genes(views, len(cells))
    logs = views[0].expression.values.logs(cells, genes).tocsc()
    colourings = []
    for place, gene in enumerate(range(len(names)) if genes is None else genes):
        own = slice(*logs.indptr[place : place + 2])
        if (values := logs.data[own]).size or not is_all:
            low, high = float(values.min(initial=0)), float(values.max(initial=0))
            # Rounding up keeps a cell that expresses the gene apart from one that does not.
            steps = np.ceil(GENE_STEPS * (np.append(values, 0) - low) / ((high - low) or 1) - 1e-4)
            levels = np.full(len(cells), steps[-1] * (LEVELS // GENE_STEPS), np.uint8)
            levels[logs.indices[own]] = steps[:-1] * (LEVELS // GENE_STEPS)
            colourings.append([names[gene], _packed(levels, "u1"), round(low, 3), round(high, 3)])
    return colourings
