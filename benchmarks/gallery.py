"""Compose a group benchmark from the single-person clips of $ENGAGE_TEST_DATA/behaviours.

    python benchmarks/gallery.py OUTPUT [--clips 210] [--seed 0]

Each clip is a gallery of 4 to 6 tiles, labelled by how many are off task: high for 0 or 1, mid for
2 or 3, low for 4 or more. The six people form three fixed pairs and a gallery shows one pair only,
so `--group pair --folds 3` has no person on both sides.
"""

import argparse
import csv
import os
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np

from engage_cli.video.encode import write_mp4

OFF_TASK = {"phone", "drinking", "yawning"}
LEVELS = {"high": (0, 1), "mid": (2, 3), "low": (4, 5, 6)}
TILE, FRAMES, RATE = (320, 270), 50, 25


@cache
def tile_frames(path):
    with av.open(str(path)) as container:
        frames = []
        for frame in container.decode(video=0):
            width = max(TILE[0], round(frame.width * TILE[1] / frame.height))
            left = (width - TILE[0]) // 2
            picture = frame.to_ndarray(width=width, height=TILE[1], format="rgb24")
            frames.append(picture[:, left : left + TILE[0]])
    return np.stack(frames + frames[-2:0:-1])  # There and back, so that a loop has no jump.


def compose(paths, rng):
    canvas = np.full((FRAMES, 2 * TILE[1], 3 * TILE[0], 3), 24, np.uint8)
    for place, path in zip(rng.permutation(6), paths, strict=False):
        frames = tile_frames(path)
        frames = frames[(rng.integers(len(frames)) + np.arange(FRAMES)) % len(frames)]
        top, left = place // 3 * TILE[1], place % 3 * TILE[0]
        mirrored = frames[:, :, :: rng.choice([-1, 1])]
        canvas[:, top : top + TILE[1], left : left + TILE[0]] = mirrored
    return canvas


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path)
    parser.add_argument("--clips", type=int, default=210)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    source = Path(os.environ["ENGAGE_TEST_DATA"], "behaviours")
    with (source / "labels.csv").open() as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["clip"])
    people = sorted({row["subject"] for row in rows})
    pairs = [(people[i], people[-1 - i]) for i in range(len(people) // 2)]
    rng = np.random.default_rng(arguments.seed)
    (arguments.output / "clips").mkdir(parents=True, exist_ok=True)
    table = ["clip,label,pair,tiles,off_task"]
    for number in range(arguments.clips):
        pair, level = pairs[number % 3], list(LEVELS)[number // 3 % 3]
        tiles = int(rng.integers(4, 7))
        off = int(rng.choice([n for n in LEVELS[level] if n <= tiles]))
        paths = []
        for is_off, needed in ((True, off), (False, tiles - off)):
            candidates = [
                r for r in rows if r["subject"] in pair and (r["label"] in OFF_TASK) == is_off
            ]
            paths += [
                source / candidates[i]["clip"]
                for i in rng.choice(len(candidates), needed, replace=False)
            ]
        frames = (
            av.VideoFrame.from_ndarray(picture, "rgb24").reformat(
                format="yuv420p", dst_colorspace="ITU709"
            )
            for picture in compose(paths, rng)
        )
        name = f"gallery{number:04d}.mp4"
        size = (3 * TILE[0], 2 * TILE[1])
        for _ in write_mp4(arguments.output / "clips" / name, frames, size, Fraction(RATE)):
            pass
        table.append(f"{name},{level},{'+'.join(pair)},{tiles},{off}")
    (arguments.output / "labels.csv").write_text("\n".join(table) + "\n")


if __name__ == "__main__":
    main()
