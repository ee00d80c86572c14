"""Recognise a file or folder by its content, and read a sample from it."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

import h5py

from sczoo_datasets.errors import DatasetError, FileError, NotAMatrixError, reading
from sczoo_datasets.folders import load_folder, may_be_sample
from sczoo_datasets.limits import unpacking
from sczoo_datasets.options import DataOptions
from sczoo_datasets.readers import archives
from sczoo_datasets.readers.hdf5 import read_hdf5
from sczoo_datasets.readers.matrix_market import read_matrix_market
from sczoo_datasets.readers.text_matrix import read_text_matrix
from sczoo_datasets.sample import Sample, choose_sample
from sczoo_datasets.streams import is_compressed, read_head

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
R_MAGIC = re.compile(rb"RD[XAB][23]\r?\n|[XB]\n[\0\2\3]|A\r?\n[23]\r?\n")
MAX_NESTING = 5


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
        # Under the default driver, HDF5 refuses a file that this process has open with a lock.
        with h5py.File(path, driver="stdio", locking=False) as file:
            return choose_sample(read_hdf5(file, options), options)
    if R_MAGIC.match(head):
        # rdata takes half a second to import.
        from sczoo_datasets.readers.r_objects import read_r_file

        return choose_sample(read_r_file(path, options), options)
    if head.lower().startswith(b"%%matrixmarket"):
        return choose_sample(read_matrix_market(path, options), options)
    return choose_sample(read_text_matrix(path, options), options)


def _load_packed(path: Path, head: bytes, options: DataOptions, depth: int) -> Sample:
    with unpacking(path), tempfile.TemporaryDirectory(prefix="sczoo-") as temporary:
        # Readers look in the folder above, which must not be everybody's temporary one.
        scratch = str(Path(temporary, "unpacked"))
        Path(scratch).mkdir()
        if archives.is_archive(head):
            inside = archives.unpack(path, head, options.member, Path(scratch))
        else:
            inside = archives.decompress(path, Path(scratch))
        try:
            return load_sample(inside, replace(options, member=None), depth + 1)
        except FileError as error:
            message = str(error).replace(scratch, str(path))
            is_folder = inside.is_dir() and not _is_zarr(inside)
            members = sorted(filter(may_be_sample, inside.iterdir())) if is_folder else []
            # --member reaches only into the outermost archive.
            if len(members) > 1 and depth == 0:
                listed = ", ".join(member.name for member in members[:20])
                message += f" To read one of the archive's files, name it with --member: {listed}."
            # An archive with no matrix may be skipped in a folder, as any such file is.
            holds_none = type(error.__cause__) is NotAMatrixError
            raise FileError(message) from (error.__cause__ if holds_none else error)


def _is_zarr(folder: Path) -> bool:
    return any((folder / name).is_file() for name in archives.ZARR_FILES)


def _load_folder(folder: Path, options: DataOptions, depth: int) -> Sample:
    if _is_zarr(folder):
        # anndata takes a second to import.
        from sczoo_datasets.readers.anndata_objects import read_zarr

        return choose_sample(read_zarr(folder, options), options)
    return load_folder(
        folder,
        options,
        load_part=lambda path: load_sample(path, options, depth),
        load_nested=lambda path: load_sample(path, options, depth + path.is_dir()),
    )
