"""Keep what took long to make. A file that is missing, empty or damaged counts as not there."""

import contextlib
import gzip
import zlib
from pathlib import Path

from sczoo_datasets.atomic import atomically


def read_cached(path: Path) -> bytes | None:
    try:
        # gzip is here for its checksum.
        return gzip.decompress(path.read_bytes()) or None
    except (OSError, EOFError, zlib.error):
        return None


def write_cached(path: Path, content: bytes) -> None:
    """A read-only folder can still be reported, so a failure is no error."""
    with contextlib.suppress(OSError), atomically(path) as partial:
        partial.write_bytes(gzip.compress(content, compresslevel=1))
