"""What this machine has: cores, memory and GPUs."""

import functools
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from sczoo.errors import SczooError


@dataclass(frozen=True)
class Gpu:
    """A card, or one MIG device of a card, whose index is then `CARD:DEVICE`.

    Old drivers do not tell the compute `capability`.
    """

    index: str
    uuid: str
    name: str
    driver: str
    capability: float | None = None

    @property
    def title(self) -> str:
        return f"GPU {self.index} ({self.name})"


def usable_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def processor_name(cpuinfo: str) -> str:
    """Virtual machines give one name to generations that differ in speed and in rounding."""
    facts = dict(re.findall(r"^(.+?)[ \t]*: (.+)$", cpuinfo, re.MULTILINE))
    name = facts.get("model name") or platform.processor()
    if "cpu family" in facts and "model" in facts:
        return f"{name} (family {facts['cpu family']}, model {facts['model']})"
    return name


@functools.cache
def describe_machine() -> dict[str, str | int]:
    cpuinfo = Path("/proc/cpuinfo")
    return {
        "cpu": processor_name(cpuinfo.read_text() if cpuinfo.exists() else ""),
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


def shareable_memory(gpu: Gpu) -> int:
    """Its free bytes, or 0 if it admits only one process or the driver does not say."""
    query, form = "--query-gpu=compute_mode,memory.free", "--format=csv,noheader,nounits"
    answer = _ask_driver(query, form, f"--id={gpu.uuid}")
    free = re.search(r"^Default, (\d+)$", answer, re.MULTILINE)
    return int(free[1]) * 2**20 if free else 0


def _is_named(gpu: Gpu, name: str) -> bool:
    by_uuid = name.startswith(("GPU-", "MIG-")) and gpu.uuid.startswith(name)
    return by_uuid or name in (gpu.index, gpu.index.partition(":")[0])


def _installed_gpus() -> list[Gpu]:
    """A card that is split into MIG devices computes only through those."""
    if not shutil.which("nvidia-smi"):
        return []
    query, form = "--query-gpu=index,uuid,name,driver_version", "--format=csv,noheader"
    listing = _ask_driver(f"{query},compute_cap", form) or _ask_driver(query, form)
    rows = [[cell.strip() for cell in line.split(",")] for line in listing.splitlines()]
    # Warnings, such as one about a damaged infoROM, stand among the rows.
    cards = [_read_card(*row) for row in rows if len(row) in (4, 5) and row[0].isdigit()]
    tree = _ask_driver("-L") if cards else ""
    return [gpu for card in cards for gpu in _mig_devices(card, tree) or [card]]


def _read_card(index: str, uuid: str, name: str, driver: str, capability: str = "") -> Gpu:
    is_known = re.fullmatch(r"\d+\.\d+", capability)
    return Gpu(index, uuid, name, driver, float(capability) if is_known else None)


def _mig_devices(card: Gpu, tree: str) -> list[Gpu]:
    """`nvidia-smi -L` indents them under their card."""
    beneath = re.search(rf"{re.escape(card.uuid)}\)\n((?: +MIG .*\n?)+)", tree)
    device = r"MIG (\S+) +Device +(\d+): \(UUID: (MIG-[^)]+)\)"
    found = re.findall(device, beneath[1]) if beneath else []
    return [
        replace(card, index=f"{card.index}:{number}", uuid=uuid, name=f"{card.name} MIG {profile}")
        for profile, number, uuid in found
    ]


def _ask_driver(*arguments: str) -> str:
    try:
        return subprocess.check_output(
            ["nvidia-smi", *arguments], stderr=subprocess.DEVNULL, text=True, timeout=60
        )
    except subprocess.SubprocessError:
        return ""
