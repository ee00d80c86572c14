"""Pack the images that runs were made with: Docker's with each layer once, or else SIF files."""

import json
import posixpath
import tarfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sczoo.archive.packer import PACKING, Packer
from sczoo.errors import SczooError
from sczoo.methods.discovery import Method
from sczoo.records import Attempt
from sczoo.results.archive_manifest import COPY_BYTES, IMAGES, SavedImage
from sczoo.results.store import Store
from sczoo.runtimes.base import engine_is_installed
from sczoo.runtimes.engine_traits import EngineTraits, inspect_image
from sczoo.runtimes.registry import BASE_LABEL
from sczoo.runtimes.saved import describe_image, docker_pipe, load_manifest
from sczoo.runtimes.sif import sif_file
from sczoo.runtimes.steps import Activity

if TYPE_CHECKING:
    from sczoo.runtimes.docker import DockerRuntime

# `docker save` also writes these, for other loaders. They would name the user's tags.
UNNEEDED = {"repositories", "index.json", "oci-layout", "json", "VERSION"}
# Files up to this size are kept in memory, since any of them may be an image's configuration.
LARGEST_CONFIG_BYTES = 2**20


def pack_images(packer: Packer, store: Store, attempts: list[Attempt]) -> None:
    by_source: dict[str, list[Attempt]] = {}
    for attempt in attempts:
        if attempt.recipe.runtime != "local":
            by_source.setdefault(attempt.recipe.source_hash, []).append(attempt)
    if local := sorted({a.method for a in attempts if a.recipe.source_hash not in by_source}):
        packer.note(f"These ran without containers, and so have no image: {', '.join(local)}.")
    if not by_source:
        return

    from sczoo.runtimes.docker import DockerRuntime, explaining_refusal

    try:
        engine = DockerRuntime() if engine_is_installed() else None
    except SczooError:
        # A login node may have the `docker` command, and no engine that we may use.
        if any(attempt.recipe.runtime == "docker" for attempt in attempts):
            raise
        engine = None
    in_engine: dict[str, dict[str, Any]] = {}
    sifs: dict[str, SavedImage] = {}
    with explaining_refusal():
        for source_hash, made in by_source.items():
            method = store.stored_method(made[0].method, source_hash)
            used = next((attempt.image for attempt in made if attempt.image), {})
            # An image of a source that had hidden files holds them too.
            is_of_source = used.get("tag") in [source.tag for source in method.source.lineage()]
            sif = _as_sif(used) if is_of_source else None
            if sif and not (engine and inspect_image(engine.client, sif.id)):
                sifs[used["tag"]] = sif
            elif engine:
                in_engine = _find_in_engine(packer, engine, method, used) | in_engine
            else:
                raise SczooError(
                    f"The image of {method.name} is not on this machine. Make the archive where "
                    "it ran, or give --no-images."
                )
        if engine and in_engine:
            _save(packer, engine.traits, in_engine)
    for tag, image in sifs.items():
        if tag not in packer.manifest.images:
            packer.add_file(f"{IMAGES}/{image.sif}", sif_file(image))
            packer.manifest.images[tag] = image
            packer.note(f"{tag} is packed in Apptainer's format, which Docker cannot load.")


def _as_sif(used: dict[str, Any]) -> SavedImage | None:
    if "sif" not in used:
        return None
    image = SavedImage.model_validate(used | {"sif": Path(used["sif"]).name})
    return image if sif_file(image).exists() else None


def _find_in_engine(
    packer: Packer, engine: "DockerRuntime", method: Method, used: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """The method's image, and the stacks beneath it, which add no layer of their own."""
    source = method.source
    top = inspect_image(engine.client, used["id"]) if used.get("tag") == source.tag else None
    if top is None:
        built = engine.provide(source, Activity(PACKING, packer.progress))
        top = engine.client.api.inspect_image(built["id"])
    found = {source.tag: top}
    for stack in source.lineage()[:-1]:
        beneath = inspect_image(engine.client, stack.tag)
        layers = beneath["RootFS"]["Layers"] if beneath else None
        if beneath and layers and top["RootFS"]["Layers"][: len(layers)] == layers:
            found[stack.tag] = beneath
    if used and used["id"] not in [image["Id"] for image in found.values()]:
        packer.note(f"The image of {method.name} is another build, from the packed source.")
    return found


def _save(packer: Packer, traits: EngineTraits, inspected: dict[str, dict[str, Any]]) -> None:
    """Each file of one `docker save` becomes a member, so nothing is held or copied on the way."""
    names = {
        tag: tag if tag in (image["RepoTags"] or []) else image["Id"]
        for tag, image in inspected.items()
    }
    packer.progress.working(PACKING, "waiting for `docker save`")
    listing: list[dict[str, Any]] = []
    links: dict[str, str] = {}
    small: dict[str, bytes] = {}
    arguments = traits.save_arguments(list(names.values()))
    with (
        docker_pipe(*arguments, command=traits.command) as (_, stream),
        tarfile.open(fileobj=stream, mode="r|", bufsize=COPY_BYTES) as saved,
    ):
        for member in saved:
            folder, base = posixpath.split(member.name)
            if member.issym():  # A layer that occurs twice.
                links[member.name] = posixpath.normpath(posixpath.join(folder, member.linkname))
            elif member.isfile() and (content := saved.extractfile(member)):
                if member.name == "manifest.json":
                    listing = json.load(content)
                elif base not in UNNEEDED and member.size <= LARGEST_CONFIG_BYTES:
                    small[member.name] = content.read()
                    packer.add_bytes(f"{IMAGES}/{member.name}", small[member.name])
                elif base not in UNNEEDED:
                    packer.add_stream(f"{IMAGES}/{member.name}", content, member.size)
    for tag, attributes in inspected.items():
        digest = attributes["Id"].removeprefix("sha256:")
        entries = [e for e in listing if digest in e["Config"] or tag in (e["RepoTags"] or [])]
        if not entries:
            raise SczooError(f"`docker save` left out {tag}. Give --no-images.")
        base_image = (attributes["Config"].get("Labels") or {}).get(BASE_LABEL)
        layers = [links.get(layer, layer) for layer in entries[0]["Layers"]]
        config = json.loads(small.get(entries[0]["Config"], b"{}"))
        if not _holds_layers(packer, config, layers, attributes["RootFS"].get("Layers") or []):
            raise SczooError(
                f"The engine saved other layers than those of {tag}, so the archive would hold the "
                "wrong image. With Podman, put `podman` on PATH; or give --no-images."
            )
        packer.manifest.images[tag] = describe_image(attributes, base_image).model_copy(
            update={"config": entries[0]["Config"], "layers": layers}
        )
    packer.add_bytes(f"{IMAGES}/manifest.json", load_manifest(packer.manifest.images.values()))


def _holds_layers(
    packer: Packer, config: dict[str, Any], layers: list[str], inspected: list[str]
) -> bool:
    if config.get("rootfs", {}).get("diff_ids") != inspected or len(layers) != len(inspected):
        return False
    for layer, digest in zip(layers, inspected, strict=True):
        member = packer.manifest.members.get(f"{IMAGES}/{layer}")
        # containerd saves layers compressed, each named by its own checksum.
        if not member or not (digest == f"sha256:{member.sha256}" or layer.endswith(member.sha256)):
            return False
    return True
