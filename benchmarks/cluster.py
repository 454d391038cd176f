"""What `--ray` adds to `extract` and `cv`, and how fast `merge` is. Needs Linux.

    python benchmarks/cluster.py

The clips are synthetic, 10 s long and tiny, and the networks are the tests' instant stand-ins,
widened so that features have their real size. Most of what is left is the cost of moving and
writing them. CPU seconds are those of every process of the command and of the cluster.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import nodes

sys.path.append(str(Path(__file__).parents[1] / "tests"))
FEW, MANY, FEATURES = 4, 204, 384


def stand_ins(make=None, link=None):
    import fakes
    import torch

    from engage_cli.steps import scene

    fakes.use_quick_networks(setattr)

    class Wide(scene.ImageEncoder):
        def __call__(self, pictures):
            return torch.randn(*super().__call__(pictures).shape[:2], FEATURES)

    scene.ImageEncoder = Wide
    return make and make(link)


def engage():
    from engage_cli.cli.main import main
    from engage_cli.runtime.pool import Pool

    run = Pool.run
    Pool.run = lambda self, make, *rest: run(self, partial(stand_ins, make), *rest)
    stand_ins()
    main()


def cpu_seconds(marks):
    found = {}
    for pid in (pid for mark in marks for pid in nodes.marked(mark)):
        with suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            found[pid] = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return found


def timed(words, marks=()):
    """Give the wall seconds, the CPU seconds of all processes, and those of the driver."""
    shutil.rmtree("out", ignore_errors=True)
    marks, began = [Path.cwd(), *marks], time.perf_counter()
    before, used = cpu_seconds(marks), {}
    variables = {**os.environ, **nodes.marking(marks[0]), "PYTHONPATH": os.pathsep.join(sys.path)}
    job = subprocess.Popen(
        [sys.executable, __file__, *words, "-o", "out", "-q"],
        env=variables,
        stdout=subprocess.DEVNULL,
    )
    while job.poll() is None:
        used |= cpu_seconds(marks)
        time.sleep(0.1)
    assert job.returncode == 0
    total = sum(seconds - before.get(pid, 0) for pid, seconds in used.items())
    return time.perf_counter() - began, total, used[job.pid]


def row(name, flags=(), marks=()):
    few, many = (timed(["extract", folder, *flags], marks) for folder in ("few", "many"))
    each = (f"{(b - a) / (MANY - FEW) * 1000:.0f} ms" for a, b in zip(few, many, strict=True))
    print(f"extract, {name}: {FEW} clips {few[0]:.1f} s, CPU {few[1]:.1f} s;", end=" ")
    print("a further clip {}, CPU {}, driver {}".format(*each))
    shutil.rmtree("features", ignore_errors=True)
    Path("out").rename("features")
    found = timed(["cv", "features", "--split", "random", "--epochs", "5", *flags], marks)
    print("cv, {}: {:.1f} s, CPU {:.1f} s".format(name, *found), flush=True)


def main():
    from fakes import blocks

    from engage_cli.formats.merge import merge

    for n in range(MANY):
        clip = blocks(f"many/{('low', 'high')[n % 2]}/{n}.mp4", 10, 5, n)
        if n < FEW:
            Path("few").mkdir(exist_ok=True)
            shutil.copy(clip, "few")
    row("one process")
    row("--ray local", ["--ray", "local"])
    with nodes.cluster(*[["--num-cpus=1"]] * 2) as (address, marks):
        row("two nodes", ["--ray", address], marks)
    began = time.perf_counter()
    merge(["features"], "merged")
    size = sum(path.stat().st_size for path in Path("merged").rglob("*") if path.is_file())
    print(f"merge: {(time.perf_counter() - began) / MANY * 1e3:.1f} ms a clip of {size // MANY} B")


if __name__ == "__main__" and sys.argv[1:]:
    engage()
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
