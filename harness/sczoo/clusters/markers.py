"""The genes by which a biologist can recognise each cluster of a stored dataset."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from sczoo.results.runs import StoredDataset
from sczoo_metrics.contrasts import Contrasts

# Raise this when the markers change, so that cached ones are computed again.
VERSION = 1
CAPTION = (
    "Each cluster is compared with all other cells, within batches if a batch was named. Genes "
    "that are high in the cluster and low elsewhere come first. The shares are of the cells that "
    "express the gene. The adjusted p is optimistic, because the clusters were found in the same "
    "values: use it to compare genes, not as proof that a cluster is real."
)


def batches_of(dataset: StoredDataset) -> np.ndarray | None:
    return dataset.cells["batch"].fillna("").to_numpy() if dataset.record.has_batch else None


def gene_names(genes: pd.DataFrame) -> np.ndarray:
    """Each gene's symbol, or else its Ensembl id, or else its number."""
    numbers = [f"gene {column + 1}" for column in range(len(genes))]
    names = np.where(genes["ensembl_id"] != "", genes["ensembl_id"], numbers)
    return np.where(genes["feature_name"] != "", genes["feature_name"], names)


def cluster_contrasts(
    dataset: StoredDataset, labels: ArrayLike, matrix: sparse.csr_matrix | None = None
) -> Contrasts:
    matrix = dataset.matrix() if matrix is None else matrix
    return Contrasts.of(matrix, labels, dataset.record.values, batches_of(dataset))


def cluster_markers(
    dataset: StoredDataset,
    labels: ArrayLike,
    top: int = 25,
    matrix: sparse.csr_matrix | None = None,
) -> pd.DataFrame:
    """The `marker_table` of any labelling. Giving the dataset's `matrix` saves reading it again."""
    return marker_table(dataset, cluster_contrasts(dataset, labels, matrix), top)


def marker_table(dataset: StoredDataset, contrasts: Contrasts, top: int) -> pd.DataFrame:
    """The table of `Contrasts.markers`, with each `gene_name`."""
    table = contrasts.markers(top)
    table.insert(2, "gene_name", gene_names(dataset.genes())[table["gene"]])
    return table
