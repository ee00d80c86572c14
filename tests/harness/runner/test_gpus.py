import shutil
from itertools import pairwise

import pytest
from docker.models.containers import Container

import sczoo
from sczoo import SczooError
from sczoo.hardware import visible_gpus
from sczoo.runtimes.docker import DockerRuntime
from support import REPOSITORY, TEST_METHODS, cli, write_cells

pytestmark = pytest.mark.usefixtures("cards")


@pytest.fixture
def asked(monkeypatch):
    """The real engine's own record of each container, read just before it starts."""
    records, start = [], Container.start

    def record_and_start(container):
        records.append(container.attrs)
        start(container)

    monkeypatch.setattr(Container, "start", record_and_start)
    return records


@pytest.mark.docker
def test_the_engine_is_asked_for_exactly_the_assigned_gpu(probe, asked, monkeypatch):
    monkeypatch.setattr(DockerRuntime, "why_no_gpu", lambda *_: None)
    probe(runtime="docker", device="gpu", gpus=["1", "3"], seeds=2, jobs=2)

    requests = [record["HostConfig"]["DeviceRequests"] for record in asked]
    assert sorted(request["DeviceIDs"] for (request,) in requests) == [["GPU-0001"], ["GPU-0003"]]
    assert all(r["Count"] == 0 and r["Capabilities"] == [["gpu"]] for (r,) in requests)


@pytest.mark.docker
def test_a_cpu_run_asks_for_no_gpu(probe, asked):
    probe(runtime="docker", device="cpu")
    probe(runtime="docker", device="gpu", methods=["random"])

    assert len(asked) == 2
    for record in asked:
        assert not record["HostConfig"]["DeviceRequests"]
        assert "NVIDIA_VISIBLE_DEVICES=void" in record["Config"]["Env"]


@pytest.mark.docker
def test_a_gpu_that_containers_cannot_see_is_never_recorded(probe):
    with pytest.raises(SczooError, match="NVIDIA Container Toolkit"):
        probe(runtime="docker", device="gpu")

    attempt = probe(runtime="docker", device=None).runs[0].attempt
    assert attempt.recipe.device == "cpu"
    assert "gpu" not in attempt.hardware


def test_runs_take_turns_on_one_gpu(probe):
    runs = probe(device="gpu", gpus=["2"], seeds=3, jobs=3, params={"seconds": 0.5}).runs

    assert {run.attempt.hardware["gpu"] for run in runs} == {"Test card"}
    for earlier, later in pairwise(run.attempt for run in runs):
        assert (later.finished - earlier.finished).total_seconds() >= later.seconds


