"""Pool the samples of a folder into one, with a column that says which each cell is from."""

from functools import reduce

import numpy as np
import pandas as pd
from scipy import sparse

from sczoo_datasets.errors import DatasetError, counted
from sczoo_datasets.names import make_unique
from sczoo_datasets.options import UnsharedGenes
from sczoo_datasets.repeats import find_repeat
from sczoo_datasets.sample import Sample
from sczoo_datasets.sections import side_by_side
from sczoo_datasets.unshared_genes import check_only_filtered

MIN_SHARED_GENES = 0.5


def _gene_keys(samples: list[Sample]) -> list[pd.Index]:
    for columns in (["ensembl_id"], ["feature_name"], ["feature_name", "ensembl_id"]):
        keys = [sample.genes[columns].sum(axis="columns") for sample in samples]
        if all((key != "").all() for key in keys):
            return [pd.Index(make_unique(key)) for key in keys]
    if all(sample.genes.equals(samples[0].genes) for sample in samples):
        return [pd.RangeIndex(len(sample.genes)) for sample in samples]
    raise DatasetError("Its samples have different genes, and no names to match them by.")


def _over(genes: pd.Index, matrix: sparse.csr_matrix, own: pd.Index) -> sparse.csr_matrix:
    """The matrix with `genes` as its columns, and zeros for those that it lacks."""
    if own.equals(genes):
        return matrix
    columns = genes.get_indexer(own)
    matrix, columns = matrix[:, columns >= 0], columns[columns >= 0].astype(np.int32)
    arrays = (matrix.data, columns[matrix.indices], matrix.indptr)
    moved = sparse.csr_matrix(arrays, shape=(matrix.shape[0], len(genes)))
    moved.sort_indices()
    return moved


def _choose_genes(
    samples: dict[str, Sample], keys: list[pd.Index], shared: pd.Index, rule: UnsharedGenes | None
) -> tuple[pd.DataFrame, list[str]]:
    """The genes to keep, indexed by their keys, and notes."""
    listed = list(zip(samples.items(), keys, strict=True))
    genes = pd.concat(part.genes.set_axis(key) for (_, part), key in listed)
    genes = genes[~genes.index.duplicated()]
    if len(genes) == len(shared):
        return genes, []
    unshared = counted(len(genes) - len(shared), "gene")
    if rule == "drop":
        return genes.loc[shared], [f"Dropped {unshared} that not every sample lists."]
    if rule is None:
        if any(part.values == "scaled" for part in samples.values()):
            raise DatasetError(
                "Its samples have different genes, and in scaled values zero does not mean none. "
                "Give counts, or keep the genes that all share with --unshared-genes drop."
            )
        detected = {
            name: pd.Series(part.matrix.getnnz(axis=0), key) for (name, part), key in listed
        }
        names = genes["feature_name"].where(genes["feature_name"] != "", genes["ensembl_id"])
        check_only_filtered(detected, names)
    return genes.assign(feature_name=make_unique(genes["original_name"])), [
        f"Kept {unshared} that not every sample lists, as zeros in the samples that do not."
    ]


def _places(parts: list[Sample]) -> tuple[np.ndarray | None, list[str]]:
    sections = [part.spatial for part in parts if part.spatial is not None]
    if len(sections) < len(parts):
        return None, [
            "Left out the coordinates, because some samples have none."
        ] if sections else []
    numbers = np.repeat(range(len(sections)), [len(section) for section in sections])
    note = "Moved the samples' coordinates, so that their sections lie side by side."
    return side_by_side(np.vstack(sections), numbers), [note]


def _refuse_repeats(samples: dict[str, Sample], keys: list[pd.Index], shared: pd.Index) -> None:
    comparable = {
        name: (_over(shared, part.matrix, key), part.cells.index)
        for (name, part), key in zip(samples.items(), keys, strict=True)
    }
    if pair := find_repeat(comparable):
        raise DatasetError(
            f"{pair[0]} and {pair[1]} hold the same cells, as a raw and a filtered matrix do, so "
            "they are not two samples. Give one of them, or move the other out of the folder."
        )


def pool(samples: dict[str, Sample], unshared_genes: UnsharedGenes | None) -> Sample:
    parts = list(samples.values())
    if len({part.values for part in parts}) > 1:
        kinds = ", ".join(f"{name}: {sample.values}" for name, sample in samples.items())
        raise DatasetError(
            f"Its samples hold different kinds of values ({kinds}). Give counts for all of them, "
            "move other files out of the folder, or say what the values are with --values."
        )
    keys = _gene_keys(parts)
    shared = reduce(lambda kept, key: kept[kept.isin(key)], keys)
    if len(shared) < (1 if unshared_genes else MIN_SHARED_GENES * min(map(len, keys))):
        raise DatasetError(
            f"Its samples ({', '.join(samples)}) share only {len(shared):,} genes. "
            "They may be of different species or panels, or name genes in different ways."
        )
    _refuse_repeats(samples, keys, shared)
    genes, about_genes = _choose_genes(samples, keys, shared, unshared_genes)
    spatial, about_places = _places(parts)
    matrices = [_over(genes.index, p.matrix, key) for p, key in zip(parts, keys, strict=True)]

    column = "sample_file" if any("sample" in part.cells for part in parts) else "sample"
    tables = [sample.cells.assign(**{column: name}) for name, sample in samples.items()]
    cells = pd.concat(tables).astype(object)
    found = {
        key: ", ".join(dict.fromkeys(part.record[key] for part in parts))
        for key in ("format", "slot", "orientation")
    }
    controls = [part.control_counts for part in parts if part.control_counts is not None]
    own_notes = dict.fromkeys(note for part in parts for note in part.record["notes"])
    return Sample(
        matrix=sparse.vstack(matrices, format="csr"),
        cells=cells.where(cells.notna(), ""),
        genes=genes.reset_index(drop=True),
        spatial=spatial,
        control_counts=np.concatenate(controls) if len(controls) == len(parts) else None,
        values=parts[0].values,
        record=parts[0].record
        | found
        | {
            "cells_in_file": len(cells),
            "sample_column": column,
            "notes": [f"Pooled {len(parts)} samples: {', '.join(samples)}.", *own_notes],
        },
    ).with_notes(*about_genes, *about_places)
