"""Find methods by scanning folders, and resolve a user's choice of variant and parameters."""

import json
import logging
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pydantic import JsonValue, TypeAdapter, ValidationError

from sczoo.contract import Device
from sczoo.errors import SczooError, describe_invalid
from sczoo.hashing import hash_json
from sczoo.methods.build_context import (
    INSTALLER,
    Source,
    context_files,
    find_stack,
    installer_files,
    stored_files,
)
from sczoo.methods.kit import kit_files
from sczoo.methods.manifest import Manifest, Params
from sczoo_datasets.errors import unknown_name
from sczoo_datasets.locations import shipped

_log = logging.getLogger(__name__)

VALUES_IN_WORDS = {
    "counts": "raw counts",
    "normalized": "normalised values",
    "log": "log values",
    "scaled": "scaled values",
}


@dataclass(frozen=True, eq=False)
class Method:
    name: str
    folder: Path
    stacks_folder: Path = field(default_factory=lambda: shipped("Dockerfiles"))
    # The copy in a results folder already holds every kit file that it ran with.
    is_stored: bool = False
    device: Device = "cpu"

    def on(self, device: Device) -> "Method":
        """The method as it runs on this device: for a GPU, on its stack's CUDA build."""
        return self if device == self.device else self._on_other_device

    @cached_property
    def _on_other_device(self) -> "Method":
        return replace(self, device="gpu" if self.device == "cpu" else "cpu")

    @property
    def has_manifest(self) -> bool:
        return (self.folder / "method.toml").exists()

    @cached_property
    def manifest(self) -> Manifest:
        if not self.has_manifest:
            return Manifest()
        path = self.folder / "method.toml"
        try:
            return Manifest.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise SczooError(f"{path} is not valid TOML: {error}") from error
        except ValidationError as error:
            raise SczooError(f"{path}: {describe_invalid(error)}") from error

    @cached_property
    def source(self) -> Source:
        files = (stored_files if self.is_stored else context_files)(self.folder)
        dockerfile = files["Dockerfile"].read_bytes()
        # Rewording a page or a citation must not repeat hours of runs.
        for name in ("README.md", "method.toml"):
            if name.encode() not in dockerfile:
                files.pop(name, None)
        if not self.is_stored:
            files |= kit_files(self.name, files, self.manifest.kit)
            if f"{INSTALLER}/install.sh".encode() in dockerfile:
                files = installer_files(self.stacks_folder) | files
        return Source(self.name, files, self.stacks_folder, device=self.device)

    @cached_property
    def local_stack(self) -> Source | None:
        """The stack that the local runtime installs, if the method can run there."""
        if self.manifest.stack is None or not self.manifest.command:
            return None
        return find_stack(self.manifest.stack, self.stacks_folder, self.device)

    @cached_property
    def content_hash(self) -> str:
        local_stack = self.local_stack and self.local_stack.content_hash
        return hash_json([self.source.content_hash, local_stack, self.manifest.command])

    def why_not_applicable(
        self,
        *,
        values: str,
        nonzeros: int,
        has_gene_names: bool,
        has_batch: bool,
        has_coordinates: bool = True,
    ) -> str | None:
        """Say why the method's declared needs rule out data with these properties."""
        manifest = self.manifest
        if values not in manifest.values:
            wanted = " or ".join(VALUES_IN_WORDS[name] for name in manifest.values)
            return f"It needs {wanted}, and the data holds {VALUES_IN_WORDS[values]}."
        if manifest.max_nonzeros is not None and nonzeros > manifest.max_nonzeros:
            return f"It takes {manifest.max_nonzeros:,} non-zero values; the data has {nonzeros:,}."
        if manifest.needs_gene_names and not has_gene_names:
            return "It needs gene names, and the data has none."
        if manifest.needs_coordinates and not has_coordinates:
            return "It needs each cell's place in the tissue, and the data has no coordinates."
        if manifest.batch == "required" and not has_batch:
            return "It needs a batch for each cell: give --batch COLUMN."
        return None

    def has_param(self, name: str) -> bool:
        return name in self.manifest.params or not self.has_manifest

    def resolve_params(self, variant: str, overrides: Mapping[str, JsonValue]) -> Params:
        """Lay a named variant and then `overrides` over the defaults; text takes their types."""
        defaults, variants = self.manifest.params, self.manifest.variants
        if variant and variant not in variants:
            raise SczooError(f"{self.name}: {unknown_name('variant', variant, variants)}")
        params = dict(defaults)
        for name, value in {**variants.get(variant, {}), **overrides}.items():
            if not self.has_param(name):
                raise SczooError(f"{self.name}: {unknown_name('parameter', name, defaults)}")
            try:
                params[name] = _like(defaults.get(name), value)
                json.dumps(params[name], allow_nan=False)
            except ValueError as error:
                raise SczooError(
                    f"{self.name}: '{value}' is not a value for {name}, "
                    f"whose default is {json.dumps(defaults.get(name))}."
                ) from error
        return params

    def variant_name(self, params: Params) -> str:
        """Name how `params` differ from the defaults: a declared variant, or `name=value,...`."""
        defaults = self.manifest.params
        changed = {n: v for n, v in params.items() if n not in defaults or defaults[n] != v}
        for name, variant in self.manifest.variants.items():
            if changed and params == defaults | variant:
                return name
        return ",".join(
            f"{name}={value if isinstance(value, str) else json.dumps(value).replace(' ', '')}"
            for name, value in sorted(changed.items())
        )


