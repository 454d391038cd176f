"""Process-wide settings for the command line. A library caller's process is left as it is."""

import ctypes
import gc
import os
import sys
import warnings

_COLLECTOR_THRESHOLDS = (100_000, 20, 20)
"""New objects before the youngest generation is swept, and sweeps before each older one is."""
_OPENMP_SPINS = 3000
_KEPT_FREE_BYTES = 512 * 2**20

# The numbers of mallopt's parameters, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_M_ARENA_MAX = -8


def tune_process() -> None:
    """Tune the garbage collector, OpenMP, warnings and malloc. Call it before torch is imported."""
    # Importing torch and transformers makes a great many lasting objects, which the collector
    # would otherwise sweep again and again.
    gc.set_threshold(*_COLLECTOR_THRESHOLDS)
    # OpenMP's threads spin for long while they wait. Beside a decoder, or the next command of a
    # pipe, they then keep the very thread that they wait for off its core.
    os.environ.setdefault("GOMP_SPINCOUNT", str(_OPENMP_SPINS))
    # Pillow warns from 89 million pixels, which a phone's photograph may have.
    warnings.filterwarnings("ignore", message="Image size .* decompression bomb")
    if sys.platform == "linux":
        _reuse_freed_memory()


def _reuse_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel, which must clear it anew."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt is None:  # Another C library.
        return
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_ARENA_MAX, 1)
    mallopt(_M_TRIM_THRESHOLD, _KEPT_FREE_BYTES)