def test_the_schedulers_choice_of_gpus_binds(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,GPU-0003")
    assert [gpu.index for gpu in visible_gpus()] == ["2", "3"]
    with pytest.raises(SczooError, match="no such GPU"):
        visible_gpus(["0"])


def test_mig_devices_stand_for_their_card(cards, probe, monkeypatch):
    tree = (
        "GPU 0: A100 (UUID: GPU-0000)\n"
        "  MIG 3g.20gb     Device  0: (UUID: MIG-aaaa)\n"
        "  MIG 1g.5gb      Device  1: (UUID: MIG-bbbb)\n"
        "GPU 1: A100 (UUID: GPU-0001)\n"
    )
    cards(("A100", 8.0), ("A100", 8.0), tree=tree)
    assert [gpu.uuid for gpu in visible_gpus()] == ["MIG-aaaa", "MIG-bbbb", "GPU-0001"]
    assert [gpu.index for gpu in visible_gpus(["0"])] == ["0:0", "0:1"]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-bbbb")
    (run,) = probe(device="gpu", params={"mode": "look"}).runs
    assert run.info()["environment"]["CUDA_VISIBLE_DEVICES"] == "MIG-bbbb"
    assert run.attempt.hardware["gpu"] == "A100 MIG 1g.5gb"


def test_a_driver_too_old_to_tell_the_capability_still_lists_its_cards(cards):
    cards(("K80", 3.7), driver="470.82", tells_capability=False)
    assert [(gpu.name, gpu.capability) for gpu in visible_gpus()] == [("K80", None)]


@pytest.mark.parametrize(
    ("method", "card", "driver", "reason"),
    [
        ("scmae", ("GTX 1080", 6.1), "550.1", "capability 6.1, and the torch stack needs 7.0"),
        ("scdeepcluster", ("P100", 6.0), "550.1", "capability 6.0, and the tensorflow stack"),
        ("scmae", ("A100", 8.0), "470.82", "needs driver 525 or later"),
        ("scdeepcluster", ("H100", 9.0), "535.1", "the tensorflow stack needs driver"),
        ("scmae", ("H100", 9.0), "535.1", None),
        ("scdeepcluster", ("V100", 7.0), "535.1", None),
    ],
)
def test_a_card_is_chosen_only_if_the_stack_supports_it(
    cards, method, card, driver, reason, tmp_path, monkeypatch
):
    monkeypatch.delenv("SCZOO_PYTHON", raising=False)
    cards(card, driver=driver)
    command = ["run", method, "--data", write_cells(tmp_path), "--runtime", "local", "--dry-run"]

    said = cli(*command, "--out", tmp_path / "results")

    assert ("thread, GPU" in said) == (reason is None)
    if reason:
        assert reason in said
        assert reason in cli(*command, "--out", tmp_path / "results", "--device", "gpu", fails=True)


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """The probe method on a stack with two builds, whose CUDA one cannot compute on GPU 0."""
    stacks = tmp_path / "shipped/Dockerfiles"
    shutil.copytree(REPOSITORY / "Dockerfiles", stacks)
    (tmp_path / "shipped/methods").symlink_to(REPOSITORY / "methods")
    for module in ("build_context", "discovery"):
        monkeypatch.setattr(f"sczoo.methods.{module}.shipped", lambda name: stacks.with_name(name))
    for name in ("toy", "toy-cuda"):
        (stacks / name).mkdir()
        (stacks / name / "Dockerfile").write_text(
            f"FROM localhost/sczoo/python:1\nENV BUILD={name}"
        )
    (stacks / "toy-cuda/stack.toml").write_text("""
        gpu.drivers = { "7.0" = 525 }
        gpu.probe = "import os; assert 'GPU-0000' not in str(os.environ), 'no kernel image'"
    """)
    folder = shutil.copytree(TEST_METHODS / "probe", tmp_path / "methods/probe")
    for name, old in [("Dockerfile", "python:1"), ("method.toml", 'stack = "python"')]:
        text = (folder / name).read_text()
        (folder / name).write_text(text.replace(old, old.replace("python", "toy")))
    monkeypatch.setenv("SCZOO_HOME", str(tmp_path / "cache"))
    # No engine here can pass a GPU on, so only the variable that names it reaches a container.
    monkeypatch.setattr(DockerRuntime, "why_no_gpu", lambda *_: None)
    monkeypatch.setattr(DockerRuntime, "_gpu_request", lambda *_: [])
    return {"methods_dirs": [folder.parent], "params": {"mode": "look"}}


def test_a_real_operation_decides_and_the_device_chooses_the_build(
    cards, toy, probe, runtime, tmp_path
):
    cards(("Broken", 8.0))
    with pytest.raises(SczooError, match=r"on GPU 0 \(Broken\): AssertionError: no kernel image"):
        probe(**toy, runtime=runtime, device="gpu")
    (on_cpu,) = probe(**toy, runtime=runtime, device=None).runs
    assert on_cpu.attempt.recipe.device == "cpu"

    cards(("Broken", 8.0), ("Sound", 8.0))
    on_gpu = probe(**toy, runtime=runtime, device=None, seeds=2, out=tmp_path / "gpu").runs

    assert [run.attempt.hardware["gpu"] for run in on_gpu] == ["Sound", "Sound"]
    assert on_gpu[0].attempt.recipe.source_hash != on_cpu.attempt.recipe.source_hash
    if runtime == "docker":
        builds = [run.info()["environment"]["BUILD"] for run in (on_cpu, on_gpu[0])]
        assert builds == ["toy", "toy-cuda"]


def test_a_rerun_that_moves_to_a_gpu_gets_the_cuda_build(toy, probe, tmp_path):
    (on_gpu,) = probe(**toy, device="gpu", gpus=["1"], out=tmp_path / "gpu").runs
    probe(**toy)
    sczoo.write_archive(tmp_path / "cpu.tar", tmp_path / "results")

    options = sczoo.RunOptions(runtime="local", device="gpu", gpus=["1"], out=tmp_path / "again")
    (moved,) = sczoo.rerun(tmp_path / "cpu.tar", options).outcome.runs

    assert (moved.status, moved.run_id) == ("ok", on_gpu.run_id)


def test_the_doctor_names_a_card_that_no_stack_supports(cards, monkeypatch):
    monkeypatch.setattr("sczoo.runtimes.default_runtime", lambda: "local")
    cards(("GTX 1080", 6.1), ("A100", 8.0))
    said = cli("doctor")
    assert "note  GPU 0: GTX 1080" in said
    assert "ok    GPU 1: A100" in said
