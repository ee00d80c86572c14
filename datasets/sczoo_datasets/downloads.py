"""Find a published file by its checksum: in the cache, in a mirror, or by download."""

import hashlib
import os
import time
from pathlib import Path

from filelock import FileLock

from sczoo_datasets.catalogue import RemoteFile
from sczoo_datasets.errors import DatasetError, reading
from sczoo_datasets.limits import MAX_EXPANDED_BYTES, format_bytes
from sczoo_datasets.locations import cache_home
from sczoo_datasets.streams import read_head

ATTEMPTS = 3
FIRST_PAUSE_SECONDS = 1.0
TIMEOUT_SECONDS = 30
PASSING_STATUSES = {408, 429, 500, 502, 503, 504}


class _PassingError(DatasetError):
    """A fault that another attempt may not meet."""


def matches(path: Path, file: RemoteFile) -> bool:
    size = path.stat().st_size
    if file.size not in (None, size):
        return False
    digest = hashlib.sha256() if file.sha256 else hashlib.sha1(b"blob %d\0" % size)
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: digest).hexdigest() == file.checksum


def download_path(file: RemoteFile) -> Path:
    return cache_home() / "downloads" / file.checksum / file.name


def mirror_files() -> list[Path]:
    if not (mirror := os.environ.get("SCZOO_MIRROR")):
        return []
    tree = os.walk(Path(mirror).expanduser())
    paths = (Path(folder, name) for folder, _, names in tree for name in names)
    return sorted(path for path in paths if os.access(path, os.R_OK) and path.is_file())


def find_in_mirror(file: RemoteFile, *, quickly: bool = False) -> Path | None:
    """`quickly` hashes only files of the right name or size."""
    paths = sorted(mirror_files(), key=lambda path: path.name != file.name)
    likely = (path for path in paths if path.name == file.name or file.size or not quickly)
    return next((path for path in likely if matches(path, file)), None)


def obtain(file: RemoteFile) -> Path:
    target = download_path(file)
    if target.is_file() and matches(target, file):
        return target
    if mirrored := find_in_mirror(file):
        return mirrored
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.parent / ".lock"):
        if not (target.is_file() and matches(target, file)):
            _download(file, target)
    return target


def _download(file: RemoteFile, target: Path) -> None:
    partial = target.with_name(".partial")
    try:
        for attempt in range(1, ATTEMPTS + 1):
            try:
                _transfer(file, partial)
                _verify(file, partial)
                partial.replace(target)
                return
            except _PassingError:
                if attempt == ATTEMPTS:
                    raise
                time.sleep(FIRST_PAUSE_SECONDS * attempt)
    except DatasetError as error:
        raise DatasetError(
            f"Could not download {file.url}: {error} Fetch the file another way, put it in a "
            "folder, and name that folder in SCZOO_MIRROR."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def _transfer(file: RemoteFile, partial: Path) -> None:
    # Most commands download nothing, and should not wait for these imports.
    import requests
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    limit = max(file.size, 2**20) if file.size else MAX_EXPANDED_BYTES
    console = Console(stderr=True)
    console.print(f"Downloading {file.name}", markup=False, highlight=False)
    columns = (*Progress.get_default_columns(), DownloadColumn())
    try:
        with (
            requests.get(file.url, stream=True, timeout=TIMEOUT_SECONDS) as response,
            Progress(*columns, console=console, transient=True) as progress,
            partial.open("wb") as stream,
        ):
            if not response.ok:
                kind = _PassingError if response.status_code in PASSING_STATUSES else DatasetError
                raise kind(f"The server answered {response.status_code} {response.reason}.")
            length = response.headers.get("Content-Length", "")
            task = progress.add_task("", total=int(length) if length.isdecimal() else file.size)
            for block in response.iter_content(2**18):
                progress.advance(task, stream.write(block))
                if stream.tell() > limit:
                    raise DatasetError(f"The server sent more than {format_bytes(limit)}.")
    except requests.RequestException as error:
        raise _PassingError(f"The connection failed ({type(error).__name__}).") from error


def _verify(file: RemoteFile, partial: Path) -> None:
    if not matches(partial, file):
        with reading("what the server sent"):
            read_head(partial)
        raise _PassingError("What the server sent does not have the pinned checksum.")
