"""The scorecard and the leaderboard's findings, on made-up runs of the shipped suites."""

import numpy as np
import pandas as pd
import pytest

from reference_findings import ReferenceFindings
from sczoo.ranking.assessment import assess
from sczoo.ranking.reference import RUN_COLUMNS, ReferenceResults
from sczoo.ranking.scorecard import leaderboard_card
from sczoo.report.rankings.comparison_page import write_comparison
from sczoo.report.rankings.scorecard import scorecard_table

SHIPPED = ReferenceResults()
# The ARI, the neighbour purity and the CPU seconds.
METHODS = {
    "tuned": (0.9, 0.95, 1),
    "good": (0.7, 0.6, 50),
    "cheap": (0.7, 0.6, 2),
    "poor": (0.3, 0.4, 1),
    "told": (0.8, 0.8, 9),
    "bare": (0.5, np.nan, 9),
}
GIVEN_K = ("told", "bare")


def made_up_run(method, case, wobble):
    ari, purity, seconds = METHODS[method]
    is_told = method in GIVEN_K
    row = {"method": method, "dataset": case.name, "seed": 0, "status": "ok", "family": "deep"}
    row |= {"task": "cluster", "labelling": "cluster", "designed_on": method == "tuned"}
    row |= dict.fromkeys(["variant", "cause", "processor"], "") | {"k": case.k * is_told}
    if is_told and case.k == "withheld":
        return row | {"status": "not-applicable"}
    ari += wobble * (method == "good") - 0.2 * bool(case.depth)
    row |= dict.fromkeys(["ari", "nmi", "acc", "rare_f1"], ari) | {"neighbour_purity": purity}
    row |= {"dimensions": 0 if method == "bare" else 10, "cpu_seconds": seconds, "peak_mb": 99}
    row |= {"n_clusters": 4, "n_cells": case.simulate or case.max_cells or 9190}
    return row | {"n_clusters_given": 5 if is_told else None}


class MadeUp(ReferenceResults):
    def __init__(self):
        super().__init__()
        names = ["quick", "holdout", "stress", "scale"]
        self.suites = {n: SHIPPED.suite(n).model_copy(update={"methods": []}) for n in names}
        self.rows = {
            name: pd.DataFrame(
                made_up_run(method, case, wobble=0.011 if i % 2 else -0.01)
                for method in METHODS
                for i, case in enumerate(suite.cases)
            )
            .reindex(columns=RUN_COLUMNS)
            .astype({"dimensions": "Int64"})
            for name, suite in self.suites.items()
        }

    def runs(self, suite=None):
        return self.rows[suite.name if suite else "quick"]

    def where(self, suite, query):
        return self.rows[suite].query(query).index

    def drop(self, suite, query):
        self.rows[suite] = self.rows[suite].drop(self.where(suite, query))


@pytest.fixture
def reference():
    return MadeUp()


def test_each_cell_holds_its_measure_or_says_why_it_has_none(reference):
    reference.drop("stress", "method == 'poor' and dataset == 'null-hek'")
    reference.drop("scale", "method == 'poor' and n_cells > 5000")
    stress, scale = reference.rows["stress"], reference.rows["scale"]
    crashed = reference.where("stress", "method == 'poor' and dataset == 'rare-thp1-1'")
    stress.loc[crashed, ["status", "ari", "rare_f1"]] = "crashed", np.nan, np.nan
    scale.loc[reference.where("scale", "method == 'told' and n_cells > 5000"), "status"] = "timeout"

    table = scorecard_table("", leaderboard_card(reference))

    rows = {row[0].text: [cell.text for cell in row[1:]] for row in table.cells()}
    assert list(rows) == ["tuned†", "cheap", "good", "poor", "told", "bare"]
    assert rows["cheap"] == [
        *("found", "60.0 c", "70.0 b", "3.0", "70", "50 (-20)", "–", "100,000", "2.0")
    ]
    assert rows["poor"][3:8] == ["not run", "failed", "10 (-20)", "–", "≥ 3,000"]
    assert rows["told"][:4] == ["given", "80.0 b", "80.0 a", "–"]
    assert rows["told"][6:8] == ["80 (+0)", "3,000"]
    assert rows["bare"][1] == "–"


