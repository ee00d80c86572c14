"""The `sczoo` command. Each module here whose name has no leading underscore is a subcommand."""

import atexit
import errno
import gc
import importlib
import logging
import pkgutil
import signal
import sys
from typing import Any

import click

OBJECTS_BETWEEN_COLLECTIONS = 10_000


class _Warnings(logging.Handler):
    """Print each of the harness's warnings once."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.said:
            self.said.add(message)
            click.secho(f"Warning: {message}", fg="yellow", err=True)


def _stop_on_hangup(*_: object) -> None:
    # The shell and the kernel each send one, and the second must not cut the clean-up short.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    raise KeyboardInterrupt


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = (module.name for module in pkgutil.iter_modules(__path__))
        return sorted(name.rstrip("_") for name in modules if not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            from sczoo_datasets.errors import unknown_name

            ctx.fail(unknown_name("command", cmd_name, self.list_commands(ctx)))
        # A module cannot be named after a keyword, so `import` lives in `import_.py`.
        module = "import_" if cmd_name == "import" else cmd_name
        return importlib.import_module(f"{__name__}.{module}").command

    def invoke(self, ctx: click.Context) -> Any:
        # Searching the libraries' objects for garbage, as they load and at exit, is a tenth of a
        # short command.
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)

        from sczoo.checks.shell_folders import clear_abandoned_shells
        from sczoo.errors import SczooError
        from sczoo_datasets.atomic import remove_undelivered
        from sczoo_datasets.errors import DatasetError

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        logging.getLogger("sczoo").handlers = [_Warnings()]
        if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # Under nohup it is ignored.
            signal.signal(signal.SIGHUP, _stop_on_hangup)
        try:
            remove_undelivered()
            clear_abandoned_shells()
            return super().invoke(ctx)
        except (SczooError, DatasetError) as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            advice = " Free some space and run the command again." if is_full else ""
            place = f": {error.filename}" if error.filename else ""
            raise click.ClickException(f"{error.strerror or error}{place}.{advice}") from error
        except KeyboardInterrupt:
            click.echo("Stopped. Finished runs are kept, and the same command resumes.", err=True)
            sys.exit(128 + signal.SIGINT)


@click.group("sczoo", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="sczoo")
def main() -> None:
    """Run single-cell clustering methods in containers, and compare them blind to the labels."""
