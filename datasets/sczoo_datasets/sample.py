"""One matrix chosen from a file and checked, with all its cells and their annotations."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sczoo_datasets.contents import Contents
from sczoo_datasets.errors import DatasetError, NotAMatrixError
from sczoo_datasets.genes import CONTROL_TYPE, feature_types, identify, note_spike_ins
from sczoo_datasets.headings import GENE_MEASURE
from sczoo_datasets.names import fold
from sczoo_datasets.options import DataOptions, Values
from sczoo_datasets.slots import load_slot
from sczoo_datasets.values import check_values, detect_values

# A table that was made into a matrix has its descriptions in its first or last columns.
EDGE_CELLS = 10


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    matrix: sparse.csr_matrix
    cells: pd.DataFrame
    genes: pd.DataFrame
    # NaN for a cell that has no coordinates.
    spatial: np.ndarray | None
    # Each cell's total over the control probes that were dropped, where the file has any.
    control_counts: np.ndarray | None
    values: Values
    record: dict[str, Any]

    def with_notes(self, *notes: str) -> "Sample":
        return replace(self, record=self.record | {"notes": [*self.record["notes"], *notes]})


def choose_sample(contents: Contents, options: DataOptions) -> Sample:
    name, matrix, why_not_another = load_slot(contents, options)
    slot = contents.slots[name]
    cells = contents.cells if slot.cells is None else slot.cells
    if matrix.shape != (len(cells), len(slot.features)):
        raise DatasetError(
            f"The matrix has {matrix.shape[0]:,} cells and {matrix.shape[1]:,} features, but "
            f"{len(cells):,} cells and {len(slot.features):,} features are named."
        )
    for cell in [*cells.index[:EDGE_CELLS], *cells.index[-EDGE_CELLS:]]:
        if GENE_MEASURE.fullmatch(fold(cell)):
            raise DatasetError(
                f"Its cell '{cell}' seems to be a column that describes the genes. Remove it."
            )
    notes = [*contents.notes, *why_not_another]
    if len(contents.slots) > 1 and options.slot is None:
        notes.append(f"Took the slot {name} of {', '.join(contents.slots)}; --slot overrides.")

    types = feature_types(slot.features)
    is_gene = types == ""
    dropped = {str(kind): count for kind, count in Counter(types[~is_gene]).items()}
    control_kinds = [kind for kind in dropped if CONTROL_TYPE.search(kind)]
    control_counts = matrix @ np.isin(types, control_kinds) if control_kinds else None
    if dropped:
        listed = ", ".join(f"{count:,} {kind}" for kind, count in dropped.items())
        if not is_gene.any():
            raise NotAMatrixError(f"It holds no gene expression, only features of type: {listed}.")
        notes.append(f"Kept gene expression only, and dropped other features: {listed}.")
        matrix = matrix[:, is_gene]
    notes += note_spike_ins(slot.features.index[is_gene])
    if matrix.nnz == 0:
        raise DatasetError(f"The slot {name} holds no values other than zero.")

    detected = detect_values(matrix)
    values = options.values or detected
    check_values(matrix, values, name, cells.index.to_numpy())
    if values != detected:
        notes.append(f"The values look like {detected}; they are taken as {values}, as declared.")
    elif values != "counts":
        notes.append(f"The values are {values}: methods that need counts will not apply.")
        if values == "normalized":
            notes[-1] += " If they are estimated counts, pass --values counts."

    record = (
        {"companions": [path.name for path in contents.companions]} if contents.companions else {}
    )
    return Sample(
        matrix=matrix,
        cells=cells,
        genes=identify(slot.features[is_gene]),
        spatial=contents.spatial if slot.cells is None else slot.spatial,
        control_counts=control_counts,
        values=values,
        record={
            "format": contents.format,
            "slot": name,
            "slots": list(contents.slots),
            "orientation": contents.orientation,
            "cells_in_file": len(cells),
            "features_in_file": len(slot.features),
            "features_dropped": dropped,
            "notes": notes,
            **record,
        },
    )
