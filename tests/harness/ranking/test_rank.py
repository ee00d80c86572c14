import json
import random

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sczoo
from sczoo.report.data import ReportData
from sczoo.report.page.blocks import Note, walk
from sczoo.report.rankings.rank_page import ranking_sections, write_ranking
from sczoo.report.sections import ranking as ranking_section
from sczoo_datasets.catalogue import find_entry
from sczoo_datasets.errors import DatasetError
from support import REPOSITORY

PUBLISHED = REPOSITORY / "examples/scclubench"


@pytest.fixture(scope="module")
def published():
    return sczoo.rank("scclubench", compare=["scCDCG", "scMAE"])


@pytest.fixture(scope="module")
def paper():
    """(Metric, dataset) x method, with no score for a failed run."""
    scores = pd.read_csv(PUBLISHED / "scores.csv")
    return scores.pivot(index=["metric", "dataset"], columns="method", values="mean")


def mean_ranks(scores):
    return scores.rank(axis=1, ascending=False, na_option="bottom").mean()


def wide(*rows):
    lines = (f"d{number},{row}\n" for number, row in enumerate(rows))
    return "dataset,A,B,C\n" + "".join(lines)


def test_mean_ranks_and_mean_scores_are_those_of_the_papers_tables(published, paper):
    found = {standing.method: standing.mean_rank for standing in published.standings}
    assert found == pytest.approx(mean_ranks(paper).to_dict())
    for row in pd.read_csv(PUBLISHED / "averages.csv").itertuples():
        mean = published.metrics[row.metric].mean_scores[row.method]
        assert mean == pytest.approx(row.mean, abs=0.011)


def test_friedman_takes_a_dataset_as_one_block(published, paper):
    within = paper.rank(axis=1, ascending=False, na_option="bottom").groupby("dataset").sum()
    peer = stats.friedmanchisquare(*within.to_numpy().T)
    assert (published.friedman.statistic, published.friedman.p_value) == pytest.approx(tuple(peer))


def test_leaving_a_dataset_out_is_ranking_without_it(published, paper):
    assert len(published.leave_one_out) == 36
    for other in published.leave_one_out:
        expected = mean_ranks(paper.drop(other.name, level="dataset"))
        assert other.mean_ranks == pytest.approx(expected.to_dict())


@pytest.mark.parametrize("metric", ["ACC", "ARI", "NMI"])
def test_the_interval_of_a_lead_agrees_with_scipy(published, paper, metric):
    gaps = (paper.loc[metric, "sccdcg"] - paper.loc[metric, "scmae"]).to_numpy()
    peer = stats.bootstrap([gaps], np.mean, n_resamples=20_000, method="percentile", rng=0)
    lead = published.duel.metrics[metric].score_lead

    assert lead.size == pytest.approx(gaps.mean())
    assert lead.interval == pytest.approx(tuple(peer.confidence_interval), abs=0.25)
    assert lead.chance_ahead == pytest.approx((peer.bootstrap_distribution > 0).mean(), abs=0.02)


def test_the_docs_give_the_commands_answer(published):
    docs = " ".join((REPOSITORY / "docs/ranking.md").read_text(encoding="utf-8").split())
    assert published.conclusion in docs.replace("> ", "")
    assert published.duel.conclusion in docs.replace("> ", "")
    for found in published.duel.metrics.values():
        low, high = found.score_lead.interval
        lead = f"{found.score_lead.size:+.2f} | {low:+.2f} to {high:+.2f}"
        assert lead.replace("-", "−") in docs


def test_the_reported_change_of_weight_brings_a_tie(published):
    change = published.fragility["mean_rank"].change
    weights = dict.fromkeys(published.metrics, 1 / 3) | {change.metric: 1 / 3 + change.delta}
    again = sczoo.rank("scclubench", weights=weights, resamples=100)
    assert set(again.leaders) == {"scmae", change.challenger}


def test_row_order_changes_nothing(rank_text):
    header, *rows = (PUBLISHED / "scores.csv").read_text().splitlines(keepends=True)
    rows = rows[:400] + [row.replace("human-pancreas-2", "human-pancreas-1") for row in rows[:200]]
    before = rank_text(header + "".join(rows)).model_dump_json()
    random.Random(0).shuffle(rows)
    assert rank_text(header + "".join(rows)).model_dump_json() == before


def test_ties_stay_ties(rank_text):
    rows = [f"d{d},{run}\n" for d in range(8) for run in ("A,.1", "A,.2", "B,.15", "C,.1")]
    ranking = rank_text("dataset,method,ARI\n" + "".join(rows))

    assert [(s.place, s.chance_first) for s in ranking.standings] == [(1, 0.5), (1, 0.5), (3, 0)]
    assert "no single winner" in ranking.conclusion
    for other in (*ranking.other_rules, *ranking.leave_one_out):
        assert other.leaders == ["A", "B"], other.name


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (["3,2,1"], "1 dataset is too few"),
        (["3,2,1"] * 6, "6 datasets are too few to tell these 3 methods apart"),
        (["3,2,1"] * 7, "it beats every other method by more than chance"),
        (["3,2,1"] * 7 + ["2,3,1"] * 5, "cannot tell it apart from B."),
        ([",2,1"] * 8 + ["3,2,1"], "it has a result on only 1 of them"),
    ],
)
def test_the_conclusion_claims_no_more_than_the_datasets_show(rank_text, rows, words):
    ranking = rank_text(wide(*rows), metrics=["ARI"])
    assert words in ranking.conclusion
    assert ranking.too_few_datasets == ("too few" in words)


