"""The foundation models in their containers, on random values in the official formats."""

import os
import shutil
import subprocess

import docker
import numpy as np
import pandas as pd
import pytest

from sczoo import Choice, Progress, Request, list_methods, run
from sczoo.checks.check_method import separated_groups
from sczoo.checks.device_agreement import AGREEING_SHARE, judge_agreement
from sczoo.checks.gpu_check import CELLS
from sczoo.checks.random_weights import random_weights
from sczoo.methods.build_context import find_stack
from sczoo.runtimes import open_runtime
from sczoo.runtimes.images import build_image
from support import REPOSITORY, sczoo, telltale_cells, write_cells

pytestmark = pytest.mark.docker


def write_random_weights(method, folder, symbols, size="real"):
    """The harness has no PyTorch, so the checkpoint is written inside the stack's image."""
    folder.mkdir(parents=True)
    (folder / "symbols.txt").write_text("\n".join(symbols))
    client = docker.from_env()
    rootless = any("rootless" in option for option in client.info()["SecurityOptions"])
    options = ["--rm", "--network=none", f"--user={0 if rootless else os.getuid()}"]
    options += [
        f"--volume={folder}:/out",
        f"--volume={REPOSITORY}/tests/methods/in_stack:/tests:ro",
    ]
    script = ["python", "/tests/foundation_weights.py", method, "/out", size, "/out/symbols.txt"]
    image = build_image(client, find_stack("torch"), Progress())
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


@pytest.mark.parametrize("name", ["scgpt", "geneformer", "genecompass"])
def test_its_stand_in_can_prove_a_gpu(name, tmp_path):
    """A GPU's products are in bfloat16, which the CPU imitates here."""
    method, cells = list_methods()[name], separated_groups(CELLS)
    stand_in, symbols = method.manifest.weights.stand_in, cells.genes["feature_name"]
    params = method.manifest.check_params | stand_in.params
    rounded, exact = (
        Choice(name, params=params | {"precision": precision})
        for precision in ("bfloat16", "float32")
    )
    with random_weights(method, stand_in.command, symbols, open_runtime(), Progress()) as weights:
        options = {"data": [cells], "weights": weights, "device": "cpu"}
        embedded = run(Request(methods=[rounded, exact], out=tmp_path / "frozen", **options))
        tuned = run(Request(methods=[exact], task="classify", out=tmp_path / "tuned", **options))

    assert "agree: their embeddings differ by" in judge_agreement(*embedded.runs).message
    assert tuned.results.scores()["acc"].item() >= AGREEING_SHARE


def test_mouse_cells_are_classified_beside_the_baseline(tmp_path):
    cells, weights, out = telltale_cells(), tmp_path / "weights", tmp_path / "results"
    write_random_weights("scgpt", weights / "scGPT_human", cells.var_names, "small")
    cells.var_names = cells.var_names.str.capitalize()
    # Types then differ in which genes they express, which few steps suffice to learn.
    cells.X = cells.X.multiply(cells.X > 3).tocsr()
    arguments = ["run", "scgpt,logreg", "--task", "classify", "--weights", weights, "--out", out]
    arguments += ["--data", write_cells(tmp_path, cells), "--labels", "cell_type"]
    arguments += ["--species", "mouse", "--param", "batch_size=4", "--param", "learning_rate=0.003"]
    result = sczoo(*arguments, env={"SCZOO_HOME": str(tmp_path / "home")})

    assert result.returncode == 0, result.stdout
    assert "30 of 30 expressed genes (100%) match" in result.stdout
    assert "by upper-casing mouse symbols" in result.stdout
    scores = pd.read_csv(out / "scores.csv", index_col="method")
    assert scores["n_scored"].to_dict() == {"logreg": 12, "scgpt": 12}
    assert (scores[["acc", "f1"]] > 0.7).all(axis=None)
