import os
import signal
import stat
import subprocess
import sys

import pytest

from sczoo_datasets.atomic import atomically, delivering, remove_undelivered, write_text

KILLED = """
import os, pathlib, signal, sys
from sczoo_datasets.atomic import delivering
with delivering(pathlib.Path(sys.argv[1])) as partial:
    partial.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode_and_is_private_meanwhile(tmp_path, mode):
    write_text(target := tmp_path / "table.csv", "old")
    target.chmod(mode)
    os.utime(target, (0, 0))
    with atomically(target) as partial:
        partial.write_text("new")
        assert stat.S_IMODE(partial.stat().st_mode) == 0o600
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", mode)
    assert target.stat().st_mtime > 0


def test_what_a_killed_process_was_delivering_is_cleared(tmp_path, monkeypatch):
    monkeypatch.setenv("SCZOO_HOME", str(tmp_path / "cache"))
    folder = tmp_path / "mine"
    ended = subprocess.run([sys.executable, "-c", KILLED, folder / "a.h5ad"], check=False)
    assert (ended.returncode, len(list(folder.iterdir()))) == (-signal.SIGKILL, 1)
    remove_undelivered()
    assert not list(folder.iterdir())

    with delivering(folder / "b.h5ad") as partial:
        partial.write_text("under way")
        remove_undelivered()
    assert (folder / "b.h5ad").read_text() == "under way"
    assert not list((tmp_path / "cache/delivering").iterdir())
