"""Files that are not what they should be get one plain message, within a small memory cap."""

import gzip
import io
import os
import shutil
import subprocess
import sys
import tarfile
import warnings
import zipfile

import h5py
import numpy as np
import pytest
import rdata
import zarr
from anndata.io import write_elem

from sczoo_datasets import DataOptions, DatasetError, fetch, prepare
from support import data_files as files

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
from sczoo.cli import main
for path in sys.argv[1:]:
    try:
        main(["data", "show", path])
    except SystemExit as stop:
        print(stop.code)
"""


def holding(content):
    return lambda path: path.write_bytes(content)


def truncated(write):
    def cut(path):
        write(path)
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])

    return cut


def zipped(content, name="cells.csv"):
    def write(path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, content)

    return write


def gzipped_padding(start):
    return lambda path: path.write_bytes(gzip.compress(start + PADDING))


def tarred_padding(path):
    member = tarfile.TarInfo("cells.csv")
    member.size = len(PADDING)
    with tarfile.open(path, "w:gz") as archive:
        archive.addfile(member, io.BytesIO(PADDING))


def edited_h5ad(edit):
    def write(path):
        with h5py.File(files.h5ad(path), "a") as file:
            edit(file)

    return write


def unwritten(name, shape):
    def edit(file):
        del file[name]
        file.create_dataset(name, shape, "f", chunks=True)

    return edit


def market_claiming(header):
    def write(path):
        text = f"%%MatrixMarket matrix coordinate integer general\n{header}\n1 1 1\n"
        (files.tenx_folder(path, packed=False) / "matrix.mtx").write_text(text)

    return write


def zarr_claiming(array, shape, *, chunks="auto", dense=False):
    def write(path):
        with warnings.catch_warnings(action="ignore"):
            root = zarr.open_group(path, mode="w")
            write_elem(root, "/", files.cells(files.COUNTS if dense else None))
            root.create_array(array, shape=shape, chunks=chunks, dtype="f", overwrite=True)

    return write


def nested_zips(content, name, *, copies, levels):
    def write(path):
        inner, inner_name = content, name
        for _ in range(levels):
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                for copy in range(copies):
                    archive.writestr(f"{copy}{inner_name}", inner)
            inner, inner_name = path.read_bytes(), ".zip"

    return write


def pipe_among_samples(path):
    os.mkfifo(files.h5ad(path / "a.h5ad").with_name("b.csv"))


def r_counts(path):
    rdata.write_rds(path, files.frame().astype(float), compression=None)


def r_claiming_billions(path):
    rdata.write_rds(path, np.zeros((7, 11)), compression=None)
    path.write_bytes(path.read_bytes().replace(b"\0\0\0\x4d", b"\x7f\xff\xff\xff"))


TABLE = files.frame().to_csv().encode()
PADDING = b"0" * 2**26
BAD = {
    "empty": (holding(b""), "It is empty"),
    "page": (holding(b"\n<!DOCTYPE html><title>404</title>"), "web page"),
    "message": (holding(b"404: Not Found"), "error message"),
    "pointer": (holding(b"version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"),
    "binary": (holding(bytes(range(128))), "binary file"),
    "zero-filled": (holding(TABLE + bytes(99)), "NUL bytes"),
    "parquet": (lambda path: files.frame().to_parquet(path), "Parquet"),
    "mudata": (lambda path: files.hdf5(path, {"mod/rna/X": [1]}), "MuData"),
    "undecodable": (holding(TABLE + b"caf\x81"), "not UTF-8"),
    "workbook": (zipped("", "[Content_Types].xml"), "CSV UTF-8"),
    "labels": (holding(b"cell,label\na,x\nb,y\n"), "goes in --labels"),
    "folder": (lambda path: path.mkdir(), "no expression matrix"),
    "hdf5": (lambda path: files.hdf5(path, {"weights": [1]}), "It holds: weights"),
    "rds": (lambda path: rdata.write_rds(path, {"fit": "x"}), "no count matrix"),
    "cut-h5ad": (truncated(files.h5ad), "truncated"),
    "cut-csv": (holding(TABLE[:-7]), "truncated"),
    "cut-gzip": (truncated(holding(gzip.compress(TABLE))), "truncated"),
    "cut-zip": (truncated(zipped(TABLE)), "truncated"),
    "cut-rds": (truncated(r_counts), "truncated"),
    "cut-mtx": (market_claiming("9 30 5"), "truncated"),
    "zip-bomb": (zipped(PADDING), "expands past the limit"),
    "gzip-bomb": (gzipped_padding(b""), "expands past the limit"),
    "tar-bomb": (tarred_padding, "expands past the limit"),
    "rds-bomb": (gzipped_padding(b"X\n\0\0\0\3"), "expands past the limit"),
    "huge-shape": (edited_h5ad(lambda f: f["X"].attrs.create("shape", [10**12, 9])), "claims"),
    "huge-dense": (edited_h5ad(unwritten("X", (10**6, 10**6))), "claims"),
    "huge-values": (edited_h5ad(unwritten("X/data", (10**11,))), "claims"),
    "huge-names": (edited_h5ad(unwritten("obs/_index", (10**11,))), "claims"),
    "huge-mtx": (market_claiming("9 30 99999999999"), "claims"),
    "huge-mtx-shape": (market_claiming("99999999999 30 1"), "claims"),
    "huge-rds": (r_claiming_billions, "truncated"),
    "huge-zarr": (zarr_claiming("X", [10**6, 10**6], dense=True), "claims"),
    "huge-zarr-values": (zarr_claiming("X/data", [10**11]), "claims"),
    "huge-zarr-names": (zarr_claiming("obs/_index", [10**11]), "claims"),
    "huge-zarr-column": (zarr_claiming("obs/cell_type/codes", [10**11]), "claims"),
    "zarr-of-crumbs": (zarr_claiming("X/data", [10**6], chunks=[1]), "chunks"),
    "zip-of-zips": (nested_zips(b"", ".png", copies=16, levels=5), "limit of"),
    "zip-of-padded-zips": (nested_zips(PADDING[: 2**20], ".png", copies=16, levels=3), "expands"),
    "pipe": (os.mkfifo, "It is a pipe"),
    "pipe-in-folder": (pipe_among_samples, "b.csv: It is a pipe"),
    "bad-index": (edited_h5ad(lambda f: f["X/indices"].__setitem__(3, 9)), "corrupt"),
    "overflowed": (edited_h5ad(lambda f: f["X/indptr"].__setitem__(-1, -(2**31))), "32-bit"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_each_bad_file_gets_one_line_that_names_the_cause(tmp_path, monkeypatch):
    # Each thread of a numerical library reserves address space, which the cap counts.
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    for name, (write, _) in BAD.items():
        write(tmp_path / name)
    command = [sys.executable, "-c", CAPPED, *(f"./{name}" for name in BAD)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.stdout.split() == ["1"] * len(BAD), result.stderr
    for line, (name, (_, cause)) in zip(result.stderr.splitlines(), BAD.items(), strict=True):
        assert line.startswith(f"Error: {tmp_path / name}")
        assert cause in line


def test_an_archive_writes_nothing_outside_its_scratch_folder(tmp_path):
    zipped(TABLE, str(tmp_path / "escaped.csv"))(tmp_path / "a.zip")
    with pytest.raises(DatasetError, match="no expression matrix"):
        prepare(tmp_path / "a.zip")
    assert not (tmp_path / "escaped.csv").exists()


def test_a_pipe_is_refused_as_any_other_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(DatasetError, match="It is a pipe"):
        prepare(files.cells(), DataOptions(labels=str(pipe)))
    with pytest.raises(DatasetError, match="It is a pipe"):
        fetch("mouse-pancreas-1", file=pipe)


def test_packed_files_in_an_archive_share_its_limit(tmp_path):
    table = gzip.compress(b"cell,label\n" + (b"a," + b"x" * 9999 + b"\n") * 800)
    nested_zips(table, ".csv.gz", copies=200, levels=1)(tmp_path / "a.zip")
    with pytest.raises(DatasetError, match="expands past the limit"):
        prepare(tmp_path / "a.zip")


@pytest.mark.parametrize(("copies", "levels"), [(101, 2), (22, 3)])
def test_zips_of_zips_are_counted_before_any_table_is_read(tmp_path, copies, levels):
    # Reading the first of these would end in another refusal.
    nested_zips(b"<html>", ".csv", copies=copies, levels=levels)(tmp_path / "a.zip")
    with pytest.raises(DatasetError, match="limit of 10,000 files"):
        prepare(tmp_path / "a.zip")


def test_archives_within_archives_end(tmp_path):
    path = files.h5ad(tmp_path / "0/cells.h5ad")
    for depth in range(1, 8):
        path = shutil.make_archive(tmp_path / f"{depth}/a", "zip", tmp_path / str(depth - 1))
    with pytest.raises(DatasetError, match="more than 5 archives"):
        prepare(path)
