"""What `sczoo data show` says of a prepared dataset."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from sczoo.methods.discovery import list_methods
from sczoo_datasets import Dataset
from sczoo_datasets.quality import mitochondrial_shares


def describe(dataset: Dataset, methods_dirs: Iterable[str | Path] = ()) -> dict[str, Any]:
    """What `sczoo data show` says of a dataset, as plain JSON values.

    Args:
        dataset: as `sczoo_datasets.prepare` returns it.
        methods_dirs: folders of method folders, added to ours.
    """
    cells = dataset.cells
    sizes = cells["label"].value_counts().to_dict() if "label" in cells else {}
    batches = cells["batch"].value_counts().to_dict() if "batch" in cells else {}
    not_applicable, need_number, match_genes = {}, [], []
    for name, method in list_methods(methods_dirs).items():
        if reason := method.why_not_applicable(
            values=dataset.values,
            nonzeros=dataset.matrix.nnz,
            has_gene_names=bool((dataset.genes != "").any(axis=None)),
            has_batch=bool(batches),
            has_coordinates=dataset.spatial is not None,
        ):
            not_applicable[name] = reason
        elif not sizes and "cluster" not in method.manifest.tasks:
            not_applicable[name] = "It learns from labels, and the data has none."
        elif not sizes and method.manifest.n_clusters == "required":
            need_number.append(name)
        if method.manifest.needs_gene_names and name not in not_applicable:
            match_genes.append(name)
    return {
        "name": dataset.name,
        "cells": dataset.matrix.shape[0],
        "genes": dataset.matrix.shape[1],
        "types": len(sizes) or None,
        "values": dataset.values,
        "hash": dataset.content_hash,
        "nonzeros": dataset.matrix.nnz,
        "species": dataset.species,
        "spatial": dataset.spatial is not None,
        "cells_dropped": dataset.record["cells_in_file"] - len(cells),
        "mitochondrial_share": _mitochondrial_share(dataset),
        "type_sizes": sizes,
        "batch_sizes": batches,
        **dataset.record,
        "not_applicable": not_applicable,
        "need_n_clusters": need_number,
        "need_known_genes": match_genes,
    }


def _mitochondrial_share(dataset: Dataset) -> dict[str, float] | None:
    shares = mitochondrial_shares(dataset.matrix, dataset.genes, dataset.values)
    if shares is None:
        return None
    median, high, highest = np.quantile(shares, [0.5, 0.95, 1]).tolist()
    return {"median": median, "percentile_95": high, "highest": highest}
