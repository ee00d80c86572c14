"""Drop cells and genes once, for all methods: empty ones, droplets, and what the user asks."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from sczoo_datasets.ambient import are_ambient
from sczoo_datasets.errors import counted
from sczoo_datasets.matrices import keep_rows
from sczoo_datasets.options import DataOptions
from sczoo_datasets.quality import MIN_GENES, Kept, control_quality, mitochondrial_shares
from sczoo_datasets.sample import Sample

# A whole transcriptome in which the median barcode has next to no genes was never filtered.
WHOLE_TRANSCRIPTOME_GENES = 15_000
DROPLET_MEDIAN_GENES = 50
# Up to this share of the cells go for lack of coordinates. Past it, the coordinates go.
MOST_UNPLACED = 0.1


def _unplaced(sample: Sample) -> np.ndarray:
    """Which cells have counts and lack coordinates, in data that has some."""
    if sample.spatial is None:
        return np.zeros(len(sample.cells), dtype=bool)
    return (np.diff(sample.matrix.indptr) > 0) & ~np.isfinite(sample.spatial).all(axis=1)


def without_patchy_places(sample: Sample) -> Sample:
    unplaced, cells = _unplaced(sample).sum(), np.count_nonzero(np.diff(sample.matrix.indptr))
    if unplaced <= MOST_UNPLACED * cells:
        return sample
    return replace(sample, spatial=None).with_notes(
        f"Left out the coordinates, because {unplaced:,} of {cells:,} cells have none. "
        "For spatial methods, give only the cells that have them."
    )


def _are_droplets(sample: Sample, detected: np.ndarray) -> bool:
    return bool(
        sample.values == "counts"
        and sample.matrix.shape[1] >= WHOLE_TRANSCRIPTOME_GENES
        and np.median(detected) < DROPLET_MEDIAN_GENES
        and detected.max() >= MIN_GENES
    )


def _cut(kept: Kept, most: int) -> None:
    # NumPy never changes the stream of RandomState, so the same cells are drawn years later.
    shuffled = np.random.RandomState(0).permutation(np.flatnonzero(kept.cells))
    surplus = np.isin(np.arange(len(kept.cells)), shuffled[most:])
    kept.drop("cells", surplus, "--max-cells", most, "at random, whatever their labels")


def filter_sample(
    sample: Sample, cells: pd.DataFrame, options: DataOptions
) -> tuple[sparse.csr_matrix, Kept]:
    """The matrix that is left, and masks over all the sample's cells and genes."""
    detected = np.diff(sample.matrix.indptr)
    is_cell, notes = detected > 0, []
    unlabelled = cells["label"].isna().to_numpy() if "label" in cells else True
    if _are_droplets(sample, detected) and np.any(unlabelled):
        least = MIN_GENES if options.min_genes is None else options.min_genes
        is_cell &= ~(unlabelled & (detected < least))
        dropped = f"{(~is_cell).sum():,} barcodes with fewer than {max(least, 1)} detected genes"
        if options.min_genes is None:
            if (is_ambient := unlabelled & are_ambient(sample.matrix, is_cell)).any():
                dropped += f", and {is_ambient.sum():,} more that hold only the same ambient RNA"
            is_cell &= ~is_ambient
        notes.append(
            f"These look like unfiltered droplets. Dropped {dropped}; --min-genes overrides."
        )
    elif empty := int((~is_cell).sum()):
        notes.append(f"Dropped {counted(empty, 'cell')} with no counts.")
    if (unplaced := _unplaced(sample) & is_cell).any():
        first = cells["name"][unplaced].iloc[0]
        notes.append(
            f"Dropped {counted(unplaced.sum(), 'cell')} with no coordinates, such as '{first}'."
        )
        is_cell &= ~unplaced
    # Doublets form within a sample of a folder, even if it is not to be a batch.
    samples = cells.get("batch", sample.cells.get(sample.record.get("sample_column")))
    matrix = keep_rows(sample.matrix, is_cell)
    kept = control_quality(
        matrix,
        options,
        values=sample.values,
        control_counts=None if sample.control_counts is None else sample.control_counts[is_cell],
        batch=None if samples is None else samples.to_numpy()[is_cell],
        mito_shares=mitochondrial_shares(matrix, sample.genes, sample.values),
    )
    if options.max_cells and kept.cells.sum() > options.max_cells:
        _cut(kept, options.max_cells)
    matrix = keep_rows(matrix, kept.cells)
    is_cell[is_cell] = kept.cells
    return (
        matrix if kept.genes.all() else matrix[:, kept.genes],
        Kept(is_cell, kept.genes, kept.steps, notes + kept.notes),
    )
