import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sczoo import Results
from sczoo.report.data import ReportData
from sczoo.report.page.blocks import Facts, Heading, Note, walk
from sczoo.report.page.tables import Table
from sczoo.report.rankings.standings import SCORE_TITLES
from sczoo.report.sections import leaderboard, paper, summary
from sczoo.results.attempts import describe_attempt, store_attempt
from sczoo.results.derived import store_derived
from sczoo.results.outputs import Output
from sczoo_datasets import DataOptions
from support import write_cells
from support.samples import import_clusters
from support.three_types import three_types

# By name: how many cells it gets wrong with its first seed, and the k that it is given.
METHODS = {"told": (0, 3), "finds": (10, None), "poor": (30, None), "told-poor": (20, 3)}


def store(folder, names, file="cells.h5ad", seeds=3):
    cells, out = three_types(), folder / "results"
    cells.obs["donor"] = ["A", "B"] * 75
    cells.X[0, 0] += len(file)
    data, types = write_cells(folder, cells, file), pd.factorize(cells.obs["cell_type"])[0]
    for name in names:
        wrong, k = METHODS[name]
        for seed in range(seeds):
            clusters = np.where(np.arange(150) < wrong + 2 * seed, 1, types)
            noise = np.random.default_rng(seed).normal(size=(150, 3))
            points = np.eye(3)[types] + noise * (0.2 if name == "finds" else 0.6)
            more = {"seed": seed, "n_clusters": k, "data_options": DataOptions(batch="donor")}
            import_clusters(out, name, data, clusters, cells.obs_names, embedding=points, **more)
    return out


def blocks(section, out, option):
    return list(walk(section.section(ReportData(Results(out))).blocks[0].options[option]))


def said(out, option="cells"):
    found = blocks(summary, out, option)
    texts = [one.text if isinstance(one, Heading | Note) else one for one in found]
    return [text for text in texts if isinstance(text, str)]


def interval(out, score, first, second):
    scores = Results(out).scores().groupby("method")[score]
    pair = (100 * scores.get_group(name) for name in (first, second))
    return "from {:.1f} to {:.1f}".format(
        *stats.ttest_ind(*pair, equal_var=False).confidence_interval()
    )


@pytest.fixture(scope="module")
def two_tracks(tmp_path_factory):
    return store(tmp_path_factory.mktemp("tracks"), METHODS)


def test_welchs_interval_stays_within_a_track(two_tracks):
    heading, found, given, *_ = said(two_tracks)

    assert heading == (
        "finds leads on cells among the methods not given k; told leads among the methods given k"
    )
    assert interval(two_tracks, "ari", "finds", "poor") in found
    assert interval(two_tracks, "ari", "told", "told-poor") in given


def test_the_leaderboard_marks_the_best_of_each_track_but_one_best_purity(two_tracks):
    facts, table = blocks(leaderboard, two_tracks, "cells")

    def best(column):
        place = table.columns.index(column)
        return {row[0].text for row in table.rows if row[place].mark == "best"}

    assert isinstance(facts, Facts)
    assert facts.figures["Highest mean ARI, not given k"] == "finds"
    assert best("ARI") == {"finds", "told"}
    assert best(SCORE_TITLES["neighbour_purity"]) == {"finds"}


def test_the_papers_table_says_what_each_method_was_told(two_tracks):
    (table,) = blocks(paper, two_tracks, "ARI (Table 7)")

    assert isinstance(table, Table)
    told = dict(zip((name.split()[0] for name in table.columns), table.cells()[-1], strict=True))
    assert (told["told"].text, told["finds"].text) == ("given k", "not given k")
    assert "no verdict" in table.caption


def test_two_methods_told_different_things_meet_only_in_neighbour_purity(tmp_path):
    out = store(tmp_path, ["told", "finds"])

    heading, *text = said(out)

    assert heading == "No two methods were told the same on cells"
    intervals = re.findall(r"from \S+ to [-\d.]+\d", " ".join(text))
    assert intervals == [interval(out, "neighbour_purity", "finds", "told")]


def test_over_several_datasets_nobody_leads_a_method_that_was_told_less(tmp_path):
    for file in ("cells.h5ad", "others.h5ad"):
        out = store(tmp_path, ["told", "finds"], file, seeds=1)

    assert said(out, "All datasets")[0] == "No two methods were told the same over 2 datasets"


def test_the_batch_makes_a_track_and_a_derived_run_is_in_its_parents(tmp_path):
    out = store(tmp_path, ["finds", "poor"], seeds=1)
    run = next(run for run in Results(out).runs if run.method == "finds")
    recipe = run.attempt.recipe.model_copy(update={"input_hash": "with-batch"})
    attempt, output = describe_attempt(recipe, "aware", "ok", isolated=True), Output(run.labels())
    store_attempt(run.dataset.store, attempt, "", output)
    series = run.series.model_copy(update={"method": "aware", "runs": {0: recipe.run_id()}})
    run.dataset.store.set_series([series])
    parents = [run for run in Results(out).runs if run.method == "aware"]
    more = {"method": "child", "version": "1", "family": "derived", "parents": parents}
    store_derived(run.dataset, lambda: output, **more)

    assert said(out)[0] == (
        "finds leads on cells among the methods not given the batch; "
        "aware and child are level among the methods given the batch"
    )
    assert Results(out).scores().query("given_batch")["method"].tolist() == ["aware", "child"]
