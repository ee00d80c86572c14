"""Run a build command, showing each line and keeping the log for a failure."""

import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from sczoo.errors import BuildError

OnLine = Callable[[str], None]


def run_logged(
    command: Sequence[str | Path],
    on_line: OnLine,
    *,
    failure: str,
    env: Mapping[str, str] | None = None,
) -> str:
    """Return the command's output, or raise `BuildError` with the message `failure`."""
    lines = []
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=env,
        )
    except FileNotFoundError as error:
        raise BuildError(f"{failure} The `{command[0]}` command is not installed.", "") from error
    with process:
        try:
            for line in process.stdout or ():
                lines.append(line)
                on_line(line.strip())
        except BaseException:
            process.terminate()
            raise
    if process.returncode != 0:
        raise BuildError(failure, "".join(lines))
    return "".join(lines)
