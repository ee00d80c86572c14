import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.manifold import trustworthiness
from sklearn.neighbors import KNeighborsClassifier

from sczoo import Results
from sczoo.clusters import maps
from sczoo.clusters.expression import expression_of
from sczoo.clusters.interpretation import interpret
from sczoo_metrics import normalising
from sczoo_metrics.markers import GeneRanks

pytestmark = pytest.mark.xdist_group("report")


def test_cells_that_are_placed_on_a_map_lie_among_their_kind(tmp_path, monkeypatch):
    """The cells lie on a plane in ten dimensions, so a map can keep nearly all neighbours."""
    corners = [(0, 0), (0, 20), (20, 0), (20, 20)]
    plane, kinds = make_blobs([200, 150, 100, 50], centers=corners, random_state=0)
    points = plane @ np.linalg.qr(np.random.default_rng(0).normal(size=(10, 2)))[0].T
    np.save(tmp_path / "embedding.npy", points)
    monkeypatch.setattr(maps, "MOST_LAID_OUT", 150)

    spots = maps.compute_map(tmp_path / "embedding.npy", "UMAP")

    chosen = maps.sampled_cells(500, 150)
    assert KNeighborsClassifier().fit(spots[chosen], kinds[chosen]).score(spots, kinds) == 1
    shuffled = pd.DataFrame(spots).groupby(kinds).transform(np.random.default_rng(0).permutation)
    own, chance = (1 - trustworthiness(points, one) for one in (spots, shuffled))
    assert own < chance / 4
    assert len(np.unique(spots, axis=0)) == 500
    np.testing.assert_array_equal(spots, maps.compute_map(tmp_path / "embedding.npy", "UMAP"))


def test_markers_found_in_blocks_of_genes_are_those_of_the_whole_matrix(compared, monkeypatch):
    results = Results(compared)
    dataset, labels = results.datasets["cells"], results.runs[0].labels()["cluster"]
    for path in results.store.cache.glob("markers/*"):
        path.unlink()
    monkeypatch.setattr(normalising, "VALUES_PER_BLOCK", 12_000)

    (seen,) = interpret(dataset, results.runs[:1])

    whole = GeneRanks(dataset.matrix())
    assert len(list(expression_of(dataset).values.gene_blocks())) == 3
    columns = ["group", "gene", "score", "share", "log2_fold_change"]
    own, reference = (
        table.rename(columns={"share_inside": "share"})[columns]
        for table in (seen.markers, seen.type_markers)
    )
    pd.testing.assert_frame_equal(own, whole.with_effects(whole.markers(labels), labels))
    pd.testing.assert_frame_equal(reference, whole.reference_markers(dataset.true_labels))
