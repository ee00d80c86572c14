"""Errors whose message is meant for the user."""

import difflib
from collections.abc import Iterable


class DatasetError(ValueError):
    """A dataset cannot be used as it is; the message says why and what to do."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Word the refusal of a misspelt name, with the nearest known ones."""
    by_folded = {option.casefold(): option for option in sorted(known)}
    message = f"There is no {kind} '{name}'."
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, cutoff=0.5):
        return f"{message} Nearest: {', '.join(by_folded[option] for option in nearest)}."
    options = list(by_folded.values())
    listed = ", ".join(options[:40]) + (", ..." if len(options) > 40 else "")
    return f"{message} Known: {listed or 'none'}."
