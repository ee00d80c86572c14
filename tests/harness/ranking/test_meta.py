"""The expected figures follow from the rules of beam's vignette; the variances are lme4's."""

import json
import random
import shutil
from dataclasses import replace

import pytest

import sczoo
from sczoo.report.rankings.meta_page import write_meta
from sczoo_datasets.catalogue import catalogue
from support import REPOSITORY

METHODS = ["harmony", "fastmnn", "liger", "scanorama", "combat"]
SPEC = """
[benchmarks.one]
table = "one.csv"
reported = { ranks = { A = 1, B = 2, C = 3 } }

[benchmarks.two]
table = "two.csv"
methods = { "tool a" = "A" }
metrics = { loss = "ARI" }
lower = ["loss"]
reported = { ranks = { "tool a" = 3, B = 2, C = 1 } }
"""


def of_methods(*values):
    return pytest.approx(dict(zip(METHODS, values, strict=True)), abs=5e-5)


@pytest.fixture(scope="module")
def integration():
    return sczoo.meta("integration")


@pytest.fixture
def compare(tmp_path):
    """Two benchmarks that agree once names and directions are mapped."""
    (tmp_path / "one.csv").write_text("dataset,metric,A,B,C,D\nx,ARI,3,2,1,9\ny,ARI,3,1,2,9\n")
    (tmp_path / "two.csv").write_text("dataset,metric,tool a,B,C\nx,loss,1,2,3\nz,loss,1,3,2\n")

    def compare(spec):
        (tmp_path / "spec.toml").write_text(spec)
        return sczoo.meta(tmp_path / "spec.toml")

    return compare


def test_records(integration):
    counts = {name: found.records for name, found in integration.benchmarks.items()}
    assert counts == {"Tran": 180, "OpenProblems": 110, "scIB": 95, "Tyler": 18}
    assert integration.records == 403


def test_agreement(integration):
    before, after = integration.agreement_reported, integration.agreement_reranked
    assert [pair.spearman for pair in before.pairs] == pytest.approx([-0.6, -0.3, 0.6])
    assert [pair.spearman for pair in after.pairs] == pytest.approx([0.4, 0.2, 0.9])
    assert (before.mean, after.mean) == pytest.approx((-0.1, 0.5))
    assert after.chance == pytest.approx(0.063, abs=5e-4)


def test_standings_and_consensus(integration):
    assert {name: found.standings for name, found in integration.compared.items()} == {
        "Tran": of_methods(2.1389, 3.3333, 2.3472, 3.3056, 3.8750),
        "scIB": of_methods(2.6842, 2.1053, 2.8421, 3.4211, 3.9474),
        "OpenProblems": of_methods(2.2273, 2.2045, 2.5000, 4.3864, 3.6818),
    }
    consensus = {row.method: row.mean for row in integration.consensus}
    assert consensus == of_methods(2.3501, 2.5477, 2.5631, 3.7043, 3.8347)
    assert list(consensus) == METHODS


def test_pancreas(integration):
    contrast = integration.shared_data["pancreas"]
    assert contrast.mean_ranks == {
        "Tran": of_methods(1.5, 4, 2, 3, 4.5),
        "scIB": of_methods(1.5, 2, 4, 3.5, 4),
    }
    assert contrast.spearman == pytest.approx(0.4617, abs=5e-5)


@pytest.mark.parametrize(
    ("benchmark", "names", "scores", "delta", "share"),
    [
        ("Tran", ("harmony", "liger", "ASW"), (0.8282, 0.6049), -0.239272, 0.0141),
        ("scIB", ("fastmnn", "liger", "LISI"), (0.8816, 0.4545), 0.901515, 0.6056),
        ("OpenProblems", ("fastmnn", "harmony", "ASW"), (0.8258, 0.7957), -0.114170, 0.1533),
    ],
)
def test_weight_changes(integration, benchmark, names, scores, delta, share):
    found = integration.benchmarks[benchmark].fragility
    change = found.change
    assert (found.leader, change.challenger, change.metric) == names
    assert (found.scores[found.leader], change.challenger_score) == pytest.approx(scores, abs=5e-5)
    assert change.delta == pytest.approx(delta, abs=5e-7)
    assert change.share_at_tie == pytest.approx(share, abs=5e-5)
    assert not found.fragile


