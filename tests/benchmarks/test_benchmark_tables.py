"""The tables that `benchmarks/` makes, and the shipped scores behind those in the manual."""

import re
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import adjusted_rand_score

import bench
import fidelity
import growth
import leaderboard
import sczoo
from devices import device_table
from reference_findings import ReferenceFindings, cost_of_runs
from references import DATASET, original_runs, paper_methods
from sczoo.ranking.reference import ReferenceResults
from speed import speed_table
from support import write_cells


def rows_of(table):
    lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]
    return {name: cells for name, *cells in lines}


def test_the_manual_shows_the_shipped_scores():
    for page, table in leaderboard.tables().items():
        assert f"\n\n{table}\n" in page.read_text(encoding="utf-8")


def test_the_leaderboard_and_the_readme_say_what_the_references_rows_show():
    passages = ReferenceFindings(ReferenceResults()).passages()
    for page in leaderboard.PAGES:
        text = page.read_text(encoding="utf-8")
        assert text == leaderboard.with_passages(page, passages), "Run `make leaderboard`."
        assert passages["headline"] in text or all(
            passages[name] in text for name in passages.keys() - {"headline"}
        )


def test_the_headline_has_the_scorecard_and_at_most_five_sentences_that_name_no_method():
    picture, text = ReferenceFindings(ReferenceResults()).passages()["headline"].split("\n\n")
    assert picture.endswith("(docs/leaderboard.png)")
    assert 2 < len(re.findall(r"\.\s", text)) <= 5
    assert not set(re.findall(r"[\w-]+", text)) & set(sczoo.list_methods())


def test_the_leaderboard_says_whose_times_are_from_another_processor():
    runs = pd.DataFrame({"method": ["pca", "dec", "dec", "sc3"], "cpu_seconds": 1800.0})
    assert cost_of_runs(runs.assign(processor=["EPYC", "EPYC", "EPYC", ""])) == (
        "These 4 runs took 2.00 CPU hours, each on one thread. The processor was EPYC."
    )
    assert cost_of_runs(runs.assign(processor=["EPYC", "Xeon", "EPYC", ""])).endswith(
        "The processor was EPYC for 2 of them, and Xeon for 1 (`dec`). "
        "Times from different processors compare only roughly."
    )


def test_the_shipped_study_names_the_shipped_scores():
    request, scores = sczoo.load_study("leaderboard").request(), pd.read_csv(leaderboard.SCORES)
    methods = [getattr(one, "method", one) for one in request.methods]
    seeds = dict.fromkeys(request.data, request.seeds) | {"cite-cbmc": 1}
    assert list(seeds) == leaderboard.DATASETS
    assert sorted(scores[leaderboard.KEY].itertuples(index=False, name=None)) == sorted(
        (dataset, method, seed)
        for dataset in seeds
        for method in methods
        for seed in range(seeds[dataset])
    )


def test_only_finished_default_runs_replace_a_row():
    row = {"dataset": DATASET, "method": "sc3", "seed": 0, "variant": "", "ari": 0.1}
    row |= {"task": "cluster", "labelling": "cluster", "status": "ok", "n_cells": 822}
    stored = pd.DataFrame([row, row | {"seed": 1, "variant": None}])
    others = [{"variant": "starts=1"}, {"labelling": "x"}, {"dataset": "x"}, {"method": "pca"}]
    others += [{"status": "pending"}, {"n_cells": 500}]
    scores = pd.DataFrame([row | {"ari": 0.2}, *(row | change for change in others)])
    assert leaderboard.updated(stored, scores)["ari"].tolist() == [0.2, 0.1]


@pytest.mark.parametrize(
    ("ours", "paper_sd", "expected"),
    [
        ([55, 55, 55], 1, ["5.0", "yes"]),
        ([54, 54, 54], 1, ["5.0", "no"]),
        ([54, 54, 54], 4, ["8.0", "yes"]),
        ([44, 50, 56], 4, ["12.0", "yes"]),
        ([60, None, 60], 1, ["5.0", "no"]),
        ([54, 54, 54, 58], 1, ["5.0; 5.0", "no; yes over 4 seeds"]),
        ([60, 60], 1, ["5.0", "yes, on only 2 of the 3 seeds"]),
        ([], 1, ["", "not measured"]),
    ],
)
def test_the_fidelity_rule(ours, paper_sd, expected):
    assert fidelity.verdict(pd.Series(ours, dtype=float), pd.Series([58, 62]), paper_sd) == expected


@pytest.mark.parametrize(("beside", "mode"), [(True, "side-by-side"), (False, "blind")])
def test_the_mean_speed_up_leaves_out_seurat_failures_and_methods_without_a_reference(beside, mode):
    theirs = original_runs(mode).groupby("method")["cpu_seconds"].mean()
    seconds = {"scmae": theirs["scmae"] / 2, "sccdcg": theirs["sccdcg"] / 32}
    seconds |= {"louvain": 1, "dec": 1, "sc3": 1}
    scores = pd.DataFrame({"method": list(seconds), "cpu_seconds": list(seconds.values())})
    scores = scores.assign(dataset=DATASET, peak_mb=1, status=["ok"] * 4 + ["crashed"])
    assert rows_of(speed_table(scores, beside=beside))["**Geometric mean of 2**"][2] == "**8.0**"


@pytest.mark.parametrize("shape", growth.EPOCHS)
def test_short_runs_change_only_parameters_that_exist(shape):
    methods = sczoo.list_methods()
    for name in paper_methods():
        changes = growth.short_params(name, shape)
        assert changes.items() <= methods[name].resolve_params("", changes).items()
        assert changes or name in ("louvain", "leiden")


def test_two_devices_runs_are_compared_seed_by_seed(tmp_path, monkeypatch):
    monkeypatch.setenv("SCZOO_PYTHON", sys.executable)
    options = {"methods": ["random"], "data": [write_cells(tmp_path)], "runtime": "local"}
    first, second = (
        sczoo.run(sczoo.Request(**options, seeds=2, n_clusters=k, out=tmp_path / str(k))).runs
        for k in (2, 3)
    )
    labels = [[run.labels()["cluster"] for run in runs] for runs in (first, second)]
    between = 100 * np.array(list(map(adjusted_rand_score, *labels)))
    row = rows_of(device_table(first, second[::-1], {"random": "Random"}))["Random"]
    assert row[-1] == f"{between.mean():.1f} ± {between.std(ddof=1):.1f}"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--device", "gpu", "--runtime", "local"], "GPU"), (["--method", "scmea"], "scmae")],
)
def test_the_bench_says_why_it_cannot_run(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    result = CliRunner().invoke(bench.main, [*arguments, "--out", str(tmp_path)])
    assert result.exit_code == 1
    assert result.output.splitlines()[-1].startswith("Error:")
    assert cause in result.output
