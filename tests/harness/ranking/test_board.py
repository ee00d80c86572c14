"""The statistics of a comparison, on made-up scores and on the shipped reference."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from sczoo.ranking.assessment import assess
from sczoo.ranking.reference import RUN_COLUMNS, ReferenceResults
from sczoo.report.rankings.comparison_page import cost_sentence
from sczoo.report.rankings.comparison_page import tests_table as head_to_head
from sczoo_datasets.catalogue import find_entry

SHIPPED = ReferenceResults()
QUICK, STANDARD = SHIPPED.suite("quick"), SHIPPED.suite("standard")


def rows_of(scores):
    """Runs with these ARIs, from a table of datasets x methods."""
    rows = scores.rename_axis("dataset").reset_index().melt("dataset", None, "method", "ari")
    rows = rows.reindex(columns=RUN_COLUMNS).assign(seed=0, status="ok", outdated=False)
    return rows.assign(family="deep", cause="", processor="", nmi=rows["ari"], acc=rows["ari"])


def made_up(suite, **means):
    noise = np.random.default_rng(0).normal(0, 0.05, (len(suite.datasets), len(means)))
    return pd.DataFrame(noise + list(means.values()), suite.datasets, list(means))


def assessed(method, runs, suite=QUICK):
    return assess(method, runs, suite.model_copy(update={"methods": []}), SHIPPED.pins())


def test_the_suites_are_what_they_claim():
    pins = SHIPPED.pins().loc[STANDARD.datasets]
    assert (len(pins), pins["cells"].max()) == (38, 2000)
    by_size = pins.sort_values("cells", kind="stable").index.to_series()
    one_of_each_study = by_size[~by_size.map(lambda name: find_entry(name).study).duplicated()]
    assert sorted(QUICK.datasets) == sorted(one_of_each_study[:20])


def test_ranks_and_tests_agree_with_scipy_on_the_means_of_studies():
    scores = made_up(STANDARD, best=0.6, mine=0.55, alike=0.545, worst=0.45)
    studies = scores.index.map(lambda name: find_entry(name).study)
    found = assessed("mine", rows_of(scores), STANDARD)

    means = scores.groupby(studies).mean()
    p_values = [stats.wilcoxon(means["mine"], means[t.rival]).pvalue for t in found.tests]
    corrected = multipletests(p_values, method="bonferroni")[1]
    assert [test.p_value for test in found.tests] == pytest.approx(corrected)
    ranks = pd.DataFrame(stats.rankdata(-scores, axis=1), columns=scores.columns)
    expected = ranks.groupby(studies).mean().mean().to_dict()
    assert {e.method: e.mean_rank for e in found.standings} == pytest.approx(expected)
    assert (found.datasets, found.studies) == (38, len(means))
    assert (found.beats, found.loses_to, found.place_interval) == (["worst"], ["best"], (2, 3))


def test_many_datasets_of_few_studies_show_no_lead():
    datasets = [name for name in STANDARD.datasets if find_entry(name).study in ("tian", "baron")]
    suite = STANDARD.model_copy(update={"datasets": datasets})
    assert stats.wilcoxon(np.arange(1, len(datasets) + 1)).pvalue < 0.05
    found = assessed("mine", rows_of(made_up(suite, mine=0.9, other=0.1)), suite)
    assert (found.place, found.place_interval, found.beats) == (1, (1, 2), [])
    assert "too few" in " ".join(found.notes)


@pytest.mark.parametrize("lead", np.linspace(0, 0.08, 9))
def test_a_printed_interval_its_p_value_and_its_verdict_agree(lead):
    found = assessed("mine", rows_of(made_up(QUICK, mine=0.5 + lead, a=0.5, b=0.58)))
    for test, row in zip(found.tests, head_to_head(found).cells(), strict=True):
        low, high = map(float, row[2].text.split(" to "))
        assert (low > 0, high < 0) == (test.rival in found.beats, test.rival in found.loses_to)
        assert (test.p_value <= 0.05) == (test.rival not in found.cannot_be_told_from)


def test_a_failed_run_ranks_below_any_score():
    runs = rows_of(made_up(QUICK, mine=0.9, other=-0.3))
    is_failed = (runs["method"] == "mine") & (runs["dataset"] == "camp")
    runs.loc[is_failed, ["status", "ari"]] = "crashed", np.nan
    found = assessed("mine", runs)
    worst = found.worst_first[0]
    assert (worst.dataset, worst.status, worst.place) == ("camp", "crashed", 2)
    assert found.own.mean_rank == pytest.approx(21 / 20)


def test_a_method_that_lacks_a_dataset_has_no_place_and_is_named():
    runs = rows_of(made_up(QUICK, mine=0.5, other=0.3, begun=0.9))
    runs = runs[(runs["method"] != "begun") | runs["dataset"].isin(QUICK.datasets[:8])]
    suite = QUICK.model_copy(update={"methods": ["other", "begun", "absent"]})
    found = assess("mine", runs, suite, SHIPPED.pins())

    assert (found.place, found.methods, found.loses_to) == (1, 2, [])
    begun, absent = found.unranked
    assert (begun.test.datasets, begun.test.verdict, absent.test) == (8, "loses to", None)
    assert "incomplete for 2 more methods" in found.conclusion
    assert "begun (on 8)" in found.notes[0]
    assert "absent" in found.notes[1]


def test_a_dataset_to_which_the_method_does_not_apply_is_left_out_for_all_and_named():
    runs = rows_of(made_up(QUICK, mine=0.5, other=0.3))
    is_skipped = (runs["method"] == "mine") & (runs["dataset"] == "camp")
    runs.loc[is_skipped, ["status", "ari"]] = "not-applicable", np.nan
    found = assessed("mine", runs)
    assert (found.datasets, found.tests[0].datasets, found.own.failed) == (19, 19, 0)
    assert "does not apply to camp" in found.notes[0]


def test_the_breakdown_finds_a_method_that_wins_only_on_independent_labels():
    scores = made_up(QUICK, mine=0.2, other=0.5)
    origins = scores.index.map(lambda name: find_entry(name).label_origin)
    scores.loc[~origins.isin(["clustering", "unknown"]), "mine"] = 0.9
    parts = {part.name: part for part in assessed("mine", rows_of(scores)).parts}
    assert parts["independent of expression"].leaders == ["mine"]
    assert parts["from a clustering"].leaders == ["other"]
    assert {part.aspect for part in parts.values()} >= {"Labels", "Cells", "Types", "Protocol"}


@pytest.mark.parametrize(
    ("own", "theirs", "is_rough"),
    [
        (["EPYC"], ["EPYC"], False),
        (["EPYC"], ["Xeon"], True),
        (["EPYC", "Xeon"], ["EPYC", "Xeon"], True),
    ],
)
def test_times_from_several_processors_are_called_rough(own, theirs, is_rough):
    runs = rows_of(made_up(QUICK, mine=0.6, rival=0.5)).assign(cpu_seconds=1.0, peak_mb=100.0)
    each = len(QUICK.datasets)
    runs["processor"] = [*np.resize(own, each), *np.resize(theirs, each)]
    assert ("only roughly" in cost_sentence(assessed("mine", runs))) == is_rough
