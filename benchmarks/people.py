"""Pose and face against references, and their speed on tracked video.

python benchmarks/people.py
"""

import csv
import io
import json
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import zarr
from footage import SEATS, film, shared_data
from PIL import Image
from timing import timed

from engage_cli.backbones.blazepose import BlazePose
from engage_cli.backbones.litert import Person
from engage_cli.steps.face import CHANNELS, FaceStep

REFERENCE = ("pose_Rx", "pose_Ry", "pose_Rz", "gaze_angle_x", "gaze_angle_y")


def keypoint_hits(data):
    """Say for each visible upper-body joint whether it is within a fifth of the torso's size.

    That is the mean diagonal from a shoulder to the other hip. A pose that is not found misses all.
    """
    found, model = json.loads((data / "keypoints/annotations.json").read_text()), BlazePose()
    files, hits = {image["id"]: image["file_name"] for image in found["images"]}, []
    for one in (one for one in found["annotations"] if one["image_id"] in files):
        truth, (x, y, w, h) = np.reshape(one["keypoints"], (17, 3)), one["bbox"]
        pairs = [pair for pair in ([5, 12], [6, 11]) if truth[pair, 2].all()]
        if not pairs or not (path := data / "keypoints" / files[one["image_id"]]).exists():
            continue
        torso = np.mean([np.linalg.norm(truth[a, :2] - truth[b, :2]) for a, b in pairs])
        picture = np.asarray(Image.open(path).convert("RGB"))
        pose = model(Person(picture, np.array([x, y, x + w, y + h])), None)
        error = np.linalg.norm(pose[0][:, :2] - truth[:11, :2], axis=1) if pose else np.inf
        hits += np.broadcast_to(error < 0.2 * torso, 11)[truth[:11, 2] == 2].tolist()
    return hits


def head_angles(data, every=1):
    """Give OpenFace's confidence, its angles and ours. Ours are NaN without a face."""
    rows = list(csv.DictReader((data / "faces/openface_reference.csv").read_text().splitlines()))
    rows, step = rows[::every], FaceStep({})
    with tarfile.open(data / "faces/images.tar.gz") as tar:
        images = {one.name: tar.extractfile(one).read() for one in tar if one.isfile()}
    ours = np.full((len(rows), len(REFERENCE)), np.nan)
    for number, row in enumerate(rows):
        image = Image.open(io.BytesIO(images[row["image"]])).convert("RGB")
        if found := step.look(Person(np.asarray(image), np.array([0.0, 0, *image.size])), None):
            described = step.describe(found[0][None], image.size)[0]
            ours[number] = described[[CHANNELS.index(name) for name in REFERENCE]]
    theirs = np.array([[row[name] for name in ("confidence", *REFERENCE)] for row in rows], float)
    return theirs[:, 0], theirs[:, 1:], ours


def agreement(confidence, theirs, ours, least=0.75):
    """Give the share of faces found, and each angle's correlation. Below 0.75 OpenFace failed."""
    both = np.isfinite(ours[:, 0]) & (confidence >= least)
    pairs = zip(REFERENCE, theirs[both].T, ours[both].T, strict=True)
    share = both.sum() / (confidence >= least).sum()
    return share, {name: np.corrcoef(a, b)[0, 1] for name, a, b in pairs}


def speed(seconds=40):
    with tempfile.TemporaryDirectory() as folder:
        film(Path(folder, "a.mp4"), seconds=seconds)
        timed("engage detect a.mp4 -q | engage track -o tracks.jsonl", folder)
        for step in ("face", "pose"):
            took, _ = timed(f"engage {step} tracks.jsonl -o {step}.zarr -q", folder)
            clips = zarr.open(Path(folder, f"{step}.zarr")).arrays()
            found = sum(array[..., -2].sum() for _, array in clips)
            wanted = 5 * seconds * len(SEATS)
            print(f"{step}: {found:.0f} of {wanted} in {took:.1f} s, {found / took:.0f} a second")


if __name__ == "__main__":
    hits = keypoint_hits(shared_data())
    print(f"PCK at 0.2 of the torso: {np.mean(hits):.3f}, of {len(hits)} joints")
    angles = head_angles(shared_data())
    for least in (0.75, 0):
        share, correlations = agreement(*angles, least)
        print(f"confidence from {least}: {share:.1%} of {(angles[0] >= least).sum()} found;")
        print(*(f"{name} {value:.3f}" for name, value in correlations.items()))
    speed()
