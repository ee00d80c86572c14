"""Stream members into a tar file, and note the checksum of each as it passes."""

import hashlib
import io
import os
import stat
import tarfile
import time
from pathlib import Path
from typing import IO

from sczoo.progress import Progress
from sczoo.results.archive_manifest import CHECKSUM_FIELD, MANIFEST, ROOT, ArchiveManifest, Member

PACKING = "Packing"


class _Hashing:
    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self.digest = stream, hashlib.sha256()

    def read(self, size: int = -1, /) -> bytes:
        block = self.stream.read(size)
        self.digest.update(block)
        return block


class Packer:
    def __init__(self, tar: tarfile.TarFile, manifest: ArchiveManifest, progress: Progress) -> None:
        self.tar, self.manifest, self.progress = tar, manifest, progress

    def note(self, message: str) -> None:
        self.manifest.notes.append(message)
        self.progress.note(message)

    def add_stream(self, name: str, stream: IO[bytes], size: int, mode: int = 0o644) -> None:
        if name in self.manifest.members:
            return
        self.progress.working(PACKING, name)
        hashing = _Hashing(stream)
        self.tar.addfile(_header(name, size, mode), hashing)
        self.manifest.members[name] = Member(sha256=hashing.digest.hexdigest(), size=size)

    def add_bytes(self, name: str, content: bytes) -> None:
        self.add_stream(name, io.BytesIO(content), len(content))

    def add_file(self, name: str, path: Path) -> None:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            # Whether a file may be executed is part of a method's hash.
            mode = 0o755 if status.st_mode & stat.S_IXUSR else 0o644
            self.add_stream(name, file, status.st_size, mode)

    def finish(self) -> None:
        sums = (f"{member.sha256}  {name}\n" for name, member in self.manifest.members.items())
        self.add_bytes("SHA256SUMS", "".join(sums).encode())
        content = self.manifest.model_dump_json(indent=1).encode()
        header = _header(MANIFEST, len(content), 0o644)
        header.pax_headers = {CHECKSUM_FIELD: hashlib.sha256(content).hexdigest()}
        self.tar.addfile(header, io.BytesIO(content))
        self.progress.done(PACKING)


def _header(name: str, size: int, mode: int) -> tarfile.TarInfo:
    header = tarfile.TarInfo(f"{ROOT}/{name}")
    header.size, header.mode, header.mtime = size, mode, int(time.time())
    return header
