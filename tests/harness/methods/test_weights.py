"""Finding weights: in a user's folder, a mirror, the cache, or a hub on the loopback interface."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, file_download

import sczoo
from sczoo.errors import SczooError, UnavailableError
from sczoo.methods.weights import WeightsSpec, resolve_weights
from sczoo.progress import Progress

REVISION = "a" * 40
FILES = {"v1/config.json": b'{"layers": 2}', "v1/model.bin": bytes(range(256)) * 400}


def sha256(content):
    return hashlib.sha256(content).hexdigest()


SPEC = WeightsSpec(
    repo="lab/model",
    revision=REVISION,
    files=[{"path": path, "sha256": sha256(content)} for path, content in FILES.items()],
    file_params=["table"],
)


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        content = self.server.files.get(self.path.removeprefix(f"/lab/model/resolve/{REVISION}/"))
        self.send_response(self.server.status if content else 404)
        self.send_header("X-Repo-Commit", REVISION)
        self.send_header("ETag", sha256(content or b""))
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        return content or b""

    def do_GET(self):
        content = self.do_HEAD()
        if len(content) > 1000 and self.server.interruptions:
            self.server.interruptions -= 1
            content = content[:1000]
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files, server.requests, server.status, server.interruptions = dict(FILES), [], 200, 0
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(file_download.time, "sleep", lambda _: None)
    monkeypatch.setenv("SCZOO_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("SCZOO_MIRROR", raising=False)
    yield server
    switch_off(server)


def switch_off(server):
    server.shutdown()
    server.server_close()


def resolve(folder=None, spec=SPEC, method="model", download=True, **params):
    return resolve_weights(method, spec, folder, params, download=download, progress=Progress())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


FLAT = {path.removeprefix("v1/"): content for path, content in FILES.items()}


def test_a_download_is_verified_cached_and_then_works_offline(hub):
    planned = resolve(download=False)
    assert (hub.requests, planned.folder.exists()) == ([], False)

    weights = resolve()
    assert weights == planned
    assert (weights.variant, contents(weights.folder.parent)) == ("", FLAT)
    assert {path.lstat().st_mode for path in weights.folder.iterdir()} == {0o100644}

    switch_off(hub)
    assert resolve() == weights


def test_a_wrong_checksum_is_refused_and_not_kept(hub, tmp_path):
    hub.files["v1/model.bin"] = b"something else"
    with pytest.raises(
        UnavailableError, match=f"model.bin has the checksum {sha256(b'something else')}"
    ):
        resolve()
    assert list(contents(tmp_path / "home")) == ["config.json"]


def test_a_broken_connection_is_tried_again(hub):
    hub.interruptions = 2
    assert contents(resolve().folder) == FLAT


def test_a_failed_download_leaves_no_part_and_keeps_finished_files(hub, tmp_path):
    hub.interruptions = 100
    with pytest.raises(UnavailableError, match=r"download of v1/model\.bin failed"):
        resolve()
    assert list(contents(tmp_path / "home")) == ["config.json"]

    hub.interruptions, hub.requests = 0, []
    assert contents(resolve().folder) == FLAT
    assert all(path.endswith("model.bin") for path in hub.requests)


def test_a_damaged_cache_is_mended(hub):
    (resolve().folder / "model.bin").write_bytes(b"damaged")
    assert contents(resolve().folder) == FLAT


@pytest.mark.parametrize("status", [401, 403, 404, 503])
def test_a_refusal_is_not_retried_and_names_every_file(hub, status):
    hub.status = status
    with pytest.raises(UnavailableError, match=f"HTTP {status}") as refusal:
        resolve()
    assert len(hub.requests) == 1
    assert "--weights DIR" in str(refusal.value)
    for path in FILES:
        assert f"lab/model/resolve/{REVISION}/{path}" in str(refusal.value)


def test_a_mirror_serves_where_the_hub_is_out_of_reach(hub, tmp_path, monkeypatch):
    switch_off(hub)
    with pytest.raises(UnavailableError, match=r"download of v1/config\.json failed"):
        resolve()
    renamed = {f"deep/copy-of-{name}": content for name, content in FLAT.items()}
    monkeypatch.setenv("SCZOO_MIRROR", str(write(tmp_path / "mirror", renamed)))
    assert contents(resolve().folder) == FLAT


def test_an_optional_file_may_fail_to_download():
    extra = {"path": "extra", "sha256": "0" * 64, "optional": True}
    weights = resolve(spec=WeightsSpec(**SPEC.model_dump() | {"files": [*SPEC.files, extra]}))
    assert (weights.variant, contents(weights.folder)) == ("", FLAT)


@pytest.mark.parametrize(
    "layout",
    [
        FLAT | {"notes.txt": b"private"},
        {f"model/{name}": content for name, content in FLAT.items()},
        {f"Model_human/{name}": content for name, content in FLAT.items()},
        FILES | {"model.bin": b"a newer model", "model/config.json": b"source code"},
    ],
    ids=["flat", "one folder a method", "the source's folder name", "a clone of the repository"],
)
def test_official_files_in_a_folder_are_the_official_weights(hub, tmp_path, layout):
    weights = resolve(write(tmp_path / "given", layout))
    assert (contents(weights.folder), hub.requests) == (FLAT, [])
    assert weights == resolve(download=False)


def test_other_files_are_a_variant_named_by_their_content(tmp_path):
    first, moved, second = (
        resolve(write(tmp_path / name, FLAT | {"model.bin": content}))
        for name, content in {"a": b"tuned", "b": b"tuned", "c": b"tuned more"}.items()
    )
    assert first == moved
    assert first.variant.startswith("unofficial-")
    assert first.variant != second.variant
    assert first.content_hash != second.content_hash
    (tmp_path / "a/model.bin").write_bytes(b"edited later")
    assert contents(first.folder)["model.bin"] == b"tuned"


def test_a_folder_of_other_methods_weights_leaves_the_download(tmp_path):
    assert resolve(write(tmp_path / "given", {"another/model.bin": b"x"})).variant == ""


def test_a_choice_between_folders_is_left_to_the_user(hub, tmp_path):
    given = tmp_path / "given"
    write(given / "Model_blood", {"config.json": b"{}"})
    with pytest.raises(UnavailableError, match=r"Model_blood lacks model\.bin"):
        resolve(given)
    write(given / "Model_blood", FLAT)
    write(given / "Model_human", FLAT)
    with pytest.raises(UnavailableError, match=r"several sets .*\(Model_blood, Model_human\)"):
        resolve(given)
    assert hub.requests == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\n", "is a Git LFS pointer"),
        (b"\n<!DOCTYPE html><title>Quota exceeded", "is a web page"),
        (b"", "is empty"),
    ],
)
def test_stand_ins_for_a_file_are_named(tmp_path, content, cause):
    with pytest.raises(UnavailableError, match=f"model.bin {cause}"):
        resolve(write(tmp_path / "given", FLAT | {"model.bin": content}))


def test_an_incomplete_folder_is_never_filled_from_the_hub(hub, tmp_path):
    with pytest.raises(UnavailableError, match=r"lacks model\.bin"):
        resolve(write(tmp_path / "given", {"config.json": b"{}"}))
    with pytest.raises(UnavailableError, match="is not a folder"):
        resolve(tmp_path / "misspelt")
    assert hub.requests == []


def test_a_parameters_file_is_mounted_and_enters_the_hash(tmp_path):
    table = write(tmp_path, {"my pairs.CSV": b"a,b"}) / "my pairs.CSV"
    weights, name = resolve(table=str(table)), f"table-{sha256(b'a,b')[:8]}.csv"
    assert (weights.params, weights.variant) == ({"table": name}, "")
    assert contents(weights.folder) == FLAT | {name: b"a,b"}
    assert weights.content_hash != resolve(table="").content_hash
    with pytest.raises(SczooError, match="table must name a file"):
        resolve(table=str(tmp_path / "absent.csv"))


@pytest.mark.parametrize("method", ["scgpt", "geneformer", "genecompass"])
def test_without_weights_a_run_is_unavailable_and_says_what_to_get(tmp_path, method):
    request = sczoo.Request(methods=[method], data=["pbmc68k-small"], seeds=1, out=tmp_path / "out")
    [run] = sczoo.run(request).runs
    assert run.status == "unavailable"
    for file in sczoo.list_methods()[method].manifest.weights.files:
        assert any(file.name in line and "https://" in line for line in run.cause.splitlines())
