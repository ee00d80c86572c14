"""The statistics of a comparison, on made-up scores and on the shipped reference."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import sczoo
from reference_findings import SuiteFindings
from sczoo.ranking.assessment import assess
from sczoo.ranking.board import Board
from sczoo.ranking.reference import RUN_COLUMNS, ReferenceResults
from sczoo.ranking.score_table import ScoreTable
from sczoo.ranking.tracks import standings
from sczoo.report.rankings.comparison_page import main_tables
from sczoo.report.rankings.comparison_tables import cost_sentence
from sczoo_datasets.catalogue import find_entry

SHIPPED = ReferenceResults()
QUICK, STANDARD = SHIPPED.suite("quick"), SHIPPED.suite("standard")


def rows_of(scores, given=(), controls=()):
    """Runs with these ARIs, from a table of datasets x methods."""
    rows = scores.rename_axis("dataset").reset_index().melt("dataset", None, "method", "ari")
    rows = rows.reindex(columns=RUN_COLUMNS).assign(seed=0, status="ok", outdated=False)
    rows = rows.assign(task="cluster", labelling="cluster", variant="", designed_on=False)
    rows["family"] = np.where(rows["method"].isin(controls), "control", "deep")
    rows["n_clusters_given"] = np.where(rows["method"].isin(given), 5, np.nan)
    return rows.assign(cause="", processor="", nmi=rows["ari"], acc=rows["ari"])


def made_up(suite, **means):
    noise = np.random.default_rng(0).normal(0, 0.05, (len(suite.datasets), len(means)))
    return pd.DataFrame(noise + list(means.values()), suite.datasets, list(means))


def assessed(method, runs, suite=QUICK, **options):
    suite = suite.model_copy(update={"methods": []})
    return assess(method, runs, suite, SHIPPED.pins(suite), **options)


def test_the_suites_are_what_they_claim():
    pins = SHIPPED.pins(STANDARD)
    assert (len(pins), pins["cells"].max()) == (38, 2000)
    by_size = pins.sort_values("cells", kind="stable").index.to_series()
    one_of_each_study = by_size[~by_size.map(lambda name: find_entry(name).study).duplicated()]
    assert sorted(QUICK.datasets) == sorted(one_of_each_study[:20])


def test_ranks_and_tests_agree_with_scipy_on_the_means_of_studies():
    scores = made_up(STANDARD, best=0.6, mine=0.55, alike=0.545, worst=0.45)
    studies = scores.index.map(lambda name: find_entry(name).study)
    found = assessed("mine", rows_of(scores), STANDARD)

    means = scores.groupby(studies).mean()

    def holm(own):
        rivals = means.columns.drop(own)
        p_values = [stats.wilcoxon(means[own], means[rival]).pvalue for rival in rivals]
        return dict(zip(rivals, multipletests(p_values, method="holm")[1], strict=True))

    corrected = [max(holm("mine")[t.rival], holm(t.rival)["mine"]) for t in found.tests]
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
    for test, row in zip(found.tests, main_tables(found)[1].cells(), strict=True):
        low, high = map(float, row[3].text.split(" to "))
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
    found = assess("mine", runs, suite, SHIPPED.pins(suite))

    assert (found.place, found.methods, found.loses_to) == (1, 2, [])
    absent, begun = found.unranked
    assert (begun.test.datasets, begun.test.verdict, absent.test) == (8, "loses to", None)
    assert "incomplete for 2 more methods" in found.conclusion
    assert "begun (on 8)" in found.notes[-1]
    assert "no results on the suite yet: absent" in found.notes[-2]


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


def verdicts(tests):
    return {test.rival: (test.verdict, pytest.approx(test.p_value)) for test in tests}


def test_rank_compare_and_the_leaderboard_give_one_table_the_same_places_and_verdicts(tmp_path):
    means = {"a": 0.6, "b": 0.59, "c": 0.585, "d": 0.5, "partial": 0.9, "chance": 0}
    scores = made_up(STANDARD, **means, k1=0.7, k2=0.69, k3=0.6)
    runs = rows_of(scores, given=["k1", "k2", "k3"], controls=["chance"])
    runs = pd.concat([runs, runs.assign(seed=1, ari=runs["ari"].round(1))], ignore_index=True)
    runs.loc[runs.query("method == 'b' and seed == 1").index[:3], ["status", "ari"]] = "lost", None
    runs.loc[runs.query("method == 'c' and dataset == 'camp'").index, "status"] = "not-applicable"
    runs = runs[(runs["method"] != "partial") | runs["dataset"].isin(QUICK.datasets)]
    runs.to_csv(tmp_path / "scores.csv", index=False)

    ranking = sczoo.rank(tmp_path / "scores.csv")
    compared = assessed(ranking.standings[0].method, runs, STANDARD)
    leaderboard = SuiteFindings(runs, STANDARD).boards["ARI"]

    places = [
        [(s.method, s.track, s.place, s.place_interval, s.groups, s.mean_rank) for s in found]
        for found in (ranking.standings, compared.standings, standings(leaderboard))
    ]
    assert places[0] == places[1] == places[2]
    assert [place[2] for place in places[0]] == [1, 2, 3, 4, 5, 1, 2, 3]
    assert verdicts(ranking.rivals) == verdicts(compared.tests)
    assert {"d", "chance"} <= set(compared.beats)


def test_rank_leaderboard_ranks_the_shipped_reference_as_compare_does():
    ranking = sczoo.rank("leaderboard/standard")
    runs = SHIPPED.runs(STANDARD).assign(outdated=False)
    compared = assessed(ranking.standings[0].method, runs, STANDARD)
    assert (len(ranking.datasets), ranking.studies) == (38, 32)
    assert [(s.method, s.place) for s in ranking.standings] == [
        (s.method, s.place) for s in compared.standings
    ]
    assert verdicts(ranking.rivals) == verdicts(compared.tests)


def test_no_verdict_by_ari_crosses_the_tracks_and_controls_stand_in_both():
    scores = made_up(QUICK, mine=0.5, other=0.3, k1=0.9, k2=0.1, chance=0)
    runs = rows_of(scores, given=["k1", "k2", "chance"], controls=["chance"])
    found = assessed("mine", runs)
    assert (found.place, found.methods, found.beats) == (1, 3, ["other", "chance"])
    assert assessed("k2", runs).loses_to == ["k1"]

    for found in (
        assessed("mine", runs, k="given"),
        assessed("mine", runs.query("method != 'k2'")),
    ):
        assert (found.place, found.loses_to) == (2, [])
        assert (found.tests[0].rival, found.tests[0].interval) == ("k1", None)
        assert "It was not told the same as k1" in found.conclusion


@pytest.mark.parametrize("metric", ["ari", "neighbour_purity"])
def test_a_method_that_was_given_the_batch_has_no_verdict_against_one_that_was_not(
    tmp_path, metric
):
    runs = rows_of(made_up(QUICK, aware=0.9, other=0.6, blind=0.3, chance=0), controls=["chance"])
    runs = runs.drop(columns="cut").assign(neighbour_purity=runs["ari"])

    def ranked(*given):
        runs.assign(given_batch=runs["method"].isin(given)).to_csv(tmp_path / "s.csv", index=False)
        return sczoo.rank(tmp_path / "s.csv", metrics=[metric], compare=["aware", "blind"])

    mixed = ranked("aware", "other")
    assert [test.verdict for test in mixed.rivals] == ["beats", "was not told the same as", "beats"]
    assert (mixed.power[0].pairs, mixed.standings[0].place_interval) == (1, (1, 2))
    assert "no verdict, since only aware was told the batch" in mixed.duel.conclusion
    assert "The batch was given only to aware and other" in " ".join(mixed.notes)
    for alike in (ranked(), ranked("aware", "other", "blind")):
        assert [test.verdict for test in alike.rivals] == ["beats"] * 3
        assert "batch" not in " ".join(alike.notes)


def test_controls_do_not_weaken_the_tests():
    scores = made_up(QUICK, mine=0.55, other=0.5, chance=0, nothing=0)
    found = assessed("mine", rows_of(scores, controls=["chance", "nothing"]))
    assert found.tests[0].p_value == pytest.approx(stats.wilcoxon(scores.mine, scores.other).pvalue)
    assert (found.tests[0].confidence, found.power[0].pairs) == (0.95, 1)


def test_neighbour_purity_ranks_both_tracks_together_and_not_a_method_without_an_embedding():
    scores = made_up(QUICK, mine=0.5, other=0.3, k1=0.9, bare=0.7)
    runs = rows_of(scores, given=["k1", "bare"])
    runs["neighbour_purity"] = runs["ari"].mask(runs["method"] == "bare")
    runs.loc[runs.query("method == 'bare'").index[0], "status"] = "crashed"
    runs["designed_on"] = runs["method"] == "other"

    found = assessed("mine", runs).neighbour_purity

    assert (found.place, found.methods, found.loses_to, found.beats) == (2, 3, ["k1"], ["other"])
    assert [found.score, found.own.neighbour_purity] == pytest.approx([scores["mine"].mean()] * 2)
    marks = [(entrant.given_k, entrant.designed) for entrant in found.standings]
    assert marks == [(True, False), (False, False), (False, True)]
    assert assessed("bare", runs).neighbour_purity is None


def board_of(scores):
    names = [[f"{number:02}" for number in range(size)] for size in scores.shape]
    scores = scores[:, :, None]
    return Board(ScoreTable("", *names, {"ARI": "higher"}, scores, np.zeros_like(scores, bool), []))


@pytest.mark.parametrize("better", [0, 6])
def test_among_equal_methods_one_gets_a_false_verdict_in_at_most_5_in_100_leaderboards(better):
    """With some `better` methods, Holm's rule has spent its steps, which is its hardest case."""
    random, equal = np.random.default_rng(better), 6
    false = []
    for _ in range(200):
        scores = random.normal(size=(20, 1)) + random.standard_t(4, (20, equal + better))
        scores[:, equal:] += 20
        beats = board_of(scores).beats[:equal, :equal]
        false.append((beats | beats.T).any(axis=1))
    assert 0 < np.mean(false) <= 0.05


def test_halves_of_the_studies_agree_on_a_real_order_and_not_on_noise():
    noise = np.random.default_rng(0).normal(size=(10, 20, 8))
    real = board_of(noise[0] + 10 * np.arange(8)).power()
    assert (real.pairs, real.told_apart, real.agreement) == (28, 28, pytest.approx(1))
    assert abs(np.mean([board_of(scores).power().agreement for scores in noise])) < 0.2
