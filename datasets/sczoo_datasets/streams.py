"""Open a file that may be compressed, and say what it is when it is not data at all."""

import bz2
import codecs
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from sczoo_datasets.errors import DatasetError
from sczoo_datasets.limits import (
    MAX_EXPANDED_BYTES,
    MAX_LINE_CHARACTERS,
    check_expansion,
    count_expansion,
)

HEAD_BYTES = 1024
# What R, Python and Excel write, likeliest first. UTF-16 is known by its byte order mark.
ENCODINGS = ["utf-8", "cp1252", "utf-16le", "utf-16be"]
# Text is decoded as its start is.
ENCODING_BYTES = 2**23
DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
NOT_DATA = {
    rb"\s*\Z": "It is empty. Download or save it again.",
    rb"version https://git-lfs": "It is a Git LFS pointer, not the data. Run `git lfs pull`.",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|!--|html|head|body|\?xml)": (
        "It is a web page, probably an error or sign-in page. Download the raw file."
    ),
    rb"(?i)\s*(40[134]|50[023]):? [a-z ]+\s*\Z|\s*\{\s*\"": (
        "It is JSON or a server's error message, not a table. Download the raw file."
    ),
    rb"\xd0\xcf\x11\xe0": "It is an Excel workbook. Save the sheet as 'CSV UTF-8'.",
    rb"%PDF|\x89PNG|\xff\xd8\xff": "It is a document or a picture, not data.",
    rb"PAR1|ARROW1|\x93NUMPY|\x80[\x04\x05]\x95|MATLAB 5": (
        "It is a Parquet, Feather, NumPy, pickle or MATLAB file. Save the data as h5ad or CSV."
    ),
    rb"\x28\xb5\x2f\xfd": "It is compressed with zstd. Unpack it first.",
}


class _Limited(io.RawIOBase):
    def __init__(self, stream: IO[bytes], packed: IO[bytes], limit: int) -> None:
        self.stream, self.packed, self.limit, self.count = stream, packed, limit, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self.stream.read(min(len(buffer), 2**20))
        self.count += len(block)
        check_expansion(self.packed.tell(), self.count, self.limit)
        count_expansion(Path(self.packed.name), self.count)
        buffer[: len(block)] = block
        return len(block)


@contextmanager
def open_bytes(path: Path, limit: int = MAX_EXPANDED_BYTES) -> Iterator[io.BufferedReader]:
    with path.open("rb") as file:
        magic = file.peek(8)
        unpack = next((f for key, f in DECOMPRESSORS.items() if magic.startswith(key)), None)
        if unpack:
            yield io.BufferedReader(_Limited(unpack(file), file, limit), 2**16)
        else:
            check_expansion(path.stat().st_size, path.stat().st_size, limit)
            yield file


def is_compressed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8).startswith(tuple(DECOMPRESSORS))


def read_head(path: Path) -> bytes:
    """The first bytes, unpacked, of a file that may be data."""
    with open_bytes(path) as stream:
        head = stream.read(HEAD_BYTES)
    for pattern, message in NOT_DATA.items():
        if re.match(pattern, head):
            raise DatasetError(message)
    return head


def read_lines(path: Path, limit: int = MAX_EXPANDED_BYTES) -> Iterator[str]:
    # Only text needs this import, which takes a tenth of a second.
    from bs4.dammit import UnicodeDammit

    head = read_head(path)
    if b"\0" in head and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise DatasetError("It is a binary file in no format that sczoo reads.")
    with open_bytes(path, limit) as stream:
        start = stream.read(ENCODING_BYTES)
        # A cut inside a character would rule UTF-8 out.
        start = start[: start.rfind(b"\n")] if stream.peek() else start
    encoding = UnicodeDammit(start, user_encodings=ENCODINGS[:2]).original_encoding
    if encoding not in ENCODINGS:
        raise UnicodeError(encoding)
    with open_bytes(path, limit) as stream, io.TextIOWrapper(stream, encoding) as text:
        while line := text.readline(MAX_LINE_CHARACTERS):
            if "\0" in line:
                raise DatasetError("Its text holds NUL bytes. Download or save it again.")
            if len(line) == MAX_LINE_CHARACTERS:
                raise DatasetError(f"A line is past the limit of {len(line):,} characters.")
            yield line.removeprefix("\ufeff")
