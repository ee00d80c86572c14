"""Pack a results folder into one file."""

import importlib.metadata
import os
import tarfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from sczoo.archive.images import pack_images
from sczoo.archive.instructions import pack_instructions
from sczoo.archive.packer import Packer
from sczoo.archive.wheel import LOCK, own_wheel
from sczoo.errors import SczooError
from sczoo.methods.weights import weights_folder
from sczoo.progress import Progress
from sczoo.records import Attempt, DatasetRecord, Index
from sczoo.results.archive_manifest import (
    COPY_BYTES,
    RESULTS,
    ArchiveManifest,
    LeftOut,
    PackedWeights,
    repeatable,
    weights_member,
)
from sczoo.results.checksums import listing_of
from sczoo.results.runs import Run
from sczoo.results.scoring import score_table
from sczoo.results.store import Store
from sczoo.results.verifying import verify_results
from sczoo.runtimes.slurm_queue import look_at_queue
from sczoo.spreadsheets import write_csv
from sczoo_datasets.atomic import PARTIAL_PREFIX, atomically, remove_abandoned, scratch_folder
from sczoo_datasets.catalogue import catalogue
from sczoo_datasets.locations import shipped

OTHER_FORMATS = {".zip", ".7z", ".bz2", ".xz", ".zst"}


def write_archive(
    file: str | Path,
    out: str | Path = "results",
    *,
    images: bool = True,
    weights: bool = True,
    private_data: bool = True,
    progress: Progress | None = None,
) -> ArchiveManifest:
    """Pack a results folder, with all that a rerun needs, into one file.

    Args:
        file: the tar file to write. It is compressed if its name ends in `.gz` or `.tgz`.
        out: the results folder.
        images: whether to include the images. Without them, a rerun needs a network.
        weights: whether to include the weights of pretrained models.
        private_data: whether to include datasets and labels from your own files, and their runs.
        progress: receives notes and progress while the work goes on. By default nothing is shown.
    """
    target, progress = Path(file).expanduser(), progress or Progress()
    _check_target(target)
    results = verify_results(out)
    store = results.store
    look_at_queue(store)  # Stores the jobs that Slurm has lost.
    index = store.index()
    private = [] if private_data else _private_datasets(store, index)
    runs = [run for run in results.runs if run.dataset.name not in private]
    made = repeatable(runs)
    manifest = ArchiveManifest(
        sczoo=importlib.metadata.version("sczoo"),
        created=datetime.now(UTC),
        left_out=LeftOut(images=not images, weights=not weights, datasets=private),
    )
    remove_abandoned(target.parent)
    with atomically(target) as partial, _open_tar(partial) as tar:
        packer = Packer(tar, manifest, progress)
        if pending := sum(run.status == "pending" for run in runs):
            packer.note(f"{pending} runs were not made yet, and cannot be rerun from this archive.")
        packer.add_bytes(f"{RESULTS}/{store.index_file.name}", _without(index, private))
        # Made afresh: the folder's own may lag behind Slurm, and has the private datasets' rows.
        with scratch_folder(target.parent) as scratch:
            write_csv(score_table(runs), scratch / "scores.csv")
            packer.add_file(f"{RESULTS}/scores.csv", scratch / "scores.csv")
        # Reports and superseded runs may stem from private data too, so then only the known goes.
        paths = _files(store.folder) if private_data else _files_of(store, runs)
        for path in paths:
            _pack_result(packer, store, path)
        attempts = [attempt for _, attempt in made]
        if weights:
            _pack_weights(packer, attempts)
        wheel, content = own_wheel()
        packer.add_bytes(f"harness/{wheel}", content)
        packer.add_file(f"harness/{LOCK}", shipped(LOCK))
        if images:
            pack_images(packer, store, attempts)
        pack_instructions(packer, made, wheel)
        packer.finish()
    return manifest


