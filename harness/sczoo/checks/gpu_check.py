"""Take each GPU-enabled method through a short run on the GPU and the CPU, and compare the two."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sczoo.checks.check_method import (
    TIMEOUT_SECONDS,
    judge_repeat,
    judge_status,
    separated_groups,
    with_values,
)
from sczoo.checks.device_agreement import judge_agreement
from sczoo.checks.doctor import DRIVER_ADVICE, check_card
from sczoo.checks.findings import Check
from sczoo.checks.random_weights import random_weights
from sczoo.contract import Device
from sczoo.errors import SczooError
from sczoo.hardware import visible_gpus
from sczoo.methods.discovery import Method, find_method, list_methods
from sczoo.progress import Progress
from sczoo.results.runs import Run
from sczoo.runner.request import Choice, Request
from sczoo.running import run
from sczoo.runtimes import open_runtime
from sczoo.runtimes.base import Runtime
from sczoo_datasets.atomic import scratch_folder
from sczoo_datasets.locations import cache_home

CELLS = 2000


def check_on_gpu(
    names: Sequence[str] = (),
    *,
    n_cells: int = CELLS,
    methods_dirs: Sequence[Path] = (),
    runtime: str | None = None,
    gpus: Sequence[str] = (),
    weights: Path | None = None,
    progress: Progress | None = None,
) -> Iterator[Check]:
    """One finding for each card, then one for each task of the named methods, or of all."""
    methods, progress = _gpu_methods(names, methods_dirs), progress or Progress()
    opened = open_runtime(runtime)
    cards = [check_card(opened, gpu) for gpu in visible_gpus(gpus)]
    yield from cards or [Check(passed=False, message=f"No GPU. {DRIVER_ADVICE}")]
    if all(card.passed is False for card in cards):
        return
    cells = separated_groups(n_cells)
    symbols = cells.genes["feature_name"].tolist()
    for method in methods:
        request = Request(
            methods=[Choice(method.name, params=method.manifest.check_params)],
            data=[with_values(cells, method.manifest.values)],
            methods_dirs=methods_dirs,
            runtime=opened.name,
            gpus=gpus,
            weights=weights,
            timeout=TIMEOUT_SECONDS,
        )
        try:
            yield from _check_tasks(method, request, symbols, opened, progress)
        except SczooError as error:
            yield Check(passed=False, message=f"{method.name}: {error}")


def _gpu_methods(names: Sequence[str], methods_dirs: Sequence[Path]) -> list[Method]:
    known = list_methods(methods_dirs)
    if not names:
        return [method for method in known.values() if method.manifest.gpu]
    named = {method.name: method for method in (find_method(name, known) for name in names)}
    for name, method in named.items():
        if not method.manifest.gpu:
            raise SczooError(f"{name} uses no GPU: its method.toml does not say `gpu = true`.")
    return list(named.values())


def _check_tasks(
    method: Method, request: Request, symbols: list[str], runtime: Runtime, progress: Progress
) -> Iterator[Check]:
    manifest = method.manifest
    with contextlib.ExitStack() as folders:
        if stand_in := manifest.weights and manifest.weights.stand_in:
            weights = folders.enter_context(
                random_weights(method, stand_in.command, symbols, runtime, progress)
            )
            choice = Choice(method.name, params=manifest.check_params | stand_in.params)
            request = replace(request, methods=[choice], weights=weights)
        for task in manifest.tasks:
            out = folders.enter_context(scratch_folder(cache_home() / "gpus"))
            found = _compare(method, replace(request, task=task, out=out), progress)
            title = f"{method.name} ({task})" if len(manifest.tasks) > 1 else method.name
            yield replace(found, message=f"{title}: {found.message}")


def _compare(method: Method, request: Request, progress: Progress) -> Check:
    def make(device: Device, folder: str) -> Run:
        gpus = request.gpus if device == "gpu" else ()
        own = replace(request, device=device, gpus=gpus, out=request.out / folder)
        return run(own, progress).runs[0]

    on_gpu, on_cpu = make("gpu", "first"), make("cpu", "cpu")
    if on_cpu.status == "not-applicable":
        return Check(None, f"It does not apply to the simulated cells. {on_cpu.cause}")
    if on_cpu.status != "ok":
        return _failure("It fails on the CPU, so the GPU is not the cause.", judge_status(on_cpu))
    if on_gpu.status != "ok":
        return _failure("It runs on the CPU, but fails on the GPU.", judge_status(on_gpu))
    # This run is the one that is timed, since the first may have filled the driver's caches.
    again = make("gpu", "again")
    if (repeat := judge_repeat(on_gpu, again, method.manifest)).passed is False:
        return _failure("A second run on the GPU does not repeat the first.", repeat)
    found = judge_agreement(again, on_cpu)
    return replace(found, message=f"{found.message}\n{_describe_speed(again, on_cpu)}")


def _failure(summary: str, detail: Check) -> Check:
    return Check(passed=False, message=f"{summary}\n{detail.message}")


def _describe_speed(on_gpu: Run, on_cpu: Run) -> str:
    gpu, cpu = on_gpu.attempt, on_cpu.attempt
    if not (gpu and cpu and gpu.seconds and cpu.seconds):
        return "The runs were not timed."
    return (
        f"Speed-up {cpu.seconds / gpu.seconds:.1f}: {gpu.seconds:.1f} s on {gpu.hardware['gpu']}, "
        f"{cpu.seconds:.1f} s on one CPU thread."
    )
