import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.stats.multitest import multipletests

from sczoo_metrics import GeneRanks
from sczoo_metrics.contrasts import Contrasts
from sczoo_metrics.normalising import Normalised


def contrasts(matrix, labels, values="counts", batches=None):
    return Contrasts.of(Normalised(matrix, values), labels, batches)


def test_without_batches_the_test_is_a_correlation_and_the_effects_are_the_papers():
    random, labels = np.random.default_rng(0), np.arange(90) % 3
    counts = random.poisson(1 + 4 * (np.arange(12) % 3 == labels[:, None]))
    logs = np.log1p(counts * (np.median(counts.sum(axis=1)) / counts.sum(axis=1))[:, None])

    found = contrasts(counts, labels)

    z = [stats.pearsonr(gene, labels == 1).statistic * np.sqrt(89) for gene in logs.T]
    assert found.z[1] == pytest.approx(z, abs=1e-4)
    adjusted = multipletests(2 * stats.norm.sf(np.abs(z)), method="fdr_bh")[1]
    assert found.p_adjusted[1] == pytest.approx(adjusted, rel=1e-3)
    assert found.share_outside[1] == pytest.approx((counts[labels != 1] > 0).mean(axis=0))
    markers = found.markers(10)
    assert (markers["gene"] % 3 == markers["group"]).all()
    papers = GeneRanks(counts).with_effects(markers[["group", "gene"]], labels)
    np.testing.assert_allclose(markers["log2_fold_change"], papers["log2_fold_change"], rtol=1e-4)
    np.testing.assert_allclose(markers["share_inside"], papers["share"])


def test_with_batches_the_test_is_cochran_mantel_haenszels():
    on, labels, batches = np.random.default_rng(0).integers([[2], [2], [3]], size=(3, 200))
    tables = [
        stats.contingency.crosstab(*np.c_[on, labels][batches == b].T).count for b in range(3)
    ]

    z = contrasts(on[:, None], labels, "log", batches).z[0, 0]

    assert z**2 == pytest.approx(StratifiedTable(tables).test_null_odds().statistic)


def test_a_batchs_gene_marks_no_cluster_that_is_mostly_in_that_batch():
    labels, batches = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [80, 20, 20, 80], axis=1)
    logs = np.column_stack([3.0 * (batches == 0), labels == 0])

    assert set(contrasts(logs, labels, "log").markers(2)["gene"]) == {0, 1}
    assert contrasts(logs, labels, "log", batches).markers(2)["gene"].tolist() == [1]
    assert contrasts(logs[:, 1:], labels, "log", labels).markers(2)["group"].tolist() == [0]


def test_a_specific_gene_comes_before_one_that_is_high_everywhere():
    inside = np.arange(200) < 100
    logs = np.column_stack([3 + inside, inside * (np.arange(200) % 2)])

    assert GeneRanks(logs, "log").markers(~inside, 2)["gene"].tolist()[:2] == [0, 1]
    assert contrasts(logs, ~inside, "log").markers(2)["gene"].tolist() == [1, 0]


def test_one_cluster_has_no_markers_and_scaled_values_have_no_shares():
    values = np.random.default_rng(0).normal(size=(60, 4))
    values[:30, 2] += 3
    assert contrasts(np.abs(values), np.zeros(60)).markers(5).empty

    (row,) = contrasts(values, ["a"] * 30 + [None] * 30, "scaled").markers(1).itertuples()
    assert (row.group, row.gene) == ("a", 2)
    assert np.isnan([row.share_inside, row.log2_fold_change]).all()


def test_unions_of_pieces_compare_as_those_cells_alone_do():
    random = np.random.default_rng(0)
    pieces, batches = random.integers([[5], [2]], size=(2, 200))
    logs = random.poisson(1 + (np.arange(10) % 5 == pieces[:, None])) / 3
    places = np.array([0, 0, 1, -1, 2])
    kept = places[pieces] >= 0

    (found,) = Contrasts.of_unions(
        Normalised(logs, "scaled"), pieces, [(pd.Index([0, 1, 2]), places)], batches
    )

    alone = contrasts(logs[kept], places[pieces][kept], "scaled", batches[kept])
    np.testing.assert_allclose(found.z, alone.z)
    np.testing.assert_allclose(found.mean_outside, alone.mean_outside)
