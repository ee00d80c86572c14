"""The options that say how a dataset is read, shared by every command that takes data."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from sczoo.cli._quality_options import QUALITY_OPTIONS

_OPTIONS: dict[str, dict[str, Any]] = {
    "labels": {
        "metavar": "COLUMN|FILE",
        "help": "The true cell types, or 'none'. Default: a column with a usual name.",
    },
    "label_column": {"metavar": "COLUMN", "help": "The column to take from the --labels file."},
    "batch": {
        "metavar": "COLUMN[,...]",
        "help": "The columns that say which sample a cell is from, or 'none'.",
    },
    "keep": {
        "metavar": "COLUMN[,...]",
        "multiple": True,
        "help": "Further columns for the report and export, such as a donor. No method sees them.",
    },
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
    "member": {
        "metavar": "NAME",
        "help": "The file to read in an archive, or the object in an .rda.",
    },
    "unshared_genes": {
        "type": click.Choice(["zero", "drop"], case_sensitive=False),
        "help": "For genes that only some samples of a folder list. Default: told from the counts.",
    },
    "max_cells": {
        "type": click.IntRange(min=2),
        "metavar": "N",
        "help": "Keep at most N cells, drawn at random with a fixed seed. Default: all.",
    },
}


def data_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reading options to a command, and pass them as one keyword, `data_options`."""

    @functools.wraps(function)
    def gather(*args: Any, **keywords: Any) -> Any:
        from sczoo_datasets import DataOptions

        given = {field.name: keywords.pop(field.name) for field in fields(DataOptions)}
        options = DataOptions(**{name: value for name, value in given.items() if value is not None})
        return function(*args, data_options=options, **keywords)

    command: Callable[..., Any] = gather
    for add_option in reversed(QUALITY_OPTIONS):
        command = add_option(command)
    for name, settings in reversed(_OPTIONS.items()):
        command = click.option(f"--{name.replace('_', '-')}", **settings)(command)
    return command
