"""How long work tells its caller what it is doing. The defaults say nothing."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from sczoo.records import Attempt

T = TypeVar("T")


class Progress:
    """Subclass this to follow a study. Its methods may be called from several threads."""

    def note(self, message: str) -> None:
        """Something that the user should know, such as a fallback to the CPU.

        Args:
            message: a sentence.
        """

    def working(self, activity: str, detail: str = "") -> None:
        """An activity has begun, or has a new line of detail.

        Args:
            activity: what is being done, such as the title of a run.
            detail: its current step.
        """

    def done(self, activity: str) -> None:
        """An activity has ended.

        Args:
            activity: as it was given to `working`.
        """

    def planned(self, to_run: int, stored: int) -> None:
        """The runs have been counted.

        Args:
            to_run: how many will be made.
            stored: how many are stored already.
        """

    def finished(self, activity: str, attempt: Attempt) -> None:
        """A run has ended and is stored.

        Args:
            activity: as it was given to `working`.
            attempt: the record of how it ended.
        """


def counting(progress: Progress, activity: str, items: Sequence[T]) -> Iterator[T]:
    for number, item in enumerate(items, start=1):
        progress.working(activity, f"{number:,} of {len(items):,}")
        yield item
    progress.done(activity)
