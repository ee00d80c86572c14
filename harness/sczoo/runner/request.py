"""What a user asks to have run."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import JsonValue

from sczoo.errors import SczooError
from sczoo.methods.discovery import Method, find_method, list_methods
from sczoo.methods.manifest import Params
from sczoo.records import CONSENSUS
from sczoo.runner.options import RequestOptions
from sczoo_datasets import DataOptions, Dataset
from sczoo_datasets.errors import unknown_name
from sczoo_datasets.preparation import is_anndata

if TYPE_CHECKING:
    from anndata import AnnData

PANEL = "panel"
PANEL_FILE = Path(__file__).with_name("panel.toml")
FEWEST_MEMBERS = 2


@dataclass(frozen=True)
class Choice:
    """One method with parameters of its own, to give among a request's `methods`.

    Attributes:
        method: the method's name.
        variant: one of its named variants.
        params: values for its parameters, by name.
        n_clusters: the number of clusters for this method, in place of the request's.
    """

    method: str
    variant: str = ""
    params: Mapping[str, JsonValue] = field(default_factory=dict)
    n_clusters: int | None = None


@dataclass(frozen=True, kw_only=True)
class Request(RequestOptions):
    """Which methods to run on which data, with the options of `sczoo run`.

    Attributes:
        methods: each a `name`, `name@variant`, a `Choice`, `all`, `panel` or `consensus`.
        data: catalogue names, paths, `Dataset` objects or `AnnData` objects, which are never
            changed.
        data_options: how to read the data, such as which column holds the labels.
        params: values by `name` (for every chosen method that has it) or `method.name`.
        n_clusters_from_labels: whether the number of true types stands in for a missing
            `n_clusters`.
    """

    methods: Sequence[str | Choice]
    data: Sequence[str | Path | Dataset | AnnData]
    data_options: DataOptions = field(default_factory=DataOptions)
    params: Mapping[str, JsonValue] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if is_anndata(self.data):
            object.__setattr__(self, "data", [self.data])
        for name in ("methods", "data"):
            if not (value := getattr(self, name)) or isinstance(value, str):
                raise SczooError(f"{name} must be a list of at least one name.")


@dataclass(frozen=True)
class Selected:
    """A choice resolved against the method's folder. `group` is `all`, `panel` or empty."""

    method: Method
    params: Params
    n_clusters: int | None
    group: str = ""

    @property
    def by_name(self) -> bool:
        return not self.group


def asks_for_consensus(request: Request) -> bool:
    return any(_is_word(entry, CONSENSUS) for entry in request.methods)


def _is_word(entry: str | Choice, word: str) -> bool:
    return isinstance(entry, str) and entry.casefold() == word


def _panel() -> list[Choice]:
    members = tomllib.loads(PANEL_FILE.read_text(encoding="utf-8"))["members"]
    return [Choice(**member) for member in members]


def _expand(request: Request, methods: Mapping[str, Method]) -> list[tuple[Choice, str]]:
    """Each choice with its group. A consensus with too few others to combine adds the panel."""
    choices: list[tuple[Choice, str]] = []
    for entry in request.methods:
        if entry == "all":
            able = (name for name, one in methods.items() if request.task in one.manifest.tasks)
            choices += [(Choice(name), "all") for name in able]
        elif _is_word(entry, PANEL):
            choices += [(choice, PANEL) for choice in _panel()]
        elif isinstance(entry, Choice):
            choices.append((entry, ""))
        elif not _is_word(entry, CONSENSUS):
            name, _, variant = entry.partition("@")
            choices.append((Choice(name, variant), ""))
    found = [find_method(choice.method, methods, [CONSENSUS, PANEL]) for choice, _ in choices]
    if asks_for_consensus(request):
        if request.task != "cluster":
            raise SczooError("The consensus combines clusterings, so its task must be 'cluster'.")
        if sum(method.manifest.family != "control" for method in found) < FEWEST_MEMBERS:
            choices += [(choice, PANEL) for choice in _panel()]
    return choices


def select_methods(request: Request) -> list[Selected]:
    methods = list_methods(request.methods_dirs)
    for name in request.limits:
        if name not in methods and name not in list_methods(here=True):
            raise SczooError(f"limits: {unknown_name('method', name, methods)}")
    choices = _expand(request, methods)
    chosen = [find_method(choice.method, methods) for choice, _ in choices]
    overrides = _params_by_method(request.params, {method.name: method for method in chosen})
    return [
        Selected(
            method,
            method.resolve_params(choice.variant, {**overrides[method.name], **choice.params}),
            choice.n_clusters,
            group,
        )
        for method, (choice, group) in zip(chosen, choices, strict=True)
    ]


def _params_by_method(
    params: Mapping[str, JsonValue], chosen: Mapping[str, Method]
) -> dict[str, Params]:
    overrides: dict[str, Params] = {name: {} for name in chosen}
    # Those that name a method come last, so that they win.
    for key, value in sorted(params.items(), key=lambda item: "." in item[0]):
        owner, _, name = key.rpartition(".")
        if owner and owner not in chosen:
            raise SczooError(f"--param {key}: {unknown_name('chosen method', owner, chosen)}")
        takers = [owner] if owner else [m.name for m in chosen.values() if m.has_param(name)]
        if not takers:
            known = {param for method in chosen.values() for param in method.manifest.params}
            raise SczooError(unknown_name("parameter", name, known))
        for taker in takers:
            overrides[taker][name] = value
    return overrides