def test_each_rule_for_failed_runs_says_what_the_other_would_change(rank_text):
    table = wide("3,2,1", "OOM,2,1", "OOM,2,1")
    last, skip = (rank_text(table, metrics=["ARI"], failed=rule) for rule in ("last", "skip"))

    assert (last.leaders, skip.leaders) == (["B"], ["A"])
    assert last.failures.other_rule.mean_ranks == {s.method: s.mean_rank for s in skip.standings}
    assert "The other rule, 'skip', gives the lead to A" in last.failures.effect
    assert "The other rule, 'last', gives the lead to B" in skip.failures.effect


@pytest.mark.parametrize("seed", range(30))
def test_any_mix_of_ties_gaps_and_failures_gives_a_sound_ranking(rank_text, seed):
    choose = random.Random(seed).choice
    cells = ["0.1", "0.5", "0.5", "0.9", "", "", "OOM"]
    rows = [
        f"d{dataset},{metric},{','.join(choose(cells) for _ in 'ABCD')}\n"
        for dataset in range(choose([1, 2, 4]))
        for metric in ("ARI", "seconds", "NMI")[: choose([1, 3])]
    ]
    text = "dataset,metric,A,B,C,D\nfirst,ARI,0.5,0.1,,\n" + "".join(rows)
    ranking = rank_text(text, failed=choose(["last", "skip"]))

    count = len(ranking.standings)
    assert sum(s.mean_rank for s in ranking.standings) == pytest.approx(count * (count + 1) / 2)
    assert sum(s.chance_first or 0 for s in ranking.standings) == pytest.approx(
        int(len(ranking.datasets) > 1)
    )
    assert " nan" not in " ".join(b for b in walk(ranking_sections(ranking)) if isinstance(b, str))


def test_names_stay_text_on_the_page(rank_text, tmp_path):
    table = "dataset,<b>x</b>,$\\frac$\n<script>,1,2\ny,1,3\n"
    page = write_ranking(rank_text(table, metrics=["ARI"]), tmp_path).read_text(encoding="utf-8")
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert "<b>x" not in page
    assert page.count("<script>") == 1


def test_the_command_prints_json_alone_and_writes_the_page(command, tmp_path, published):
    result = command("rank", "scclubench", "--compare", "sccdcg,scmae", "--json", "--out", "here")
    assert json.loads(result.stdout) == json.loads(published.model_dump_json())
    page = (tmp_path / "here/ranking.html").read_text(encoding="utf-8")
    assert published.conclusion in page
    assert page.count("data:image/webp") == 2


def test_the_command_takes_its_options_as_typed(command, tmp_path):
    (tmp_path / "t.csv").write_text("tool,ASW,cost\nA,1,1\nB,2,2\nC,3,3\n")
    refusal = command("rank", "t.csv", "--higher", "ASW")
    assert refusal.exit_code == 1
    assert "Is higher or lower better for cost?" in refusal.output

    options = ["--higher", "ASW", "--lower", "cost", "--weight", "ASW=1,cost=3", "--method", "b,c"]
    assert "B has the best mean rank" in command("rank", "t.csv", *options).output
    assert "'absent.csv' does not exist" in command("rank", "absent.csv").output


def test_a_results_folder_and_its_scores_file_rank_alike(results):
    ranking = sczoo.rank(results)
    assert [standing.method for standing in ranking.standings] == ["scmae", "leiden", "dec"]
    assert list(ranking.metrics) == ["ACC", "ARI", "NMI"]
    assert "scgpt" in ranking.notes[0]
    assert sczoo.rank(sczoo.Results(results).write_scores()).standings == ranking.standings
    assert list(sczoo.rank(results, metrics=["f1"]).metrics) == ["F1"]
    with pytest.raises(sczoo.SczooError, match="no metric 'seed'"):
        sczoo.rank(results, metrics=["seed"])


def test_the_report_has_the_same_ranking(results):
    section = ranking_section.section(ReportData(sczoo.Results(results)))
    assert section.blocks[0] == Note(sczoo.rank(results).conclusion)
    assert "3 datasets are too few" in section.blocks[0].text


@pytest.mark.parametrize("datasets", [3, 5, 6, 12])
def test_the_sentence_on_a_lead_agrees_with_its_interval(rank_text, datasets):
    rows = [f"{90 + number},{50 - number},1" for number in range(datasets)]
    duel = rank_text(wide(*rows), metrics=["ARI"]).duel
    leads = duel.metrics["ARI"].score_lead, duel.metrics["ARI"].rank_lead
    if datasets < 6:
        assert [lead.interval for lead in leads] == [None, None]
        assert "an interval takes at least 6 datasets" in duel.conclusion
    else:
        assert all(lead.interval[0] > 0 for lead in leads)
        assert "the lead survives resampling of the datasets on ARI." in duel.conclusion
        assert ("do not part the two" in duel.conclusion) == (datasets == 6)


