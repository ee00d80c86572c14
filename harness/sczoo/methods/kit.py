"""Find the files of `methods/_kit` that a method needs, by following its imports."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from sczoo.errors import SczooError
from sczoo.methods.build_context import files_under
from sczoo_datasets.errors import unknown_name
from sczoo_datasets.locations import shipped

# Patterns and not `ast`, since a method's Python may be older or newer than the harness's.
DOTTED_NAME = re.compile(r"\b_kit(?:\.\w+)+")
FROM_IMPORT = re.compile(r"\bfrom\s+(_kit[\w.]*)\s+import\s*(\([^)]*\)|.*)")
IMPORTED_PART = re.compile(r"(?m)^\s*(?:from|import)\s+_kit\.(\w+)")


def _code_of(script: Path) -> str:
    return re.sub(r"#.*|\\\n", " ", script.read_text(encoding="utf-8", errors="replace"))


def _imported_files(code: str) -> Iterator[str]:
    """Yield the name of every file that the code's mentions of the kit could mean."""
    modules = DOTTED_NAME.findall(code)
    for package, names in FROM_IMPORT.findall(code):
        modules += [f"{package}.{name}" for name in re.findall(r"\w+", names)]
    for module in modules:
        yield module.replace(".", "/") + ".py"


def _imported_parts(code: str) -> Iterator[str]:
    """Yield the files and folders at the top of the kit that the code imports from."""
    yield from IMPORTED_PART.findall(code)
    for package, names in FROM_IMPORT.findall(code):
        if package == "_kit":
            yield from re.findall(r"(?:^|[(,])\s*(\w+)", names)


def _absent(method: str, name: str, kit: Iterable[str]) -> SczooError:
    known = [file.removeprefix("_kit/") for file in kit]
    for file in known:
        if file.endswith(f"/{name}"):
            module = file.removesuffix(".py").replace("/", ".")
            return SczooError(f"{method}: the kit's {name} is {file}. Import `_kit.{module}`.")
    return SczooError(
        f"{method}: {unknown_name('kit file', name, known)} "
        "The table in CHANGELOG.md lists the kit's files that have another name now."
    )


def kit_files(method: str, own: Mapping[str, Path], listed: Iterable[str]) -> dict[str, Path]:
    """What to add to a method's `own` files: the `listed` ones, and all that either imports."""
    kit = files_under(shipped("methods") / "_kit", "_kit/")
    at_hand = {name.removeprefix("_kit/") for name in [*kit, *own] if name.startswith("_kit/")}
    parts = {name.partition("/")[0].removesuffix(".py") for name in at_hand}
    wanted = []
    for name in listed:
        if name not in at_hand:
            raise _absent(method, name, kit)
        wanted.append(f"_kit/{name}")
    for code in (_code_of(path) for path in own.values() if path.suffix == ".py"):
        for part in _imported_parts(code):
            if part not in parts:
                raise _absent(method, f"{part}.py", kit)
        wanted += _imported_files(code)
    found: dict[str, Path] = {}
    while wanted:
        name = wanted.pop()
        if name in kit and name not in own and name not in found:
            found[name] = kit[name]
            if name.endswith(".py"):
                wanted += _imported_files(_code_of(kit[name]))
    return found
