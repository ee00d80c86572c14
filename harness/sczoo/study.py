"""Read a study file, and turn it into a request."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import (
    JsonValue,
    ValidationError,
)

from sczoo.clusters.sweep.options import NO_GENE_SETS, MarkerOptions
from sczoo.errors import SczooError, describe_invalid
from sczoo.progress import Progress
from sczoo.records import CONSENSUS
from sczoo.results.stored_data import names_stored_data
from sczoo.runner.dispatch import Outcome
from sczoo.runner.options import MethodLimits
from sczoo.runner.request import PANEL, Choice, Request, select_methods
from sczoo.runner.study_file import FORMAT, PLAIN_KEYS, MethodEntry, StudyFile
from sczoo.running import run
from sczoo_datasets import DataOptions
from sczoo_datasets.catalogue import catalogue
from sczoo_datasets.locations import shipped
from sczoo_datasets.preparation import GROUPS

if TYPE_CHECKING:
    from sczoo.clusters.sweep.sweeping import SweepOutcome

MOST_BYTES = 2**22


def shipped_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("studies").glob("*.toml"))}


def load_study(source: str | Path) -> "Study":
    """Read a study file.

    Args:
        source: its path, or the name of a shipped study such as `scclubench`.
    """
    path = Path(source).expanduser()
    if not path.is_file():
        known = shipped_studies()
        name = str(source).removeprefix("studies/").removesuffix(".toml").casefold()
        if name not in known:
            raise SczooError(f"There is no file {source}. Shipped studies: {', '.join(known)}.")
        path = known[name]
    if path.stat().st_size > MOST_BYTES:
        raise SczooError(f"{path} is too large to be a study file.")
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if isinstance(stated := content.get("format"), int) and stated > FORMAT:
            raise SczooError(f"{path} is in format {stated}. Upgrade sczoo to read it.")
        return Study(path.resolve(), StudyFile.model_validate(content))
    except ValidationError as error:
        problems = describe_invalid(error).replace("Value error, ", "").removeprefix(": ")
        raise SczooError(f"{path}: {problems}") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise SczooError(f"{path} is not valid TOML in UTF-8: {error}") from error


@dataclass(frozen=True)
class Study:
    """A study file, as `load_study` returns it. Paths in it are relative to its folder.

    Attributes:
        path: the file.
    """

    path: Path
    _file: StudyFile

    @property
    def data_options(self) -> DataOptions:
        options: DataOptions = self._file.data_options
        if options.labels and self._beside(options.labels).is_file():
            return replace(options, labels=str(self._beside(options.labels)))
        return options

    def request(self, **overrides: Any) -> Request:
        """The study's runs, with a sweep's grid expanded.

        Args:
            overrides: fields of `Request`, which replace the file's values.
        """
        request = self._request(overrides)
        if self._file.sweep is None:
            return request

        from sczoo.clusters.sweep.grid import expand_grid

        grid = self._file.sweep.grid
        choices = expand_grid(request.methods, grid, request.methods_dirs, fixed=request.params)
        return replace(request, methods=choices)

    def run(self, progress: Progress | None = None, **overrides: Any) -> Outcome:
        """Make the study's runs that are not stored yet.

        Args:
            progress: receives notes and progress while the work goes on. By default nothing is
                shown.
            overrides: fields of `Request`, which replace the file's values.
        """
        if self.is_sweep:
            return self.sweep(progress, **overrides).outcome
        return run(self._request(overrides), progress)

    @property
    def is_sweep(self) -> bool:
        return self._file.sweep is not None

    def sweep(self, progress: Progress | None = None, **overrides: Any) -> "SweepOutcome":
        """Run a study that has a `[sweep]`, and return its fronts and suggestions too.

        Args:
            progress: receives notes and progress while the work goes on. By default nothing is
                shown.
            overrides: fields of `Request`, which replace the file's values.
        """
        from sczoo.clusters.sweep.sweeping import run_sweep

        options, grid = self._marker_options(), self._file.sweep.grid if self._file.sweep else None
        return run_sweep(self._request(overrides), grid, options, progress)

    def other_downloads(self) -> list[str]:
        """What the study would download besides datasets and weights."""
        from sczoo.clusters.sweep.criteria import downloads_for

        return [] if self._file.sweep is None else downloads_for(self._marker_options())

    def _marker_options(self) -> MarkerOptions:
        if (sweep := self._file.sweep) is None:
            raise SczooError(f"{self.path} has no [sweep].")
        sets = sweep.gene_sets
        return MarkerOptions(
            markers=sweep.markers,
            gene_sets=self._beside(sets) if sets and sets.casefold() != NO_GENE_SETS else sets,
            orthologues=self._beside(sweep.orthologues) if sweep.orthologues else None,
        )

    def _beside(self, name: str) -> Path:
        return self.path.parent / Path(name).expanduser()

    def _dataset(self, name: str) -> str:
        is_name = name in (*catalogue(), *GROUPS) or names_stored_data(name)
        looks_like_path = self._beside(name).exists() or Path(name).suffix or "/" in name
        return str(self._beside(name)) if looks_like_path and not is_name else name

    def _request(self, overrides: Mapping[str, Any]) -> Request:
        file, given = self._file, overrides.get("params", {})
        values: dict[str, Any] = file.model_dump(include=PLAIN_KEYS, exclude_none=True) | {
            "methods": [_choice(entry, overrides) for entry in file.methods],
            "data": [self._dataset(name) for name in file.data],
            "data_options": self.data_options,
            "methods_dirs": [self._beside(name) for name in file.methods_dir],
            "limits": {
                name: MethodLimits(**own.model_dump(exclude=set(overrides)))
                for name, own in file.limits.items()
            },
        }
        values |= {key: self._beside(n) for key in ("weights", "out") if (n := getattr(file, key))}
        if overrides.get("executor", file.executor) != "slurm":
            values |= {"partition": None, "account": None}
        values |= overrides
        for key, option in [("methods", "METHOD"), ("data", "--data")]:
            if not values[key]:
                raise SczooError(f"{self.path} names no {key}. Add them to it, or give {option}.")
        params = {k: v for k, v in file.params.items() if k.rpartition(".")[2] not in given}
        if "methods" in overrides:
            params = _applying_to(params, values)
        values["params"] = params | given
        return Request(**values)


def _choice(entry: MethodEntry, overrides: Mapping[str, Any]) -> str | Choice:
    if entry.method in ("all", PANEL, CONSENSUS):
        if entry != MethodEntry(method=entry.method):
            raise SczooError(f"'{entry.method}' takes no variant, parameters or n_clusters.")
        return entry.method
    given = overrides.get("params", {})
    params = {
        name: value
        for name, value in entry.params.items()
        if name not in given and f"{entry.method}.{name}" not in given
    }
    n_clusters = None if "n_clusters" in overrides else entry.n_clusters
    return Choice(entry.method, entry.variant, params, n_clusters)


def _applying_to(params: dict[str, JsonValue], values: Mapping[str, Any]) -> dict[str, JsonValue]:
    """The file's parameters for methods that are not chosen after all are no fault."""
    chosen = select_methods(Request(**{**values, "params": {}}))
    methods = {selected.method.name: selected.method for selected in chosen}
    return {
        key: value
        for key, value in params.items()
        if key.rpartition(".")[0] in methods
        or ("." not in key and any(method.has_param(key) for method in methods.values()))
    }
