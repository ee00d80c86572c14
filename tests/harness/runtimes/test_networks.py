"""Builds behind a proxy, with a mirror, and from a registry that has trouble: all on loopback."""

import base64
import contextlib
import http.server
import json
import socket
import threading
import uuid

import docker
import pytest

from sczoo import SczooError
from sczoo.errors import BuildError
from sczoo.methods.discovery import Method
from sczoo.progress import Progress
from sczoo.runtimes import debian, network
from sczoo.runtimes.engine_traits import EngineTraits
from sczoo.runtimes.images import build_image
from sczoo.runtimes.steps import BuildSteps

LOGIN = "ann:opensesame"


@contextlib.contextmanager
def serving(answer):
    """Yield a server's address, and the path and headers of each request that it got."""
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, self.headers))
            status, body = answer(self.path)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode() if self.command == "GET" else b"")

        def do_HEAD(self):
            self.do_GET()

        def handle(self):
            if self.request.recv(1, socket.MSG_PEEK) == b"\x16":  # Docker tries TLS first.
                self.request.recv(65536)
                self.request.sendall(b"HTTP/1.0 400 Bad Request\r\n\r\n")
            else:
                super().handle()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", seen
        server.shutdown()


@pytest.fixture(autouse=True)
def plain_network(monkeypatch):
    for name in [*network.proxy_settings(), network.APT_MIRROR, *network.PACKAGE_MIRRORS]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(network, "PAUSES_SECONDS", (0, 0))


class Said(Progress):
    def __init__(self):
        self.lines = []

    def note(self, message):
        self.lines.append(message)

    def working(self, activity, detail=""):
        self.lines.append(detail)


def pull_debian(address, said):
    pinned = f"{address}/debian@sha256:{'0' * 64}"
    return debian.provide_debian(docker.from_env(), pinned, BuildSteps("base", said))


@pytest.mark.docker
@pytest.mark.parametrize(
    ("status", "code", "is_retried"),
    [(429, "TOOMANYREQUESTS", True), (503, "UNAVAILABLE", True), (404, "MANIFEST_UNKNOWN", False)],
)
def test_a_registry_that_answers_is_never_a_reason_to_bootstrap(status, code, is_retried):
    said, refusal = Said(), json.dumps({"errors": [{"code": code, "message": "no"}]})
    with (
        serving(lambda path: (200, "{}") if path == "/v2/" else (status, refusal)) as (address, _),
        pytest.raises(SczooError, match="could not be pulled"),
    ):
        pull_debian(address, said)
    assert any("pulling again" in line for line in said.lines) == is_retried


@pytest.mark.docker
def test_a_registry_out_of_reach_is(monkeypatch):
    monkeypatch.setattr(debian, "_bootstrap", lambda *_: None)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        base = pull_debian(f"127.0.0.1:{closed.getsockname()[1]}", said := Said())
    assert base == debian.BOOTSTRAPPED
    assert "bootstrapped instead" in " ".join(said.lines)


def test_a_pull_ends_well_once_the_trouble_has_passed():
    troubles = ["toomanyrequests: slow down", "received unexpected HTTP status: 502 Bad Gateway"]

    def pull():
        if troubles:
            raise BuildError("", troubles.pop())

    network.patiently(pull, BuildSteps("base", Progress()))
    assert not troubles


@pytest.mark.parametrize(
    ("reason", "is_unreachable"),
    [
        ('Get "https://r.example/v2/": dial tcp: lookup r.example: no such host', True),
        ('Get "https://r.example/v2/": Forbidden', True),
        ('pinging container registry r.example: Get "https://r.example/v2/": i/o timeout', True),
        ("error parsing HTTP 403 response body: invalid character '<'", True),
        ('Get "https://r.example/v2/": received unexpected HTTP status: 503 Unavailable', False),
        ('Head "https://r.example/v2/d/manifests/1": toomanyrequests: too many', False),
        ('Head "https://r.example/v2/d/manifests/1": unauthorized: incorrect password', False),
        ("write /var/lib/docker/tmp/blob: no space left on device", False),
    ],
)
def test_which_failures_mean_out_of_reach(reason, is_unreachable):
    assert debian.is_unreachable(reason) == is_unreachable


