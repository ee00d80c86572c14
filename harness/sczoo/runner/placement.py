"""Decide where runs are made: the runtime, and each method's device and limits."""

import functools
from dataclasses import dataclass, field

from sczoo.contract import Device
from sczoo.errors import SczooError
from sczoo.hardware import Gpu, visible_gpus
from sczoo.methods.discovery import Method
from sczoo.progress import Progress
from sczoo.records import Limits
from sczoo.runner.options import MethodLimits, RunOptions
from sczoo.runtimes import default_runtime, open_runtime
from sczoo.runtimes.base import podman_advice
from sczoo.runtimes.gpu_probe import why_probe_fails, why_unsupported
from sczoo.runtimes.saved import SavedImages
from sczoo.runtimes.steps import Activity

# A job must name its memory, and a login node's says nothing about the compute nodes'.
SLURM_MEMORY = 8 * 2**30


@dataclass
class Placement:
    """`gpus` and `gpus_by_method` fill with this machine's usable ones as methods ask for one."""

    options: RunOptions
    progress: Progress
    saved: SavedImages | None = None
    dry_run: bool = False
    gpus: list[Gpu] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.on_cluster = self.options.executor == "slurm"
        name = self.options.runtime or default_runtime(on_cluster=self.on_cluster)
        self.runtime = open_runtime(name, self.saved)
        self.runtime.require_access(self.options.out)
        self.gpus_by_method: dict[str, list[Gpu]] = {}
        self._problems: dict[str, str | None] = {}
        self._unseen: dict[Gpu, str | None] = {}
        if not self.runtime.isolated:
            advice = "" if self.options.runtime else podman_advice()
            self.progress.note(
                f"Methods run without containers, so results are marked not isolated.{advice}"
            )
        if self.options.device == "gpu" and not (self.on_cluster or visible_gpus()):
            raise SczooError("--device gpu: nvidia-smi lists no GPU. `sczoo doctor` says more.")
        visible_gpus(self.options.gpus)

    def limits(self, method: Method, threads: int) -> Limits:
        own, options = self._own(method), self.options
        most_memory = SLURM_MEMORY if self.on_cluster else self.runtime.capacity()[1]
        return Limits(
            timeout=own.timeout or options.timeout,
            memory=own.memory or options.memory or most_memory,
            threads=own.threads or threads,
        )

    def device(self, method: Method) -> Device:
        asked = self._own(method).device or self.options.device
        if not method.manifest.gpu or asked == "cpu":
            return "cpu"
        if self.on_cluster:
            problem = None if asked else "Slurm is asked for GPUs only with --device gpu."
        else:
            problem = None if self._visible else "No GPU was found."
        consequence = f"{'Other' if self._names_gpu else 'All'} methods run on the CPU."
        if problem is None and not self.on_cluster:
            problem, consequence = self._why_none_suits(method), "The CPU is used instead."
        if problem is None:
            return "gpu"
        if asked == "gpu" or self.options.gpus:
            raise SczooError(problem)
        self.progress.note(f"{problem} {consequence}")
        return "cpu"

    def _own(self, method: Method) -> MethodLimits:
        return self.options.limits.get(method.name, MethodLimits())

    @property
    def _names_gpu(self) -> bool:
        return any(own.device == "gpu" for own in self.options.limits.values())

    @functools.cached_property
    def _visible(self) -> list[Gpu]:
        return visible_gpus(self.options.gpus)

    def _why_none_suits(self, method: Method) -> str | None:
        if method.name not in self._problems:
            with Activity(f"Checking the GPUs for {method.name}", self.progress) as activity:
                problems = {
                    gpu: self._try(method.on("gpu"), gpu, activity) for gpu in self._visible
                }
            suited = [gpu for gpu, problem in problems.items() if problem is None]
            reasons = " ".join(dict.fromkeys(filter(None, problems.values())))
            if suited and reasons:
                self.progress.note(f"{reasons} The other GPUs are used.")
            self.gpus_by_method[method.name] = suited
            self.gpus += [gpu for gpu in suited if gpu not in self.gpus]
            self._problems[method.name] = None if suited else reasons
        return self._problems[method.name]

    def _try(self, method: Method, gpu: Gpu, progress: Progress) -> str | None:
        """The cheap checks come first, because the last one needs the CUDA build."""
        problem = why_unsupported(self.runtime, method, gpu)
        if problem or self.dry_run:
            return problem
        if gpu not in self._unseen:
            self._unseen[gpu] = self.runtime.why_no_gpu(gpu, progress)
        return self._unseen[gpu] or why_probe_fails(self.runtime, method, gpu, progress)
