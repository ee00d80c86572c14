"""Which build a stack's name stands for, and what is said before and during a build."""

import re
import shutil
from types import SimpleNamespace

import pytest

from sczoo import SczooError, list_methods
from sczoo.methods.build_context import find_stack
from sczoo.results.store import Store
from sczoo.runtimes.images import BUILDKIT_ONLY
from sczoo.runtimes.registry import checked_registry
from sczoo.runtimes.steps import GB, BuildSteps
from support import REPOSITORY, cli, write_cells


def locks_of(stack):
    return "".join(path.read_text() for name, path in stack.files.items() if name.endswith(".lock"))


@pytest.mark.parametrize(
    ("name", "pattern"),
    [("torch", r"(?m)(?:/pytorch-|^torch==)([\d.]+)"), ("tensorflow", r"(?m)^tensorflow.*==(\S+)")],
)
def test_both_builds_lock_the_same_version(name, pattern):
    cpu, cuda = (locks_of(find_stack(name, device=device)) for device in ("cpu", "gpu"))
    assert re.search(pattern, cpu)[1] == re.search(pattern, cuda)[1]
    assert "nvidia" in cuda
    assert "nvidia" not in cpu


def test_a_stored_source_keeps_its_build_and_finds_the_other(tmp_path):
    store, method = Store(tmp_path), list_methods()["scmae"]
    on_gpu = method.on("gpu")
    assert on_gpu.content_hash != method.content_hash
    for each in (method, on_gpu):
        store.add_source(each)
        stored = store.stored_method("scmae", each.content_hash)
        assert stored.source.tag == each.source.tag
        assert stored.on("gpu").content_hash == on_gpu.content_hash
        assert stored.on("gpu").local_stack.facts.gpu

    # No CUDA build of ours is the twin of a stack with other locks.
    stacks = store.source_folder(method.content_hash) / "stacks"
    (stacks / "torch/conda.lock").write_text("")
    assert find_stack("torch", stacks, "gpu").tag == find_stack("torch", stacks).tag


def test_a_stacks_facts_are_no_part_of_a_runs_id(tmp_path):
    shutil.copytree(REPOSITORY / "Dockerfiles", tmp_path / "stacks")
    (tmp_path / "stacks/python/stack.toml").write_text("size_gb = 99")
    assert find_stack("torch", tmp_path / "stacks").tag == find_stack("torch").tag


@pytest.mark.parametrize(
    ("lines", "step"),
    [
        (["Step 2/3 : COPY . /app/", " ---> 5186fb10e24b"], "step 2 of 3, COPY"),
        (["#6 [build 2/3] RUN make", "#6 0.4 cc -O2"], "step 2 of 3, RUN"),
        (["#6 [2/3] RUN make"], "step 2 of 3, RUN"),
        (["[1/2] STEP 2/4: RUN make"], "step 2 of 4, RUN"),
        (["Step: compiling modules", "Step 5/6 : FROM base"], "compiling modules"),
        (["#7 12.34 Step: compiling modules", "#7 12.5 Listing"], "compiling modules"),
    ],
)
def test_a_builders_lines_become_one_step(lines, step):
    said = []
    steps = BuildSteps(
        "the torch stack", SimpleNamespace(working=lambda *both: said.append(both)), 3
    )
    for line in lines:
        steps.read([line])
    last = ": ".join(said[-1])
    assert re.fullmatch(rf"the torch stack: {step} \(0:0\d so far, needs 3.0 GB of disk\)", last)


def test_too_little_disk_is_said_before_a_build(tmp_path, monkeypatch):
    command = ["run", "scmae", "--runtime", "local", "--device", "cpu"]
    monkeypatch.setenv("SCZOO_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("SCZOO_PYTHON", raising=False)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1.5 * GB))

    said = cli(*command, "--data", write_cells(tmp_path), "--out", tmp_path / "out", fails=True)

    assert re.search(
        r"too little disk for the python stack, the torch stack: .* 1.5 GB are free", said
    )
    assert not (tmp_path / "cache/prefixes").exists()
    assert not list(tmp_path.glob("out/runs/*"))


@pytest.mark.parametrize(
    ("instruction", "needs_buildkit"),
    [
        ("RUN --mount=type=cache,target=/c make", True),
        ("run \\\n  --mount=type=cache,target=/c make", True),
        ("COPY --from=build --chmod=755 a b", True),
        ("RUN <<EOF", True),
        ("# RUN --mount=type=cache,target=/c make", False),
        ("RUN tool --mount x", False),
        ("COPY --from=build --chown=1 a b", False),
    ],
)
def test_which_instructions_need_buildkit(instruction, needs_buildkit):
    assert bool(BUILDKIT_ONLY.search(f"FROM base\n{instruction}\n")) == needs_buildkit


def test_a_registrys_name_as_people_type_it():
    for typed in ("lab.example:5000/zoo", "https://lab.example:5000/zoo/", " lab.example:5000/zoo"):
        assert checked_registry(typed) == "lab.example:5000/zoo"
    for wrong in ("our-lab", "our-lab/zoo", "lab.example/Zoo", "--help", "lab.example/zoo:1"):
        with pytest.raises(SczooError, match="is not a registry"):
            checked_registry(wrong)
