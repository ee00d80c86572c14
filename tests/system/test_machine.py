import subprocess
import sys

import docker
import pandas as pd
import pytest

from sczoo.methods.build_context import find_stack
from sczoo.progress import Progress
from sczoo.runtimes.images import build_image
from support import sczoo


@pytest.mark.docker
def test_the_doctor_looks_at_engine_disk_memory_and_gpu(tmp_path):
    report = sczoo("doctor", cwd=tmp_path).stdout
    for topic in ("ok    Engine: ", "Disk for results", "Memory: ", "GPU"):
        assert topic in report


def test_the_doctor_says_how_to_mend_a_silent_engine(tmp_path):
    result = sczoo("doctor", env={"DOCKER_HOST": f"unix://{tmp_path}/absent.sock"})
    assert result.returncode == 1
    assert "systemctl start docker" in result.stdout


def test_without_an_engine_a_method_runs_from_its_stacks_locks(tmp_path):
    result = sczoo(
        *("run", "one-cluster", "--data", "pbmc68k-small"),
        cwd=tmp_path,
        env={"PATH": str(tmp_path), "DOCKER_HOST": "", "SCZOO_PYTHON": ""},
    )
    (row,) = pd.read_csv(tmp_path / "results/scores.csv").to_dict("records")
    if row["status"] == "unavailable":
        pytest.skip(row["cause"])

    assert "not isolated" in result.stdout
    assert (row["status"], row["runtime"], row["acc"]) == ("ok", "local", pytest.approx(240 / 700))


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from sczoo.cli import main; main(['--help'], standalone_mode=False);"
        "sys.exit(str({'numpy', 'pandas', 'docker', 'pydantic'} & set(sys.modules) or '') or 0)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert result.returncode == 0, result.stderr


@pytest.mark.docker
@pytest.mark.parametrize(
    ("stack", "question"),
    [
        (
            "torch",
            "import torch; assert torch.backends.mkl.is_available() and not torch.version.cuda",
        ),
        ("tensorflow", "import tensorflow; assert not tensorflow.test.is_built_with_cuda()"),
    ],
)
def test_a_cpu_build_holds_neither_cuda_nor_the_hosts_certificates(stack, question):
    client = docker.from_env(timeout=600)
    image = build_image(client, find_stack(stack), Progress())
    script = f"import os; assert not os.path.exists('/build'); {question}"

    client.containers.run(image, ["python", "-c", script], network_mode="none", remove=True)

    assert not any("ca-bundle" in layer["CreatedBy"] for layer in client.api.history(image))
