"""The folders that Cell Ranger and Xenium write."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io

from sczoo_datasets.contents import Contents, Slot, annotations, as_text
from sczoo_datasets.errors import DatasetError, reading
from sczoo_datasets.limits import MAX_TABLE_BYTES, check_shape
from sczoo_datasets.names import find_columns
from sczoo_datasets.readers.archives import decompress
from sczoo_datasets.sample import Sample
from sczoo_datasets.streams import is_compressed, read_lines
from sczoo_datasets.tables import parse_numbers, read_table

# GEO puts the sample's name before each of the three file names.
MARKET_PART = re.compile(
    r"(?i)(.*?)(matrix\.mtx|(?:barcodes|features|genes)\.tsv)(\.gz|\.bz2|\.xz)?"
)
CENTROIDS = ["x_centroid", "y_centroid"]
SHORTEST_ENTRY_BYTES = 2


def _read_companion(matrix: Path, *kinds: str) -> list[list[str]]:
    own = MARKET_PART.fullmatch(matrix.name)
    prefix = own[1] if own else ""
    for path in sorted(matrix.parent.iterdir()):
        part = MARKET_PART.fullmatch(path.name)
        if part and part[1] == prefix and part[2].casefold() in kinds:
            with reading(path):
                lines = read_lines(path, MAX_TABLE_BYTES)
                return [line.rstrip("\n").split("\t") for line in lines if line.strip()]
    wanted = " or ".join(prefix + kind for kind in kinds)
    raise DatasetError(f"It needs {wanted} beside it, gzipped or not.")


def read_matrix_market(path: Path) -> Contents:
    barcodes = [row[0].strip() for row in _read_companion(path, "barcodes.tsv")]
    features = pd.DataFrame(_read_companion(path, "features.tsv", "genes.tsv")).fillna("")
    with tempfile.TemporaryDirectory(prefix="sczoo-") as scratch:
        plain = decompress(path, Path(scratch)) if is_compressed(path) else path
        height, width, entries = scipy.io.mminfo(plain)[:3]
        check_shape(width, height)
        if entries * SHORTEST_ENTRY_BYTES > plain.stat().st_size:
            raise DatasetError(
                f"Its header claims {entries:,} values, more than it can hold. "
                "It is truncated or corrupt."
            )
        transposed = (height, width) == (len(features), len(barcodes))
        if not transposed and (width, height) != (len(features), len(barcodes)):
            raise DatasetError(
                f"The matrix is {height:,} x {width:,}, but the files beside it name "
                f"{len(features):,} features and {len(barcodes):,} barcodes."
            )
        matrix = scipy.io.mmread(plain)
    columns = {name: features[i] for i, name in [(0, "id"), (2, "feature_type")] if i in features}
    named = annotations(features[1 if 1 in features else 0], columns)
    return Contents(
        format="10x folder",
        slots={"matrix": Slot.holding(matrix.T if transposed else matrix, named)},
        cells=annotations(np.array(barcodes, dtype=object), {}),
        orientation="genes-by-cells" if transposed else "cells-by-genes",
    )


def add_xenium_cells(sample: Sample, path: Path) -> Sample:
    """Join the centroids in `cells.parquet` or `cells.csv.gz` to the cells of the matrix."""
    with reading(path):
        is_parquet = path.suffix == ".parquet"
        table = pd.read_parquet(path) if is_parquet else read_table(path)
        table = table.rename(
            columns={
                c: name for name in ["cell_id", *CENTROIDS] for c in find_columns(table, [name])[:1]
            }
        )
        if absent := [name for name in ["cell_id", *CENTROIDS] if name not in table]:
            raise DatasetError(f"It has no column {absent[0]}, as a Xenium table of cells has.")
        places = table[CENTROIDS] if is_parquet else parse_numbers(table[CENTROIDS])
        places.index = pd.Index(as_text(table["cell_id"]))
        if places.index.has_duplicates:
            raise DatasetError("It lists a cell more than once.")
        spatial = places.reindex(sample.cells.index).to_numpy(dtype=np.float64)
        if (unplaced := ~np.isfinite(spatial).all(axis=1)).any():
            raise DatasetError(
                f"It has no coordinates for {unplaced.sum():,} cells of the matrix, such as "
                f"'{sample.cells.index[unplaced][0]}'. Give both files of the same run."
            )
    return replace(sample, spatial=spatial, record=sample.record | {"format": "Xenium folder"})
