"""Seurat and SingleCellExperiment objects, and plain matrices, in .rds and .rda files."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from sczoo_datasets.contents import Contents, Slot, annotations, spread
from sczoo_datasets.errors import DatasetError
from sczoo_datasets.headings import coordinate_columns
from sczoo_datasets.labels import usual_column
from sczoo_datasets.names import fold
from sczoo_datasets.options import DataOptions
from sczoo_datasets.orientation import infer_orientation
from sczoo_datasets.readers.h5ad import COUNT_LAYERS
from sczoo_datasets.readers.r_values import SAVE_COUNTS, RValue, parse_r_file
from sczoo_datasets.sections import side_by_side
from sczoo_datasets.values import choose_slot

MAX_LIST_DEPTH = 4
EXPRESSION_ASSAYS = (
    "RNA",
    "Spatial",
    "Xenium",
    "Vizgen",
    "Nanostring",
    "Spatial.008um",
    "originalexp",
)
OTHER_LAYERS = re.compile(
    r"\.(Antibody Capture|CRISPR Guide Capture|Multiplexing Capture|Antigen Capture|Peaks|Custom"
    r"|Protein Expression|[A-Z][\w ]* (Codeword|Probe)|Genomic Control)(\.|$)"
)
USUAL_ASSAYS = (*COUNT_LAYERS, "logcounts", "normcounts", "x", "tpm", "cpm", "exprs")


def read_r_file(path: Path, options: DataOptions) -> Contents:
    found = dict(_walk(parse_r_file(path), "", 0))
    objects = {
        name: _read_seurat(value) if "Seurat" in value.classes else _read_experiment(value)
        for name, value in found.items()
        if "assays" in value.attributes
    }
    if not objects:
        return _read_plain(found, options)
    name = next(iter(objects))
    if len(objects) > 1:
        if options.member not in objects:
            raise DatasetError(
                f"It holds several objects: {', '.join(objects)}. Choose one with --member."
            )
        name = options.member
    if not objects[name].slots:
        raise DatasetError(f"Its matrices are empty, or kept in other files. {SAVE_COUNTS}")
    return objects[name]


def _walk(value: RValue, path: str, depth: int) -> Iterator[tuple[str, RValue]]:
    if value.items and not value.is_frame and depth < MAX_LIST_DEPTH:
        for name, item in value.items.items():
            yield from _walk(item, f"{path}/{name}".lstrip("/"), depth + 1)
    else:
        yield path or "matrix", value


def _names(names: list[str], size: int) -> pd.DataFrame:
    return annotations(np.array(names, dtype=object) if names else None, {}, size)


def _slot(value: RValue, features: pd.DataFrame) -> Slot:
    return Slot(
        lambda: sparse.csr_matrix(value.matrix().T, dtype=np.float32),
        lambda: spread(value.values()),
        features,
    )


def _read_seurat(seurat: RValue) -> Contents:
    cells = (seurat / "meta.data").frame()
    identities = seurat / "active.ident"
    if len(identities.column()) == len(cells):
        cells["active.ident"] = identities.column()
    assays = (seurat / "assays").items
    usual = [*EXPRESSION_ASSAYS, *(seurat / "active.assay").strings()]
    main = next((name for name in usual if name in assays), None)
    slots, notes = {}, []
    for name in sorted(assays, key=lambda name: name != main):
        for layer, slot in _read_assay(assays[name], cells):
            if slot.cells is not None:
                slot = replace(slot, spatial=_seurat_coordinates(seurat, slot.cells.index))
            slots[f"{name}/{layer}"] = slot
    if main and (others := list(filter(_is_other_kind, (assays[main] / "layers").items))):
        notes.append(f"Kept gene expression only, and left out the layer {', '.join(others)}.")
    spatial = _seurat_coordinates(seurat, cells.index)
    has_places = spatial is not None or any(s.spatial is not None for s in slots.values())
    if (seurat / "images").items and not has_places:
        notes.append("Left out the coordinates, because no image has those of these cells.")
    return Contents(
        format="Seurat object",
        slots=slots,
        on_request=frozenset(name for name in slots if not name.startswith(f"{main}/")),
        cells=cells,
        orientation="genes-by-cells",
        spatial=spatial,
        notes=notes,
    )


def _is_other_kind(layer: str) -> bool:
    """From a 10x file of several kinds of features, Seurat makes `counts.Antibody Capture`."""
    return bool(OTHER_LAYERS.search(layer))


def _read_assay(assay: RValue, cells: pd.DataFrame) -> Iterator[tuple[str, Slot]]:
    is_v5 = "layers" in assay.attributes
    layers = (assay / "layers").items if is_v5 else assay.attributes
    about_genes = (assay / ("meta.data" if is_v5 else "meta.features")).frame(
        (assay / "features").dimnames()[0]
    )
    for kind in ("counts", "data", "scale.data"):
        # Seurat 5 splits a layer by sample into counts.1, counts.2 and so on.
        parts = [
            (value, *(_layer_names(assay, name) if is_v5 else value.dimnames()))
            for name, value in layers.items()
            if value.shape
            and not _is_other_kind(name)
            and (name == kind or (kind not in layers and name.startswith(f"{kind}.")))
        ]
        if parts:
            yield kind, _join_layers(parts, about_genes, cells)


def _layer_names(assay: RValue, layer: str) -> tuple[list[str], list[str]]:
    """Seurat 5 keeps the names apart, in a table that says which layer has which."""
    both = []
    for membership in (assay / "features", assay / "cells"):
        names, layers = membership.dimnames()
        inside = membership.numbers().reshape(len(layers), len(names))[layers.index(layer)]
        both.append([name for name, is_in in zip(names, inside, strict=True) if is_in])
    return both[0], both[1]


def _join_layers(
    parts: list[tuple[RValue, list[str], list[str]]], about_genes: pd.DataFrame, cells: pd.DataFrame
) -> Slot:
    genes = pd.Index(list(dict.fromkeys(g for _, names, _ in parts for g in names)), dtype=object)
    stacked = pd.Index([cell for _, _, names in parts for cell in names], dtype=object)
    if len(parts) > 1 and genes.isin(about_genes.index).all():
        genes = about_genes.index[about_genes.index.isin(genes)]
    present = cells[cells.index.isin(stacked)]

    def load() -> sparse.csr_matrix:
        if stacked.has_duplicates:
            raise DatasetError("Its layers overlap. Run JoinLayers() in R, and save it again.")
        blocks = []
        for value, names, _ in parts:
            block = sparse.csr_matrix(value.matrix().T, dtype=np.float32)
            columns = genes.get_indexer(names)[block.indices]
            shape = (block.shape[0], len(genes))
            blocks.append(sparse.csr_matrix((block.data, columns, block.indptr), shape=shape))
        return sparse.vstack(blocks, format="csr")[stacked.get_indexer(present.index)]

    return Slot(
        load,
        lambda: spread(parts[0][0].values()),
        about_genes.reindex(genes, fill_value=""),
        None if len(present) == len(cells) else present,
    )


def _seurat_coordinates(seurat: RValue, cells: pd.Index) -> np.ndarray | None:
    """Each image is a section. A cell takes its place from the largest image that has it."""
    images = (_image_places(image) for image in (seurat / "images").elements)
    found = [
        image.reindex(cells).to_numpy(dtype=np.float64)[:, :2]
        for image in images
        if image is not None and image.index.is_unique
    ]
    places, sections = np.full((len(cells), 2), np.nan), np.zeros(len(cells), dtype=np.int64)
    taken = 0
    for own in sorted(found, key=lambda own: np.isnan(own).sum()):
        is_placed = ~np.isnan(own[:, 0])
        # An image that repeats cells is a crop or another view of a section that was taken.
        if is_placed.any() and np.isnan(places[is_placed]).all():
            places[is_placed], sections[is_placed] = own[is_placed], taken
            taken += 1
    return side_by_side(places, sections) if taken > 1 else places if taken else None


def _image_places(image: RValue) -> pd.DataFrame | None:
    for centroids in (image / "boundaries").elements:
        if (centroids / "coords").shape:
            return pd.DataFrame((centroids / "coords").matrix(), (centroids / "cells").strings())
    # Visium before Seurat 5.1, Slide-seq and STARmap keep a data frame.
    table = image / "coordinates"
    columns = list(table.items.values())
    axes = [columns[i].numbers() for i in coordinate_columns([*map(fold, table.items)])]
    names = table.row_names()
    if not axes or any(len(axis) != len(names) for axis in axes):
        return None
    return pd.DataFrame(np.column_stack(axes), names)


def _read_experiment(experiment: RValue) -> Contents:
    holder = experiment / "assays"
    # Before Bioconductor 3.10, the assays lay in a reference object.
    assays = (holder / "data" / "listData").items or (holder / ".xData" / "data" / "listData").items
    ranges = experiment / "rowRanges"
    names = (
        (ranges / "partitioning" / "NAMES").strings()
        or (ranges / "ranges" / "NAMES").strings()
        or (experiment / "NAMES").strings()
    )
    about_genes = (
        ranges if (ranges / "elementMetadata").is_frame else experiment
    ) / "elementMetadata"
    matrices = {name: (value, value.shape) for name, value in assays.items() if value.shape}
    cells = (experiment / "colData").frame()
    slots = {}
    for name in sorted(matrices, key=lambda name: name.casefold() not in COUNT_LAYERS):
        value, (n_genes, n_cells) = matrices[name]
        features = about_genes.frame(names or value.dimnames()[0])
        slots[name] = _slot(value, features if len(features) else _names([], n_genes))
        cells = cells if len(cells) else _names(value.dimnames()[1], n_cells)
    coordinates = experiment / "int_colData" / "listData" / "spatialCoords"
    has_coordinates = coordinates.shape in [(len(cells), 2), (len(cells), 3)]
    return Contents(
        format=f"{min(experiment.classes, default='R')} object",
        slots=slots,
        on_request=frozenset(name for name in slots if name.casefold() not in USUAL_ASSAYS),
        cells=cells,
        orientation="genes-by-cells",
        spatial=coordinates.matrix()[:, :2].astype(np.float64) if has_coordinates else None,
    )


def _read_plain(found: dict[str, RValue], options: DataOptions) -> Contents:
    """A matrix, with whatever data frames beside it describe its cells and genes."""
    shapes = {
        name: value.shape for name, value in found.items() if value.shape and min(value.shape) > 1
    }
    if not shapes:
        held = (
            f"{name} ({min(v.classes, default=v.type.name.lower())})" for name, v in found.items()
        )
        raise DatasetError(
            f"It is an R file with no count matrix. It holds: {', '.join(list(held)[:10])}. "
            "Save a Seurat or SingleCellExperiment object, or the matrix, with saveRDS()."
        )
    unread = Contents(
        format="R matrix",
        slots={name: _slot(found[name], pd.DataFrame()) for name in shapes},
        on_request=frozenset(n for n in shapes if n.split("/")[-1].casefold() not in COUNT_LAYERS),
        cells=pd.DataFrame(),
    )
    name = choose_slot(unread, options)
    value = found[name]
    tables = [other.frame() for other in found.values() if other.is_frame and other is not value]
    rows, columns = (
        _describe(_names(names, size), tables)
        for names, size in zip(value.dimnames(), shapes[name], strict=True)
    )
    labelled = (usual_column(rows) is not None, usual_column(columns) is not None)
    orientation = infer_orientation(rows.index, columns.index, options, [labelled])
    slot, cells = _slot(value, rows), columns
    if orientation == "cells-by-genes":
        slot, cells = Slot.holding(value.matrix(), columns), rows
    notes = [f"Took the matrix {name} of {', '.join(shapes)}; --slot overrides."]
    return replace(
        unread,
        slots={name: slot},
        cells=cells,
        orientation=orientation,
        notes=notes if len(shapes) > 1 and options.slot is None else [],
    )


def _describe(axis: pd.DataFrame, tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Add the columns of each table that has a row for each name: by name, or else in order."""
    names = axis.index
    for table in tables:
        if len(table) != len(axis):
            continue
        keys = [table.index, *(pd.Index(table[column]) for column in table)]
        key = next((k for k in keys if k.is_unique and names.isin(k).all()), None)
        if key is not None:
            table = table.iloc[key.get_indexer(names)]
        elif (table.index != "").any() and (names != "").any() and not table.index.equals(names):
            continue  # It names other things.
        axis = axis.assign(**{c: table[c].to_numpy() for c in table if c not in axis})
    return axis
