import pandas as pd
import pytest

from sczoo import Results, SczooError, load_study
from sczoo.runner.dry_run import preview
from sczoo.runner.slurm import resources
from support import cli
from support.small_study import RUNS, STUDY


def test_a_study_names_variants_seeds_and_limits(local_results):
    scores = pd.read_csv(local_results / "scores.csv", keep_default_na=False)
    assert scores["variant"].tolist() == ["", "", "converged", "converged"]
    assert scores["seed"].tolist() == [0, 1, 0, 1]
    assert {run.attempt.limits.memory for run in Results(local_results).runs} == {2**30}


def test_a_dry_run_counts_and_does_nothing(study, tmp_path):
    command = ["run", "--study", study, "--runtime", "local", "--out", tmp_path / "results"]

    assert f"{RUNS} runs to make, 0 already stored" in cli(*command, "--dry-run")
    assert not (tmp_path / "results").exists()

    cli(*command, "--seeds", 1)
    assert "2 runs to make, 2 already stored" in cli(*command, "--dry-run")


def test_the_scclubench_protocol_lists_its_downloads(tmp_path, monkeypatch):
    monkeypatch.setenv("SCZOO_HOME", str(tmp_path / "empty-cache"))
    monkeypatch.delenv("SCZOO_MIRROR", raising=False)
    request = load_study("scclubench").request()

    said = cli("run", "--study", "scclubench", "--dry-run", "--runtime", "local", "--out", tmp_path)

    assert (len(request.methods), request.seeds) == (17, 5)
    downloads, _, rest = said.partition("To download")[2].partition("To build")
    assert "mouse-pancreas-1" in downloads
    assert "scgpt" in downloads
    # 26 datasets have a source, and GeneCompass's weights have none.
    assert f"At most {26 * 16 * 5:,} runs to make" in rest


def test_the_spatial_protocol_is_the_papers_grid():
    choices = load_study("spatial").request().methods
    assert len(choices) == 6 * 8 + 1
    assert {len(choice.params["resolutions"]) for choice in choices} == {11}


def test_each_method_asks_slurm_for_its_own_limits(study, tmp_path):
    study.write_text(STUDY + '[limits.probe]\nthreads = 2\nmemory = "3G"\ntimeout = 3600\n')
    options = {"methods": ["kmeans", "probe"], "runtime": "local", "out": tmp_path / "results"}
    request = load_study(study).request(executor="slurm", **options)

    jobs = [job for row in preview(request).rows for job in row.jobs]

    assert {job.method: resources(job) for job in jobs} == {
        "kmeans": {"cpus_per_task": 1, "mem": "2048M", "time": None, "gres": None},
        "probe": {"cpus_per_task": 2, "mem": "4096M", "time": 70, "gres": None},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (STUDY.replace("seeds", "seed"), "seeds"),
        (STUDY.replace("1G", "lots"), "not a size"),
        (STUDY.replace("= 2", "= 0"), "greater than 0"),
        (STUDY.replace('"cpu"', "cpu"), "not valid TOML"),
        (STUDY + "format = 2", "Upgrade sczoo"),
        ("seeds = 2", "names no methods"),
    ],
)
def test_a_faulty_study_names_its_fault(study, text, cause):
    study.write_text(text)
    with pytest.raises(SczooError, match=cause):
        load_study(study).request()


def test_a_study_as_windows_saves_it(study):
    expected = load_study(study).request()
    study.write_text(STUDY.replace("methods_dir", "Methods-Dir"), "utf-8-sig", newline="\r\n")
    assert load_study(study).request() == expected
