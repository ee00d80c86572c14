"""One line of what `doctor` and `methods check` report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    """`passed` is None for a warning: nothing is broken, but look at this."""

    passed: bool | None
    message: str
