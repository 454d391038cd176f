"""The commands whose cost grows with the students, on one clip and on thousands.

    python benchmarks/students.py [--students 2 40] [--clips 2000] [--only COMMAND ...]

The flow and the scene are those of one real clip, repeated as the windows of many lessons. The
detections and the labels are synthetic. The steps that decode video run on that one clip only.
"""

import argparse
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from footage import SEATS, film
from timing import timed

from engage_cli.formats.lines import start_line, write_lines
from engage_cli.formats.store import METADATA

WINDOWS = 100
FIT = "f --labels labels.csv --group recording --epochs 1"
COMMANDS = {
    "track": "engage track detections.jsonl -o f/tracks.jsonl",
    "tubes": "engage tubes f/tracks.jsonl --flow flow.zarr -o f/tubes.zarr",
    "measure": "engage measure f -o timeline.jsonl",
    "report": "engage report timeline.jsonl -o report.html",
    "train": f"engage train {FIT} -o ../model.engage",
    "cv": f"engage cv {FIT} --folds 2 -o cv",
    "predict": "engage predict ../model.engage f -o predictions.jsonl",
    "score": "engage score predictions.jsonl --labels labels.csv --group recording",
    "show": "engage show f",
    "merge": "engage merge f -o merged",
    "pose": "engage pose f/tracks.jsonl -o pose.zarr",
    "face": "engage face f/tracks.jsonl -o face.zarr",
    "crops": "engage crops f/tracks.jsonl -o crops.zarr",
    "render": "engage render f -o check.mp4",
}
NOT_ON_ONE, NOT_ON_MANY = ("train", "cv", "score"), ("pose", "face", "crops", "render")


def repeat(store, target, headers):
    target.mkdir(parents=True)
    shutil.copy(store / METADATA, target)
    metadata = json.loads((store / "0" / METADATA).read_text())
    for header in headers:
        clip = target / header["clip"]
        shutil.copytree(store / "0", clip, ignore=lambda *_: [METADATA], copy_function=os.link)
        metadata["attributes"].update(header)
        (clip / METADATA).write_text(json.dumps(metadata))


def write_inputs(real, folder, clips, students):
    random = np.random.default_rng(0)
    first = json.loads((real / "flow.zarr/0" / METADATA).read_text())["attributes"]
    headers = []
    for n in range(clips if clips > 1 else 0):
        name, start = f"lesson{n // WINDOWS}", 10 * (n % WINDOWS)
        identity = dict.fromkeys(("recording", "source", "footage"), name)
        headers.append({**identity, "clip": f"{name}@{start:06d}", "start": start})
    headers = headers or [{"clip": "0"}]
    repeat(real / "flow.zarr", folder / "flow.zarr", headers)
    repeat(real / "scene.zarr", folder / "f/scene.zarr", headers)
    # Around the four real people, so that pose and face have someone to find.
    boxes = np.resize(SEATS, (students, 4)) + np.tile(random.integers(-25, 25, (students, 2)), 2)
    seen = {"scores": [0.9] * students, "appearance": random.integers(9, size=(students, 128)) ** 2}
    seen["appearance"] = seen["appearance"].tolist()

    def line(header):
        moved = (boxes + random.normal(0, 1, (11, *boxes.shape))).round(2).tolist()
        frames = [
            {"t": 0.9967 * t, "boxes": frame_boxes, **seen} for t, frame_boxes in enumerate(moved)
        ]
        settings = {"preset": "default", "window": 10}
        return {**start_line("detections", {**first, **header}, settings), "frames": frames}

    write_lines(map(line, headers), folder / "detections.jsonl", "detections")
    rows = (f"{header['clip']},{random.integers(3)}\n" for header in headers)
    (folder / "labels.csv").write_text("clip,label\n" + "".join(rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--students", type=int, nargs="+", default=[2, 40])
    parser.add_argument("--clips", type=int, default=2000)
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--keep", type=Path, help="a new folder for the files, to look at them")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        real = (given.keep or Path(temporary)).resolve()
        film(real / "0.mp4")
        timed(
            "engage flow 0.mp4 -o flow.zarr -q && engage embed-scene 0.mp4 -o scene.zarr -q", real
        )
        print("| command | students | clips | seconds | peak memory, MB |\n" + "| --- " * 5 + "|")
        for students in given.students:
            for clips, skipped in ((given.clips, NOT_ON_MANY), (1, NOT_ON_ONE)):
                write_inputs(real, folder := real / f"{students}-{clips}", clips, students)
                for name in (name for name in given.only if name not in skipped):
                    seconds, memory = timed(f"{COMMANDS[name]} -q", folder)
                    cells = f"{students} | {clips} | {seconds:.1f} | {memory:.0f}"
                    print(f"| `{name}` | {cells} |", flush=True)


if __name__ == "__main__":
    main()
