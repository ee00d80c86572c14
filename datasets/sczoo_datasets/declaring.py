"""Declare an option once, as an annotated field, for the command line, study files and Python.

`--help` imports every declaration, so nothing heavy may be imported at the top of one.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar

from annotated_types import Gt

from sczoo_datasets.errors import DatasetError

Count = Annotated[int, Gt(0)]


@dataclass(frozen=True)
class Flag:
    """How an option is typed.

    `name` stands in for the field's, `read` turns text to value, and `takes` words a refusal.
    """

    help: str
    metavar: str | None = None
    name: str | None = None
    read: Callable[[str], object] | None = None
    takes: str = ""


@dataclass(frozen=True)
class Options:
    """Each field with a `Flag` is checked, and takes its declared type."""

    refusal: ClassVar[type[Exception]] = DatasetError

    def __post_init__(self) -> None:
        for name in self.flags():
            try:
                object.__setattr__(self, name, self.checked(name, getattr(self, name)))
            except ValueError as error:
                raise self.refusal(f"{name}: {error}") from error

    @classmethod
    @functools.cache
    def flags(cls) -> dict[str, Flag]:
        notes = {one.name: getattr(one.type, "__metadata__", [None])[-1] for one in fields(cls)}
        return {name: note for name, note in notes.items() if isinstance(note, Flag)}

    @classmethod
    def checked(cls, name: str, value: object) -> Any:
        """An option's value in its declared type. A `ValueError` says what is wrong with it."""
        declared, flag = cls.__dataclass_fields__[name], cls.flags()[name]
        if value is declared.default:
            return value

        from pydantic import ValidationError

        if isinstance(value, str) and flag.read:
            value = flag.read(value)
        if isinstance(value, bool) and not isinstance(declared.default, bool):
            raise ValueError(f"It takes a value, not {value}.")
        hint: Any = declared.type
        try:
            valid = _validator(hint)(value)
        except ValidationError as error:
            wanted = f"It takes {flag.takes}" if flag.takes else error.errors()[0]["msg"]
            raise ValueError(f"{wanted}, not {value!r}.") from error
        return None if isinstance(valid, float) and valid == math.inf else valid


@functools.cache
def _validator(hint: Any) -> Callable[[object], Any]:
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(hint, config=ConfigDict(coerce_numbers_to_str=True)).validate_python
