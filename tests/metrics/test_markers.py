import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import cosine_similarity

from sczoo_datasets import prepare
from sczoo_metrics import (
    GeneRanks,
    annotation_scores,
    cosine_histogram,
    marker_overlap,
    overlap_mapping,
)


def by_scanpy(dataset):
    cells = anndata.AnnData(dataset.matrix.copy())
    cells.obs["type"] = pd.Categorical(dataset.cells["label"])
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    sc.tl.rank_genes_groups(cells, "type", method="wilcoxon", pts=True)
    table = sc.get.rank_genes_groups_df(cells, None)
    return table.assign(gene=table["names"].astype(int)).set_index(["group", "gene"])


@pytest.mark.parametrize("name", ["pbmc68k-small", "mouse-pancreas-1"])
def test_scores_lists_and_effects_are_scanpys(name, request):
    if name != "pbmc68k-small":
        request.getfixturevalue("originals")
    dataset = prepare(name)
    ranks, labels, theirs = GeneRanks(dataset.matrix), dataset.cells["label"], by_scanpy(dataset)

    scores = ranks.scores(labels).stack()
    markers = ranks.with_effects(ranks.markers(labels), labels).set_index(["group", "gene"])

    # Rounding may tie two cells' values in one program and not in the other.
    np.testing.assert_allclose(scores, theirs.loc[scores.index, "scores"], atol=0.02)
    same_genes = theirs.loc[markers.index]
    best = theirs.groupby("group", observed=True).head(100)
    np.testing.assert_allclose(same_genes["scores"], best["scores"], atol=0.02)
    np.testing.assert_allclose(markers["share"], same_genes["pct_nz_group"])
    np.testing.assert_allclose(markers["log2_fold_change"], same_genes["logfoldchanges"], atol=1e-3)


@given(arrays(int, (12, 4), elements=st.integers(-2, 3)), st.integers(1, 11))
def test_scores_are_scipys_rank_sums_with_negative_values_and_ties(values, size):
    scores = GeneRanks(values, "scaled").scores(np.arange(12) < size)
    expected = stats.ranksums(values[:size], values[size:]).statistic
    np.testing.assert_allclose(scores.loc[True], expected, atol=1e-9)


@pytest.mark.usefixtures("originals")
def test_the_human_pancreas_has_its_known_markers_and_they_name_the_clusters():
    dataset = prepare("human-pancreas-sample")
    cells = anndata.AnnData(dataset.matrix.copy())
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    sc.pp.highly_variable_genes(cells, n_top_genes=1000, subset=True)
    points = sc.pp.pca(cells.X, n_comps=20)
    clusters = KMeans(dataset.cells["label"].nunique(), n_init=5, random_state=0).fit_predict(
        points
    )
    ranks, names = GeneRanks(dataset.matrix), dataset.genes["feature_name"].to_numpy()
    reference, markers = ranks.reference_markers(dataset.cells["label"]), ranks.markers(clusters)

    named = overlap_mapping(marker_overlap(reference, markers))

    for hormone, cell_type in {"INS": "beta", "GCG": "alpha", "SST": "delta"}.items():
        assert hormone in names[reference.loc[reference["group"] == cell_type, "gene"][:3]]
        its_scores = markers[names[markers["gene"]] == hormone]
        assert named[its_scores.loc[its_scores["score"].idxmax(), "group"]] == cell_type


def lists(**genes):
    rows = [(group, gene) for group, listed in genes.items() for gene in listed]
    return pd.DataFrame(rows, columns=["group", "gene"])


def test_annotation_by_hand():
    reference = lists(b=[1, 2, 3], a=[3, 4])
    overlap = marker_overlap(reference, lists(w=[1, 2], x=[3], y=[4, 9], z=[8]))

    assert overlap.loc["b"].tolist() == [0.02, 0.01, 0, 0]
    assert overlap_mapping(overlap) == {"w": "b", "x": "a", "y": "a"}
    scores = annotation_scores(list("bbbaaaaaab"), list("wwwxxxyyzz"), overlap)
    expected = {"best_mapping": 0.6, "marker_overlap": 0.8, "gain": 0.2, "purity": 0.9}
    assert scores == pytest.approx(expected)


@pytest.mark.parametrize("n_cells", [2, 512, 1100])
def test_the_cosine_histogram_is_that_of_the_whole_matrix(n_cells):
    embedding = np.random.default_rng(0).normal(0.3, size=(n_cells, 4))
    embedding[0] = 0
    cosines = cosine_similarity(embedding)[np.triu_indices(n_cells, k=1)]
    expected, _ = np.histogram(cosines, np.arange(-20, 21) / 20)
    assert cosine_histogram(embedding).tolist() == expected.tolist()


def test_a_collapsed_embedding_fills_the_last_bin():
    assert cosine_histogram(np.full((10, 3), 0.1))[-1] == 45
