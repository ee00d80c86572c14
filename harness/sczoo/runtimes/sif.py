"""Convert images to Apptainer's format, once, and keep them in the cache."""

import json
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from sczoo.errors import BuildError
from sczoo.hashing import hash_file
from sczoo.methods.build_context import Source
from sczoo.progress import Progress
from sczoo.results.archive_manifest import COPY_BYTES, IMAGES, SavedImage
from sczoo.runtimes.commands import run_logged, waiting_for
from sczoo.runtimes.network import patiently
from sczoo.runtimes.registry import (
    BASE_LABEL,
    SOURCE_LABEL,
    chosen_registry,
    other_source_note,
    remote_name,
    require_lacking,
)
from sczoo.runtimes.saved import SavedImages, describe_image, docker_pipe, write_loadable
from sczoo.runtimes.steps import BuildSteps
from sczoo_datasets.atomic import atomically, scratch_folder, write_text
from sczoo_datasets.locations import cache_home

if TYPE_CHECKING:
    from sczoo.runtimes.docker import DockerRuntime

ONLY_COPIES = re.compile(r"FROM (\S+)\nCOPY \. /app/?\nCMD (\[.*\])")
# Every kernel reads gzip, and its lowest level is several times faster than the default.
QUICK_COMPRESSION = "-comp gzip -Xcompression-level 1"
# Relative, because Apptainer takes a colon in a path for the start of a tag.
SAVED_IN_SCRATCH = "docker-archive:image.tar"


@dataclass(frozen=True)
class Overlay:
    """A method that only copies its files onto a stack, and so can share the stack's SIF."""

    stack: Source
    command: list[str]


def as_overlay(source: Source) -> Overlay | None:
    lines = (" ".join(line.split()) for line in source.dockerfile.splitlines())
    found = ONLY_COPIES.fullmatch("\n".join(line for line in lines if line[:1] not in ("", "#")))
    if not found or found[1] not in source.stacks or ".dockerignore" in source.files:
        return None
    try:
        return Overlay(source.stacks[found[1]], [str(word) for word in json.loads(found[2])])
    except ValueError:
        return None


def _folder() -> Path:
    return cache_home() / "apptainer"


def sif_file(image: SavedImage) -> Path:
    return _folder() / f"{image.short_id}.sif"


def _tag_file(tag: str) -> Path:
    return _folder() / f"{tag.rpartition('/')[2].replace(':', '-')}.json"


def converted(tag: str) -> SavedImage | None:
    """The image that was first converted for this tag, if its SIF is still there."""
    try:
        image = SavedImage.model_validate_json(_tag_file(tag).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return image if sif_file(image).exists() else None


def all_converted() -> dict[str, SavedImage]:
    names = (path.stem.rpartition("-") for path in _folder().glob("*.json"))
    tags = (f"localhost/sczoo/{name}:{content}" for name, _, content in names)
    return {tag: image for tag in tags if (image := converted(tag))}


def remove_converted(tag: str) -> None:
    """Its SIF stays while another tag stands for it."""
    image = converted(tag)
    _tag_file(tag).unlink(missing_ok=True)
    if image and image not in all_converted().values():
        sif_file(image).unlink(missing_ok=True)


def convert_from_registry(source: Source, progress: Progress) -> SavedImage | None:
    """None if no registry is chosen, or if it lacks the image."""
    if (registry := chosen_registry()) is None:
        return None
    remote = remote_name(registry, source)
    with waiting_for(f"sif-{source.content_hash[:16]}", source.title, progress) as steps:
        if image := converted(source.tag):
            return image
        with scratch_folder(_folder()) as scratch:
            steps.begin(f"pulling from {registry} and converting for Apptainer")
            try:
                patiently(lambda: _convert(scratch, f"docker://{remote}", source.tag, steps), steps)
            except BuildError as refusal:
                require_lacking(registry, refusal)
                return None
            config = _read_config(scratch / "image.sif")
            labels = config.get("Labels") or {}
            if labels.get(SOURCE_LABEL) != source.content_hash:
                progress.note(other_source_note(remote))
                return None
            # Apptainer does not keep the id that an engine would give the image.
            attributes = {"Id": f"sha256:{hash_file(scratch / 'image.sif')}", "Config": config}
            attributes |= {"Os": "linux", "Architecture": "amd64"}
            image = describe_image(attributes, labels.get(BASE_LABEL))
            _keep(scratch, image)
        return _remember(source.tag, image)


def _read_config(sif: Path) -> dict[str, Any]:
    """The image's command, working folder and labels, which a SIF keeps as a JSON object."""

    def ask(*arguments: str) -> str:
        command: list[str | Path] = ["apptainer", "--silent", "sif", *arguments, sif]
        return run_logged(command, failure="Apptainer cannot read what it pulled.")

    for number in re.findall(r"(?m)^(\d+) .*\|JSON\.Generic", ask("list")):
        if re.search(r"Name:\s+oci-config\.json", ask("info", number)):
            return json.loads(ask("dump", number))
    return {}


def convert_saved(saved: SavedImages, tag: str, progress: Progress) -> SavedImage:
    image = saved.images[tag]
    if image.sif and not sif_file(image).exists():
        saved.unpack({f"{IMAGES}/{image.sif}": sif_file(image)})
    return _convert_once(
        tag, image, progress, lambda file, _: write_loadable(saved, [image], file, progress)
    )


def convert_from_engine(engine: "DockerRuntime", source: Source, progress: Progress) -> SavedImage:
    record = engine.provide(source, progress)
    image = describe_image(engine.client.api.inspect_image(record["id"]), record["base"])

    def save(file: IO[bytes], steps: BuildSteps) -> None:
        # Through a pipe, because Snap's Docker cannot write to the cache.
        with docker_pipe("save", image.id, command=engine.traits.command) as (_, stream):
            while block := stream.read(COPY_BYTES):
                file.write(block)
                steps.read([])

    return _convert_once(source.tag, image, progress, save)


def _convert_once(
    tag: str, image: SavedImage, progress: Progress, save: Callable[[IO[bytes], BuildSteps], None]
) -> SavedImage:
    with waiting_for(f"sif-{image.short_id}", tag, progress) as steps:
        if not sif_file(image).exists():
            with scratch_folder(_folder()) as scratch:
                steps.begin("converting for Apptainer")
                with (scratch / "image.tar").open("wb") as file:
                    save(file, steps)
                _convert(scratch, SAVED_IN_SCRATCH, tag, steps)
                _keep(scratch, image)
    return _remember(tag, image)


def _keep(scratch: Path, image: SavedImage) -> None:
    with atomically(sif_file(image)) as partial:
        shutil.move(scratch / "image.sif", partial)


def _remember(tag: str, image: SavedImage) -> SavedImage:
    if not converted(tag):
        write_text(_tag_file(tag), image.model_dump_json(exclude={"config", "layers", "sif"}))
    return image


def _convert(scratch: Path, origin: str, tag: str, steps: BuildSteps) -> None:
    failure = f"Apptainer could not convert {tag}."
    command = ["env", "-C", str(scratch), "apptainer", "build", "--disable-cache"]
    if "--mksquashfs-args" in run_logged([*command, "--help"], failure=failure):
        command += ["--mksquashfs-args", QUICK_COMPRESSION]
    # The image is unpacked on the way, and a login node's /tmp is seldom large enough.
    env = {"APPTAINER_TMPDIR": str(scratch), **os.environ}
    log = run_logged([*command, "image.sif", origin], steps, failure=failure, env=env)
    if not (scratch / "image.sif").exists():
        raise BuildError(failure, log)
