import os

import pytest

NVIDIA_SMI = """#!/bin/sh
case "$1" in
  -L) printf '{tree}' ;;
  *compute_cap) {refusal} printf '{rows}' ;;
  *memory.free) echo '{mode}, {free_mb}' ;;
  *) printf '{rows}' | cut -d, -f1-4 ;;
esac
"""


@pytest.fixture
def cards(tmp_path, monkeypatch):
    """A driver that lists cards which do not exist: four, until it is given others."""

    def install(*models, driver="550.1", tree="", tells_capability=True, **state):
        rows = "".join(
            f"{index}, GPU-000{index}, {name}, {driver}, {capability}\n"
            for index, (name, capability) in enumerate(models)
        )
        refusal = "" if tells_capability else "exit 2;"
        state = {"mode": "Default", "free_mb": 16000} | state
        program.write_text(NVIDIA_SMI.format(rows=rows, tree=tree, refusal=refusal, **state))
        program.chmod(0o755)

    program = tmp_path / "bin/nvidia-smi"
    program.parent.mkdir()
    install(*[("Test card", 8.0)] * 4)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return install
