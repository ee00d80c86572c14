import math

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import mixedlm

from sczoo_metrics.variance_components import fit_variance_components

TRUE = {"benchmark": 0.8, "dataset": 0.3, "interaction": 0.5, "residual": 1.0}


def simulate(variances, seed, benchmarks=6, datasets=4, methods=4):
    random = np.random.default_rng(seed)
    benchmark, dataset, method = np.indices((benchmarks, datasets, methods)).reshape(3, -1)
    table = pd.DataFrame(
        {
            "method": method,
            "benchmark": benchmark,
            "dataset": benchmark * datasets + dataset,
            "interaction": benchmark * methods + method,
            "residual": np.arange(len(method)),
        }
    )
    effects = (random.normal(0, v**0.5, len(table))[table[name]] for name, v in variances.items())
    return table.assign(y=method + sum(effects))


def fit(table, **options):
    random = {name: table[name] for name in ("benchmark", "dataset", "interaction")}
    return fit_variance_components(table["y"], table["method"], random, **options)


def test_known_components_are_recovered():
    fits = [fit(simulate(TRUE, seed, benchmarks=10, datasets=5)) for seed in range(30)]
    variances = pd.DataFrame(found.variances for found in fits)
    assert (variances.mean() - pd.Series(TRUE)).abs().le(3 * variances.sem()).all()
    assert variances.mean().to_dict() == pytest.approx(TRUE, rel=0.2)


def test_a_balanced_design_gives_the_estimates_of_the_analysis_of_variance():
    table = simulate(TRUE, seed=1)
    y = table["y"].to_numpy().reshape(6, 4, 4)
    benchmark = y.mean(axis=(1, 2), keepdims=True)
    dataset = y.mean(axis=2, keepdims=True) - benchmark
    cell = y.mean(axis=1, keepdims=True) - benchmark
    residual = np.square(y - benchmark - dataset - cell).sum() / (6 * 3 * 3)
    of_datasets = 4 * np.square(dataset).sum() / (6 * 3)
    of_cells = 4 * np.square(cell - cell.mean(axis=0)).sum() / (5 * 3)
    expected = {
        "benchmark": (16 * benchmark.var(ddof=1) - of_datasets - of_cells + residual) / 16,
        "dataset": (of_datasets - residual) / 4,
        "interaction": (of_cells - residual) / 4,
        "residual": residual,
    }
    assert fit(table).variances == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("restricted", [True, False])
def test_an_unbalanced_fit_agrees_with_statsmodels(restricted):
    table = simulate(TRUE, seed=1).sample(frac=0.8, random_state=0)
    components = {name: f"0 + C({name})" for name in ("dataset", "interaction")}
    model = mixedlm("y ~ 0 + C(method)", table, "1", components, groups="benchmark")
    peer, ours = model.fit(reml=restricted), fit(table, restricted=restricted)

    expected = [peer.cov_re.iloc[0, 0], *peer.vcomp, peer.scale]
    assert list(ours.variances.values()) == pytest.approx(expected, abs=2e-3)
    assert list(ours.means.values()) == pytest.approx(peer.fe_params.tolist(), abs=1e-3)
    assert ours.deviance == pytest.approx(-2 * peer.llf, abs=1e-4)


def test_a_variance_reaches_exactly_zero():
    table = simulate(TRUE, seed=2)
    table["y"] = table.groupby("dataset")["y"].rank()  # Every dataset now has the same mean.
    variances = fit(table).variances
    assert (variances["benchmark"], variances["dataset"]) == (0, 0)
    assert variances["interaction"] > 0


def test_scores_that_the_method_explains_leave_no_variance():
    found = fit(simulate({}, seed=0))
    assert set(found.variances.values()) == {0}
    assert math.isnan(found.shares["interaction"])


def test_with_no_residual_the_interaction_takes_it_all():
    assert fit(simulate({"interaction": 1}, seed=0)).shares["interaction"] > 0.5
    assert fit(simulate({"interaction": 1}, seed=0)).shares["residual"] < 1e-5
