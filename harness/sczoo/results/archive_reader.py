"""Check an archive and read from it, trusting none of it."""

import hashlib
import json
import lzma
import shutil
import stat
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import IO

from pydantic import ValidationError

from sczoo.errors import SczooError, describe_invalid
from sczoo.hashing import hash_file, hash_json
from sczoo.methods.weights import weights_folder
from sczoo.progress import Progress
from sczoo.results.archive_manifest import (
    CHECKSUM_FIELD,
    COPY_BYTES,
    FORMAT,
    IMAGES,
    MANIFEST,
    ROOT,
    ArchiveManifest,
    SavedImage,
    weights_member,
)
from sczoo_datasets.atomic import atomically

MOST_MEMBERS = 2_000_000
MANIFEST_BYTES = 2**29
PROBLEMS_SHOWN = 10
CHECKING = "Checking the archive"
_UNREADABLE = (tarfile.TarError, EOFError, OSError, ValueError, zlib.error, lzma.LZMAError)


def open_archive(file: str | Path, progress: Progress | None = None) -> "Archive":
    """Read every byte against its checksum. `SczooError` names each member that is not sound."""
    archive = Archive(Path(file).expanduser())
    if problems := archive.find_problems(progress or Progress()):
        more = len(problems) - PROBLEMS_SHOWN
        lines = [*problems[:PROBLEMS_SHOWN], *([f"and {more:,} more."] if more > 0 else [])]
        raise SczooError("\n  ".join([f"{archive.file} cannot be used:", *lines]))
    return archive


def verify_archive(file: str | Path, progress: Progress | None = None) -> ArchiveManifest:
    """Return the manifest of an intact archive, or raise `SczooError` naming what is damaged.

    Args:
        file: the archive.
        progress: receives notes and progress while the work goes on. By default nothing is shown.
    """
    return open_archive(file, progress).manifest


def _shown(name: str) -> str:
    return name[:200] if name.isprintable() else ascii(name[:200])


def _why_unsafe(header: tarfile.TarInfo) -> str | None:
    path = PurePosixPath(header.name)
    if path.is_absolute() or ".." in path.parts or "\\" in header.name:
        return "would land outside the target folder"
    if not header.isdir() and (not header.isfile() or header.issparse()):
        return "is a link or special file, which could lead outside the target folder"
    return None


