"""Stops `extract` at seeded writes to the disk, and runs it again. For test_stores.py.

Each run is a fork of this process, so that torch is imported once.
"""

import errno
import os
import random
import shutil
import signal
import sys
from pathlib import Path

import fakes

from engage_cli.cli.main import run

WRITES = {"os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.utime", "os.link"}
STATUS = {"kill": (-signal.SIGKILL,), "interrupt": (130,), "full": (0, 1)}


def extract(output, fault=None, at=None):
    """Run in a child that fails at its write number `at`. Give its status."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    writes = 0

    def watch(event, arguments):
        nonlocal writes
        creates = event == "os.mkdir" or (event == "open" and arguments[2] & os.O_CREAT)
        if creates or event in WRITES:
            writes += 1
            if fault == "full" and writes >= at and creates:
                raise OSError(errno.ENOSPC, "No space left on device")
            if writes == at and fault != "full":
                os.kill(os.getpid(), signal.SIGKILL if fault == "kill" else signal.SIGINT)

    sys.addaudithook(watch)
    status = run(
        ["extract", "raw", "-o", output, "--quiet", "--flow-size", "64", "--detect-size", "96"]
    )
    if not fault:
        Path("writes").write_text(str(writes))
    os._exit(status)


def main(fault, points):
    sys.dont_write_bytecode = True
    signal.signal(signal.SIGINT, signal.default_int_handler)
    fakes.use_quick_networks(setattr)
    assert extract("whole") == 0
    for at in random.Random(fault).sample(range(1, int(Path("writes").read_text())), points):
        assert extract(f"finished{at}", fault, at) in STATUS[fault]
        if Path(f"finished{at}").exists():
            shutil.copytree(f"finished{at}", f"stopped{at}")
        assert extract(f"finished{at}") == 0


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
