import importlib.util

import pandas as pd
import pytest

from support import REPOSITORY

spec = importlib.util.spec_from_file_location("fidelity", REPOSITORY / "benchmarks/fidelity.py")
fidelity = importlib.util.module_from_spec(spec)
spec.loader.exec_module(fidelity)


def test_the_page_shows_the_stored_scores():
    page = fidelity.PAGE.read_text(encoding="utf-8")
    assert fidelity.TABLE.findall(page) == [fidelity.table(pd.read_csv(fidelity.OURS))]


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
def test_the_rule(ours, paper_sd, expected):
    assert fidelity.verdict(pd.Series(ours, dtype=float), pd.Series([58, 62]), paper_sd) == expected


def test_only_default_runs_replace_a_methods_rows():
    row = dict.fromkeys(fidelity.KEPT_COLUMNS, 0) | {"method": "sc3", "variant": None}
    row |= {"dataset": fidelity.DATASET, "task": "cluster", "labelling": "cluster"}
    stored = pd.DataFrame([row | {"seed": 5}, row | {"method": "dec"}])
    others = [{"variant": "starts=1"}, {"labelling": "x"}, {"dataset": "x"}, {"method": "random"}]
    scores = pd.DataFrame([row | {"seed": 1}, *(row | change for change in others)])
    result = fidelity.updated(stored, scores)
    assert result[["method", "seed"]].to_numpy().tolist() == [["dec", 0], ["sc3", 1]]
