"""What the page's explorer is given of one dataset: maps, colourings, markers and genes."""

import base64
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sczoo.clusters.maps import MapKind, sampled_cells
from sczoo.clusters.names import UNKNOWN
from sczoo.report.advice_tables import MARKER_CAPTION, p_text
from sczoo.report.figures.layout import Group
from sczoo.report.groups import codes_in, groups_in, largest, own_columns
from sczoo.report.page.palette import GREY
from sczoo.report.views import ClusterView
from sczoo.wording import counted
from sczoo_datasets.names import make_unique

Json = dict[str, Any]

# A colouring takes one byte for each cell, and the last value is for cells that have none.
MISSING = 255
LEVELS = 100
MARKERS_LISTED = 15
# Cells x genes that the page may hold, which is about 3 MB. All genes are held if they are few.
MOST_GENE_VALUES = 12_000_000
MOST_GENES = 1000


def explorer_data(views: Sequence[ClusterView], kinds: Sequence[MapKind]) -> Json:
    """`views` are of one dataset, the leading one first."""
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
    return {
        "cells": len(cells),
        "maps": maps,
        "clusterings": clusterings,
        "colourings": _cell_colourings(views[0], cells),
        "genes": _gene_colourings(views, cells, names),
        "markerCaption": MARKER_CAPTION,
    }


def _packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(zlib.compress(values.astype(dtype).tobytes())).decode()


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
        entry |= {"short": short[group.name], "note": _naming_note(view, group), "markers": []}
        if group.name in markers:
            rows = markers[group.name].head(MARKERS_LISTED).itertuples()
            entry["markers"] = [[names[row.gene], *_marker_figures(row)] for row in rows]
    clusters["note"] = view.legend_note
    colourings = [clusters]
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
    }


def _marker_figures(row: Any) -> list[str]:
    if np.isnan(row.share_inside):
        return ["", "", "", p_text(row.p_adjusted)]
    shares = f"{row.share_inside:.0%}", f"{row.share_outside:.0%}"
    return [f"{row.log2_fold_change:.1f}", *shares, p_text(row.p_adjusted)]


def _naming_note(view: ClusterView, group: Group) -> str:
    if not view.names or view.recommendation is None:
        return ""
    suggestion = view.recommendation.assessment.clusters[int(group.name)].suggestion
    if suggestion is None or suggestion.name == UNKNOWN:
        return "The evidence is too weak to suggest a name."
    note = f"The name is a suggestion, supported by {', '.join(suggestion.genes)}."
    return f"{note} Runner-up: {suggestion.runner_up}." if suggestion.runner_up else note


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
    return colourings


def _genes_held(views: Sequence[ClusterView], n_cells: int) -> list[int]:
    """The user's genes, and as many markers as fit: every cluster's best before any second."""
    record = views[0].dataset.record
    room = min(MOST_GENES, MOST_GENE_VALUES // n_cells)
    if record.n_genes <= room:
        return list(range(record.n_genes))
    places = []
    for position, view in enumerate(views):
        for genes in view.top_genes(MARKERS_LISTED).values():
            # The leading clustering's lists fill three times as fast as the others'.
            places += [(rank * (3 if position else 1), gene) for rank, gene in enumerate(genes, 1)]
    markers = list(dict.fromkeys(gene for _, gene in sorted(places)))
    return list(dict.fromkeys([*views[0].asked_genes, *markers[:room]]))


def _gene_colourings(
    views: Sequence[ClusterView], cells: np.ndarray, names: Sequence[str]
) -> list[Json]:
    dataset = views[0].dataset
    if not dataset.record.has_gene_names:
        return []
    genes = _genes_held(views, len(cells))
    logs = views[0].expression.logs(genes)
    unit = "scaled expression" if dataset.record.values == "scaled" else "log expression"
    colourings = []
    for place, gene in enumerate(genes):
        amounts = logs[:, [place]].toarray()[cells, 0]
        span = min(amounts.min(), 0), amounts.max()
        colourings.append(_by_amount(names[gene], unit, amounts, span) | {"isGene": True})
    return colourings
