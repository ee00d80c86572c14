"""Set PyTorch up for a repeatable run on the assigned device."""

import ctypes
import os
import sys

import numpy as np
import torch

from _kit.contract import Run

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _reuse_freed_memory() -> None:
    """Keep glibc from handing each step's tensors back, only to fault them in again."""
    if sys.platform == "linux":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 2**29)
        mallopt(_M_MMAP_THRESHOLD, 2**25)


def set_up(run: Run) -> torch.device:
    """Seed PyTorch, fix its threads and algorithms, and return the device to train on."""
    _reuse_freed_memory()
    # cuBLAS repeats its results only with a fixed workspace, chosen before its first use.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    # Denormal numbers, which decaying optimiser moments reach, are many times slower on a CPU.
    torch.set_flush_denormal(True)
    torch.set_num_threads(run.threads)
    torch.manual_seed(run.seed)
    # The same switch as `use_deterministic_algorithms`, which would import the compiler.
    torch.set_deterministic_debug_mode("error")
    torch.utils.deterministic.fill_uninitialized_memory = False
    if run.device == "cpu":
        return torch.device("cpu")
    try:
        torch.ones(1, device="cuda").sum().item()
    except (RuntimeError, AssertionError) as error:
        sys.exit(f"A GPU was asked for, but PyTorch cannot use one (try --device cpu): {error}")
    run.info["gpu"] = torch.cuda.get_device_name()
    return torch.device("cuda")


def shuffled_batches(n_cells: int, size: int, device: torch.device) -> tuple[torch.Tensor, ...]:
    """Return the rows of one epoch's batches; the last may be short."""
    return torch.randperm(n_cells, device=device).split(size)


@torch.no_grad()
def encode(encoder: torch.nn.Module, cells: torch.Tensor) -> torch.Tensor:
    """Encode all cells, in blocks that keep the hidden layers small."""
    return torch.cat([encoder(block) for block in cells.split(2048)])


def to_numpy(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
