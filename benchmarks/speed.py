"""`extract` against the paper's recipe on plain torchvision, and against decoding alone.

    python benchmarks/speed.py [--seeded] [--only recipe paper default pipe decode]

Clips are 10 s at 720p, and times run from process start to files on disk. Each row is timed on
few clips and on many, which parts its start-up from the cost of a further clip. The paper's
networks have seeded weights. With --seeded, so have the default's, for machines without a network.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import torch
from footage import film, first_frame
from seeded import save_for_timing
from timing import timed

from engage_cli.runtime.parallel import cores

HERE = Path(__file__).parent.resolve()
DECODE = """
import av, multiprocessing, pathlib, sys
def decode(path):
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        return sum(1 for _ in container.decode(video=0))
with multiprocessing.get_context("fork").Pool(int(sys.argv[2])) as pool:
    pool.map(decode, pathlib.Path(sys.argv[1]).glob("*.mp4"), 1)
"""
PIPE = """engage flow {clips} -o {out}/flow.zarr -q &&
engage embed-scene {clips} -o {out}/scene.zarr -q && engage detect {clips} -q | engage track |
engage tubes --flow {out}/flow.zarr -o {out}/tubes.zarr -q"""
# The command, and its few and many clips on a GPU and on a CPU.
ROWS = {
    "recipe": (f"{sys.executable} {HERE}/recipe.py {{clips}} {{out}}", (1, 13), None),
    "paper": ("engage extract {clips} -o {out} --preset paper -q", (1, 65), None),
    "default": ("engage extract {clips} -o {out} -q", (16, 272), (1, 7)),
    "pipe": (PIPE, (16, 272), (1, 7)),
    "decode": (f"{sys.executable} -c '{DECODE}' {{clips}} {cores()}", (16, 272), (2, 18)),
}
RATIOS = [("recipe", "default"), ("recipe", "paper"), ("default", "decode"), ("pipe", "default")]
CPU_FRAMES = (3, 11)


def measure(name, clip, scratch):
    """Give the counts of clips, their seconds, and the peak memory."""
    command, *counts = ROWS[name]
    counts, results = counts[not torch.cuda.is_available()], []
    if counts is None:  # Too slow for a whole clip on a CPU, so it is timed on a few frames.
        runs = [f"{command} {n}".format(clips=clip.parent, out=f"{name}{n}") for n in CPU_FRAMES]
        return [n / 300 for n in CPU_FRAMES], [timed(run, scratch) for run in runs]
    for number in counts:
        (folder := scratch / f"clips{number}").mkdir(exist_ok=True)
        for n in range(len(list(folder.iterdir())), number):
            os.link(clip, folder / f"{n}.mp4")
        results.append(timed(command.format(clips=folder, out=f"{name}{number}"), scratch))
    return counts, results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeded", action="store_true")
    parser.add_argument("--only", nargs="+", choices=ROWS)
    parser.add_argument("--keep", type=Path, help="a folder for the clip and weights, to reuse")
    arguments = parser.parse_args()
    cuda = torch.cuda.is_available()
    names = arguments.only or [name for name in ROWS if cuda or name != "paper"]
    trained_models = os.environ.get("ENGAGE_MODELS", "")
    each = {}
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        kept = (arguments.keep or scratch).resolve()
        if not (clip := kept / "one/0.mp4").exists():
            save_for_timing(kept / "models", first_frame(film(clip), (1280, 720)))
        print(f"{torch.cuda.get_device_name() if cuda else 'CPU'}, {cores()} cores")
        print(
            "| | clips | seconds | each further clip, s | peak memory, MB |\n" + "| --- " * 5 + "|"
        )
        for name in names:
            seeded = arguments.seeded or name in ("recipe", "paper")
            os.environ["ENGAGE_MODELS"] = str(kept / "models") if seeded else trained_models
            (few, many), ((first, _), (second, memory)) = measure(name, clip, scratch)
            further = each[name] = (second - first) / (many - few)
            cells = f"{few:.3g}, {many:.3g} | {first:.1f}, {second:.1f} | {further:.3f}"
            print(f"| {name} | {cells} | {memory:.0f} |", flush=True)
    for slow, fast in RATIOS:
        if slow in each and fast in each:
            print(f"{slow} takes {each[slow] / each[fast]:.2f} times as long as {fast}")


if __name__ == "__main__":
    main()
