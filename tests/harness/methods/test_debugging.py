import json
import subprocess

import pytest

from support import SCZOO, TEST_METHODS, cli, sczoo, write_cells


@pytest.mark.usefixtures("probe")
def test_a_shell_has_a_runs_files_and_returns_its_exit_code(tmp_path, runtime):
    options = ["--data", write_cells(tmp_path), "--methods-dir", TEST_METHODS, "--seed", "2"]
    typed = "cat $SCZOO_INPUT/task.json; python probe.py; wc -l <$SCZOO_OUTPUT/labels.csv; exit 7\n"

    ended = subprocess.run(
        [SCZOO, "methods", "shell", "probe", *options, "--runtime", runtime, "--device", "cpu"],
        input=typed,
        capture_output=True,
        text=True,
        check=False,
    )

    task, _, lines = ended.stdout.rpartition("}")
    assert json.loads(task + "}")["seed"] == 2
    assert (int(lines), ended.returncode) == (60, 7)
    assert "A run would now start `python probe.py`" in ended.stderr


@pytest.mark.docker
def test_a_shell_has_a_runs_limits(tmp_path):
    look = "cd /sys/fs/cgroup; cat memory.max memory/memory.limit_in_bytes; ls /sys/class/net"
    # Docker relays the two streams apart, so a figure could land in the middle of an error's line.
    typed = f"exec 2>&1; {look}; touch /new"
    options = ["--data", write_cells(tmp_path), "--memory", "256M"]

    said = sczoo("methods", "shell", "random", *options, "--", "sh", "-c", typed)

    assert {str(256 * 2**20), "lo"} <= set(said.stdout.split())
    assert "eth0" not in said.stdout
    assert "Read-only file system" in said.stdout


def test_a_shell_says_why_a_method_cannot_run(tmp_path):
    options = ["--data", write_cells(tmp_path), "--runtime", "local"]
    assert "no coordinates" in cli("methods", "shell", "banksy", *options, fails=True)


CRASHES = {
    "import no_such_package": "The image lacks a package.",
    "open('/new', 'w')": "It wrote to a read-only place.",
    "import socket; socket.gethostbyname('weights.invalid')": "Runs have no network.",
    "raise ValueError": "Mend what the log names",
}


@pytest.mark.docker
def test_each_common_crash_gets_its_remedy(tmp_path):
    folder = tmp_path / "methods/faulty"
    folder.mkdir(parents=True)
    (folder / "Dockerfile").write_text(
        'FROM localhost/sczoo/python:1\nCOPY . /app/\nCMD ["python", "faulty.py"]\n'
    )
    (folder / "faulty.py").write_text(
        f"import json\nexec({list(CRASHES)}[json.load(open('/input/task.json'))['seed']])\n"
    )
    options = ["--data", write_cells(tmp_path), "--methods-dir", folder.parent]

    said = cli("run", "faulty", *options, "--seeds", 4, "--out", tmp_path / "results", fails=True)

    for seed, remedy in enumerate(CRASHES.values()):
        assert f"Try: {remedy}" in said.split(f"seed {seed}: crashed\n")[1].split("\n\n")[0]


@pytest.mark.docker
def test_a_build_that_distrusts_a_certificate_gets_its_remedy(tmp_path):
    """pip asks a server in the same build step, whose certificate nobody has signed."""
    folder = tmp_path / "methods/untrusting"
    folder.mkdir(parents=True)
    (folder / "Dockerfile").write_text(
        "FROM localhost/sczoo/python:1\n"
        "RUN openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout k -out c && "
        "(timeout 60 openssl s_server -quiet -www -accept 127.0.0.1:48443 -key k -cert c &) && "
        "pip install --index-url https://localhost:48443/ anything --retries 3\n"
    )
    options = ["--data", write_cells(tmp_path), "--methods-dir", folder.parent]

    said = cli("run", "untrusting", *options, "--out", tmp_path / "results", fails=True)

    assert "Try: The build does not trust your network's certificate." in said
