"""Show progress on standard error: live in a terminal, and as plain lines in a log."""

import threading
import time
from types import TracebackType

from rich import progress as live
from rich.console import Console
from rich.table import Column
from rich.text import Text

from sczoo.progress import Progress
from sczoo.records import Attempt

SECONDS_BETWEEN_LOG_LINES = 15


class TerminalProgress(Progress):
    """Use it as a context manager."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        line = Column(no_wrap=True, overflow="ellipsis", ratio=1)
        self._live = live.Progress(
            live.SpinnerColumn(),
            live.TimeElapsedColumn(),
            live.TextColumn("{task.description}", markup=False, table_column=line),
            console=self._console,
            transient=True,
            expand=True,
            disable=not self._console.is_terminal,
        )
        self._lock = threading.Lock()
        self._tasks: dict[str, live.TaskID] = {}
        self._last_logged: dict[str, float] = {}
        self._notes: set[str] = set()
        self._finished = self._to_run = 0

    def __enter__(self) -> "TerminalProgress":
        self._live.start()
        return self

    def __exit__(self, kind: type | None, error: object, trace: TracebackType | None) -> None:
        if self._console.is_terminal:
            self._live.stop()

    def _say(self, line: str) -> None:
        self._console.print(line, soft_wrap=True)

    def note(self, message: str) -> None:
        if message not in self._notes:
            self._notes.add(message)
            self._say(message)

    def working(self, activity: str, detail: str = "") -> None:
        line = f"{activity}: {Text.from_ansi(detail).plain}" if detail else activity
        with self._lock:
            if activity not in self._tasks:
                self._tasks[activity] = self._live.add_task(line, total=None)
            self._live.update(self._tasks[activity], description=line)
            last = self._last_logged.get(activity, -float("inf"))
            is_due = time.monotonic() - last > SECONDS_BETWEEN_LOG_LINES
            if is_due and not self._console.is_terminal:
                self._last_logged[activity] = time.monotonic()
                self._say(line[:160])

    def done(self, activity: str) -> None:
        with self._lock:
            if activity in self._tasks:
                self._live.remove_task(self._tasks.pop(activity))

    def planned(self, to_run: int, stored: int) -> None:
        self._finished, self._to_run = 0, to_run
        self._say(f"Runs: {to_run} to make, {stored} already stored.")

    def finished(self, activity: str, attempt: Attempt) -> None:
        self.done(activity)
        self._finished += 1
        took = "" if attempt.seconds is None else f" in {attempt.seconds:.1f} s"
        self._say(f"[{self._finished}/{self._to_run}] {activity}: {attempt.status}{took}")


class ActivityProgress(TerminalProgress):
    """Shows only what is under way, for a command that reports on its runs by itself."""

    def planned(self, to_run: int, stored: int) -> None:
        pass

    def finished(self, activity: str, attempt: Attempt) -> None:
        self.done(activity)
