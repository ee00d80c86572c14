"""Options that several commands share. Nothing heavy may be imported here."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args, get_origin

import click

from sczoo.clusters.sweep.options import MarkerOptions
from sczoo.parsing import split_commas
from sczoo.runner.options import RequestOptions
from sczoo_datasets.declaring import Options
from sczoo_datasets.options import DataOptions

Command = Callable[..., Any]


def option(owner: type[Options], name: str, **changes: Any) -> Callable[[Command], Command]:
    """The flag of a declared option, with another default or help."""
    flag, default = owner.flags()[name], owner.__dataclass_fields__[name].default

    def check(_context: object, _option: object, value: object) -> object:
        try:
            return default if value is None else owner.checked(name, value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from error

    spelt = flag.name or name.replace("_", "-")
    metavar = flag.metavar or _choices(owner.__dataclass_fields__[name].type)
    settings: dict[str, Any] = {"metavar": metavar, "help": flag.help, "callback": check}
    if isinstance(default, bool):
        settings |= {"is_flag": True, "default": default}
    elif default == () and not flag.read:
        settings |= {"multiple": True}
    elif default:
        settings |= {"default": default, "show_default": True, "type": click.UNPROCESSED}
    both_ways = f"--{spelt}/--no-{spelt}"
    return click.option(both_ways if default is True else f"--{spelt}", name, **settings | changes)


def _choices(hint: object) -> str | None:
    if get_origin(hint) is Literal:
        return f"[{'|'.join(get_args(hint))}]"
    return next(filter(None, map(_choices, get_args(hint))), None)


def all_options(owner: type[Options], keyword: str) -> Callable[[Command], Command]:
    """Add each flag of `owner` to a command, which gets them as one object under `keyword`."""

    def add(function: Command) -> Command:
        @functools.wraps(function)
        def gather(**keywords: Any) -> Any:
            given = owner(**{name: keywords.pop(name) for name in owner.flags()})
            return function(**{keyword: given}, **keywords)

        return _with_flags(owner, list(owner.flags()), gather)

    return add


def _with_flags(owner: type[Options], names: Sequence[str], command: Command) -> Command:
    for name in reversed(names):
        command = option(owner, name)(command)
    return command


run_option = functools.partial(option, RequestOptions)


def run_options(*names: str) -> Callable[[Command], Command]:
    return functools.partial(_with_flags, RequestOptions, names)


def seeds_option(default: int, meaning: str) -> Callable[[Command], Command]:
    return run_option("seeds", default=default, help=meaning)


def _parse_params(_context: object, _option: object, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"'{pair}' must be NAME=VALUE or METHOD.NAME=VALUE.")
    return {name.strip(): value.strip() for name, value in (p.split("=", 1) for p in pairs)}


def _formats(_context: object, _option: object, lists: tuple[str, ...]) -> list[str]:
    names = [name.lower().lstrip(".") for text in lists for name in split_commas(text)]
    return [{"markdown": "md", "latex": "tex"}.get(name, name) for name in names]


save_option = click.option(
    "--save",
    metavar="FORMAT[,...]",
    multiple=True,
    callback=_formats,
    help="Also save the figures as png, svg or pdf, and the tables as csv, md or tex.",
)
params_option = click.option(
    "--param",
    "params",
    metavar="[METHOD.]NAME=VALUE",
    multiple=True,
    callback=_parse_params,
    help="Change a parameter. Repeat it for more.",
)
data_options = all_options(DataOptions, "data_options")
marker_options = all_options(MarkerOptions, "marker_options")
_PLACEMENT = [
    *("weights", "runtime", "executor", "partition", "account", "jobs"),
    *("device", "gpus", "runs_per_gpu", "timeout", "memory", "retry"),
]
placement_options = run_options(*_PLACEMENT)
execution_options = run_options("methods_dirs", "images", "threads", *_PLACEMENT, "out")
out_option = run_option("out")
methods_dir_option = run_option("methods_dirs")
runtime_option = run_option("runtime")
wait_option = run_option("wait")
weights_option = run_option("weights")
