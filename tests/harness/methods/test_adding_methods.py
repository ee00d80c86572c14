import shutil

import pandas as pd
import pytest

from sczoo import Request, list_methods
from sczoo.checks.check_method import check_method
from sczoo.runner.request import select_methods
from support import TEST_METHODS, cli, sczoo
from support.manual import blocks, follow


@pytest.mark.docker
def test_the_examples_in_the_manual_run(tmp_path):
    follow(blocks("adding-a-method.md", "Other ways to write a method"), tmp_path)

    result = sczoo(
        *("run", "halves,my-kmeans,my-ward", "--data", "pbmc68k-small"),
        *("--methods-dir", "my-methods"),
        cwd=tmp_path,
    )

    assert result.returncode == 0, result.stdout
    assert [path.name for path in (tmp_path / "my-methods/halves").iterdir()] == ["Dockerfile"]
    scores = pd.read_csv(tmp_path / "results/scores.csv", index_col="method")
    assert scores["n_clusters"].to_dict() == {"halves": 2, "my-kmeans": 10, "my-ward": 10}
    assert (scores.loc[["my-kmeans", "my-ward"], "ari"] > 0.3).all()


@pytest.mark.docker
@pytest.mark.parametrize("language", ["python", "r"])
def test_a_new_method_passes_the_check(tmp_path, language):
    created = sczoo("methods", "new", "mine", "--language", language, cwd=tmp_path)
    assert "sczoo methods check mine\n" in created.stdout

    checked = sczoo("methods", "check", "mine", cwd=tmp_path)

    assert checked.returncode == 0, checked.stdout
    assert "It recovers 3 separate groups" in checked.stdout
    assert "already" in sczoo("methods", "new", "mine", cwd=tmp_path).stdout


@pytest.mark.usefixtures("probe")
@pytest.mark.parametrize(
    ("mode", "fault"), [("drop", "3 missing"), ("unseeded", "The same seed gave other labels")]
)
def test_the_check_says_what_is_wrong(tmp_path, mode, fault):
    (tmp_path / "faulty").mkdir()
    for path in (TEST_METHODS / "probe").glob("[Dmp]*"):
        text = path.read_text().replace('mode = "label"', f'mode = "{mode}"')
        (tmp_path / "faulty" / path.name).write_text(text.replace(', "classify"', ""))

    findings = check_method("faulty", methods_dirs=(tmp_path,), runtime="local")

    (failure,) = (finding for finding in findings if finding.passed is False)
    assert fault in failure.message


def test_a_method_under_the_current_folder_is_run_only_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("methods", "new", "mine")

    def selected(word):
        return [one.method.name for one in select_methods(Request(methods=[word], data=["any"]))]

    assert selected("mine") == ["mine"]
    assert "mine" not in selected("all")
    assert "mine" in cli("methods", "list")


def test_a_users_method_keeps_its_name_when_a_release_adds_one_like_it(tmp_path):
    shutil.copytree(TEST_METHODS / "probe", tmp_path / "scvi")

    said = cli("methods", "list", "--methods-dir", tmp_path)

    assert list_methods([tmp_path])["scvi"].folder == tmp_path / "scvi"
    assert "in place of sczoo's own scvi" in said
