"""Tell a `Progress` how far a loop has come."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from sczoo.progress import Progress

T = TypeVar("T")


def counting(progress: Progress, activity: str, items: Sequence[T]) -> Iterator[T]:
    for number, item in enumerate(items, start=1):
        progress.working(activity, f"{number:,} of {len(items):,}")
        yield item
    progress.done(activity)
