"""The layout of a results folder, and every write to it."""

import contextlib
import json
import shutil
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from filelock import BaseFileLock, FileLock
from pydantic import BaseModel

from sczoo.errors import DamagedError, SczooError
from sczoo.hashing import hash_json
from sczoo.records import FORMAT, Attempt, DatasetRecord, Index, Series
from sczoo.results.checksums import check_seal, listing_of, seal_folder
from sczoo_datasets.atomic import PARTIAL_PREFIX, atomically, write_text

if TYPE_CHECKING:
    from sczoo.methods.discovery import Method

Record = TypeVar("Record", bound=BaseModel)
WRITTEN_AT_THE_TOP = (
    *("scores.csv", "measures.csv", "sweep.csv", "suggested.csv", "report.html", "manuscript"),
    *("comparison.html", "comparison"),
)
INDEX_REMEDY = (
    "Restore it from a backup. Or delete it and repeat your `sczoo run` commands, which find the "
    "stored runs and do not make them again."
)


def read_record(path: Path, model: type[Record]) -> Record:
    try:
        content = json.loads(path.read_bytes())
        if content.get("format", FORMAT) > FORMAT:
            raise SczooError(f"{path} was written by a newer sczoo. Upgrade sczoo to open it.")
        return model.model_validate(content)
    except FileNotFoundError as error:
        raise DamagedError(path, "it is missing") from error
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise DamagedError(path, "it cannot be read") from error


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.index_file = self.folder / "sczoo.json"
        self.work = self.folder / ".work"
        self.cache = self.folder / "cache"
        self.damaged = self.folder / "damaged"

    def input_file(self, input_hash: str) -> Path:
        return self.folder / "inputs" / f"{input_hash[:20]}.h5ad"

    def training_file(self, training_hash: str) -> Path:
        return self.folder / "inputs" / f"{training_hash[:20]}.train.csv"

    def dataset_folder(self, version: str) -> Path:
        return self.folder / "datasets" / version

    def source_folder(self, source_hash: str) -> Path:
        return self.folder / "sources" / source_hash[:20]

    def sweep_file(self, record: DatasetRecord) -> Path:
        return self.folder / "sweeps" / f"{hash_json([record.name, record.input_hash])[:20]}.json"

    def run_folder(self, run_id: str) -> Path:
        return self.folder / "runs" / run_id

    def index(self) -> Index:
        if not self.index_file.exists():
            self._require_nothing_in_the_way()
            return Index()
        try:
            return read_record(self.index_file, Index)
        except DamagedError as error:
            raise self.damaged_index("it is not as it was stored") from error

    def _require_nothing_in_the_way(self) -> None:
        theirs = [name for name in WRITTEN_AT_THE_TOP if (self.folder / name).exists()]
        if theirs and not any(self.folder.glob("datasets/*/dataset.json")):
            raise SczooError(
                f"{self.folder} is no results folder, and sczoo would replace its {theirs[0]}. "
                "Give another --out."
            )

    def damaged_index(self, how: str) -> SczooError:
        return SczooError(f"{self.index_file} is damaged: {how}. {INDEX_REMEDY}")

    def dataset_record(self, version: str) -> DatasetRecord:
        check_seal(self.dataset_folder(version), only="dataset.json")
        return read_record(self.dataset_folder(version) / "dataset.json", DatasetRecord)

    def cells_file(self, version: str) -> Path:
        """A dataset's table of cells, checked."""
        from sczoo.results.shapes import check_cells

        path = self.dataset_folder(version) / "cells.parquet"
        if not check_seal(path.parent):
            check_cells(path, self.dataset_record(version))
        return path

    def set_aside(self, stored: Path) -> None:
        """Move a damaged file or folder to `damaged/`, so that it can be made again."""
        target = self.damaged / uuid.uuid4().hex[:8] / stored.relative_to(self.folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        for path in (stored, listing_of(stored)):
            with contextlib.suppress(FileNotFoundError):  # Another harness was quicker.
                path.rename(target.with_name(path.name))

    def lock(self, name: str) -> BaseFileLock:
        """A lock that every harness on this folder honours, and that dies with its process."""
        return FileLock(self.work / "locks" / f"{name}.lock")

    def set_dataset(self, name: str, version: str) -> None:
        """Make a version current. Series on other cells or batches of that name are superseded."""
        with self.editing_index() as index:
            earlier = index.datasets.get(name, version)
            if earlier != version and self._as_methods_see(earlier) != self._as_methods_see(
                version
            ):
                index.series = [series for series in index.series if series.dataset != name]
            index.datasets[name] = version

    def _as_methods_see(self, version: str) -> tuple[str, list[int]]:
        import pandas as pd

        record = self.dataset_record(version)
        batches = pd.read_parquet(self.cells_file(version))["batch"] if record.has_batch else None
        return record.input_hash, [] if batches is None else batches.factorize()[0].tolist()

    def set_series(self, asked: Iterable[Series]) -> None:
        """Make series current. Seeds of the same setting add up; another setting supersedes."""
        with self.editing_index() as index:
            current = {series.key: series for series in index.series}
            for series in asked:
                earlier = current.get(series.key)
                if earlier and series.skipped and not earlier.skipped:
                    continue
                same = earlier and not earlier.skipped and earlier.setting == series.setting
                runs = earlier.runs | series.runs if earlier and same else series.runs
                current[series.key] = series.model_copy(update={"runs": dict(sorted(runs.items()))})
            index.series = list(current.values())

    @contextlib.contextmanager
    def editing_index(self) -> Iterator[Index]:
        with self.lock("index"):
            index = self.index()
            yield index
            write_text(self.index_file, index.model_dump_json(indent=1))

    def add_source(self, method: "Method") -> None:
        """Keep the method's code and locks; runs are built from this copy, not from its folder."""
        target = self.source_folder(method.content_hash)
        if target.exists():
            return
        with atomically(target) as partial:
            method.source.copy_to(partial / "method")
            if method.has_manifest:
                shutil.copyfile(method.folder / "method.toml", partial / "method/method.toml")
            local = method.local_stack.lineage() if method.local_stack else []
            for stack in {s.name: s for s in [*method.source.lineage()[:-1], *local]}.values():
                stack.copy_to(partial / "stacks" / stack.name)
            if _method_in(partial, method.name).content_hash != method.content_hash:
                raise SczooError(f"{method.folder} changed while it was being read. Run again.")
            seal_folder(partial)

    def stored_method(self, name: str, source_hash: str) -> "Method":
        folder = self.source_folder(source_hash)
        method = _method_in(folder, name)
        if not check_seal(folder) and not _has_hash(method, source_hash):
            raise DamagedError(folder, "it is not the code that was stored")
        return method

    def attempt_folders(self, run_id: str) -> list[Path]:
        folder = self.run_folder(run_id)
        paths = sorted(folder.iterdir()) if folder.is_dir() else []
        return [p for p in paths if p.is_dir() and not p.name.startswith(PARTIAL_PREFIX)]

    def attempts(self, run_id: str) -> list[tuple[Attempt, Path]]:
        """Every attempt at a run with its folder, oldest first, less those plainly damaged."""
        return self.examine(run_id).sound

    def examine(self, run_id: str, n_cells: int | None = None) -> "Examined":
        """Sort a run's attempts. Given `n_cells`, every byte is checked, and otherwise sizes."""
        found = Examined([], {})
        for folder in self.attempt_folders(run_id):
            try:
                found.sound.append((_checked_attempt(folder, n_cells), folder))
            except DamagedError as error:
                found.damaged[folder] = error
        return found

    def counting_attempt(self, run_id: str) -> tuple[Attempt, Path] | None:
        """The first `ok` attempt, or else the latest."""
        return self.examine(run_id).counting

    @contextlib.contextmanager
    def new_attempt(self, attempt: Attempt) -> Iterator[Path]:
        """Yield the folder to put the log and outputs in; it appears whole or not at all."""
        earlier = (folder.name[:4] for folder in self.attempt_folders(attempt.run_id))
        number = max(map(int, filter(str.isdecimal, earlier)), default=0) + 1
        target = self.run_folder(attempt.run_id) / f"{number:04d}-{uuid.uuid4().hex[:8]}"
        with atomically(target) as partial:
            partial.mkdir()
            yield partial
            (partial / "attempt.json").write_text(attempt.model_dump_json(indent=1), "utf-8")
            seal_folder(partial)


@dataclass(frozen=True)
class Examined:
    """The attempts at one run."""

    sound: list[tuple[Attempt, Path]]
    damaged: dict[Path, DamagedError]

    @property
    def counting(self) -> tuple[Attempt, Path] | None:
        succeeded = [entry for entry in self.sound if entry[0].status == "ok"]
        return next(iter(succeeded or reversed(self.sound)), None)

    @property
    def loss(self) -> DamagedError | None:
        """The damage, unless an `ok` attempt is left: an earlier failure must not count instead."""
        if any(attempt.status == "ok" for attempt, _ in self.sound):
            return None
        return next(reversed(self.damaged.values()), None)


def _checked_attempt(folder: Path, n_cells: int | None) -> Attempt:
    # First the record, so that one in a newer format asks for an upgrade.
    attempt = read_record(folder / "attempt.json", Attempt)
    if check_seal(folder, sizes_only=n_cells is None) or attempt.status != "ok":
        return attempt
    if not (folder / "labels.csv").exists():
        raise DamagedError(folder / "labels.csv", "it is missing")
    if n_cells is not None:
        from sczoo.results.shapes import check_output

        for path in folder.iterdir():
            check_output(path, n_cells)
    return attempt


def _has_hash(method: "Method", source_hash: str) -> bool:
    try:
        return method.content_hash == source_hash
    except (SczooError, FileNotFoundError, KeyError, ValueError):
        return False


def _method_in(folder: Path, name: str) -> "Method":
    from sczoo.methods.discovery import Method

    return Method(name, folder / "method", folder / "stacks", is_stored=True)
