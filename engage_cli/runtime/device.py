"""Choosing a device, and feeding it batches that fit."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from engage_cli.runtime.errors import EngageError, UsageError

T = TypeVar("T")
R = TypeVar("R")

_MOST_BYTES = 8 * 2**30
# On a CPU, larger batches only fall out of the cache.
_CPU_BYTES = 400 * 2**20


def choose_device(name: str | None = None) -> torch.device:
    """Take the named device, or else CUDA, then Apple's MPS, then the CPU."""
    if name in (None, "auto"):
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        device = torch.device(str(name).lower())
    except RuntimeError:
        raise UsageError(f"--device {name} is not known. Use cpu, cuda, cuda:N or mps.") from None
    present = {
        "cpu": True,
        "cuda": (device.index or 0) < torch.cuda.device_count(),
        "mps": torch.backends.mps.is_available(),
    }
    if not present.get(device.type):
        raise EngageError(f"This machine has no device {name}. Use --device cpu, or leave it out.")
    return device


def batch_bytes(device: torch.device) -> int:
    """Say how much working memory one batch may take."""
    if device.type == "cuda":
        return min(torch.cuda.mem_get_info(device)[0] // 2, _MOST_BYTES)
    if device.type == "mps":
        return min(int(torch.mps.recommended_max_memory()) // 4, _MOST_BYTES)
    return _CPU_BYTES


def half_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Use float16 on CUDA. It keeps three more bits than bfloat16, which box coordinates need."""
    return torch.autocast("cuda", torch.float16) if device.type == "cuda" else nullcontext()


def to_device(arrays: Sequence[NDArray[Any]], device: torch.device) -> torch.Tensor:
    """Stack arrays on the device, through pinned memory where that lets the copy overlap."""
    dtype = torch.from_numpy(np.empty(0, arrays[0].dtype)).dtype
    cuda = device.type == "cuda"
    host = torch.empty((len(arrays), *arrays[0].shape), dtype=dtype, pin_memory=cuda)
    np.stack(arrays, out=host.numpy())
    return host.to(device, non_blocking=cuda)


def is_out_of_memory(error: RuntimeError) -> bool:
    # MPS raises a plain RuntimeError.
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)


class Batcher:
    """Runs a function over items in batches, and halves the batch when memory runs out."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.budget = batch_bytes(device)

    def map(
        self, function: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T], item_bytes: float
    ) -> list[R]:
        results: list[R] = []
        while (left := len(items) - len(results)) > 0:
            batches = -(-left // max(1, int(self.budget // item_bytes)))
            size = -(-left // batches)
            try:
                results.extend(function(items[len(results) : len(results) + size]))
                continue
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if size == 1:
                    raise EngageError(
                        f"Device {self.device} is out of memory even for a batch of one. "
                        "Free some, or use --device cpu."
                    ) from error
            # Outside the handler, since the traceback holds the failed batch's tensors.
            self.budget = int(size // 2 * item_bytes)
            if self.device.type == "cuda":
                torch.cuda.empty_cache()
        return results
