"""Memory and time on a long recording and on many clips.

    python benchmarks/scale.py long    # 6 against 60 minutes, through every step
    python benchmarks/scale.py hour    # an hour of real people at 720p
    python benchmarks/scale.py many    # 7,000 clips of 9 students: loading and the audit

`long` and `many` use synthetic input. `long` shrinks the networks' pictures so that it ends in
minutes on a laptop; what it shows is how cost grows with length, not the cost itself. `hour` keeps
the default sizes, which set the memory, and gives the networks fewer frames.
"""

import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from footage import film, write_video
from scipy import ndimage
from timing import timed

from engage_cli.formats import fingerprint
from engage_cli.formats.channels import grid_channels
from engage_cli.formats.features import Features
from engage_cli.formats.store import Entry
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.learning.fit import Method
from engage_cli.learning.study import Design, Study
from engage_cli.runtime.parallel import cores
from engage_cli.steps.options import RunOptions
from engage_cli.workflows.synthetic import Classroom
from engage_cli.workflows.training_data import load_task

COMMANDS = {
    "normalize": "engage normalize lesson.mp4 -o normal -q",
    "flow": "engage flow lesson.mp4 -o flow.zarr --size 96 -q",
    "detect": "engage detect lesson.mp4 -o detections.jsonl --size 192 --rate 0.2 -q",
    "track": "engage track detections.jsonl -o tracks.jsonl -q",
    "tubes": "engage tubes tracks.jsonl --flow flow.zarr -o tubes.zarr -q",
    "embed-scene": "engage embed-scene lesson.mp4 -o scene.zarr --size 112 --frames 1 -q",
    "extract": "engage extract lesson.mp4 -o features --flow-size 96 --detect-size 192 "
    "--detect-rate 0.2 --scene-size 112 --scene-frames 1 -q",
}


def long_recording(scratch):
    loop = [
        f.to_ndarray(width=320, height=180, format="rgb24")
        for f in Classroom((0,)).frames("high", 5)
    ]
    results = {}
    for minutes in (6, 60):
        folder = scratch / str(minutes)
        write_video(
            folder / "lesson.mp4",
            (loop[n % 50] for n in range(minutes * 600)),
            10,
            options={"crf": "23"},
        )
        for name, command in COMMANDS.items():
            results.setdefault(name, []).extend(timed(command, folder))
    print(
        "| command | 6 min, s | 6 min, MB | 60 min, s | 60 min, MB |\n"
        "| --- | --- | --- | --- | --- |"
    )
    for name, figures in results.items():
        print("| `{}` | {:.1f} | {:.0f} | {:.1f} | {:.0f} |".format(name, *figures))


def hour(scratch):
    film(scratch / "clip.mp4")
    timed("ffmpeg -v error -stream_loop 359 -i clip.mp4 -c copy lesson.mp4", scratch)
    for command in (
        "engage extract lesson.mp4 -o f --detect-rate 0.2 --scene-frames 1 -q",
        "engage measure f | engage report -o report.html",
    ):
        print("{}: {:.0f} s, {:.0f} MB".format(command, *timed(command, scratch)))


RECORDINGS = 70


def write_many(folder, clips):
    """Write synthetic features of 9 students, which tell a little of the class."""
    with multiprocessing.get_context("spawn").Pool(cores()) as pool:
        pool.starmap(_write_some, [(folder, range(n, clips, cores()), n) for n in range(cores())])


def _write_some(folder, numbers, part):
    random, settings = np.random.default_rng(0), {"preset": "default", "window": 10}
    rooms = random.standard_normal((RECORDINGS, 12, 16))
    rooms = 128 + 300 * ndimage.gaussian_filter(rooms, (0, 1.5, 1.5))
    scenes = random.standard_normal((RECORDINGS, 4, 85, 384)).astype(np.float16)
    channels = grid_channels(3)
    motion = {"channels": channels, "students": list(range(9)), "rate": 5}
    grid = {"grid": [7, 12], "times": [1, 4, 6, 9], "region": [0, 0, 1280, 720]}
    job = [folder / f"part{part}"]
    with (
        StoreWriter(folder / "tubes.zarr", "tubes", settings, job) as tubes,
        StoreWriter(folder / "scene.zarr", "scene", settings, job) as scene,
    ):
        for n in numbers:
            name, random = f"{n % 3}/view{n}", np.random.default_rng(n)
            tokens = random.random((9, 50, 32), np.float32) * float(
                np.exp(random.normal(n % 3 - 4, 0.7))
            )
            tokens[..., 27:] = (0.1, 0.2, 0.3, 0.6, 1)
            thumbnails = (rooms[n % RECORDINGS] + random.normal(0, 2, (51, 12, 16))).clip(0, 255)
            recorded = {"rate": 30, "codec": "h264", "size": [1280, 720]}
            recorded["thumbnails"] = fingerprint.pack(thumbnails.astype(np.uint8))
            header = dict.fromkeys(("clip", "recording", "source", "footage"), name)
            header.update(start=0, seconds=10, size=[1280, 720], fingerprint=recorded)
            tubes.write(Entry({**header, **motion}, tokens))
            embeddings = scenes[n % RECORDINGS] + random.normal(0.02 * (n % 3), 1, 384).astype(
                np.float16
            )
            scene.write(Entry({**header, **grid}, embeddings))


def many_clips(scratch):
    write_many(scratch, 7000)
    seconds, memory = timed("engage audit . -o groups.csv", scratch)
    groups = {row.split(",")[1] for row in (scratch / "groups.csv").read_text().splitlines()[1:]}
    print(
        f"engage audit: {seconds:.1f} s, {memory:.0f} MB, "
        f"{len(groups)} groups for {RECORDINGS} recordings"
    )
    began, options = time.perf_counter(), RunOptions()
    features = Features([scratch], options.reporter)
    study = Study(features.headers, Design(split="random"), options.reporter)
    load_task(features, study, Method(), options)
    print(f"Loading for training: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"long": long_recording, "hour": hour, "many": many_clips}[sys.argv[1]](Path(folder))
