import subprocess
import zipfile

import pandas as pd
import pytest

from sczoo import Request
from sczoo.runner.dry_run import preview
from support import REPOSITORY, sczoo
from support.installing import install

pytestmark = pytest.mark.skipif(not (REPOSITORY / ".git").exists(), reason="needs a git checkout")


def test_the_wheel_holds_only_tracked_files(wheel):
    tracked = subprocess.check_output(["git", "ls-files"], cwd=REPOSITORY, text=True).splitlines()
    allowed = {name.split("/", 1)[-1] for name in tracked}
    allowed |= {f"sczoo_datasets/shipped/{name}" for name in tracked}
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}

    assert "sczoo_datasets/shipped/methods/leiden/Dockerfile" in packed
    assert packed <= allowed


@pytest.mark.docker
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_outside_the_checkout_with_the_same_ids(tmp_path, request, source):
    if source == "wheel":
        programs = request.getfixturevalue("installed")
    else:
        programs = install(f"git+{REPOSITORY.as_uri()}", tmp_path / "venv")
    (tmp_path / "empty").mkdir()

    result = sczoo(
        *("run", "leiden", "--data", "pbmc68k-small"),
        cwd=tmp_path / "empty",
        program=programs / "sczoo",
    )

    assert result.returncode == 0, result.stdout
    (row,) = pd.read_csv(tmp_path / "empty/results/scores.csv").to_dict("records")
    in_checkout = Request(methods=["leiden"], data=["pbmc68k-small"], out=tmp_path / "unused")
    assert [row["run_id"]] == [job.run_id for job in preview(in_checkout).rows[0].jobs]
    assert row["ari"] > 0.3
