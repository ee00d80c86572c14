"""How long work tells its caller what it is doing. The defaults say nothing."""

from sczoo.records import Attempt


class Progress:
    """Subclass this to follow a study. Its methods may be called from several threads."""

    def note(self, message: str) -> None:
        """Something that the user should know, such as a fallback to the CPU."""

    def working(self, activity: str, detail: str = "") -> None:
        """An activity has begun, or has a new line of detail."""

    def done(self, activity: str) -> None:
        """An activity has ended."""

    def planned(self, to_run: int, stored: int) -> None:
        """This many runs will be made, and this many are stored already."""

    def finished(self, activity: str, attempt: Attempt) -> None:
        """A run has ended and is stored."""
