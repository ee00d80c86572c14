"""The catalogue, and downloads from a server on the loopback interface."""

import hashlib
import json
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anndata
import numpy as np
import pytest
from click.testing import CliRunner

from sczoo.cli.data import command
from sczoo_datasets import DataOptions, DatasetError, downloads, expand_groups, fetch, prepare
from sczoo_datasets.availability import availability, cache_path
from sczoo_datasets.catalogue import Entry, PaperRow, RemoteFile, catalogue
from sczoo_datasets.recipes.schema import ReadingRecipe
from support import REPOSITORY
from support.data_files import CELLS, COUNTS, GENES, LABELS, cells, h5ad

TOY = Entry(
    name="toy",
    **dict.fromkeys(["title", "species", "tissue", "protocol", "credit", "licence"], "toy"),
    cells=30,
    genes=9,
    types=3,
    paper=PaperRow(
        row=37,
        name="Toy",
        cells=30,
        genes=9,
        clusters=3,
        sparsity_percent=100 * np.mean(COUNTS == 0),
        reference="",
    ),
)


@pytest.fixture(autouse=True)
def no_mirror(monkeypatch):
    monkeypatch.delenv("SCZOO_MIRROR", raising=False)


@pytest.fixture
def add(monkeypatch):
    def add_entry(**fields):
        monkeypatch.setitem(catalogue(), "toy", replace(TOY, **fields))
        return catalogue()["toy"]

    return add_entry