def method_with(folder, instructions):
    (folder / "Dockerfile").write_text(f"FROM localhost/sczoo/base:1\n{instructions}\n")
    (folder / "new").write_text(uuid.uuid4().hex)
    return Method("networked", folder).source


@pytest.fixture
def client(tmp_path):
    """With the base stack, which must be built before a test sets its proxy."""
    client = docker.from_env()
    build_image(client, method_with(tmp_path, "").lineage()[0], Progress())
    return client


@pytest.mark.docker
@pytest.mark.parametrize("classic", [False, True])
def test_apt_takes_the_https_proxy_and_the_image_forgets_it(classic, client, tmp_path, monkeypatch):
    if classic:
        monkeypatch.setenv("DOCKER_BUILDKIT", "0")
    source = method_with(tmp_path, "COPY new /app/\nRUN apt-get update || true")
    with serving(lambda _: (404, "")) as (address, seen):
        monkeypatch.setenv("HTTPS_PROXY", f"http://{LOGIN}@{address}")
        tag = build_image(client, source, Progress())
    recorded = str([client.api.inspect_image(tag), client.api.history(tag)])
    client.api.remove_image(tag)
    assert any(path.endswith("/debian/dists/bookworm/InRelease") for path, _ in seen)
    assert seen[0][1]["Proxy-Authorization"] == f"Basic {base64.b64encode(LOGIN.encode()).decode()}"
    assert "opensesame" not in recorded


@pytest.mark.docker
def test_an_image_that_would_keep_the_password_is_not_kept(client, tmp_path, monkeypatch):
    source = method_with(tmp_path, "ARG HTTPS_PROXY\nENV VIA=$HTTPS_PROXY")
    monkeypatch.setenv("HTTPS_PROXY", f"http://{LOGIN}@127.0.0.1:9")
    with pytest.raises(BuildError, match="would have kept the password"):
        build_image(client, source, Progress())
    assert not client.images.list(source.tag)


@pytest.mark.docker
def test_the_installer_asks_the_named_mirror(client, tmp_path, monkeypatch):
    installing = "RUN SSL_CERT_FILE=/build/ca-bundle.crt sh /build/_installer/install.sh"
    source = method_with(tmp_path, f"COPY . /build/\n{installing}")
    with serving(lambda _: (404, "")) as (address, seen):
        monkeypatch.setenv(network.APT_MIRROR, f"http://{address}/mirror")
        with pytest.raises(BuildError) as failure:
            build_image(client, source, Progress())
    assert seen[0][0] == "/mirror/dists/bookworm/InRelease"
    assert "debian.org" not in failure.value.log


@pytest.mark.docker
@pytest.mark.slow
def test_a_bootstrapped_base_forgets_the_mirror(client, monkeypatch):
    tag, mirror = f"localhost/sczoo-test/debian:{uuid.uuid4().hex}", "https://deb.debian.org/debian"
    monkeypatch.setattr(debian, "BOOTSTRAPPED", tag)
    monkeypatch.setenv(network.APT_MIRROR, mirror)
    debian._bootstrap(EngineTraits(client.info()), BuildSteps("base", Progress()), "")
    search = ["sh", "-c", f"grep -rlF {mirror} /etc /var; cat /etc/debian_version"]
    found = client.containers.run(tag, search, remove=True, network_mode="none")
    client.api.remove_image(tag)
    assert found.startswith(b"12.")


@pytest.mark.docker
@pytest.mark.slow
def test_the_bootstrap_asks_the_named_mirror(client, monkeypatch):
    with serving(lambda _: (404, "")) as (address, seen):
        monkeypatch.setenv(network.APT_MIRROR, f"http://{address}/mirror")
        with pytest.raises(BuildError, match="neither pulled nor bootstrapped"):
            debian._bootstrap(EngineTraits(client.info()), BuildSteps("base", Progress()), "")
    assert seen[0][0] == "/mirror/dists/bookworm/InRelease"


def test_a_plain_package_mirror_stays_clear_of_a_proxy_for_https(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.example:3128")
    monkeypatch.setenv("PIP_INDEX_URL", "http://packages.example/simple")
    assert network.proxy_settings()["no_proxy"] == "packages.example"
