"""Say how a build is going, and refuse one that the disk cannot hold."""

import re
import shutil
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from sczoo.errors import SczooError
from sczoo.methods.build_context import Source
from sczoo.progress import Progress
from sczoo.runtimes.base import StoppedError

GB = 2**30
# A stack lies in its first stage, in its second and in its image until the build has ended.
COPIES_IN_A_BUILD = 3
# What is pulled, loaded or installed lies there packed and unpacked.
COPIES_IN_A_DOWNLOAD = 2

# The stacks' installer names its steps. BuildKit puts a number and a time before each line.
NAMED_STEP = re.compile(r"(?:#\d+ [\d.]+ )?Step: (.+)")
# As the classic builder, Podman and BuildKit begin an instruction.
NUMBERED_STEP = re.compile(
    r"(?:Step |(?:\[\d+/\d+\] )?STEP |#\d+ \[(?:\S+ +)?)(\d+)/(\d+)(?: ?:|\]) (\w+)"
)


class Activity(Progress):
    """Shows all that happens in a `with` block as the detail of one activity.

    Once `stop` is set, the next report raises `StoppedError`. A build reports every second.
    """

    def __init__(self, name: str, progress: Progress, stop: threading.Event | None = None) -> None:
        self._name, self._progress, self._stop = name, progress, stop

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.done(self._name)

    def note(self, message: str) -> None:
        self._progress.note(message)

    def working(self, activity: str, detail: str = "") -> None:
        if self._stop and self._stop.is_set():
            raise StoppedError
        self._progress.working(self._name, f"{activity}: {detail}" if detail else activity)


class BuildSteps:
    """Takes a builder's lines, and passes on only which step it is at."""

    def __init__(self, title: str, progress: Progress, needed_gb: float = 0) -> None:
        self._title, self.progress = title, progress
        self._disk = f", needs {needed_gb:.1f} GB of disk" if needed_gb else ""
        self._started = time.monotonic()
        self._step, self._shown = "starting", ""
        self._has_named_steps = False
        self.lines: list[str] = []

    def begin(self, step: str) -> None:
        self._step = step
        self.read([])

    def read(self, lines: list[str]) -> None:
        self.lines += lines
        for line in map(str.strip, lines):
            if named := NAMED_STEP.match(line):
                self._step, self._has_named_steps = named[1], True
            elif (numbered := NUMBERED_STEP.match(line)) and not self._has_named_steps:
                self._step = "step {} of {}, {}".format(*numbered.groups())
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        status = f"{self._step} ({minutes}:{seconds:02d} so far{self._disk})"
        if status != self._shown:
            self._shown = status
            self.progress.working(self._title, status)


def space_needed(sources: Iterable[Source], copies: int) -> float:
    """In GB: all that stays, and the further copies of the two largest, built side by side."""
    sizes = sorted({source.tag: source.facts.size_gb for source in sources}.values())
    return sum(sizes) + (copies - 1) * sum(sizes[-2:])


def free_gb(folder: Path) -> float:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    return shutil.disk_usage(existing).free / GB


def require_space(folder: Path | None, sources: list[Source], copies: int, advice: str) -> None:
    needed = space_needed(sources, copies)
    if folder and needed and (free := free_gb(folder)) < needed:
        titles = dict.fromkeys(source.title for source in sources if source.facts.size_gb)
        raise SczooError(
            f"There is too little disk for {', '.join(titles)}: {needed:.1f} GB are needed, and "
            f"{free:.1f} GB are free in {folder}. {advice}"
        )
