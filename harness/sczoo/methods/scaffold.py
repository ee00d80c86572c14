"""Write a new, working method, with the packages that it is to wrap."""

import contextlib
import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from sczoo.errors import SczooError
from sczoo.methods.build_context import CLUTTER
from sczoo.methods.discovery import Method, list_methods
from sczoo.methods.locking import PYTHON, UnresolvedError, lock_method, newest_versions
from sczoo_datasets.atomic import atomically
from sczoo_datasets.locations import shipped

# What the kit and the template import, for a method that has no stack's packages.
ESSENTIALS = ["anndata", "scikit-learn"]


def new_method(
    name: str,
    methods_dir: Path,
    language: Literal["python", "r"] = "python",
    *,
    pip: Sequence[str] = (),
    conda: Sequence[str] = (),
) -> Path:
    """`pip` and `conda` name packages to install, with or without a version."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name) or name == "all":
        raise SczooError(f"'{name}' cannot name a method. Use lower-case letters, digits, - and _.")
    folder = methods_dir / name
    if name in list_methods() or folder.exists():
        raise SczooError(f"There is a method or folder called {name} already. Choose another name.")
    if pip and language == "r":
        raise SczooError("An R method takes its packages from conda-forge: give --conda r-NAME.")
    requirements = [_requirement(text) for text in pip]
    with atomically(folder) as draft:
        template = shipped("methods") / "_templates" / language
        shutil.copytree(template, draft, ignore=shutil.ignore_patterns(*CLUTTER))
        if pip or conda:
            _write_lines(draft / "conda.in", conda)
            stack = _lock_r(draft) if language == "r" else _lock_python(draft, requirements, conda)
            _build_on(draft, stack)
    return folder


def _requirement(text: str) -> Requirement:
    with contextlib.suppress(InvalidRequirement):
        if not (requirement := Requirement(text)).url:
            return requirement
    raise SczooError(
        f"'{text}' is not the name of a published package, such as phenograph or "
        "phenograph==1.5.7. Copy code that is not published into the method's folder."
    )


def _write_lines(path: Path, lines: Sequence[object]) -> None:
    if lines:
        path.write_text("".join(f"{line}\n" for line in lines))


def _lock_r(folder: Path) -> str:
    lock_method(folder, "r")
    return "r"


def _lock_python(folder: Path, requirements: list[Requirement], conda: Sequence[str]) -> str:
    """Lock against a stack if the packages accept its versions, and return the stack's name."""
    listing, newest = folder / "requirements.in", {}
    if requirements:
        _write_lines(listing, requirements)
        newest = newest_versions(listing)
    # Otherwise the resolver would settle a conflict by taking a release from years ago.
    for wanted in requirements:
        if not wanted.specifier and (version := newest.get(canonicalize_name(wanted.name))):
            wanted.specifier = SpecifierSet(f"=={version}")
    _write_lines(listing, requirements)
    stack = next((name for name in ("torch", "tensorflow") if name in newest), "python")
    with contextlib.suppress(UnresolvedError):
        lock_method(folder, stack)
        return stack
    _write_lines(listing, [*requirements, *ESSENTIALS])
    has_python = any(re.match(r"python(?![\w-])", spec) for spec in conda)
    _write_lines(folder / "conda.in", conda if has_python else [f"python={PYTHON}", *conda])
    lock_method(folder, "base")
    return "base"


def _build_on(folder: Path, stack: str) -> None:
    manifest = folder / "method.toml"
    manifest.write_text(re.sub(r"(?m)^stack = .*", f'stack = "{stack}"', manifest.read_text()))
    template = (shipped("methods") / "_templates/locked.Dockerfile").read_text()
    command = json.dumps(Method(folder.name, folder).manifest.command)
    # On some storage drivers, files are written several times as fast in a volume.
    volumes = "/opt/sczoo /tmp" if stack == "base" else "/tmp"
    (folder / "Dockerfile").write_text(
        template.format(stack=stack, volumes=volumes, command=command)
    )


def lock_again(method: Method) -> list[Path]:
    """pip's packages keep their versions where they can, and conda's become the newest."""
    if not any((method.folder / name).exists() for name in ("requirements.in", "conda.in")):
        raise SczooError(
            f"{method.folder} has no requirements.in or conda.in. A method that has them is "
            "written by `sczoo methods new NAME --pip PACKAGE`."
        )
    if not method.manifest.stack:
        raise SczooError(f"The method.toml of {method.name} names no `stack` to lock against.")
    dockerfile = method.source.dockerfile
    templates = (path.read_text() for path in shipped("methods").glob("_templates/*/Dockerfile"))
    is_template = dockerfile in templates
    if not is_template and ".lock" not in dockerfile:
        raise SczooError(
            f"The Dockerfile of {method.name} installs no lock. Take the one that "
            "`sczoo methods new OTHER --pip PACKAGE` writes, or install the packages in yours."
        )
    lock_method(method.folder, method.manifest.stack)
    written = sorted(method.folder.glob("*.lock"))
    if is_template:
        _build_on(method.folder, method.manifest.stack)
        written.append(method.folder / "Dockerfile")
    return written
