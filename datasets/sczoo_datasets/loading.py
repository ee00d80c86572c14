"""Recognise a file or folder by its content, and read a sample from it."""

import tempfile
from dataclasses import replace
from pathlib import Path

import h5py

from sczoo_datasets.dataset import DataOptions
from sczoo_datasets.errors import DatasetError, FileError, reading
from sczoo_datasets.readers import archives
from sczoo_datasets.readers.hdf5 import read_hdf5
from sczoo_datasets.readers.text_matrix import read_text_matrix
from sczoo_datasets.sample import Sample, choose_sample
from sczoo_datasets.streams import is_compressed, read_head

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
MAX_NESTING = 3


def load_sample(path: Path, options: DataOptions, depth: int = 0) -> Sample:
    with reading(path):
        if depth > MAX_NESTING:
            raise DatasetError(f"It lies more than {MAX_NESTING} archives or folders deep.")
        head = read_head(path)
        is_hdf5 = HDF5_MAGIC in (head[:8], head[512:520])
        if archives.is_archive(head) or (is_hdf5 and is_compressed(path)):
            return _load_packed(path, head, options, depth)
        if is_hdf5:
            with h5py.File(path, locking=False) as file:
                return choose_sample(read_hdf5(file, options), options)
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
            raise FileError(str(error).replace(scratch, str(path))) from error
