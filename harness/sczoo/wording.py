"""Put a list into a sentence."""

from collections.abc import Iterable


def listing(names: Iterable[str], most: int = 5) -> str:
    """`a, b and c`, or `a, b and 7 others`."""
    items = list(names)
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
