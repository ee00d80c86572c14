import subprocess
import sys

import docker
import psutil
import pytest

from support import cli


@pytest.mark.docker
@pytest.mark.parametrize("runtime", ["docker", "local"])
def test_the_next_command_clears_a_killed_shell(
    runtime, small_methods, on_cells, tmp_path, monkeypatch
):
    monkeypatch.setenv("SCZOO_HOME", str(tmp_path / "cache"))
    options = [*small_methods("idle"), *on_cells[:2], "--runtime", runtime]
    (tmp_path / "methods/idle/method.toml").write_text('stack = "base"\ncommand = ["sh"]\n')
    idle = ["sh", "-c", "echo ready; exec sleep 300"]
    command = [sys.executable, "-m", "sczoo", "methods", "shell", "idle", *options, "--", *idle]

    def containers():
        listed = docker.from_env().api.containers(all=True)
        return [one for one in listed if str(tmp_path) in str(one["Mounts"])]

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        assert shell.stdout.readline() == b"ready\n"
        (child,) = psutil.Process(shell.pid).children()
        cli("methods", "list")
        assert child.status() != psutil.STATUS_ZOMBIE
        shell.kill()
        shell.wait()
        assert len(containers()) == (runtime == "docker")

        cli("methods", "list")

        assert containers() == []
        assert shell.stdout.read() == b""  # Whatever held its output has ended.
    assert list(tmp_path.glob("cache/shells/*")) == []