def _like(default: JsonValue, value: JsonValue) -> JsonValue:
    if isinstance(default, list):
        if isinstance(value, str):
            value = [item.strip(" \"'") for item in value.strip("[]").split(",") if item.strip()]
        example = default[0] if default else None
        return [_like(example, item) for item in (value if isinstance(value, list) else [value])]
    if isinstance(default, bool | int | float | str):
        return TypeAdapter(type(default)).validate_python(value)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except json.JSONDecodeError:
        return value


def list_methods(
    methods_dirs: Iterable[str | Path] = (), *, here: bool = False
) -> dict[str, Method]:
    """Every method by name: ours, and those in `methods_dirs`, which take the place of ours.

    Args:
        methods_dirs: folders of method folders, added to ours.
        here: also those in `./methods`, where `methods new` writes. They take no other's place,
            and `all` does not run them.
    """
    methods: dict[str, Method] = {}
    folders = [shipped("methods"), *(Path(name).expanduser().resolve() for name in methods_dirs)]
    for folder in dict.fromkeys(folders):
        if not folder.is_dir():
            raise SczooError(f"--methods-dir {folder} is not a folder.")
        if (folder / "Dockerfile").is_file() and not any(folder.glob("*/Dockerfile")):
            raise SczooError(f"{folder} is itself a method. Give --methods-dir {folder.parent}.")
        for name, method in _methods_in(folder).items():
            if name in methods and methods[name].folder.parent == folders[0]:
                # A release that adds a method must not break a user's of the same name.
                _log.warning("%s is used in place of sczoo's own %s.", method.folder, name)
            elif name in methods:
                raise SczooError(
                    f"Two methods are called {name}: {methods[name].folder} and "
                    f"{method.folder}. Rename the second folder."
                )
            methods[name] = method
    return dict(sorted(((_methods_here() if here else {}) | methods).items()))


def _methods_in(folder: Path) -> dict[str, Method]:
    folders = (dockerfile.parent for dockerfile in folder.glob("[!.]*/Dockerfile"))
    return {path.name: Method(path.name, path) for path in folders}


def _methods_here() -> dict[str, Method]:
    folder = Path("methods").resolve()
    is_checkout = (folder / "_kit").is_dir()
    return {} if is_checkout else _methods_in(folder)


def find_method(name: str, methods: Mapping[str, Method], words: Iterable[str] = ()) -> Method:
    """`words` are what else may stand for a method here, and are offered for a misspelt name."""
    here = _methods_here()
    known = here | dict(methods)
    found = known.get(name) or {key.casefold(): m for key, m in known.items()}.get(name.casefold())
    if found is None:
        raise SczooError(unknown_name("method", name, [*known, *words]))
    if found.name in here and here[found.name].folder != found.folder:
        _log.warning("%s is not the one in ./methods. For that, give --methods-dir methods.", name)
    return found
