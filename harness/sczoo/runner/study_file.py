"""The keys of a study file, and their checks. `docs/reruns.md` is their manual."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    JsonValue,
    Strict,
    create_model,
    model_validator,
)

from sczoo.parsing import split_commas
from sczoo.runner.options import MethodLimits, RequestOptions
from sczoo_datasets import DataOptions
from sczoo_datasets.declaring import Count
from sczoo_datasets.errors import unknown_name

FORMAT = 1


def _flatten(table: object) -> object:
    """TOML reads `scmae.epochs = 5` as a table within a table."""
    if not isinstance(table, dict):
        return table
    flat = {name: value for name, value in table.items() if not isinstance(value, dict)}
    inner = ((owner, own) for owner, own in table.items() if isinstance(own, dict))
    return flat | {f"{owner}.{name}": value for owner, own in inner for name, value in own.items()}


OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: object) -> object:
        return _with_known_keys(table, list(cls.model_fields))


def _with_known_keys(table: object, known: list[str]) -> object:
    """A key may be spelt as its option is, with hyphens."""
    if not isinstance(table, dict):
        return table
    spelt = {key.replace("-", "_").lower(): value for key, value in table.items()}
    if len(spelt) < len(table):
        raise ValueError("One key is given twice, in two spellings.")
    for key in spelt.keys() - known:
        raise ValueError(unknown_name("key", key, known))
    return spelt


def _to_data_options(table: object) -> DataOptions:
    if not isinstance(spelt := _with_known_keys(table, list(DataOptions.flags())), dict):
        raise ValueError("It must be a table.")
    return DataOptions(**spelt)


def _option(name: str) -> tuple[Any, None]:
    """A key that is checked as the option of its name is. A size is text, as on a command line."""
    is_text = RequestOptions.flags()[name].read is not None
    check = BeforeValidator(
        lambda value: RequestOptions.checked(name, str(value) if is_text else value)
    )
    return Annotated[Any, check], None


def _table_of_options(names: Iterable[str]) -> Any:
    keys: dict[str, Any] = {name: _option(name) for name in names}
    return create_model("Options", __base__=_Table, **keys)


_LIMIT_KEYS = [limit.name for limit in fields(MethodLimits)]
PLAIN_KEYS = {
    *("seeds", "task", "n_clusters", "runtime", "executor", "partition", "account", "jobs"),
    *("runs_per_gpu", *_LIMIT_KEYS),
}
_Limits: Any = _table_of_options(_LIMIT_KEYS)
_PlainKeys: Any = _table_of_options(sorted(PLAIN_KEYS))


class MethodEntry(_Table):
    method: str
    variant: str = ""
    params: dict[str, JsonValue] = {}
    n_clusters: Annotated[Count, Strict()] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, entry: object) -> object:
        if not isinstance(entry, str):
            return entry
        method, _, variant = entry.strip().partition("@")
        return {"method": method, "variant": variant}


class _Sweep(_Table):
    grid: Annotated[dict[str, list[JsonValue]] | None, BeforeValidator(_flatten)] = None
    markers: int | None = None
    gene_sets: str | None = None
    orthologues: str | None = None


class StudyFile(_PlainKeys, _Table):
    format: int = FORMAT
    title: str = ""
    methods: Annotated[
        list[MethodEntry], BeforeValidator(lambda v: split_commas(v) if isinstance(v, str) else v)
    ] = []
    data: Annotated[list[str], OneOrMore] = []
    data_options: Annotated[Any, BeforeValidator(_to_data_options)] = DataOptions()
    params: Annotated[dict[str, JsonValue], BeforeValidator(_flatten)] = {}
    limits: dict[str, _Limits] = {}
    methods_dir: Annotated[list[str], OneOrMore] = []
    weights: str | None = None
    out: str | None = None
    sweep: _Sweep | None = None
