"""`sczoo doctor --gpu` on a card that does not exist, with a method that only pretends."""

import re
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from sczoo.checks.device_agreement import commonest_group, relative_difference
from support import REPOSITORY, cli

pytestmark = pytest.mark.usefixtures("cards")

STAND_IN = """
[[weights.files]]
path = "model.txt"

[weights.stand_in]
command = ["python", "-c", "import os, shutil; {action}(os.environ['SCZOO_INPUT'] + '/genes.txt', os.environ['SCZOO_OUTPUT'] + '/{name}')"]
params = {{ on_gpu = "find" }}
"""  # noqa: E501


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    monkeypatch.setenv("SCZOO_PYTHON", sys.executable)
    monkeypatch.setenv("SCZOO_HOME", str(tmp_path / "home"))
    methods = shutil.copytree(REPOSITORY / "tests/fixtures/gpu_methods", tmp_path / "methods")

    def ask(*options, on_gpu="find", on_cpu="find", more="", fails=False):
        with (methods / "two-faced/method.toml").open("a") as manifest:
            manifest.write(f'[check_params]\non_gpu = "{on_gpu}"\non_cpu = "{on_cpu}"\n{more}')
        command = ["doctor", "--gpu", "--method", "two-faced", "--methods-dir", methods]
        return cli(*command, "--runtime", "local", "--cells", 200, *options, fails=fails)

    return ask


def test_it_tells_the_agreement_and_the_speed_up_on_the_chosen_card(doctor, cards, tmp_path):
    cards(("Small", 8.0), ("Large", 9.0))
    said = doctor("--gpus", 1, on_gpu="cut-finer")

    assert re.search(r"ok    two-faced: GPU and CPU agree: (9\d|100)% of the cells", said)
    found = re.search(r"Speed-up ([\d.]+): ([\d.]+) s on Large, ([\d.]+) s on one CPU", said)
    ratio, gpu, cpu = map(float, found.groups())
    # All three are printed to a tenth.
    assert (cpu - 0.05) / (gpu + 0.05) - 0.05 <= ratio <= (cpu + 0.05) / (gpu - 0.05) + 0.05
    assert "Small" not in said
    assert list((tmp_path / "home").rglob("labels.csv")) == []


@pytest.mark.parametrize(
    ("on_gpu", "on_cpu", "finding"),
    [
        ("merge", "find", r"GPU and CPU disagree: 6\d% of the cells"),
        ("singletons", "find", "GPU and CPU disagree: 0% of the cells"),
        ("unseeded", "find", "A second run on the GPU does not repeat the first"),
        ("crash", "find", "It runs on the CPU, but fails on the GPU.*no deterministic"),
        ("crash", "crash", "It fails on the CPU, so the GPU is not the cause"),
    ],
)
def test_a_fault_fails_the_command_and_is_named(doctor, on_gpu, on_cpu, finding):
    said = doctor(on_gpu=on_gpu, on_cpu=on_cpu, fails=True)
    assert re.search(f"FAIL  two-faced: {finding}", said, re.DOTALL), said


@pytest.mark.parametrize(
    ("mode", "finding"), [("one", "Nothing is proved"), ("decline", "It does not apply")]
)
def test_finding_nothing_on_both_is_no_agreement(doctor, mode, finding):
    assert f"note  two-faced: {finding}" in doctor(on_gpu=mode, on_cpu=mode)


def test_a_model_runs_on_the_weights_and_parameters_of_its_stand_in(doctor):
    stand_in = STAND_IN.format(action="shutil.copy", name="model.txt")
    assert "ok    two-faced: GPU and CPU agree" in doctor(on_gpu="crash", more=stand_in)


@pytest.mark.parametrize(
    ("action", "name", "finding"),
    [
        ("os.symlink", "model.txt", "must be plain files, not links"),
        ("shutil.copy", "no/folder", "were not written: FileNotFoundError"),
        ("shutil.copy", "other.txt", "lacks model.txt"),
    ],
)
def test_a_broken_stand_in_is_named(doctor, action, name, finding):
    assert finding in doctor(more=STAND_IN.format(action=action, name=name), fails=True)


def test_a_method_that_cannot_use_the_card_does_not_stop_the_others(doctor):
    # This interpreter has no PyTorch.
    said = doctor("--method", "scmae,two-faced", fails=True)
    assert re.search(r"FAIL  scmae: scmae cannot compute on GPU 0 .* No module named 'torch'", said)
    assert "ok    two-faced: GPU and CPU agree" in said


def test_without_a_gpu_nothing_is_run(doctor, cards):
    cards()
    assert doctor(fails=True).splitlines() == [
        "FAIL  No GPU. If there is one, install NVIDIA's driver until `nvidia-smi` lists it, and "
        "check CUDA_VISIBLE_DEVICES."
    ]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        (["--method", "scmae"], "needs --gpu"),
        (["--gpu", "--method", "leiden"], "leiden uses no GPU"),
        (["--gpu", "--method", "scmea"], "scmae"),
        (["--gpu", "--runtime", "local", "--gpus", "7"], "there is no such GPU"),
    ],
)
def test_a_bad_option_is_named(options, error):
    assert error in cli("doctor", *options, fails=True)


def test_the_difference_of_embeddings_is_the_unexplained_share_of_their_spread():
    random = np.random.default_rng(0)
    reference = random.normal(100, [1, 5, 0.1], (50, 3))
    moved = reference + random.normal(0, 0.3, reference.shape)
    explained = r2_score(reference, moved, multioutput="variance_weighted")
    assert relative_difference(moved, reference) == pytest.approx(np.sqrt(1 - explained))
    assert relative_difference(np.ones((5, 2)), np.ones((5, 2))) == np.inf
    assert relative_difference(moved[:, :2], reference) == np.inf


def test_a_cell_takes_the_commonest_group_of_its_cluster_unless_that_is_tiny():
    clusters = pd.Series(["0"] * 12 + ["1"] * 10 + ["2"] * 9)
    groups = pd.Series(["a"] * 7 + ["b"] * 15 + ["a"] * 9)
    found = commonest_group(clusters, groups)
    assert found.fillna("none").tolist() == ["a"] * 12 + ["b"] * 10 + ["none"] * 9
