"""Timing a command from process start to files on disk."""

import os
import subprocess
import sys
import time
from pathlib import Path


def timed(command, folder):
    """Run a shell command. Give its seconds, and the peak memory of its largest process in MB."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    began = time.perf_counter()
    job = subprocess.Popen(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        env={**os.environ, "PATH": path},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    return time.perf_counter() - began, usage.ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )
