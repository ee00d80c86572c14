"""Unpack zip and tar archives, and compressed binary files, within the limits."""

import io
import shutil
import tarfile
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO

from sczoo_datasets.errors import DatasetError, FileError, reading, unknown_name
from sczoo_datasets.limits import MAX_ARCHIVES, count_expansion, count_members, looking_ahead
from sczoo_datasets.streams import open_bytes

ZARR_FILES = (".zattrs", ".zgroup", ".zarray", "zarr.json")
SMALL_ZIP_BYTES = 2**18


def is_archive(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06")) or head[257:262] == b"ustar"


def decompress(path: Path, scratch: Path) -> Path:
    with open_bytes(path) as stream:
        _write(stream, scratch / "unpacked")
    return scratch / "unpacked"


def unpack(path: Path, head: bytes, member: str | None, scratch: Path) -> Path:
    """Unpack one member, or all of them, and return the file or folder that holds the data."""
    names = (_unzip if head.startswith(b"PK") else _untar)(path, member, scratch)
    if member is not None and not any(_is_wanted(name, member) for name in names):
        raise DatasetError(unknown_name("member", member, names))
    found = scratch
    while found.is_dir() and len(inside := list(found.iterdir())) == 1:
        found = inside[0]
    return found


def count_ahead(paths: Iterable[Path]) -> None:
    """Refuse zips of zips by their lists of files, before thousands of small tables are read."""
    with looking_ahead() as is_nested:
        waiting: list[Path | IO[bytes]] = [p for p in paths if is_nested and _is_zip(p.name)]
        for file in waiting:
            files = []
            # What is wrong with a zip is said when it is read.
            with suppress(FileError), reading("A zip"), zipfile.ZipFile(file) as archive:
                files = [info for info in archive.infolist() if not info.is_dir()]
                small = [f for f in files if _is_zip(f.filename) and f.file_size < SMALL_ZIP_BYTES]
                for info in small[: max(0, MAX_ARCHIVES - len(waiting))]:
                    with archive.open(info) as stream:
                        waiting.append(io.BytesIO(stream.read(SMALL_ZIP_BYTES)))
            count_members(len(files))


def _is_zip(name: str) -> bool:
    """Xenium's output holds zipped Zarr stores that are never read."""
    return name.casefold().endswith(".zip") and not name.casefold().endswith(".zarr.zip")


def _is_wanted(name: str, member: str | None) -> bool:
    path = PurePosixPath(name)
    # Leaves out `..` too, and so whatever would land outside the scratch folder.
    parts = [part for part in path.parts if part not in ZARR_FILES]
    if path.is_absolute() or any(part.startswith((".", "__MACOSX")) for part in parts):
        return False
    return member is None or path.is_relative_to(member) or path.name == member


def _write(stream: IO[bytes], target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        shutil.copyfileobj(stream, file)


def _unzip(path: Path, member: str | None, scratch: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        files = [info for info in archive.infolist() if not info.is_dir()]
        names = [info.filename for info in files]
        count_members(len(names))
        if "[Content_Types].xml" in names or "content.xml" in names:
            raise DatasetError("It is a workbook. Save the sheet as 'CSV UTF-8'.")
        wanted = [info for info in files if _is_wanted(info.filename, member)]
        # zipfile never gives more bytes than a member declares.
        count_expansion(path, sum(info.file_size for info in wanted))
        for info in wanted:
            if info.flag_bits & 1:
                raise DatasetError("It is protected by a password. Unpack it first.")
            with archive.open(info) as stream:
                _write(stream, scratch / info.filename)
    return names


def _untar(path: Path, member: str | None, scratch: Path) -> list[str]:
    names, size = [], 0
    with open_bytes(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for info in archive:
            count_members(1)
            size += info.size
            count_expansion(path, size)
            if info.isfile():
                names.append(info.name)
                if _is_wanted(info.name, member) and (content := archive.extractfile(info)):
                    _write(content, scratch / info.name)
    return names
