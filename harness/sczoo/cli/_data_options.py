"""The options that say how a dataset is read, shared by every command that takes data."""

import functools
from collections.abc import Callable
from typing import Any

import click

_OPTIONS: dict[str, dict[str, Any]] = {
    "labels": {
        "metavar": "COLUMN|FILE",
        "help": "The true cell types, or 'none'. Default: a column with a usual name.",
    },
    "label_column": {"metavar": "COLUMN", "help": "The column to take from the --labels file."},
    "batch": {"metavar": "COLUMN", "help": "The column that says which sample a cell is from."},
    "slot": {
        "metavar": "NAME",
        "help": "The matrix to read, such as X, raw/X or layers/counts. Default: the counts.",
    },
    "values": {
        "type": click.Choice(["counts", "normalized", "log", "scaled"], case_sensitive=False),
        "help": "What the numbers are. Default: told from the numbers.",
    },
    "orientation": {
        "type": click.Choice(["cells-by-genes", "genes-by-cells"], case_sensitive=False),
        "help": "Rows by columns of a table. Default: told from their names.",
    },
    "decimal": {
        "type": click.Choice([".", ","]),
        "help": "The decimal mark of a table. Default: told from the numbers.",
    },
    "species": {"metavar": "NAME", "help": "Such as human or mouse. Default: told from the genes."},
    "member": {"metavar": "NAME", "help": "The file or folder to read from a zip or tar archive."},
}


def data_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reading options to a command, and pass them as one keyword, `data_options`."""

    @functools.wraps(function)
    def gather(*args: Any, **keywords: Any) -> Any:
        from sczoo_datasets import DataOptions

        options = DataOptions(**{name: keywords.pop(name) for name in _OPTIONS})
        return function(*args, data_options=options, **keywords)

    command: Callable[..., Any] = gather
    for name, settings in reversed(_OPTIONS.items()):
        command = click.option(f"--{name.replace('_', '-')}", **settings)(command)
    return command
