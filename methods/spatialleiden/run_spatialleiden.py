"""SpatialLeiden's tissue domains: Leiden on a graph of expression and one of places at once."""

from functools import partial

import anndata
import numpy as np
import scanpy as sc
import spatialleiden
from scipy import sparse
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

from _kit.contract import Run, not_applicable
from _kit.scanpy_steps import with_components

FEWEST_ADJACENT = 4
# In steps of the lattice, as in squidpy. The diagonal of a square is 1.41.
REACH = 1.3


def adjacent_spots(places: np.ndarray) -> sparse.csr_matrix:
    """The six around each spot of a hexagonal lattice, or the four of a square one."""
    step = np.median(kneighbors_graph(places, FEWEST_ADJACENT, mode="distance").data)
    return radius_neighbors_graph(places, REACH * step)


def spatial_graph(cells: anndata.AnnData, neighbours: int, *, lattice: bool) -> sparse.csr_matrix:
    """Each cell's neighbours within its own section."""
    neighbours = FEWEST_ADJACENT if lattice else neighbours
    sections = list(cells.obs.groupby("batch").indices.values())
    if min(map(len, sections)) <= neighbours:
        not_applicable(f"SpatialLeiden needs more than {neighbours} cells in each section.")
    places = cells.obsm["spatial"]
    nearest = partial(kneighbors_graph, n_neighbors=neighbours, mode="distance")
    graphs = [(adjacent_spots if lattice else nearest)(places[rows]) for rows in sections]
    order = np.argsort(np.concatenate(sections))
    graph = sparse.block_diag(graphs, format="csr")[order][:, order]
    return graph if lattice else spatialleiden.distance2connectivity(graph)


def main(run: Run) -> None:
    cells = with_components(run)
    sc.pp.neighbors(cells, run.params["neighbours"], random_state=run.seed)
    cells.obsp["spatial_connectivities"] = spatial_graph(
        cells, run.params["spatial_neighbours"], lattice=run.params["lattice"]
    )
    seeded = {"random_state": run.seed}
    options = seeded | {"layer_ratio": run.params["layer_ratio"], "directed": (False, True)}
    if run.n_clusters:
        run.info["resolutions"] = spatialleiden.search_resolution(
            cells, run.n_clusters, latent_kwargs=seeded, spatial_kwargs=options
        )
    else:
        spatialleiden.spatialleiden(cells, resolution=run.params["resolution"], **options)
    run.write(cells.obs["spatialleiden"], cells.obsm["X_pca"])


if __name__ == "__main__":
    main(Run.read())