def test_the_advice_rests_on_tests_and_passes_over_a_method_that_was_designed_on_the_labels(
    reference,
):
    advice = " ".join(ReferenceFindings(reference).passages()["advice"].split())
    assert "`cheap` beats 1 of its 2 rivals: `poor` (corrected p at most 5.7e-06)" in advice
    assert "the cheapest is `cheap`, at 2.0 CPU seconds" in advice
    assert "By neighbour purity on the 20 studies of `quick`, `told` beats 3 of its 3" in advice
    assert "`tuned`" not in advice


def test_the_advice_names_no_leader_where_no_method_beats_another(reference):
    reference.rows["quick"]["ari"] = 0.5
    advice = " ".join(ReferenceFindings(reference).passages()["advice"].split())
    assert "By ARI on the 20 studies of `quick`, none of the 3 methods beats another." in advice
    assert "ranks best" not in advice


def test_verdicts_are_checked_on_the_hold_out_once_enough_of_it_has_been_run(reference):
    holdout = reference.rows["holdout"]
    holdout.loc[reference.where("holdout", "method == 'poor'"), "ari"] = 0.8
    reference.drop(
        "holdout", f"method == 'bare' and dataset in {SHIPPED.suite('holdout').datasets[9:]}"
    )

    passages = ReferenceFindings(reference).passages()

    rows = [line.split(" | ")[2:] for line in passages["power"].splitlines() if "| ARI" in line]
    assert [(row[0], *row[2:]) for row in rows] == [
        ("5 of 6 (83%)", "3 of 5 (60%)", "0 |"),
        ("1 of 1 (100%)", "", "1 |"),
    ]
    assert "12 of the 14 verdicts" in " ".join(passages["headline"].split())
    assert "not complete" not in passages["scorecard"]


def test_the_leaderboard_says_what_kept_a_method_from_the_next_size(reference):
    for method, status in {"good": "timeout", "told": "timeout", "poor": "out-of-memory"}.items():
        largest = reference.where("scale", f"method == '{method}' and n_cells == 100_000")
        reference.rows["scale"].loc[largest, "status"] = status

    assert (
        "The next size ended as `out-of-memory` for `poor`. "
        "The next size ended as `timeout` for `good` and `told`."
    ) in " ".join(ReferenceFindings(reference).passages()["standings"].split())


def test_times_from_another_processor_than_most_are_marked(reference):
    for rows in reference.rows.values():
        rows["processor"] = "usual"
    reference.rows["quick"].loc[reference.where("quick", "method == 'good'"), "processor"] = "fast"
    reference.rows["quick"].loc[reference.where("quick", "method == 'poor'")[0], "processor"] = (
        "old"
    )
    reference.rows["scale"].loc[reference.where("scale", "method == 'told'"), "processor"] = "fast"

    table = scorecard_table("", leaderboard_card(reference))

    marked = {
        (row[0].text, column, cell.text)
        for row in table.cells()
        for column, cell in zip(table.columns, row, strict=True)
        if "‡" in cell.text
    }
    assert marked == {("good", "CPU s", "50.0‡"), ("told", "Most cells", "100,000‡")}
    assert "another processor" in table.caption


@pytest.mark.parametrize(("name", "column"), [("stress", "wrong-k"), ("scale", "cells")])
def test_a_comparison_on_stress_or_scale_describes_and_gives_no_verdict(
    reference, tmp_path, name, column
):
    suite = reference.suite(name)
    found = assess("told", reference.runs(suite).assign(outdated=False), suite, SHIPPED.pins(suite))
    marks = next(row.marks for row in found.scorecard if row.method == "told")
    assert marks[column].value == pytest.approx({"wrong-k": 0.8, "cells": 100_000}[column])
    assert (found.place, found.beats, found.neighbour_purity.beats) == (1, [], [])
    assert "Scorecard" in write_comparison(found, tmp_path).read_text(encoding="utf-8")


def test_a_comparison_leaves_no_table_of_the_one_before(reference, tmp_path):
    suite = reference.suite("scale")
    runs = reference.runs(suite).assign(outdated=False)
    for method, has_purity in [("told", True), ("bare", False)]:
        write_comparison(assess(method, runs, suite, SHIPPED.pins(suite)), tmp_path)
        assert any(tmp_path.glob("comparison/purity*")) == has_purity
