"""Find doublets so many and alike that they are each other's neighbours, which Scrublet misses."""

import numpy as np
from scipy import sparse

from sczoo_datasets.components import Components

NEIGHBOURS = 10
MOST_CELLS_TO_FIT = 5000
# Two cells are of two types if they lie this many times further apart than their neighbours.
LEAST_DISTANCE = 2.5
# With these, 0.4% of the development datasets' cells are taken for doublets.
MOST_REACH, LEAST_PART, LEAST_DEPTH, LEAST_SHARE = 1.5, 0.25, 0.7, 0.3


def in_doublet_cluster(counts: sparse.csr_matrix) -> np.ndarray:
    """Whether a cell and its neighbours are like sums of two other types, in genes and in depth."""
    from sklearn.neighbors import NearestNeighbors

    n_cells, depths = counts.shape[0], counts @ np.ones(counts.shape[1])
    components = Components(counts[:MOST_CELLS_TO_FIT])
    points = components.of(counts)
    reach, near = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(points).kneighbors()
    first, second = np.random.RandomState(0).randint(n_cells, size=(2, 2 * n_cells))
    sums = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(
        components.of(counts[first] + counts[second])
    )
    distances, nearest = sums.kneighbors(points)
    first, second = first[nearest], second[nearest]

    ways = points[second] - points[first]
    lengths = np.linalg.norm(ways, axis=2)
    along = ((points[:, None] - points[first]) * ways).sum(axis=2) / np.maximum(lengths**2, 1e-12)
    usual_depths = np.median(depths[near], axis=1)
    explains = (
        (distances <= MOST_REACH * reach[:, -1:])
        & (lengths > LEAST_DISTANCE * np.maximum(reach[first, -1], reach[second, -1]))
        & (np.minimum(along, 1 - along) > LEAST_PART)
        & (usual_depths[:, None] > LEAST_DEPTH * (depths[first] + depths[second]))
    )
    is_like = explains.mean(axis=1) >= LEAST_SHARE
    return is_like & (is_like[near].mean(axis=1) >= LEAST_SHARE)
