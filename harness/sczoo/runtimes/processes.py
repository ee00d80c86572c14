"""Run a command as a process group under a run's limits."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from sczoo.runtimes.base import (
    LOG_BYTES,
    POLL_SECONDS,
    WATCHDOG_DELAY_SECONDS,
    Exit,
    Launch,
    StoppedError,
)


def supervise(command: Sequence[str], launch: Launch, *, cwd: Path, env: Mapping[str, str]) -> Exit:
    """Memory is sampled, so its limit is looser than a container's."""
    with (launch.work / "log.txt").open("w+b") as log:
        try:
            process = psutil.Popen(
                _with_watchdog(command, launch.limits.timeout),
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            return Exit(code=127, log=f"The command did not start: {error}\n")
        try:
            _remember(process, launch.work)
            ended = _watch(process, launch)
        finally:
            _kill_group(process.pid)
            process.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_BYTES))
        ended.log = log.read().decode(errors="replace")
    return ended


def attached(
    command: Sequence[str],
    work: Path,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> int:
    """Run a command on the user's terminal, whose Ctrl-C is meant for it and not for us."""
    with subprocess.Popen(command, cwd=cwd, env=env) as process:
        usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            _remember(psutil.Process(process.pid), work)
            return process.wait()
        finally:
            signal.signal(signal.SIGINT, usual)
            stop_orphan(work)


def _remember(process: psutil.Process, work: Path) -> None:
    (work / "process").write_text(f"{process.pid} {process.create_time()}")


def _with_watchdog(command: Sequence[str], limit: float | None) -> Sequence[str]:
    """The watchdog is in the command's process group: it ends that group, or ends with it."""
    if not limit:
        return command
    watchdog = f"cd /; command -p sleep {limit + WATCHDOG_DELAY_SECONDS:.3f} && kill -s KILL 0"
    return ["/bin/sh", "-c", f'( ({watchdog}) & ); exec "$@"', "sczoo-watchdog", *command]


def stop_orphan(work: Path) -> None:
    with contextlib.suppress(FileNotFoundError, ValueError, psutil.Error):
        pid, created = (work / "process").read_text().split()
        # The number may belong to another process by now.
        if abs((process := psutil.Process(int(pid))).create_time() - float(created)) < 1:
            family = [process, *process.children(recursive=True)]
            _kill_group(process.pid)
            for member in family:  # A shell leads no group, since it shares our terminal.
                with contextlib.suppress(psutil.Error):
                    member.kill()


def _kill_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _watch(process: psutil.Popen, launch: Launch) -> Exit:
    ended, started = Exit(), time.monotonic()
    while ended.code is None:
        if launch.stop.is_set():
            raise StoppedError
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            in_use = sum(_own_memory(member) for member in family)
            ended.peak_mb = max(ended.peak_mb or 0, in_use / 2**20)
            ended.cpu_seconds = sum(sum(member.cpu_times()[:4]) for member in family)
            ended.out_of_memory |= in_use > (launch.limits.memory or float("inf"))
        ended.timed_out = time.monotonic() - started > (launch.limits.timeout or float("inf"))
        if ended.timed_out or ended.out_of_memory:
            _kill_group(process.pid)
        with contextlib.suppress(psutil.TimeoutExpired):
            code = int(process.wait(POLL_SECONDS) or 0)
            ended.code = code if code >= 0 else 128 - code
    ended.seconds = time.monotonic() - started
    return ended


def _own_memory(process: psutil.Process) -> int:
    memory = process.memory_info()
    return memory.rss - getattr(memory, "shared", 0)
