"""Recognise a file or folder by its content, and read a sample from it."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

import h5py

from sczoo_datasets.dataset import DataOptions
from sczoo_datasets.errors import DatasetError, FileError, reading
from sczoo_datasets.names import stem
from sczoo_datasets.pooling import pool
from sczoo_datasets.readers import archives
from sczoo_datasets.readers.hdf5 import read_hdf5
from sczoo_datasets.readers.tenx_folders import MARKET_PART, add_xenium_cells, read_matrix_market
from sczoo_datasets.readers.text_matrix import NotAMatrixError, read_text_matrix
from sczoo_datasets.sample import Sample, choose_sample
from sczoo_datasets.streams import is_compressed, read_head

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
R_MAGIC = re.compile(rb"RD[XAB][23]\r?\n|[XB]\n[\0\2\3]|A\r?\n[23]\r?\n")
MAX_NESTING = 5
# What to read in the output of a 10x pipeline, best first.
TENX_OUTPUTS = [
    f"{name}{suffix}"
    for name in (
        *("cell_feature_matrix", "filtered_feature_bc_matrix", "sample_filtered_feature_bc_matrix"),
        *("filtered_gene_bc_matrices_h5", "filtered_gene_bc_matrices", "raw_feature_bc_matrix"),
    )
    for suffix in (".h5", "", ".tar.gz")
]
XENIUM_CELLS = ("cells.parquet", "cells.csv.gz", "cells.csv")
# Marks a results folder, which `--data .` would otherwise take for a sample on the second run.
RESULTS_INDEX = "sczoo.json"
ANNOTATION_FILE = re.compile(r"(?i).*(meta.?data|labels?|annotations?)\.(csv|tsv|txt)(\.gz)?")
DATA_FILE = re.compile(
    r"(?i)(?!readme|licen[cs]e).+\.(h5ad|h5|hdf5|loom|rds|rda|rdata|mtx|csv|tsv|txt|tab|zip|tar|tgz)"
    r"(\.gz|\.bz2|\.xz)?"
)


def load_sample(path: Path, options: DataOptions, depth: int = 0) -> Sample:
    with reading(path):
        if depth > MAX_NESTING:
            raise DatasetError(f"It lies more than {MAX_NESTING} archives or folders deep.")
        return (_load_folder if path.is_dir() else _load_file)(path, options, depth)


def _load_file(path: Path, options: DataOptions, depth: int) -> Sample:
    head = read_head(path)
    is_hdf5 = HDF5_MAGIC in (head[:8], head[512:520])
    if archives.is_archive(head) or (is_hdf5 and is_compressed(path)):
        return _load_packed(path, head, options, depth)
    if is_hdf5:
        with h5py.File(path, locking=False) as file:
            return choose_sample(read_hdf5(file, options), options)
    if R_MAGIC.match(head):
        # rdata takes half a second to import.
        from sczoo_datasets.readers.r_objects import read_r_file

        return choose_sample(read_r_file(path, options), options)
    if head.lower().startswith(b"%%matrixmarket"):
        return choose_sample(read_matrix_market(path), options)
    return choose_sample(read_text_matrix(path, options), options)


def _load_packed(path: Path, head: bytes, options: DataOptions, depth: int) -> Sample:
    with tempfile.TemporaryDirectory(prefix="sczoo-") as scratch:
        if archives.is_archive(head):
            inside = archives.unpack(path, head, options.member, Path(scratch))
        else:
            inside = archives.decompress(path, Path(scratch))
        try:
            return load_sample(inside, replace(options, member=None), depth + 1)
        except FileError as error:
            message = str(error).replace(scratch, str(path))
            members = sorted(filter(_may_be_sample, inside.iterdir())) if inside.is_dir() else []
            if len(members) > 1:
                listed = ", ".join(member.name for member in members[:20])
                message += f" To read one of the archive's files, name it with --member: {listed}."
            raise FileError(message) from error


def _load_folder(folder: Path, options: DataOptions, depth: int) -> Sample:
    if (folder / "outs").is_dir():
        return load_sample(folder / "outs", options, depth + 1)
    if matrix := next((folder / name for name in TENX_OUTPUTS if (folder / name).exists()), None):
        sample = load_sample(matrix, options, depth + 1)
        cells = next((folder / name for name in XENIUM_CELLS if (folder / name).is_file()), None)
        is_xenium = matrix.name.startswith("cell_feature_matrix")
        return add_xenium_cells(sample, cells) if cells and is_xenium else sample
    if (folder / ".zattrs").exists() or (folder / "zarr.json").exists():
        raise DatasetError("It is a Zarr store. Save it as h5ad.")
    if (folder / RESULTS_INDEX).exists():
        raise DatasetError("It is a results folder. Give the data, or `--data stored`.")
    return _load_samples(folder, options, depth)


def _load_samples(folder: Path, options: DataOptions, depth: int) -> Sample:
    samples, notes = {}, []
    for path in filter(_may_be_sample, sorted(folder.iterdir())):
        if options.labels and Path(options.labels).expanduser().resolve() == path.resolve():
            continue
        filtered = re.sub(r"raw(?=_(feature|gene)_bc_matri)", "filtered", path.name)
        if filtered != path.name and (folder / filtered).exists():
            notes.append(f"Skipped {path.name}, and took its filtered cells.")
            continue
        if ANNOTATION_FILE.fullmatch(path.name):
            notes.append(f"Skipped {path.name}; give it in --labels if it holds the cell types.")
            continue
        try:
            samples[path] = load_sample(path, options, depth + 1)
        except FileError as error:
            if not isinstance(error.__cause__, NotAMatrixError):
                raise
            notes.append(f"Skipped {path.name}, which holds no expression matrix.")
    if not samples:
        raise NotAMatrixError("It is a folder with no expression matrix in it.")
    if len(samples) == 1:
        (sample,) = samples.values()
        return replace(sample, record=sample.record | {"notes": sample.record["notes"] + notes})
    paths: dict[str, Path] = {}
    for path in samples:
        if (first := paths.setdefault(stem(path), path)) != path:
            raise DatasetError(
                f"{first.name} and {path.name} seem to hold the same sample. Give one of them, "
                "or rename one if they differ."
            )
    return pool({name: samples[path] for name, path in paths.items()}, notes)


def _may_be_sample(path: Path) -> bool:
    part = MARKET_PART.fullmatch(path.name)
    if path.name.startswith((".", "__MACOSX")) or (part and part[2].casefold() != "matrix.mtx"):
        return False
    if path.is_dir():
        return not (path / RESULTS_INDEX).exists()
    return bool(DATA_FILE.fullmatch(path.name))
