"""What this machine has: cores, memory and GPUs."""

import functools
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from sczoo.errors import SczooError


@dataclass(frozen=True)
class Gpu:
    index: str
    uuid: str
    name: str
    driver: str


def usable_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


@functools.cache
def describe_machine() -> dict[str, str | int]:
    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*:\s*(.+)", cpuinfo.read_text())
    return {
        "cpu": model[1] if model else platform.processor(),
        "architecture": platform.machine(),
        "cores": usable_cores(),
        "memory_mb": psutil.virtual_memory().total // 2**20,
        "system": f"{platform.system()} {platform.release()}",
    }


def visible_gpus(wanted: Sequence[str] = ()) -> list[Gpu]:
    """The GPUs that `CUDA_VISIBLE_DEVICES` allows, or those of them named by index or UUID."""
    gpus = _installed_gpus()
    if (allowed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        names = [name.strip() for name in allowed.split(",")]
        gpus = [gpu for gpu in gpus if any(_is_named(gpu, name) for name in names)]
    for name in wanted:
        if not any(_is_named(gpu, name) for gpu in gpus):
            usable = ", ".join(f"{gpu.index} ({gpu.name})" for gpu in gpus) or "none"
            raise SczooError(f"--gpus {name}: there is no such GPU. Usable GPUs: {usable}.")
    return [gpu for gpu in gpus if not wanted or any(_is_named(gpu, name) for name in wanted)]


def _is_named(gpu: Gpu, name: str) -> bool:
    return name == gpu.index or (name.startswith("GPU-") and gpu.uuid.startswith(name))


def _installed_gpus() -> list[Gpu]:
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=index,uuid,name,driver_version", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, check=True, timeout=60)
    except subprocess.SubprocessError:
        return []
    return [Gpu(*map(str.strip, line.split(","))) for line in listing.stdout.splitlines()]
