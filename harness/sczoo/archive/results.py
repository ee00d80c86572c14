"""Pack what the store's records name for the current runs, and nothing else of its folder."""

import json
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from sczoo.archive.packer import Packer
from sczoo.archive.redaction import Redactor
from sczoo.methods.build_context import context_files, stored_files
from sczoo.records import Attempt, Index
from sczoo.results.archive_manifest import RESULTS
from sczoo.results.checksums import LISTING, listing_of, seal_folder
from sczoo.results.runs import Run, StoredDataset
from sczoo.results.scoring import score_table
from sczoo.results.store import Store
from sczoo.spreadsheets import write_csv
from sczoo_datasets.errors import counted

# All that an attempt holds which was stored without checksums.
UNSEALED_ATTEMPT = (
    *("attempt.json", "log.txt", "info.json", "labels.csv", "embedding.npy"),
    *("cell_values.parquet", "gene_errors.parquet"),
)


def _recorded(folder: Path, unsealed: Iterable[str]) -> list[str]:
    if (listing := listing_of(folder)).exists():
        return list(json.loads(listing.read_bytes()))
    return [name for name in unsealed if (folder / name).is_file()]


def _edited(path: Path, edit: Callable[[Any], Any]) -> str:
    return json.dumps(edit(json.loads(path.read_bytes())), indent=1)


class ResultsPacker:
    """`clean` is an empty store, which gets each method's source as it is packed."""

    def __init__(self, packer: Packer, store: Store, clean: Store) -> None:
        self._packer, self._store, self._clean = packer, store, clean
        self._redactor = Redactor(store.folder)

    def pack(self, runs: list[Run]) -> None:
        self._add_text(self._store.index_file, self._index(runs).model_dump_json(indent=1))
        # Made afresh: the folder's own may lag behind Slurm, and has the private datasets' rows.
        scores = score_table(runs)
        scores["cause"] = scores["cause"].map(self._redactor.value)
        write_csv(scores, self._clean.folder / "scores.csv")
        self._packer.add_file(f"{RESULTS}/scores.csv", self._clean.folder / "scores.csv")
        for dataset in dict.fromkeys(run.dataset for run in runs):
            self._pack_dataset(dataset)
        for run in runs:
            if run.attempt and run.folder:
                self._pack_attempt(run.attempt, run.folder)

    def _index(self, runs: list[Run]) -> Index:
        index, current = self._store.index(), {(run.series.key, run.seed) for run in runs}
        for series in index.series:
            series.runs = {s: run for s, run in series.runs.items() if (series.key, s) in current}
            series.cause = self._redactor.text(series.cause)
        index.series = [series for series in index.series if series.runs]
        used = {series.dataset for series in index.series}
        index.datasets = {name: v for name, v in index.datasets.items() if name in used}
        return index

    def _pack_dataset(self, dataset: StoredDataset) -> None:
        store, record = self._store, dataset.record
        texts = {"dataset.json": self._redactor.dataset(record).model_dump_json(indent=1)}
        self._add_sealed(store.dataset_folder(dataset.version), ["cells.parquet", *texts], texts)
        self._pack_input(record.input_hash)
        sweep = store.sweep_file(record)
        if sweep.exists():
            self._add_text(sweep, _edited(sweep, self._redactor.value))

    def _pack_input(self, input_hash: str) -> None:
        path = self._store.input_file(input_hash)
        for file in filter(Path.exists, (path, listing_of(path))):
            self._packer.add_file(self._member(file), file)

    def _pack_attempt(self, attempt: Attempt, folder: Path) -> None:
        redactor, recipe = self._redactor, attempt.recipe
        names = _recorded(folder, UNSEALED_ATTEMPT)
        texts = {"attempt.json": _edited(folder / "attempt.json", redactor.attempt)}
        if "info.json" in names:
            texts["info.json"] = _edited(folder / "info.json", redactor.value)
        if "log.txt" in names:
            texts["log.txt"] = redactor.text((folder / "log.txt").read_text("utf-8", "replace"))
        self._add_sealed(folder, names, texts)
        self._pack_input(recipe.input_hash)
        if recipe.training_hash:
            training = self._store.training_file(recipe.training_hash)
            self._packer.add_file(self._member(training), training)
        if recipe.runtime not in ("derived", "imported"):
            self._pack_source(attempt.method, recipe.source_hash)

    def _pack_source(self, method: str, source_hash: str) -> None:
        """Releases up to 9b50b7b stored hidden and ignored files too."""
        stored, clean = (store.source_folder(source_hash) for store in (self._store, self._clean))
        if clean.exists():
            return
        names = _recorded(stored, stored_files(stored))
        contexts = [stored / "method", *stored.glob("stacks/*/")]
        wanted = {path for context in contexts for path in context_files(context).values()}
        wanted |= {stored / "method/method.toml", *stored.glob("method/_kit/**/*")}
        for name in names:
            if stored / name in wanted:
                (clean / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(stored / name, clean / name)
        seal_folder(clean)
        for name, path in stored_files(clean).items():
            self._packer.add_file(self._member(stored / name), path)
        if withheld := sum(stored / name not in wanted for name in names):
            self._packer.note(
                f"Left out of {method}: {counted(withheld, 'hidden or ignored file')}."
            )

    def _add_sealed(self, folder: Path, names: list[str], texts: dict[str, str]) -> None:
        """Pack these files of a folder, some with another text, and their checksums as packed."""
        listing = {}
        for name in names:
            member = self._member(folder / name)
            if name in texts:
                self._add_text(folder / name, texts[name])
            else:
                self._packer.add_file(member, folder / name)
            listing[name] = self._packer.manifest.members[member].model_dump()
        self._add_text(folder / LISTING, json.dumps(listing, indent=1))

    def _add_text(self, path: Path, text: str) -> None:
        self._packer.add_bytes(self._member(path), text.encode())

    def _member(self, path: Path) -> str:
        return f"{RESULTS}/{path.relative_to(self._store.folder).as_posix()}"