class Archive:
    """Only what the manifest lists is ever read, and only plain files are ever written."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._headers: dict[str, tarfile.TarInfo] = {}
        self._refused: list[str] = []
        self._manifest_content = b""
        self._scan()
        self.manifest = self._read_manifest()

    @property
    def images(self) -> Mapping[str, SavedImage]:
        return self.manifest.images

    def _open(self) -> tarfile.TarFile:
        # Reading on past a damaged header finds the manifest, which then tells whose it was.
        return tarfile.open(self.file, ignore_zeros=True)

    def _scan(self) -> None:
        if self.file.is_fifo():
            raise SczooError(f"{self.file} is a pipe. Save the archive as a file first.")
        if not self.file.is_file():
            raise SczooError(f"There is no archive file {self.file}.")
        with self.file.open("rb") as stream:
            start = stream.read(tarfile.BLOCKSIZE * 4)
        is_compressed = start.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ"))
        if not (is_compressed or b"ustar" in start or ROOT.encode() in start):
            raise SczooError(f"{self.file} is not an archive that `sczoo archive` made.")
        try:
            with self._open() as tar:
                for count, header in enumerate(tar):
                    if count > MOST_MEMBERS:
                        raise SczooError(f"{self.file} has over {MOST_MEMBERS:,} members.")
                    self._admit(header)
                    # Read in passing, as a compressed file would have to start again.
                    if header is self._headers.get(MANIFEST) and header.size <= MANIFEST_BYTES:
                        self._manifest_content = _content(tar, header).read()
        except _UNREADABLE as error:
            self._refused.append(f"The file is cut short or damaged ({error}).")

    def _admit(self, header: tarfile.TarInfo) -> None:
        path = PurePosixPath(header.name)
        name = "/".join(path.parts[1:])
        if reason := _why_unsafe(header):
            self._refused.append(f"{_shown(header.name)} {reason}.")
        elif header.isdir():
            return
        elif path.parts[:1] != (ROOT,) or not name:
            self._refused.append(f"{_shown(header.name)} is not in the manifest.")
        elif name in self._headers:
            self._refused.append(f"{_shown(name)} occurs twice.")
        else:
            self._headers[name] = header

    def _read_manifest(self) -> ArchiveManifest:
        header = self._headers.get(MANIFEST)
        if header is None and self._headers:
            raise SczooError(
                f"{self.file} has no readable {MANIFEST}, its last member. It is cut short or "
                f"damaged after {_shown(next(reversed(self._headers)))}. Copy it again."
            )
        if header is None:
            raise SczooError(f"{self.file} is not an archive that `sczoo archive` made.")
        damaged = f"{self.file} cannot be used: {MANIFEST} is damaged"
        if header.size > MANIFEST_BYTES:
            raise SczooError(f"{damaged}: it has {header.size:,} bytes.")
        try:
            checksum = hashlib.sha256(self._manifest_content).hexdigest()
            # An archive that was unpacked and packed again has lost this field.
            if header.pax_headers.get(CHECKSUM_FIELD, checksum) != checksum:
                raise SczooError(f"{damaged}: its checksum differs.")
            fields = json.loads(self._manifest_content)
            if fields["format"] > FORMAT:
                raise SczooError(f"{self.file} was made by a newer sczoo. Upgrade to open it.")
            return ArchiveManifest.model_validate(fields)
        except ValidationError as error:
            raise SczooError(f"{damaged}: {_shown(describe_invalid(error))}") from error
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise SczooError(f"{damaged}.") from error

    def find_problems(self, progress: Progress) -> list[str]:
        listed = self.manifest.members
        problems = [
            f"{_shown(name)} is missing, or its header is damaged."
            for name in dict.fromkeys([*listed, *self._promised()])
            if name not in self._headers
        ]
        unlisted = [name for name in self._headers if name not in listed and name != MANIFEST]
        with self._open() as tar:
            for name, header in self._headers.items():
                progress.working(CHECKING, _shown(name))
                if name in listed and not self._is_sound(tar, name, header):
                    problems.append(f"{_shown(name)} is damaged: its checksum differs.")
        progress.done(CHECKING)
        return [
            *problems,
            *self._refused,
            *(f"{_shown(n)} is not in the manifest." for n in unlisted),
        ]

    def _promised(self) -> Iterator[str]:
        for image in self.images.values():
            yield from (f"{IMAGES}/{n}" for n in (image.config, image.sif, *image.layers) if n)
        for content_hash, packed in self.manifest.weights.items():
            yield from (weights_member(content_hash, name) for name in packed.files)

    def _is_sound(self, tar: tarfile.TarFile, name: str, header: tarfile.TarInfo) -> bool:
        expected, digest = self.manifest.members[name], hashlib.sha256()
        try:
            stream = _content(tar, header)
            while block := stream.read(COPY_BYTES):
                digest.update(block)
            tar.fileobj.seek(header.offset_data + header.size)
            padding = tar.fileobj.read(-header.size % tarfile.BLOCKSIZE)
        except _UNREADABLE:
            return False
        is_same = (digest.hexdigest(), header.size) == (expected.sha256, expected.size)
        return is_same and not any(padding)

    def contents(self, names: Iterable[str]) -> Iterator[tuple[str, int, IO[bytes]]]:
        """Each name with its size and bytes, in the file's order: a compressed one cannot seek."""
        with self._open() as tar:
            for name in sorted(set(names), key=lambda name: self._headers[name].offset):
                yield name, self._headers[name].size, _content(tar, self._headers[name])

    def unpack(self, targets: Mapping[str, Path]) -> None:
        """Write members to the given paths, each whole or not at all."""
        for name, _, stream in self.contents(targets):
            with atomically(targets[name]) as partial:
                with partial.open("wb") as file:
                    shutil.copyfileobj(stream, file, COPY_BYTES)
                partial.chmod(0o755 if self._headers[name].mode & stat.S_IXUSR else 0o644)

    def members_under(self, prefix: str) -> list[str]:
        return [name for name in self._headers if name.startswith(prefix)]

    def weights_of(self, method: str, *, unpack: bool) -> Path | None:
        """The cache folder of the first weights that are packed for a method."""
        for content_hash, packed in self.manifest.weights.items():
            if packed.method == method:
                folder = weights_folder(method, content_hash)
                if unpack:
                    self.unpack_weights(content_hash)
                return folder if folder.is_dir() else None
        return None

    def has_weights(self, content_hash: str) -> bool:
        return content_hash in self.manifest.weights

    def unpack_weights(self, content_hash: str) -> Path:
        packed = self.manifest.weights[content_hash]
        folder = weights_folder(packed.method, content_hash)
        members = {name: weights_member(content_hash, name) for name in packed.files}
        checksums = {name: self.manifest.members[member].sha256 for name, member in members.items()}
        # The cache is shared with other studies, and names a folder by what it holds.
        if hash_json(checksums) != content_hash:
            raise SczooError(f"{self.file}: the weights of {packed.method} are not what it says.")
        self.unpack(
            {
                members[name]: folder / name
                for name, checksum in checksums.items()
                if not ((folder / name).is_file() and hash_file(folder / name) == checksum)
            }
        )
        return folder


def _content(tar: tarfile.TarFile, header: tarfile.TarInfo) -> IO[bytes]:
    stream = tar.extractfile(header)
    assert stream is not None  # Only plain files are admitted.
    return stream
