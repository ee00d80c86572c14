"""The one cache of what is derived from stored runs: scores, measures, markers, maps, pictures.

An entry that is missing, empty or damaged counts as not there, and nothing verifies or packs one.
"""

import contextlib
import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from sczoo.hashing import hash_json
from sczoo.results.runs import Run
from sczoo.results.store import Store
from sczoo_datasets.atomic import atomically

T = TypeVar("T")


@dataclass(frozen=True)
class Form(Generic[T]):
    """How a value becomes bytes, and comes back."""

    dump: Callable[[T], bytes]
    load: Callable[[bytes], T]


BYTES: Form[bytes] = Form(bytes, bytes)
JSON: Form[Any] = Form(lambda value: json.dumps(value).encode(), json.loads)
TABLE: Form[pd.DataFrame] = Form(
    pd.DataFrame.to_parquet, lambda content: pd.read_parquet(io.BytesIO(content))
)
POINTS: Form[np.ndarray] = Form(
    lambda points: points.astype("<f4").tobytes(),
    lambda content: np.frombuffer(content, "<f4").reshape(-1, 2),
)


def output_key(run: Run) -> list[str]:
    """A run made again under the same id, after its folder was deleted, may differ."""
    return [run.run_id, run.folder.name if run.folder else ""]


class Cache(Generic[T]):
    """Values of one kind. A key is any JSON that decides the value, its code's version included."""

    def __init__(self, store: Store, kind: str, form: Form[T]) -> None:
        self._folder, self._form = store.cache / kind, form

    def get(self, key: object) -> T | None:
        try:
            # gzip is here for its checksum.
            content = gzip.decompress(self._path(key).read_bytes())
        except (OSError, EOFError, zlib.error):
            return None
        return self._form.load(content) if content else None

    def put(self, key: object, value: T) -> T:
        """A read-only folder can still be scored and reported, so a failure is no error."""
        with contextlib.suppress(OSError), atomically(self._path(key)) as partial:
            partial.write_bytes(gzip.compress(self._form.dump(value), compresslevel=1))
        return value

    def get_or_make(self, key: object, make: Callable[[], T]) -> T:
        found = self.get(key)
        return self.put(key, make()) if found is None else found

    def keep_only(self, keys: Iterable[object]) -> None:
        for path in set(self._folder.glob("[!.]*")).difference(map(self._path, keys)):
            with contextlib.suppress(OSError):
                path.unlink()

    def _path(self, key: object) -> Path:
        return self._folder / f"{hash_json(key)[:24]}.gz"
