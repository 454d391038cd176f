"""Timing a command from process start to files on disk."""

import os
import subprocess
import sys
from pathlib import Path

# A process inherits its parent's peak memory, so a small one stands between.
_WATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(["bash", "-o", "pipefail", "-c", sys.argv[1]], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed(command, folder):
    """Run a shell command. Give its seconds, and the peak memory of its largest process in MB."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    words = [sys.executable, "-c", _WATCH, command]
    said = subprocess.check_output(words, cwd=folder, env={**os.environ, "PATH": path})
    seconds, memory = map(float, said.split())
    return seconds, memory / (2**20 if sys.platform == "darwin" else 2**10)
