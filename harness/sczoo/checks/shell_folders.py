"""The folder of a `methods shell`, by which the next command finds what a killed one left."""

import contextlib
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from sczoo.errors import SczooError
from sczoo_datasets.atomic import remove
from sczoo_datasets.locations import cache_home

if TYPE_CHECKING:
    from filelock import BaseFileLock

RUNTIME_FILE = "runtime.txt"


def _lock(folder: Path) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(folder.with_suffix(".lock"), timeout=0)


def _remove(folder: Path) -> None:
    remove(folder)
    remove(folder.with_suffix(".lock"))


@contextlib.contextmanager
def shell_folder() -> Iterator[Path]:
    folder = (cache_home() / "shells" / uuid.uuid4().hex).resolve()
    with _lock(folder):
        folder.mkdir()
        try:
            yield folder
        finally:
            _remove(folder)


def clear_abandoned_shells() -> None:
    for folder in (cache_home() / "shells").resolve().glob("*/"):
        from sczoo.runtimes import open_runtime

        # Its shell may be open still, or the engine may be down until a later command.
        with contextlib.suppress(OSError, SczooError), _lock(folder):
            for work in folder.glob(".work/runs/*/"):
                open_runtime((folder / RUNTIME_FILE).read_text()).clean_up(work)
            _remove(folder)
