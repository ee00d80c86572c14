"""Images that are built once and pulled everywhere, under Docker, Podman and Apptainer."""

import os
import shutil
import socket
import subprocess

import docker
import pandas as pd
import pytest

from sczoo import Results, list_methods, verify_archive
from sczoo.runtimes.engine_traits import EngineTraits
from sczoo.runtimes.registry import remote_name
from support import cli
from support.small_study import labels_in

pytestmark = [pytest.mark.docker, pytest.mark.xdist_group("registry")]


def source_of(name, folder):
    return list_methods([folder[1]])[name].source


def use(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def forbid_builds(monkeypatch):
    monkeypatch.setattr("sczoo.runtimes.images._build", lambda *_: pytest.fail("it built"))


def clusters_in(out):
    return pd.read_csv(out / "scores.csv", index_col="method")["n_clusters"].to_dict()


def test_what_is_pushed_is_pulled_and_only_the_rest_is_built(
    registry, small_methods, on_cells, tmp_path, monkeypatch
):
    folder, client = small_methods("pushed", "unshared"), docker.from_env()
    assert "sczoo images build pushed" in cli(
        "images", "push", registry, "pushed", *folder, fails=True
    )
    cli("images", "build", "pushed", *folder)
    cli("images", "push", registry, "pushed", *folder)
    built = client.images.get(source_of("pushed", folder).tag)
    client.images.remove(built.id)
    monkeypatch.setenv("SCZOO_REGISTRY", registry)

    with monkeypatch.context() as patch:
        forbid_builds(patch)
        cli("run", "pushed", *folder, *on_cells, "--out", tmp_path / "results")
    cli("run", "unshared", *folder, *on_cells, "--out", tmp_path / "results")

    assert clusters_in(tmp_path / "results") == {"pushed": 2, "unshared": 3}
    assert Results(tmp_path / "results").runs[0].attempt.image["id"] == built.id


@pytest.fixture
def mislabelled(registry, small_methods):
    """The registry holds the image of `two` under the tag of `three`."""
    folder, client = small_methods("two", "three"), docker.from_env()
    cli("images", "build", "two", *folder)
    claimed = remote_name(registry, source_of("three", folder))
    client.images.get(source_of("two", folder).tag).tag(claimed)
    client.images.push(claimed)
    client.images.remove(claimed)
    return folder


@pytest.mark.parametrize("runtime", ["docker", "apptainer"])
def test_an_image_of_another_source_is_not_used(
    registry, mislabelled, on_cells, runtime, tmp_path, monkeypatch
):
    if not shutil.which(runtime):
        pytest.skip(f"needs {runtime}")
    use(monkeypatch, {"SCZOO_REGISTRY": registry, "SCZOO_HOME": str(tmp_path / "cache")})
    # Apptainer then needs the method's own image, and not only its stack.
    monkeypatch.setattr("sczoo.runtimes.apptainer.as_overlay", lambda _: None)

    said = cli(
        "run", "three", *mislabelled, *on_cells, "--runtime", runtime, "--out", tmp_path / "results"
    )

    assert "was not built from the source that its tag claims" in said
    assert clusters_in(tmp_path / "results") == {"three": 3}


def test_a_registry_that_is_down_stops_the_run_and_stores_no_failure(
    small_methods, on_cells, tmp_path, monkeypatch
):
    command = ["run", "one", *small_methods("one"), *on_cells, "--out", tmp_path / "results"]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SCZOO_REGISTRY", f"127.0.0.1:{closed.getsockname()[1]}")
        assert "unset SCZOO_REGISTRY" in cli(*command, fails=True)

    monkeypatch.delenv("SCZOO_REGISTRY")
    assert "1 to make" in cli(*command)


def test_podman_builds_behind_a_proxy_and_keeps_no_password(podman, small_methods, monkeypatch):
    folder = small_methods("proxied", instructions='RUN test -n "$http_proxy"')
    use(monkeypatch, podman.variables | {"HTTPS_PROXY": "http://ann:opensesame@127.0.0.1:9"})

    cli("images", "build", "proxied", *folder)

    history = docker.from_env().api.history(source_of("proxied", folder).tag)
    assert "test -n" in str(history)
    assert "opensesame" not in str(history)


def test_apptainer_pulls_with_no_engine(registry, small_methods, on_cells, tmp_path, monkeypatch):
    if not shutil.which("apptainer"):
        pytest.skip("needs Apptainer, which .ci/services installs")
    folder = small_methods("own-image", "unshared", instructions="ENV OWN=1")
    cli("images", "build", "own-image", *folder)
    cli("images", "push", registry, "own-image", *folder)
    (tmp_path / "methods/own-image").rename(tmp_path / "own-image")
    small_methods("on-stack")
    (tmp_path / "own-image").rename(tmp_path / "methods/own-image")
    use(monkeypatch, {"SCZOO_REGISTRY": registry, "SCZOO_HOME": str(tmp_path / "cache")})
    monkeypatch.setattr("sczoo.runtimes.apptainer.engine_is_installed", lambda: False)
    options = [*folder, "--runtime", "apptainer", "--out", tmp_path / "results"]

    cli("run", "own-image,on-stack", *on_cells, *options)

    assert clusters_in(tmp_path / "results") == {"own-image": 2, "on-stack": 2}
    assert f"neither here nor in {registry}" in cli(
        "run", "unshared", *on_cells, *options, fails=True
    )
    assert cli("images", "list", *options).count(" current ") == 2
    assert "Removed 2 images" in cli("images", "prune", "--all", "--yes", *options)
    assert not list(tmp_path.glob("cache/apptainer/*.sif"))


def test_a_run_an_archive_and_its_rerun_under_podman(
    podman, small_methods, on_cells, tmp_path, monkeypatch
):
    use(monkeypatch, podman.variables)
    folder, out = small_methods("two", "three"), tmp_path / "results"
    assert "Engine: Podman" in cli("doctor", "--out", out)

    cli("run", "two,three", *folder, *on_cells, "--seeds", 3, "--out", out)
    cli("archive", tmp_path / "study.tar", "--out", out)

    assert clusters_in(out) == {"two": 2, "three": 3}
    images = verify_archive(tmp_path / "study.tar").images
    assert len({tuple(image.layers) for image in images.values()}) == 3

    # Podman's own `save`, unlike its socket's, takes a second name for a tag of the first image.
    with monkeypatch.context() as patch:
        patch.setattr(EngineTraits, "command", podman.command)
        cli("archive", tmp_path / "direct.tar", "--out", out)
        patch.setattr(EngineTraits, "save_arguments", lambda _, names: ["save", *names])
        said = cli("archive", tmp_path / "wrong.tar", "--out", out, fails=True)
    assert "saved other layers" in said
    assert not (tmp_path / "wrong.tar").exists()

    cli("images", "prune", "--all", "--yes")
    assert docker.from_env().images.list() == []
    monkeypatch.delenv("SCZOO_REGISTRY")
    forbid_builds(monkeypatch)
    assert "Runs: 6 identical." in cli("rerun", tmp_path / "study.tar", "--out", tmp_path / "again")
    assert labels_in(tmp_path / "again") == labels_in(out)


def test_an_empty_engine_builds_nothing_and_prunes_only_what_is_outdated(
    podman, registry, small_methods, on_cells, tmp_path, monkeypatch
):
    folder, out = small_methods("edited", "kept"), ["--out", tmp_path / "results"]
    cli("images", "build", "edited,kept", *folder)
    cli("images", "push", registry, "edited", "kept", *folder)
    use(monkeypatch, podman.variables)
    forbid_builds(monkeypatch)

    cli("run", "edited,kept", *folder, *on_cells, *out)

    old = source_of("edited", folder).tag
    small_methods("edited")
    assert "used in the results folder" in cli("images", "list", *folder, *out)
    assert "nothing to remove" in cli("images", "prune", *folder, *out)
    elsewhere = ["--out", tmp_path / "other"]
    assert "nothing to remove" in cli("images", "prune", *elsewhere)
    assert old in cli("images", "prune", *folder, *elsewhere, fails=True)  # Nobody says yes.
    assert "Removed 1 image." in cli("images", "prune", "--yes", *folder, *elsewhere)
    left = [tag for image in docker.from_env().images.list() for tag in image.tags]
    assert left == [source_of("kept", folder).tag]


MOUNTING = "RUN --mount=type=tmpfs,target=/scratch grep /scratch /proc/mounts"


def test_run_mount_builds_with_buildkit(small_methods, on_cells, tmp_path):
    if subprocess.run(["docker", "buildx", "version"], capture_output=True, check=False).returncode:
        pytest.skip("needs the buildx plugin, which .ci/services links")
    folder = small_methods("mounting", instructions=MOUNTING)
    cli("run", "mounting", *folder, *on_cells, "--out", tmp_path / "results")
    assert clusters_in(tmp_path / "results") == {"mounting": 2}


def test_the_classic_builder_builds_all_but_run_mount(
    small_methods, on_cells, tmp_path, monkeypatch
):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "no-plugins"))
    asking = ["docker", "build", "--help"]
    with_buildkit = os.environ | {"DOCKER_BUILDKIT": "1"}
    if not subprocess.run(asking, env=with_buildkit, capture_output=True, check=False).returncode:
        pytest.skip("this machine has BuildKit for every user")
    small_methods("mounting", instructions=MOUNTING)
    folder = small_methods("plain")

    said = cli("run", "mounting,plain", *folder, *on_cells, "--out", tmp_path / "out", fails=True)

    assert [run.status for run in Results(tmp_path / "out").runs] == ["build-failed", "ok"]
    assert "uses `RUN --mount`, which needs BuildKit: install Docker's buildx plugin" in said
    assert "DEPRECATED" not in said
