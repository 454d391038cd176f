"""Process-wide settings for the command line. A library caller's process is left as it is."""

import ctypes
import gc
import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def tune_process() -> None:
    # Importing torch and transformers makes a great many lasting objects, which the collector
    # would otherwise sweep again and again.
    gc.set_threshold(100_000, 20, 20)
    # OpenMP's threads spin for long while they wait. Beside a decoder, or the next command of a
    # pipe, they then keep the very thread that they wait for off its core.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # glibc hands each large tensor back to the kernel, which must then clear it anew.
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_TRIM_THRESHOLD, 2**29)
