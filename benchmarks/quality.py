"""How right the default flow is. The tests hold these figures to their targets.

python benchmarks/quality.py
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
from footage import MovedPeople, shared_data, write_video
from PIL import Image

from engage_cli.backbones.lucas_kanade import LucasKanade
from engage_cli.formats.store import Store
from engage_cli.motion.tokens import make_tubes
from engage_cli.runtime.reporter import Reporter
from engage_cli.steps.flow import flow
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import PRESETS


def end_point_error(data):
    """On RubberWhale at its own size, over the pixels whose flow is known."""
    pair = [np.array(Image.open(data / f"flow/frame{n}.png").convert("L")) for n in (10, 11)]
    size = pair[0].shape
    truth = np.fromfile(data / "flow/flow10.flo", np.float32)[3:].reshape(*size, 2)
    found = LucasKanade()(torch.from_numpy(np.stack(pair)), torch.tensor([[0, 1]]), size)
    found = torch.nn.functional.interpolate(found, size, mode="bilinear")[0].permute(1, 2, 0)
    known = np.abs(truth).max(2) < 1e6
    return np.linalg.norm((found.numpy() - truth)[known], axis=1).mean()


def _tokens(scene, shifts, rate, folder):
    """Film the people at these shifts, and give their default tokens from their true boxes."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        video = write_video(
            Path(scratch, "clip.mp4"), map(scene.frame, shifts), rate, options={"crf": "8"}
        )
        flow([video], Path(scratch, "flow.zarr"), options=RunOptions(reporter=Reporter(True)))
        entry = Store(Path(scratch, "flow.zarr")).read("clip")
    times, boxes = (
        [n / rate for n in range(len(shifts))],
        np.array([scene.boxes(s) for s in shifts]),
    )
    tracks = [{"id": n, "t": times, "boxes": boxes[:, n].tolist()} for n in range(4)]
    return make_tubes({**entry.attrs, "tracks": tracks}, entry, PRESETS["default"]["tubes"]).data


def mean_motion_errors(data, pixels, folder=None):
    """Give each person's error as a share of the true motion, for one pair of frames."""
    scene = MovedPeople(data)
    tokens = _tokens(scene, [0, pixels], 30, folder)[:, 0, :18].reshape(4, 2, 9).mean(2)
    moved = tokens * np.array([[len(person)] for person in scene.people]) / 30
    return np.linalg.norm(moved - scene.directions * pixels, axis=1) / pixels


def rate_difference(data, folder=None):
    """Compare the tokens of one swaying movement filmed at 15 and at 30 fps."""
    scene = MovedPeople(data)
    slow, fast = (
        _tokens(scene, [round(20 * np.sin(3 * n / rate)) for n in range(2 * rate)], rate, folder)
        for rate in (15, 30)
    )
    return np.linalg.norm((slow - fast)[..., :27]) / np.linalg.norm(fast[..., :27])


if __name__ == "__main__":
    data = shared_data()
    print(f"RubberWhale: end-point error {end_point_error(data):.3f}")
    for pixels in (1, 4, 16):
        errors = mean_motion_errors(data, pixels)
        print(f"Moved by {pixels} px: error {errors.mean():.1%}, worst person {errors.max():.1%}")
    print(f"15 against 30 fps: tokens differ by {rate_difference(data):.1%}")
