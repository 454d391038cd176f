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
_LEAST_BYTES = 2**16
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


def training_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Use bfloat16 where CUDA has it. Its range needs no scaling of the gradients."""
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.autocast("cuda", torch.bfloat16)
    return nullcontext()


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
    """Runs inference over items in batches, and halves the batch when memory runs out."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.budget = batch_bytes(device)

    def map(
        self, function: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T], item_bytes: float
    ) -> list[R]:
        results: list[R] = []

        def next_batch(start: int) -> Sequence[R]:
            left = len(items) - start
            batches = -(-left // max(1, int(self.budget // item_bytes)))
            with torch.inference_mode():
                return function(items[start : start - (-left // batches)])

        while len(results) < len(items):
            results.extend(self.retry(next_batch, len(results)))
        return results

    def retry(self, function: Callable[[T], R], argument: T) -> R:
        """Call a function that sizes its work by `budget`, halving that until the work fits."""
        while True:
            try:
                return function(argument)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if self.budget < _LEAST_BYTES:
                    raise EngageError(
                        f"Device {self.device} is out of memory even for the smallest batch. "
                        "Free some, or use --device cpu."
                    ) from error
            # Outside the handler, since the traceback holds the failed batch's tensors.
            self.budget //= 2
            if self.device.type == "cuda":
                torch.cuda.empty_cache()
