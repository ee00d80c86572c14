"""Run the methods' unit tests, `in_stack/<stack>/`, inside its stack's image."""

import os
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

import docker
import pytest
from filelock import FileLock
from huggingface_hub import hf_hub_download
from uv import find_uv_bin

from sczoo.hashing import hash_json
from sczoo.methods.build_context import find_stack
from sczoo.progress import Progress
from sczoo.runtimes.images import build_image
from sczoo_datasets.locations import cache_home
from support import REPOSITORY

pytestmark = pytest.mark.docker

IN_STACK = Path(__file__).with_name("in_stack")
RUNNER = [f"{name}=={version(name)}" for name in ("pytest", "pluggy", "iniconfig", "pygments")]
# Parts that workers can share. Each imports PyTorch and compiles the kernels anew, so they are few.
FOUNDATION = sorted(IN_STACK.glob("torch/test_foundation_*.py"))
PARTS = {
    "torch": sorted(set(IN_STACK.glob("torch/test_*.py")) - set(FOUNDATION)),
    "foundation": FOUNDATION,
    "tensorflow": sorted(IN_STACK.glob("tensorflow/test_*.py")),
}


def run_in(stack, command, mounts=None, variables=None):
    image = build_image(docker.from_env(), find_stack(stack), Progress())
    options = ["--rm", "--network=none", "--workdir=/repository"]
    for target, source in {"/repository": REPOSITORY, **(mounts or {})}.items():
        options.append(f"--volume={source}:{target}:ro")
    variables = {"OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1, **(variables or {})}
    options += [f"--env={name}={value}" for name, value in variables.items()]
    result = subprocess.run(
        ["docker", "run", *options, image, *command], capture_output=True, text=True, check=False
    )
    print(result.stdout)
    assert result.returncode == 0, result.stderr
    return result.stdout


def tools_for(stack):
    """Pytest and the stack's reference implementations, installed once outside its image."""
    lock = IN_STACK / stack / "requirements.lock"
    locked = lock.read_text() if lock.exists() else ""
    folder = cache_home() / "test-tools" / hash_json([RUNNER, locked])[:16]
    with FileLock(f"{folder}.lock"):
        if not (folder / "ready").exists():
            install = [find_uv_bin(), "pip", "install", "--quiet", "--no-deps", "--target", folder]
            install += ["--python-version", "3.12", "--python-platform", "x86_64-manylinux_2_28"]
            subprocess.run([*install, *RUNNER], check=True)
            if locked:
                subprocess.run([*install, "-r", lock], check=True)
            (folder / "ready").touch()
    return folder


def hub_models():
    """The public checkpoints that some tests name; those tests skip without them."""
    folder = cache_home() / "test-models"
    folder.mkdir(parents=True, exist_ok=True)
    for line in (IN_STACK / "torch/hub-models.txt").read_text().splitlines():
        model, *files = line.split()
        try:
            for name in files:
                if not (folder / model / name).exists():
                    hf_hub_download(model, name, local_dir=folder / model, etag_timeout=10)
        except Exception as error:  # noqa: BLE001 - the hub's client raises many unrelated kinds
            print(f"{model} is not available: {error}")
            shutil.rmtree(folder / model, ignore_errors=True)
    return folder


@pytest.mark.parametrize("script", sorted(IN_STACK.glob("r/test_*.R")), ids=lambda path: path.name)
def test_in_r(script):
    run_in("r", ["Rscript", str(script.relative_to(REPOSITORY))])


@pytest.mark.parametrize("part", PARTS)
def test_in_python(part, capsys):
    stack = PARTS[part][0].parent.name
    code = [REPOSITORY / "methods", *REPOSITORY.glob("methods/[!_]*"), IN_STACK.parent]
    paths = [f"/repository/{folder.relative_to(REPOSITORY)}" for folder in code]
    mounts, variables = {"/tools": tools_for(stack)}, {"PYTHONPATH": ":".join([*paths, "/tools"])}
    if part == "foundation":
        mounts["/hub"], variables["HUB_MODELS"] = hub_models(), "/hub"
    if mirror := os.environ.get("SCZOO_MIRROR"):
        mounts["/mirror"], variables["SCZOO_MIRROR"] = os.path.realpath(mirror), "/mirror"
    command = ["python", "-m", "pytest", "-q", "-p", "no:cacheprovider", "--durations=10"]
    command += [f"--confcutdir={IN_STACK.relative_to(REPOSITORY)}"]
    command += [file.relative_to(REPOSITORY) for file in PARTS[part]]

    output = run_in(stack, command, mounts, variables)

    with capsys.disabled():
        skipped = [line for line in output.splitlines() if line.startswith("SKIPPED")]
        print("\n".join(["", *skipped, f"{part}: {output.splitlines()[-1]}"]))
