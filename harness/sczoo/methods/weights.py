"""Find, verify and cache the files that a method reads from `/weights`."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sczoo.errors import SczooError, UnavailableError
from sczoo.hashing import hash_file, hash_json
from sczoo.methods.manifest import WeightFile, WeightsSpec
from sczoo.progress import Progress
from sczoo_datasets.atomic import atomically

LFS_POINTER_START = b"version https://git-lfs"
WEB_PAGE_STARTS = (b"<!doctype html", b"<html")


@dataclass(frozen=True)
class Weights:
    folder: Path
    content_hash: str
    variant: str
    record: dict[str, Any]
    params: dict[str, Any]


@dataclass(frozen=True)
class _Found:
    path: Path
    sha256: str


def resolve_weights(
    method: str,
    spec: WeightsSpec,
    folder: Path | None,
    params: dict[str, Any],
    *,
    download: bool,
    progress: Progress,
) -> Weights:
    """Gather a method's files in the cache, from `folder` or else from their pinned source.

    With `download=False` nothing is fetched or copied, and the result's folder may not exist.
    """
    tables, params = _parameter_files(spec, params)
    supplied = _supplied_files(method, spec, folder.expanduser(), progress) if folder else None
    files = supplied or _official_files(method, spec, progress, download=download)
    checksums = _checksums(files)
    published = {file.name: file.sha256 for file in spec.files}
    if all(published.get(name) == sha256 for name, sha256 in checksums.items()):
        standing = "official"
    else:
        standing = "unofficial" if all(published.values()) else "unverified"

    mounted = files | tables
    content_hash = hash_json(_checksums(mounted))
    destination = weights_folder(method, content_hash)
    if download:
        for name, found in mounted.items():
            if found.path != destination / name and not _is_intact(
                destination / name, found.sha256
            ):
                _install(found.path, destination / name, found.sha256)
    record = {"standing": standing, "files": _checksums(mounted)}
    if standing == "official":
        return Weights(
            destination,
            content_hash,
            "",
            record | {"repo": spec.repo, "revision": spec.revision},
            params,
        )
    variant = f"{standing}-{hash_json(checksums)[:8]}"
    progress.note(f"These files match no published checksums, so they run as '{variant}'.")
    return Weights(destination, content_hash, variant, record, params)


def _checksums(files: dict[str, _Found]) -> dict[str, str]:
    return {name: found.sha256 for name, found in files.items()}


def weights_folder(method: str, content_hash: str) -> Path:
    from sczoo_datasets.locations import cache_home

    return cache_home() / "weights" / f"{method}-{content_hash[:16]}"


def _is_intact(path: Path, sha256: str) -> bool:
    return path.is_file() and hash_file(path) == sha256


def _install(source: Path, destination: Path, sha256: str) -> None:
    """Copy a file into the cache, where it appears whole and verified or not at all."""
    with atomically(destination) as copy:
        shutil.copyfile(source, copy)
        if (actual := hash_file(copy)) != sha256:
            raise UnavailableError(
                f"{destination.name} has the checksum {actual}, not {sha256}, and was discarded."
            )
        # The container's user may be another one, as under user namespaces.
        copy.chmod(0o644)
        destination.parent.chmod(0o755)


def _inspect(path: Path) -> _Found:
    try:
        with path.open("rb") as file:
            start = file.read(200).lstrip().lower()
    except OSError as error:
        raise UnavailableError(f"Cannot read {path}: {error.strerror}.") from error
    if start.startswith(LFS_POINTER_START):
        raise UnavailableError(
            f"{path} is a Git LFS pointer, not the file itself. "
            "Run `git lfs pull` in the clone that it came from, or download the file directly."
        )
    if not start or start.startswith(WEB_PAGE_STARTS):
        kind = "a web page" if start else "empty"
        raise UnavailableError(f"{path} is {kind}, so its download failed. Download it again.")
    return _Found(path, hash_file(path))


def _parameter_files(
    spec: WeightsSpec, params: dict[str, Any]
) -> tuple[dict[str, _Found], dict[str, Any]]:
    files, renamed = {}, dict(params)
    for parameter in filter(params.get, spec.file_params):
        path = Path(str(params[parameter])).expanduser()
        if not path.is_file():
            raise SczooError(f"The parameter {parameter} must name a file, but {path} is none.")
        found = _inspect(path)
        # Named by content, so that moving the file reruns nothing and editing it makes a variant.
        renamed[parameter] = f"{parameter}-{found.sha256[:8]}{path.suffix.lower()}"
        files[renamed[parameter]] = found
    return files, renamed


def places_in(folder: Path, method: str) -> list[Path]:
    """Where a user's folder may keep a method's files, as in `scgpt`, `scGPT_human` or itself."""
    if (folder / method).is_dir() or not folder.is_dir():
        return [folder / method, folder]
    named = (entry for entry in folder.iterdir() if entry.name.lower().startswith(method))
    return [folder, *sorted(filter(Path.is_dir, named))]


def _supplied_files(
    method: str, spec: WeightsSpec, folder: Path, progress: Progress
) -> dict[str, _Found] | None:
    """Read the user's folder; return None if it is a folder of folders for other methods."""
    if not folder.is_dir():
        raise UnavailableError(_instructions(method, spec, f"{folder} is not a folder."))

    def missing_in(base: Path) -> list[str]:
        return [file.name for file in spec.files if not file.optional and not file.find_in(base)]

    # A clone of a model's repository may have a subfolder of that name with only part of the files.
    places = places_in(folder, method)
    base = min(places, key=lambda place: len(missing_in(place)))
    paths = [path for file in spec.files if (path := file.find_in(base))]
    if not (missing := missing_in(base)):
        rivals = [place.name for place in places[1:] if not missing_in(place)]
        if base != places[0] and len(rivals) > 1:
            raise UnavailableError(
                f"{folder} holds several sets of weights for {method} ({', '.join(rivals)}). "
                "Give one of those folders."
            )
        return {path.name: _inspect(path) for path in paths}
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    if (
        spec.repo
        and places == [folder]
        and not paths
        and entries
        and all(map(Path.is_dir, entries))
    ):
        progress.note(f"There is no {folder / method}, so the official weights are used.")
        return None
    raise UnavailableError(_instructions(method, spec, f"{base} lacks {', '.join(missing)}."))