@pytest.fixture
def server(tmp_path, monkeypatch, add):
    """Serves the entry `toy`, after the answers in `faults`: each a status, a body and a length."""
    content = h5ad(tmp_path / "published/toy.h5ad").read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.requests += 1
            status, body, length = served.faults.pop(0) if served.faults else (200, content, None)
            self.send_response(status)
            if status == 429:
                self.send_header("Retry-After", served.retry_after)
            self.send_header("Content-Length", str(length or len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests, served.faults, served.content = 0, [], content
        served.waits = []
        monkeypatch.setattr("time.sleep", served.waits.append)
        url = f"http://127.0.0.1:{served.server_port}/toy.h5ad"
        served.file = RemoteFile(
            name="toy.h5ad", url=url, sha256=hashlib.sha256(content).hexdigest()
        )
        add(files=[served.file])
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        yield served
        served.shutdown()


def test_the_catalogue_is_pinned_and_documented():
    entries = catalogue().values()
    assert [entry.paper.row for entry in entries if entry.paper] == list(range(1, 37))
    assert sum(bool(entry.wanted_file) for entry in entries) == 10
    page = (REPOSITORY / "docs/datasets.md").read_text()
    for entry in entries:
        assert bool(entry.files) + bool(entry.wanted_file) + entry.embedded == 1
        assert not (entry.paper and entry.part_of)
        assert all(catalogue()[name].paper for name in entry.part_of)
        DataOptions(**entry.read)
        if entry.recipe:
            ReadingRecipe.model_validate(entry.recipe)
        for file in entry.files:
            assert re.fullmatch(r"https://.+/[0-9a-f]{40}/.+", file.url)
            assert re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", file.checksum)
        (row,) = re.findall(rf"(?m)^\| `{entry.name}` .*", page)
        assert f"| {entry.cells:,} | {entry.genes:,} |" in row
        assert ("never opened" in row) == any(file.git_blob for file in entry.files)


def test_a_download_is_retried_verified_and_then_cached(server, reference, capsys):
    server.faults = [(503, b"busy", None), (200, server.content[:99], len(server.content))]
    assert availability(catalogue()["toy"]) == "download"
    assert "toy" not in expand_groups(["cached"])
    dataset = prepare("toy")
    assert (dataset.content_hash, server.requests) == (reference.content_hash, 3)
    assert (dataset.record["paper_dataset"], dataset.record["notes"]) == ("toy", [])
    assert "Downloading toy.h5ad" in capsys.readouterr().err
    assert expand_groups(["cached", "toy"]) == ["pbmc68k-small", "toy"]

    downloads.download_path(server.file).unlink()
    again = prepare("toy")
    assert (again.record, server.requests) == (dataset.record, 3)
    assert again.cells.equals(dataset.cells)
    assert again.genes.equals(dataset.genes)


@pytest.mark.parametrize(
    ("fault", "requests", "message"),
    [
        ((404, b"", None), 1, "answered 404"),
        ((500, b"", None), 3, "answered 500"),
        ((200, b"<html>Sign in</html>", None), 1, "web page"),
        ((200, b"other,data", None), 3, "pinned checksum"),
    ],
)
def test_a_failed_download_leaves_nothing(server, home, fault, requests, message):
    server.faults = [fault] * 3
    with pytest.raises(DatasetError, match=f"{message}.*SCZOO_MIRROR"):
        prepare("toy")
    assert server.requests == requests
    assert not [path for path in home.rglob("*") if path.is_file() and path.stat().st_size]


@pytest.mark.parametrize(("header", "seconds"), [("17", 17), ("date", 40), ("86400", 300)])
def test_a_rate_limit_is_waited_out(server, reference, header, seconds):
    server.retry_after = formatdate(time.time() + 40, usegmt=True) if header == "date" else header
    server.faults = [(429, b"slow down", None)] * 2
    assert (prepare("toy").content_hash, server.requests) == (reference.content_hash, 3)
    assert server.waits == pytest.approx([seconds] * 2, rel=0.25 * (header == "date"))


def test_a_rate_limit_that_lasts_is_named(server):
    server.retry_after, server.faults = "1", [(429, b"", None)] * 9
    with pytest.raises(DatasetError, match="answered 429"):
        prepare("toy")
    assert server.requests == 3


def test_the_papers_datasets_keep_the_papers_labels(add, tmp_path):
    data = cells()
    data.obs["cell_type"] = ["T", "B", "unknown"] * 10
    add(wanted_file="toy.h5ad")
    assert fetch("toy", file=h5ad(tmp_path / "toy.h5ad", data)).cells["label"].nunique() == 3


def test_a_damaged_cache_mends_itself(server, reference):
    prepare("toy")
    for path in (cache_path(catalogue()["toy"]), downloads.download_path(server.file)):
        path.write_bytes(path.read_bytes()[:500])
    assert (prepare("toy").content_hash, server.requests) == (reference.content_hash, 2)


def test_callers_at_once_share_one_download(server, reference):
    with ThreadPoolExecutor(4) as pool:
        hashes = {dataset.content_hash for dataset in pool.map(prepare, ["toy"] * 4)}
    assert (hashes, server.requests) == ({reference.content_hash}, 1)


def test_a_mirror_is_searched_by_gits_own_checksum(server, add, tmp_path, monkeypatch, reference):
    mirrored = (tmp_path / "published/toy.h5ad").rename(tmp_path / "published/renamed")
    (tmp_path / "published/toy.h5ad").write_text("an impostor")
    blob = subprocess.check_output(["git", "hash-object", mirrored], text=True).strip()
    add(files=[replace(server.file, sha256=None, git_blob=blob)])
    monkeypatch.setenv("SCZOO_MIRROR", str(tmp_path / "published"))
    assert (prepare("toy").content_hash, server.requests) == (reference.content_hash, 0)


def test_another_shape_than_the_papers_is_reported(server, add):
    add(files=[server.file], genes=12, paper=replace(TOY.paper, genes=12))
    record = prepare("toy").record
    assert record["notes"] == ["The file has 9 genes, where the paper's Table 5 has 12."]
    assert record["paper_dataset"] is None


def test_filtered_or_relabelled_cells_are_no_longer_the_papers(server, tmp_path):
    (tmp_path / "mine.csv").write_text("".join(f"{name},{name[0]}\n" for name in CELLS))
    for options in ({"min_genes": 7}, {"max_cells": 29}, {"labels": str(tmp_path / "mine.csv")}):
        assert prepare("toy", DataOptions(**options)).record["paper_dataset"] is None
    assert prepare("toy", DataOptions(labels="cell_type")).record["paper_dataset"] == "toy"


def test_an_entry_with_no_source_accepts_a_file_by_its_cells_and_types(add, tmp_path, reference):
    entry = add(wanted_file="Toy_filtered.h5ad")
    assert "toy" not in expand_groups(["scclubench"])
    with pytest.raises(DatasetError, match=r"Toy_filtered\.h5ad.*sczoo data fetch toy --file"):
        prepare("toy")
    with pytest.raises(DatasetError, match="29 cells of 3 types, but toy has 30 of 3"):
        fetch("toy", file=h5ad(tmp_path / "short.h5ad", cells()[1:].copy()))
    assert availability(entry) == "needs-file"
    fetch("toy", file=h5ad(tmp_path / "mine.h5ad"))
    (tmp_path / "mine.h5ad").unlink()
    assert prepare("toy").content_hash == reference.content_hash
    assert len(expand_groups(["scclubench"])) == 27


def test_fetch_writes_the_papers_standard_h5ad(server, tmp_path):
    arguments = ["fetch", "toy", "--h5ad", str(tmp_path / "standard")]
    assert CliRunner().invoke(command, arguments).exit_code == 0
    data = anndata.read_h5ad(tmp_path / "standard/toy.h5ad")
    np.testing.assert_array_equal(data.X.toarray(), COUNTS)
    assert data.obs["cell_type"].to_dict() == dict(zip(CELLS, LABELS, strict=True))
    assert data.var["feature_name"].tolist() == GENES
    assert "already exists" in CliRunner().invoke(command, arguments).output


def test_list_tells_the_states_apart(server):
    fetch("toy")
    listed = CliRunner().invoke(command, ["list"]).output
    states = {"toy": "cached", "qs-lung": "to download", "muris-lung": "needs your file"}
    for name, state in states.items():
        assert re.search(rf"(?m)^{name} .*{state}", listed)
    assert "Tabula_Muris_lung_filtered.h5ad" in listed
    assert len(json.loads(CliRunner().invoke(command, ["list", "--json"]).output)) == 94