@pytest.mark.parametrize(
    ("without", "sizes", "variances", "shares", "deviance", "likeliest"),
    [
        (None, (106, 22), (0.15557, 0.53367), (0.2257, 0.7743), 250.5975, 0.116),
        ("Tyler", (100, 20), (0.10664, 0.53350), (0.1666, 0.8334), 233.1285, 0.079),
    ],
)
def test_variance_model(integration, without, sizes, variances, shares, deviance, likeliest):
    fit = integration.variance_without[without] if without else integration.variance
    parts = "method_by_benchmark", "residual"
    assert (fit.observations, fit.datasets) == sizes
    assert (fit.variances["benchmark"], fit.variances["dataset"]) == (0, 0)
    assert [fit.variances[part] for part in parts] == pytest.approx(variances, abs=1e-5)
    assert [fit.shares[part] for part in parts] == pytest.approx(shares, abs=5e-5)
    assert fit.reml_deviance == pytest.approx(deviance, abs=5e-5)
    assert fit.maximum_likelihood_shares[parts[0]] == pytest.approx(likeliest, abs=5e-4)


def test_fixed_effects(integration):
    fit = integration.variance
    found = {"combat": fit.method_means["combat"], **fit.method_contrasts}
    assert found == of_methods(-1.6622, -1.1880, -1.3029, -0.3689, 3.8238)


def test_row_order_changes_nothing(integration, tmp_path):
    shutil.copytree(REPOSITORY / "examples", tmp_path, dirs_exist_ok=True)
    for path in tmp_path.glob("integration/*.csv"):
        header, *rows = path.read_text().splitlines()
        random.Random(0).shuffle(rows)
        path.write_text("\n".join([header, *rows]))
    shuffled = sczoo.meta(tmp_path / "integration.toml").model_dump_json()
    assert shuffled.replace(str(tmp_path), str(REPOSITORY / "examples")) == (
        integration.model_dump_json()
    )


@pytest.mark.parametrize("example", ["integration", "scclubench"])
def test_the_shipped_tables_are_the_published_ones(originals, example):
    sources = list((originals / "published" / example).glob("*.csv"))
    assert sources
    for source in sources:
        assert (REPOSITORY / "examples" / example / source.name).read_bytes() == source.read_bytes()


def test_the_command_prints_json_alone_and_writes_the_page(command, tmp_path, integration):
    result = command("meta", "integration", "--json", "--out", "here")
    assert json.loads(result.stdout) == json.loads(integration.model_dump_json())
    page = (tmp_path / "here/meta.html").read_text(encoding="utf-8")
    assert page.count("data:image/webp") == 2 + 3 + 3 + 1  # Bumps, heat maps, intervals, pancreas.
    assert "CC BY-NC-ND 4.0" in page


def test_the_papers_tables_are_set_against_a_results_folder(command, results, monkeypatch):
    monkeypatch.setitem(catalogue(), "qs-lung", replace(catalogue()["qs-lung"], cells=60))
    assert "Run `sczoo run` first" in command("meta", "scclubench").output
    assert "scmae leads the consensus" in command("meta", "scclubench", "--results", results).output

    analysis = sczoo.meta("scclubench", results=results)
    assert analysis.methods == ["dec", "leiden", "scmae"]
    assert list(analysis.shared_data) == ["qs-lung"]
    assert "only some of the cells of mouse-pancreas-1" in analysis.notes[0]
    assert analysis.benchmarks["sczoo"].standings == {"scmae": 1, "leiden": 2, "dec": 3}
    assert analysis.agreement_reported.mean == pytest.approx(1)


def test_names_and_directions_are_mapped_and_ties_stay_ties(compare, tmp_path):
    analysis = compare(SPEC)
    assert (analysis.agreement_reported.mean, analysis.agreement_reranked.mean) == pytest.approx(
        (-1, 1)
    )
    assert [(row.method, row.place) for row in analysis.consensus] == [("A", 1), ("B", 2), ("C", 2)]
    assert "needs two metrics" in write_meta(analysis, tmp_path).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('lower = ["loss"]', "", "Is higher or lower better for ARI in the benchmark 'two'?"),
        ('lower = ["loss"]', 'lower = ["los"]', "There is no metric 'los'"),
        ('metrics = { loss = "ARI" }', "", "share too few metrics"),
        ('{ "tool a" = "A" }', '{ "tool z" = "A" }', "There is no method 'tool z'"),
        ("lower =", "smaller =", "benchmarks.two.smaller"),
        ("[benchmarks.two]", "[benchmarks.two", "is not valid TOML"),
        ("lower =", "variance_only = true\nlower =", "At least two benchmarks"),
        ("{ ranks = { A", '{ mean_of = "ARI", ranks = { A', "exactly one of"),
        ("A = 1, B = 2, C = 3", "a1 = 1, b1 = 2, C = 3", "reported ranks of 'one'"),
        ("[benchmarks.one]", 'shared_data.x = { one = "x", two = "y" }\n[benchmarks.one]', "'y'"),
    ],
)
def test_a_faulty_file_is_refused(compare, old, new, message):
    with pytest.raises(sczoo.SczooError) as refusal:
        compare(SPEC.replace(old, new))
    assert message in str(refusal.value)
