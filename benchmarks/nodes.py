"""A Ray cluster on loopback, each node started as docs/cluster.md says."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

RAY_NODE = Path(__file__).parents[1] / "examples/ray-node.py"
_TOKEN = secrets.token_hex()  # One a process, since Ray reads it once.


def marked(mark):
    """Give the command line of each process that has inherited this mark, by its id."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"ENGAGE_TEST_MARK={mark}\0".encode() in (process / "environ").read_bytes():
                found[int(process.name)] = (process / "cmdline").read_text().replace("\0", " ")
    return found


def marking(mark):
    # Ray's processes would otherwise write their titles over their environment.
    return {"ENGAGE_TEST_MARK": str(mark), "SPT_NOENV": "1"}


def stop(mark):
    while processes := marked(mark):
        for pid in processes:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.05)


@contextmanager
def cluster(*flags):
    """Start a node for each list of flags. Give the address, and each node's mark."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, nodes = f"127.0.0.1:{port}", {}
    with (
        tempfile.TemporaryDirectory(prefix="engage-", dir="/tmp") as folder,
        mock.patch.dict(os.environ, RAY_AUTH_TOKEN=_TOKEN),
    ):
        try:
            for number, node_flags in enumerate(flags):
                head = ["--head", f"--port={port}", f"--temp-dir={folder}"]
                words = [*([f"--address={address}"] if number else head), *node_flags]
                words += ["--object-store-memory=200000000", "--dashboard-agent-listen-port=0"]
                words += ["--node-ip-address=127.0.0.1"]
                words += ["--min-worker-port=0", "--max-worker-port=0"]
                mark = nodes[number] = f"{folder}/{number}"
                path = os.pathsep.join(sys.path)
                done = subprocess.run(
                    [sys.executable, RAY_NODE, *words],
                    env={**os.environ, **marking(mark), "PYTHONPATH": path},
                    capture_output=True,
                    text=True,
                )
                assert done.returncode == 0, done.stdout + done.stderr
            yield address, list(nodes.values())
        finally:
            for mark in nodes.values():
                stop(mark)