def _official_files(
    method: str, spec: WeightsSpec, progress: Progress, *, download: bool
) -> dict[str, _Found]:
    if not spec.repo:
        raise UnavailableError(_instructions(method, spec, "They cannot be downloaded for you."))
    folder = weights_folder(method, hash_json({file.name: file.sha256 for file in spec.files}))
    files = {file.name: _Found(folder / file.name, str(file.sha256)) for file in spec.files}
    if not download:
        return files
    for file in spec.files:
        wanted = files[file.name]
        try:
            if not _is_intact(wanted.path, wanted.sha256):
                _fetch(spec, file, wanted, progress)
        except UnavailableError as error:
            if not file.optional:
                raise UnavailableError(_instructions(method, spec, str(error))) from error
            progress.note(f"{error} {method} runs without that file.")
            del files[file.name]
    return files


def _fetch(spec: WeightsSpec, file: WeightFile, wanted: _Found, progress: Progress) -> None:
    from sczoo.methods.hub import downloaded
    from sczoo_datasets.catalogue import RemoteFile
    from sczoo_datasets.downloads import find_in_mirror

    remote = RemoteFile(name=file.name, url="", sha256=file.sha256, size=file.size)
    if mirrored := find_in_mirror(remote):
        _install(mirrored, wanted.path, wanted.sha256)
        return
    repo, revision = spec.origin_of(file)
    progress.working(f"Downloading {file.path} from {repo}")
    with downloaded(repo, revision, file.path, wanted.path.parents[1]) as path:
        _install(path, wanted.path, wanted.sha256)


def _instructions(method: str, spec: WeightsSpec, cause: str) -> str:
    lines = [
        f"{method} needs its weights. {cause}",
        f"Put these files in one folder DIR, or in DIR/{method}, "
        "and give --weights DIR (with make: WEIGHTS=DIR):",
    ]
    for file in spec.files:
        source = file.source
        if spec.repo:
            repo, revision = spec.origin_of(file)
            source = f"https://huggingface.co/{repo}/resolve/{revision}/{file.path}"
        notes = [f"{file.size / 1e6:.0f} MB"] if file.size and file.size > 1e6 else []
        notes += filter(None, ["optional" if file.optional else "", file.note])
        remark = f" ({'; '.join(notes)})" if notes else ""
        lines.append(f"  {file.name}{remark}, from {source}")
    return "\n".join(lines)
