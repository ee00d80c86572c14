"""Write files and folders so that a reader sees all of one or nothing."""

import contextlib
import os
import shutil
import socket
import stat
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path

import psutil

from sczoo_datasets.locations import cache_home

PARTIAL_PREFIX = ".partial-"


def _prefix_of_this_machine() -> str:
    return f"{PARTIAL_PREFIX}{zlib.crc32(socket.gethostname().encode()):08x}-"


def _partial_name() -> str:
    return f"{_prefix_of_this_machine()}{os.getpid()}-{uuid.uuid4().hex[:16]}"


def _abandoned(folder: Path) -> list[Path]:
    partials = folder.glob(f"{_prefix_of_this_machine()}[0-9]*-*")
    return [path for path in partials if not psutil.pid_exists(int(path.name.split("-")[2]))]


def remove_abandoned(folder: Path) -> None:
    """Remove the partial files in `folder` of this machine's processes that are no more."""
    for path in _abandoned(folder):
        remove(path)


def remove_undelivered() -> None:
    """Remove what killed processes were `delivering`, in whichever folder that was."""
    for note in _abandoned(cache_home() / "delivering"):
        with contextlib.suppress(OSError):
            remove_abandoned(note.readlink())
            note.unlink()


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A temporary folder for large files. One that a killed process left goes with the next."""
    remove_abandoned(parent)
    folder = parent / _partial_name()
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        remove(folder)


@contextlib.contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yield a path to make a file or folder at, and rename it to `target` once it is whole.

    A file replaces an older one, and takes its permissions. A folder never replaces one: folders
    are named by their content.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(_partial_name() + target.suffix)
    try:
        if target.is_file():
            partial.touch(0o600)
        yield partial
        for path in (partial, *partial.rglob("*")):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        if target.is_file():
            _copy_permissions(target, partial)
        try:
            partial.replace(target)
        except OSError:
            if not (partial.is_dir() and target.is_dir()):
                raise
    finally:
        remove(partial)


def _copy_permissions(old: Path, new: Path) -> None:
    with contextlib.suppress(OSError):  # Some file systems, such as FAT, have none.
        shutil.copystat(old, new)  # Unlike copymode, this takes access lists too.
        os.utime(new)
        try:
            os.chown(new, -1, old.stat().st_gid)
        except OSError:  # Our group must not get what was meant for another.
            new.chmod(old.stat().st_mode & ~stat.S_IRWXG)


@contextlib.contextmanager
def delivering(target: Path) -> Iterator[Path]:
    """`atomically`, for a path that the user names. After a kill, any command clears the rest."""
    remove_abandoned(target.parent)
    note = cache_home() / "delivering" / _partial_name()
    with contextlib.suppress(OSError):  # The cache may be read-only.
        note.parent.mkdir(parents=True, exist_ok=True)
        note.symlink_to(target.parent.resolve())
    try:
        with atomically(target) as partial:
            yield partial
    finally:
        with contextlib.suppress(OSError):
            note.unlink()


def write_text(target: Path, text: str) -> None:
    with atomically(target) as partial:
        partial.write_text(text, encoding="utf-8")


def remove(path: Path) -> None:
    """Remove a file or tree, even where a method has taken away our permissions on it."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                with contextlib.suppress(OSError):
                    folder.chmod(stat.S_IRWXU)
    shutil.rmtree(path, ignore_errors=True)
