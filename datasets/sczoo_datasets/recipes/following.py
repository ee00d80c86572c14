"""Follow a recipe from an entry's files to its labelled cells."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sczoo_datasets.catalogue import BATCH_COLUMN, LABEL_COLUMN
from sczoo_datasets.contents import Contents, Slot, annotations, as_text
from sczoo_datasets.errors import DatasetError
from sczoo_datasets.options import DataOptions
from sczoo_datasets.pooling import pool
from sczoo_datasets.recipes.schema import Column, Part, ReadingRecipe
from sczoo_datasets.recipes.sources import Sources
from sczoo_datasets.sample import Sample, choose_sample

SPIKE_IN = "ERCC-"
# The column that holds the matrix's own names for its cells.
CELL_NAME = "cell_name"
BASES = {"log": np.e, "log2": 2.0}


def follow_recipe(
    written: Mapping[str, Any], paths: Mapping[str, Path], options: DataOptions
) -> Sample:
    """Spike-ins, empty cells and cells with no label are always left out."""
    recipe, sources = ReadingRecipe.model_validate(written), Sources(paths)
    options = replace(options, values=options.values or recipe.values)
    samples = {
        part.matrix: choose_sample(_read_part(recipe, part, sources), options)
        for part in recipe.parts
    }
    if len(samples) == 1:
        return samples[recipe.parts[0].matrix]
    pooled = pool(samples, "drop")
    # Only the recipe's own batch is one, and only when the user asks for it.
    return replace(pooled, record=pooled.record | {"sample_column": None, "notes": []})


def recover_counts(logs: sparse.csr_matrix, base: float) -> sparse.csr_matrix:
    """Undo the logarithm, and take the smallest value of each cell for a count of 1."""
    counts = logs.astype(np.float64)
    counts.eliminate_zeros()
    counts.data = base**counts.data - 1
    for cell in np.split(counts.data, counts.indptr[1:-1]):
        cell[:] = np.rint(cell / cell.min(initial=np.inf))
    return counts


def _read_part(recipe: ReadingRecipe, part: Part, sources: Sources) -> Contents:
    found = sources.matrix(part.matrix)
    matrix, cell_names, gene_names = found.values, found.row_names, found.column_names
    if recipe.orientation == "genes-by-cells":
        matrix, cell_names, gene_names = matrix.T, gene_names, cell_names
    matrix = sparse.csr_matrix(matrix)
    cell_names = sources.names(part.cell_names, cell_names) or [""] * matrix.shape[0]
    gene_names = sources.names(part.gene_names, gene_names) or [""] * matrix.shape[1]
    if recipe.counts_from:
        matrix = recover_counts(matrix, BASES[recipe.counts_from])
    genes = pd.Index(gene_names, dtype=object)
    is_gene = ~genes.str.startswith(SPIKE_IN)
    matrix = matrix[:, is_gene]

    table = _cell_table(part, sources, cell_names)
    chosen = {LABEL_COLUMN: _texts(table, recipe.label)}
    if recipe.batch:
        chosen[BATCH_COLUMN] = _texts(table, recipe.batch)
    kept = (chosen[LABEL_COLUMN] != "") & (np.asarray(abs(matrix).sum(axis=1)).ravel() > 0)
    for column, value in recipe.keep.items():
        kept &= as_text(table[column]) == value
    spatial = None
    if recipe.coordinates:
        places = table.loc[kept, list(recipe.coordinates)].to_numpy(dtype=np.float64)
        spatial = places * list(recipe.coordinates.values())
    columns = {name: values[kept] for name, values in chosen.items()}
    return Contents(
        format="catalogue recipe",
        slots={part.matrix: Slot.holding(matrix[kept], annotations(genes[is_gene], {}))},
        cells=annotations(table[CELL_NAME][kept], columns),
        orientation=recipe.orientation,
        spatial=spatial,
        notes=["The counts were recovered from log values."] if recipe.counts_from else [],
    )


def _cell_table(part: Part, sources: Sources, names: list[str]) -> pd.DataFrame:
    """One row for each of the matrix's cells, empty where a joined table does not list it."""
    table = sources.table(part.cells) if part.cells else pd.DataFrame(index=range(len(names)))
    if part.join:
        keys = [part.join.format_map(row) for row in table.to_dict("records")]
        table = table.set_axis(keys).reindex(names).reset_index(drop=True)
    if len(table) != len(names):
        raise DatasetError(f"{part.cells} has {len(table):,} rows for {len(names):,} cells.")
    columns = {name: sources.column(address) for name, address in part.columns.items()}
    return table.assign(**columns, **{CELL_NAME: names})


def _texts(table: pd.DataFrame, wanted: Column) -> np.ndarray:
    """Empty where a cell has no value, or one that is dropped."""
    texts = pd.Series(as_text(table[wanted.column]), dtype=object)
    if wanted.before:
        texts = texts.str.partition(wanted.before)[0]
    return texts.replace(wanted.names | dict.fromkeys(wanted.drop, "")).to_numpy(dtype=object)
