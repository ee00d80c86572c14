import anndata
import numpy as np
import pytest
import scanpy as sc

from sczoo_metrics import GeneRanks
from sczoo_metrics.normalising import Normalised

RANDOM = np.random.default_rng(0)
TYPES = np.arange(120) % 2
MEANS = RANDOM.gamma(0.5, 4, (2, 600))[TYPES] * RANDOM.lognormal(0, 0.5, (120, 1))
COUNTS = RANDOM.poisson(MEANS).astype(np.float32)
BY_LENGTH = COUNTS / RANDOM.uniform(0.5, 5, 600)


def per(total, values):
    return total * values / values.sum(axis=1, keepdims=True)


UNITS = {
    "counts": COUNTS,
    "per 10,000": per(1e4, COUNTS),
    "CPM of some genes": per(1e6, COUNTS)[:, :80],
    "TPM": per(1e6, BY_LENGTH),
    "TPM of most genes": per(1e6, BY_LENGTH)[:, :560],
}


@pytest.mark.parametrize("total", [None, 1e4])
def test_any_part_of_the_logs_is_scanpys(total):
    cells = anndata.AnnData(COUNTS.copy())
    sc.pp.normalize_total(cells, target_sum=total)
    sc.pp.log1p(cells)
    ours = Normalised(COUNTS, total=total)

    np.testing.assert_allclose(ours.logs().toarray(), cells.X, rtol=1e-5)
    np.testing.assert_allclose(
        ours.logs([7, 2], [5, 1]).toarray(), cells.X[[7, 2]][:, [5, 1]], 1e-5
    )
    assert set(ours.most_variable(50)) == set(np.argsort(cells.X.var(axis=0))[-50:])
    np.testing.assert_array_equal(ours.matrix.toarray(), COUNTS)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("decimals", [3, 7])
@pytest.mark.parametrize("base", [np.e, 2, 10])
def test_logs_of_any_usual_base_give_the_same_fold_changes(unit, decimals, base):
    natural = np.log1p(UNITS[unit])
    ranks = GeneRanks(np.round(natural / np.log(base), decimals), "log")

    markers = ranks.with_effects(ranks.markers(TYPES, 10), TYPES).query("group == 0")

    inside, outside = (np.expm1(natural[k == TYPES].mean(axis=0)) + 1e-9 for k in (0, 1))
    expected = np.log2(inside / outside)[markers["gene"]]
    np.testing.assert_allclose(markers["log2_fold_change"], expected, atol=0.02)


def test_logs_that_show_no_base_are_natural_unless_that_is_past_any_unit():
    uneven = BY_LENGTH * RANDOM.lognormal(0, 1, (120, 1))

    assert Normalised(np.log1p(uneven), "log").base == np.e
    assert Normalised(np.log2(1 + per(1e6, BY_LENGTH)[:, :30]), "log").base == 2
