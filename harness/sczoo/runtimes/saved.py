"""Images outside an engine, in the form that `docker save` writes and `docker load` reads."""

import contextlib
import io
import json
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Protocol

from sczoo.errors import SczooError
from sczoo.progress import Progress
from sczoo.results.archive_manifest import COPY_BYTES, IMAGES, SavedImage
from sczoo.runtimes.engine_traits import EngineTraits, inspect_image

if TYPE_CHECKING:
    import docker


class SavedImages(Protocol):
    @property
    def images(self) -> Mapping[str, SavedImage]:
        """By the tag of the source that each was built from."""

    def contents(self, names: Iterable[str]) -> Iterator[tuple[str, int, IO[bytes]]]: ...

    def unpack(self, targets: Mapping[str, Path]) -> None: ...


def describe_image(attributes: Mapping[str, Any], base: str | None) -> SavedImage:
    """From what `docker inspect` says of it."""
    config = attributes["Config"]
    return SavedImage(
        id=attributes["Id"],
        base=base,
        platform=f"{attributes['Os']}/{attributes['Architecture']}",
        command=[*(config.get("Entrypoint") or []), *(config.get("Cmd") or [])],
        workdir=config.get("WorkingDir") or "",
    )


def load_manifest(images: Iterable[SavedImage]) -> bytes:
    """The `manifest.json` that makes a folder of configurations and layers loadable."""
    entries = {
        image.id: {"Config": image.config, "RepoTags": [image.reference], "Layers": image.layers}
        for image in images
    }
    return json.dumps(list(entries.values()), indent=1).encode()


def write_loadable(
    saved: SavedImages, images: list[SavedImage], stream: IO[bytes], progress: Progress
) -> None:
    names = {f"{IMAGES}/{name}" for image in images for name in (image.config, *image.layers)}
    with tarfile.open(fileobj=stream, mode="w|", bufsize=COPY_BYTES) as tar:
        tar.copybufsize = COPY_BYTES  # type: ignore[attr-defined]
        for name, size, content in saved.contents(names):
            progress.working(f"unpacking {size / 1e6:,.0f} MB from the archive")
            header = tarfile.TarInfo(name.removeprefix(f"{IMAGES}/"))
            header.size = size
            tar.addfile(header, content)
        manifest, header = load_manifest(images), tarfile.TarInfo("manifest.json")
        header.size = len(manifest)
        tar.addfile(header, io.BytesIO(manifest))


@contextlib.contextmanager
def docker_pipe(
    *arguments: str, command: Sequence[str] = ("docker",)
) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Yield the input and output of a `docker` command. Its own complaint explains a failure."""
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                [*command, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
            )
        except FileNotFoundError as error:
            raise SczooError("This needs the `docker` command. Install its CLI.") from error
        assert process.stdin
        assert process.stdout
        try:
            broken = None
            try:
                yield process.stdin, process.stdout
            except (BrokenPipeError, tarfile.ReadError) as error:
                broken = error
            process.communicate()
        finally:
            process.kill()
            process.wait()
        if process.returncode or broken:
            errors.seek(0)
            complaint = errors.read().decode(errors="replace").strip() or broken
            raise SczooError(f"`{command[0]} {arguments[0]}` failed: {complaint}")


def load_into_engine(client: "docker.DockerClient", saved: SavedImages, progress: Progress) -> None:
    """Load all that the engine lacks at once, so that shared layers travel once."""
    images = {tag: image for tag, image in saved.images.items() if image.layers}
    for image in images.values():
        if inspect_image(client, image.id):
            client.api.tag(image.id, *image.reference.split(":"))
    if missing := [
        image for image in images.values() if not inspect_image(client, image.reference)
    ]:
        command = EngineTraits(client.info()).command
        with docker_pipe("load", "--quiet", command=command) as (stream, _):
            write_loadable(saved, missing, stream, progress)
    # Later commands then find them without the archive.
    for tag, image in images.items():
        if not inspect_image(client, tag):
            client.api.tag(image.reference, *tag.rsplit(":", 1))