def _check_target(target: Path) -> None:
    if target.exists():
        raise SczooError(f"{target} exists already. Remove it, or give another name.")
    if target.suffix.lower() in OTHER_FORMATS:
        raise SczooError(f"An archive is a tar file. Name it {target.stem}.tar or .tar.gz.")


def _open_tar(path: Path) -> tarfile.TarFile:
    if path.suffix.lower() in (".gz", ".tgz"):
        tar = tarfile.open(path, "w:gz", compresslevel=1)  # noqa: SIM115
    else:
        tar = tarfile.open(path, "w")  # noqa: SIM115
    tar.copybufsize = COPY_BYTES  # type: ignore[attr-defined]
    return tar


def _is_private(record: DatasetRecord) -> bool:
    """Whatever came from a file of the user's: the cells, or their labels."""
    entry = catalogue().get(str(record.preparation.get("source")))
    return entry is None or bool(entry.wanted_file or record.preparation.get("label_file"))


def _private_datasets(store: Store, index: Index) -> list[str]:
    return [
        n for n, version in index.datasets.items() if _is_private(store.dataset_record(version))
    ]


def _without(index: Index, private: list[str]) -> bytes:
    kept = {
        "datasets": {name: v for name, v in index.datasets.items() if name not in private},
        "series": [series for series in index.series if series.dataset not in private],
    }
    return index.model_copy(update=kept).model_dump_json(indent=1).encode()


def _files(top: Path) -> Iterator[Path]:
    is_results = (top / Store(top).index_file.name).exists()
    skipped = {Store(top).work, Store(top).cache, Store(top).damaged} if is_results else set()
    for parent, folders, names in os.walk(top):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        folders[:] = sorted(
            name
            for name in folders
            if Path(parent, name) not in skipped and not name.startswith(PARTIAL_PREFIX)
        )
        yield from (
            Path(parent, name)
            for name in sorted([*names, *links])
            if not name.startswith(PARTIAL_PREFIX)
        )


def _files_of(store: Store, runs: list[Run]) -> Iterator[Path]:
    for dataset in {run.dataset for run in runs}:
        yield from _files(store.dataset_folder(dataset.version))
        yield from _with_listing(store.input_file(dataset.record.input_hash))
    for run in runs:
        if run.attempt:
            recipe = run.attempt.recipe
            yield from _files(store.run_folder(run.run_id))
            yield from _files(store.source_folder(recipe.source_hash))
            yield from _with_listing(store.input_file(recipe.input_hash))
            if recipe.training_hash:
                yield store.training_file(recipe.training_hash)


def _with_listing(path: Path) -> list[Path]:
    return [path, listing_of(path)] if listing_of(path).exists() else [path]


def _pack_result(packer: Packer, store: Store, path: Path) -> None:
    name = path.relative_to(store.folder).as_posix()
    if not name.isprintable() or "\\" in name:
        packer.note(f"{name!r} is left out, because of the characters in its name.")
    elif path.is_symlink() or not path.is_file():
        packer.note(f"{name} is left out, because it is not a plain file.")
    else:
        packer.add_file(f"{RESULTS}/{name}", path)


def _pack_weights(packer: Packer, attempts: list[Attempt]) -> None:
    used = {a.recipe.weights_hash: a for a in attempts if a.recipe.weights_hash and a.weights}
    for content_hash, attempt in used.items():
        folder, checksums = weights_folder(attempt.method, content_hash), attempt.weights["files"]
        for name, checksum in checksums.items():
            member = weights_member(content_hash, name)
            if (folder / name).is_file():
                packer.add_file(member, folder / name)
            packed = packer.manifest.members.get(member)
            if packed is None or packed.sha256 != checksum:
                raise SczooError(
                    f"The cache no longer holds the {name} that {attempt.method} ran with. Repeat "
                    "its `sczoo run` command, which restores it, or give --no-weights."
                )
        packer.manifest.weights[content_hash] = PackedWeights(
            method=attempt.method, files=list(checksums)
        )
