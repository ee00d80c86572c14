"""Each foundation model at its real size, on random values in the official format."""

import os
import shutil
import subprocess

import docker
import numpy as np
import pandas as pd
import pytest

from sczoo.runtimes.images import build_image
from sczoo.sources import find_stack
from support import REPOSITORY, sczoo, telltale_cells, write_cells

pytestmark = pytest.mark.docker


def write_random_weights(method, folder, symbols):
    """The harness has no PyTorch, so the checkpoint is written inside the stack's image."""
    folder.mkdir()
    (folder / "symbols.txt").write_text("\n".join(symbols))
    client = docker.from_env()
    rootless = any("rootless" in option for option in client.info()["SecurityOptions"])
    options = ["--rm", "--network=none", f"--user={0 if rootless else os.getuid()}"]
    options += [f"--volume={folder}:/out", f"--volume={REPOSITORY}/tests/in_stack:/tests:ro"]
    script = ["python", "/tests/foundation_weights.py", method, "/out", "real", "/out/symbols.txt"]
    image = build_image(client, find_stack("torch"), lambda _: None)
    subprocess.run(["docker", "run", *options, image, *script], check=True)


@pytest.mark.parametrize(
    ("method", "mark", "width"),
    [
        ("scgpt", "unofficial", 512),
        ("geneformer", "unofficial", 256),
        ("genecompass", "unverified", 768),
    ],
)
def test_a_run_on_other_weights_is_marked(tmp_path, method, mark, width):
    cells, weights, out = telltale_cells(15, 12), tmp_path / "weights", tmp_path / "results"
    write_random_weights(method, weights, cells.var_names)
    arguments = ["run", method, "--data", write_cells(tmp_path, cells), "--labels", "cell_type"]
    arguments += ["--weights", weights, "--seeds", 1, "--out", out]
    result = sczoo(*arguments, env={"SCZOO_HOME": str(tmp_path / "home")})
    # Gigabytes, which pytest would keep for three sessions.
    shutil.rmtree(weights)
    shutil.rmtree(tmp_path / "home")

    assert result.returncode == 0, result.stdout
    [row] = pd.read_csv(out / "scores.csv").itertuples()
    assert row.status == "ok"
    assert row.variant.startswith(f"{mark}-")
    assert row.variant in result.stdout
    [embedding] = map(np.load, out.rglob("embedding.npy"))
    assert embedding.shape == (15, width)
