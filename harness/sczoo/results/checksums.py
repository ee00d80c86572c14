"""Record the sizes and checksums of stored files, and hold the files to them later."""

import functools
import json
from collections.abc import Iterable
from pathlib import Path

from sczoo.errors import DamagedError
from sczoo.hashing import hash_file
from sczoo_datasets.atomic import write_text

LISTING = "checksums.json"


def listing_of(stored: Path) -> Path:
    """A folder's checksums lie in it, and a file's beside it."""
    return stored.with_suffix(f".{LISTING}") if stored.suffix else stored / LISTING


def _describe(top: Path, files: Iterable[Path]) -> str:
    entries = {
        path.relative_to(top).as_posix(): {"size": path.stat().st_size, "sha256": _checksum(path)}
        for path in files
    }
    return json.dumps(entries, indent=1)


def seal_file(path: Path) -> None:
    write_text(listing_of(path), _describe(path.parent, [path]))


def seal_folder(folder: Path) -> None:
    """For a folder that is yet to be renamed into place."""
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != LISTING)
    (folder / LISTING).write_text(_describe(folder, files), encoding="utf-8")


def check_seal(stored: Path, *, only: str | None = None, sizes_only: bool = False) -> bool:
    """Raise `DamagedError` for a file that has changed. False if there are no checksums.

    Version 0.1.0 stored none, so its files can only be checked by their shape.
    """
    listing = listing_of(stored)
    try:
        entries = json.loads(listing.read_bytes()).items()
        expected = {name: (int(entry["size"]), entry["sha256"]) for name, entry in entries}
    except FileNotFoundError:
        return False
    except (ValueError, AttributeError, KeyError, TypeError) as error:
        raise DamagedError(listing, "it cannot be read") from error
    for name, (size, checksum) in expected.items():
        if only not in (None, name):
            continue
        path = listing.parent / name
        try:
            found = path.stat().st_size
        except FileNotFoundError as error:
            raise DamagedError(path, "it is missing") from error
        if found != size:
            raise DamagedError(path, f"it has {found:,} bytes, and was stored with {size:,}")
        if not sizes_only and _checksum(path) != checksum:
            raise DamagedError(path, "its content has changed since it was stored")
    return True


def _checksum(path: Path) -> str:
    status = path.stat()
    return _checksum_at(path, status.st_ino, status.st_size, status.st_mtime_ns)


@functools.cache
def _checksum_at(path: Path, *_state: int) -> str:
    """A command uses an input many times, and reads it through only once."""
    return hash_file(path)