def test_a_steady_lead_in_rank_is_told_beside_an_unsteady_one_in_score(rank_text):
    duel = rank_text(wide(*["51,50,1"] * 19, "10,90,1"), metrics=["ARI"]).duel
    assert duel.conclusion == (
        "By mean score, B leads on ARI; no such lead survives resampling of the datasets. "
        "By mean rank, A leads on ARI by more than chance."
    )


def test_datasets_of_one_study_are_resampled_and_tested_as_one(paper):
    ranking = sczoo.rank("scclubench", compare=["sccdcg", "scmae"], metrics=["ARI"], unit="study")
    scores = paper.loc["ARI"]
    studies = scores.index.map(lambda name: find_entry(name).study or name)
    assert ranking.studies == len(set(studies)) < 20
    assert f"36 datasets from {ranking.studies} studies" in ranking.conclusion

    within = scores.rank(axis=1, ascending=False, na_option="bottom").groupby(studies).mean()
    peer = stats.friedmanchisquare(*within.to_numpy().T)
    assert ranking.friedman.p_value == pytest.approx(peer.pvalue)
    assert {s.method: s.mean_rank for s in ranking.standings} == pytest.approx(dict(within.mean()))
    gaps = (scores["sccdcg"] - scores["scmae"]).groupby(studies).mean()
    peer = stats.bootstrap([gaps.to_numpy()], np.mean, method="percentile", rng=0)
    duel = ranking.duel.metrics["ARI"]
    assert duel.score_lead.interval == pytest.approx(tuple(peer.confidence_interval), abs=0.4)
    assert duel.record.wins + duel.record.ties + duel.record.losses == ranking.studies


def test_our_own_scores_count_studies_unless_told_otherwise(command, tmp_path):
    table = REPOSITORY / "examples/leaderboard/scores.csv"
    output = command("rank", table, "--resamples", 100, "--save", "tex").output
    assert "3 datasets from 2 studies are too few" in output
    assert r"\begin{tabular}" in (tmp_path / "results/ranking/standings.tex").read_text()
    assert sczoo.rank(table, unit="dataset", resamples=100).studies is None


def test_our_own_clusterings_are_ranked_by_ari_unless_metrics_or_weights_are_given(results):
    def weights(**options):
        return [found.weight for found in sczoo.rank(results, **options).metrics.values()]

    assert weights() == [0, 1, 0]
    assert weights(metrics=["acc", "nmi", "ari"]) == pytest.approx([1 / 3] * 3)
    assert weights(weights={"ACC": 2}) == [0.5, 0.25, 0.25]


def test_one_failed_repeat_is_a_failure_unless_failures_are_skipped(rank_text):
    table = "dataset,method,seed,ARI\nx,A,0,0.9\nx,A,1,OOM\nx,B,0,0.1\n"
    assert [rank_text(table, failed=rule).leaders for rule in ("last", "skip")] == [["B"], ["A"]]


def test_a_table_of_metrics_by_methods_is_one_dataset_with_no_interval(rank_text):
    ranking = rank_text("metric,A,B\nARI,0.9,0.5\nNMI,0.8,0.7\nACC,0.1,0.2\nF1,,\n")
    assert (len(ranking.datasets), ranking.leaders, ranking.has_intervals) == (1, ["A"], False)
    assert ranking.rivals[0].interval is None
    assert {found.score_lead.interval for found in ranking.duel.metrics.values()} == {None}


def test_the_same_cells_under_two_names_are_one_study(results, tmp_path):
    scores = sczoo.Results(results).scores()
    again = scores[scores["dataset"] == "mine"].assign(dataset="mine-2")
    pd.concat([scores, again]).to_csv(tmp_path / "scores.csv", index=False)
    ranking = sczoo.rank(tmp_path / "scores.csv")
    assert (len(ranking.datasets), ranking.studies) == (4, 3)


def test_a_folders_neighbour_purity_is_ranked_beside_ari_among_those_that_have_it(
    results, tmp_path, command
):
    scores = sczoo.Results(results).scores()
    scores["neighbour_purity"] = scores["method"].map({"dec": 0.9, "leiden": 0.8})
    scores.to_csv(tmp_path / "scores.csv", index=False)
    ranking = sczoo.rank(tmp_path / "scores.csv")
    assert (ranking.leaders, len(ranking.standings)) == (["scmae"], 3)
    assert [s.method for s in ranking.metrics["neighbour_purity"].standings] == ["dec", "leiden"]
    assert "By neighbour purity, over 3 datasets" in command("rank", "scores.csv").output


def test_the_references_file_is_not_ranked_across_what_methods_were_told():
    with pytest.raises(DatasetError, match="leaderboard/quick"):
        sczoo.rank(REPOSITORY / "reference/runs.csv")
