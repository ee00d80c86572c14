"""Check that this machine can run methods, and say how to mend it."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from sczoo.checks.findings import Check
from sczoo.errors import SczooError
from sczoo.hardware import Gpu, visible_gpus
from sczoo.methods.build_context import find_stack, stack_names
from sczoo.progress import Progress
from sczoo.runtimes import open_runtime
from sczoo.runtimes.base import Runtime, podman_advice
from sczoo.runtimes.docker import DockerRuntime
from sczoo.runtimes.gpu_probe import why_stack_rules_out
from sczoo.runtimes.images import FREEING_SPACE
from sczoo.runtimes.registry import chosen_registry
from sczoo.runtimes.steps import COPIES_IN_A_BUILD, GB, free_gb, space_needed
from sczoo_datasets.locations import cache_home

RESULTS_SPACE_GB = 2
MEMORY_GB = 8
DRIVER_ADVICE = (
    "If there is one, install NVIDIA's driver until `nvidia-smi` lists it, and check "
    "CUDA_VISIBLE_DEVICES."
)


def diagnose(out: Path = Path("results")) -> Iterator[Check]:
    try:
        runtime = open_runtime()
    except SczooError as error:
        yield Check(passed=False, message=str(error))
        runtime = open_runtime("local")
    else:
        yield from _engine(runtime, out)
    yield from _registry()
    gpus = visible_gpus()
    stacks = [find_stack(name, device="gpu" if gpus else "cpu") for name in stack_names()]
    cache_space = space_needed(stacks, COPIES_IN_A_BUILD)
    if isinstance(runtime, DockerRuntime):
        kept = runtime.kept_images()
        missing = [stack for stack in stacks if stack.tag not in kept]
        yield _image_disk(runtime, space_needed(missing, COPIES_IN_A_BUILD))
        cache_space = RESULTS_SPACE_GB
    yield _disk("the cache", cache_home(), cache_space, "Set SCZOO_HOME to a larger disk.")
    yield _disk("results", out.resolve(), RESULTS_SPACE_GB, "Give --out on a larger disk.")
    yield _memory(runtime)
    yield from _gpus(runtime, gpus)


def _engine(runtime: Runtime, out: Path) -> Iterator[Check]:
    if not runtime.isolated:
        message = "Docker is not installed, so methods run without isolation. Install it."
        yield Check(None, message + podman_advice())
    elif not isinstance(runtime, DockerRuntime):
        message = "Engine: Apptainer. It takes its images from SCZOO_REGISTRY or from --images."
        yield Check(passed=True, message=message)
    else:
        yield from _docker(runtime, out)


def _docker(runtime: DockerRuntime, out: Path) -> Iterator[Check]:
    engine, traits = runtime.engine, runtime.traits
    yield Check(passed=True, message=f"Engine: {traits.title}.")
    if not shutil.which(traits.command[0]):
        yield Check(passed=False, message="Builds need the `docker` command. Install its CLI.")
    if traits.is_snap:
        yield Check(None, "Snap's Docker rejects no-new-privileges, so methods run without it.")
    try:
        runtime.require_access(out)
    except SczooError as error:
        yield Check(passed=False, message=str(error))
    if engine["Architecture"] not in ("x86_64", "amd64"):
        yield Check(None, "The images are x86-64 and run emulated here, so timings are marked.")
    if not engine.get("MemoryLimit"):
        yield Check(None, "The engine cannot enforce --memory. Enable cgroups v2 with delegation.")


def _registry() -> Iterator[Check]:
    try:
        if registry := chosen_registry():
            yield Check(passed=True, message=f"Missing images are looked for in {registry}.")
    except SczooError as error:
        yield Check(passed=False, message=f"SCZOO_REGISTRY: {error}")


def _image_disk(runtime: DockerRuntime, wanted_gb: float) -> Check:
    wanted_gb = max(wanted_gb, RESULTS_SPACE_GB)
    if folder := runtime.traits.image_folder:
        return _disk("images", folder, wanted_gb, FREEING_SPACE)
    return Check(None, f"The engine's disk cannot be seen from here. Allow {wanted_gb:.0f} GB.")


def _disk(purpose: str, folder: Path, wanted_gb: float, advice: str) -> Check:
    free = free_gb(folder)
    message = f"Disk for {purpose}: {free:.0f} GB free in {folder}."
    if free >= wanted_gb:
        return Check(passed=True, message=message)
    return Check(None if free >= 1 else False, f"{message} Allow {wanted_gb:.0f} GB. {advice}")


def _memory(runtime: Runtime) -> Check:
    cores, memory = runtime.capacity()
    message = f"Memory: {memory / GB:.0f} GB for {cores} cores."
    if round(memory / GB) >= MEMORY_GB:
        return Check(passed=True, message=message)
    advice = "use --jobs 1, and in Docker Desktop raise Settings > Resources > Memory"
    return Check(None, f"{message} Large datasets need {MEMORY_GB} GB: {advice}.")


def _gpus(runtime: Runtime, gpus: list[Gpu]) -> Iterator[Check]:
    if not gpus:
        yield Check(None, f"No GPU, so all methods run on the CPU. {DRIVER_ADVICE}")
    for gpu in gpus:
        yield check_card(runtime, gpu)


def check_card(runtime: Runtime, gpu: Gpu) -> Check:
    title = f"GPU {gpu.index}: {gpu.name}, driver {gpu.driver}."
    stacks = [find_stack(name, device="gpu") for name in stack_names()]
    reasons = [why_stack_rules_out(stack, gpu) for stack in stacks if stack.facts.gpu]
    if not all(reasons) and (problem := runtime.why_no_gpu(gpu, Progress())):
        return Check(passed=False, message=f"{title} {problem}")
    if any(reasons):
        lines = [title, *filter(None, reasons), "Those methods will use another GPU, or the CPU."]
        return Check(None, "\n".join(lines))
    return Check(passed=True, message=title)
