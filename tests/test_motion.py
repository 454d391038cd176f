"""Flow, and the tokens made from it."""

import numpy as np
import pytest
import quality
import torch
import torch.nn.functional as F
import zarr
from fakes import blocks, contents, header

from engage_cli.backbones.lucas_kanade import LucasKanade
from engage_cli.formats.store import Entry
from engage_cli.motion.tokens import make_tubes
from engage_cli.steps.settings import PRESETS


def test_end_point_error_on_rubberwhale(data):
    assert quality.end_point_error(data) <= 0.20


@pytest.mark.parametrize("pixels", [1, 4])
def test_the_mean_motion_of_moved_people(data, pixels, tmp_path):
    assert quality.mean_motion_errors(data, pixels, tmp_path).max() < 0.15


@pytest.mark.slow
def test_tokens_do_not_depend_on_the_frame_rate(data, tmp_path):
    assert quality.rate_difference(data, tmp_path) < 0.10


def test_blank_and_still_frames_have_no_flow():
    noise = torch.randint(256, (36, 50), generator=torch.Generator().manual_seed(0))
    frames = torch.stack([torch.zeros(36, 50), torch.full((36, 50), 255), noise]).byte()
    found = LucasKanade()(frames, torch.tensor([[0, 0], [0, 1], [2, 2]]), (36, 50))
    assert found.shape == (3, 2, 18, 25) and found.abs().max() < 1e-2


def flow_entry(fields, size, rate):
    attrs = {"rate": rate, "region": [0, 0, *size], "to_pixels_a_second": [1, 1], "gaps": []}
    return Entry({**attrs, "units": "synthetic", "footage": None}, fields)


def test_tubes_are_the_papers_crop_resize_and_mean():
    random = np.random.default_rng(0)
    fields = random.normal(size=(6, 2, 128, 128)).astype(np.float16)
    times = [n / 30 for n in range(7)]
    corners = random.uniform(0, 100, (7, 2))
    boxes = np.c_[corners, corners + random.uniform(3, 124, (7, 2))]
    kept = [0, 1, 2, 5, 6]
    tracks = [{"id": 4, "t": [times[n] for n in kept], "boxes": boxes[kept].tolist()}]
    line = {**header("v"), "size": [224, 224], "times": times, "tracks": tracks}
    entry = make_tubes(
        line, flow_entry(fields, (224, 224), 30), {**PRESETS["paper"]["tubes"], "full": True}
    )
    assert entry.data[0, :, 2].tolist() == [1, 1, 1, 0, 0, 1]
    assert not entry.data[0, 3:5].any() and not entry.extra["tubes"][0, 3:5].any()
    for step in (0, 1, 2, 5):
        low, high = boxes[step].reshape(2, 2) * 128 / 224
        (x1, y1), (x2, y2) = np.floor(low).astype(int), np.ceil(high).astype(int)
        crop = torch.from_numpy(fields[step, :, y1:y2, x1:x2]).float()
        tube = F.interpolate(crop[None], (128, 128), mode="bilinear")[0].numpy()
        np.testing.assert_allclose(entry.extra["tubes"][0, step], tube, atol=4e-3)
        np.testing.assert_allclose(entry.data[0, step, :2], tube.mean((1, 2)), atol=1e-5)


def test_grid_tokens_are_in_box_heights_a_second():
    fields = np.zeros((1, 2, 32, 48), np.float16)
    fields[0, :, 4:12, 18:24] = np.array([36, -48])[:, None, None]  # The top right cell.
    line = {**header("v"), "tracks": [{"id": 1, "t": [0, 1], "boxes": [[12, 8, 48, 56]] * 2}]}
    entry = make_tubes(line, flow_entry(fields, (96, 64), 5), PRESETS["default"]["tubes"])
    found = {
        n: v
        for n, v in zip(entry.attrs["channels"], entry.data[0, 0], strict=True)
        if abs(v) > 1e-6
    }
    box = {"x1": 0.125, "y1": 0.125, "x2": 0.5, "y2": 0.875, "present": 1}
    assert found == pytest.approx({"u_02": 0.75, "v_02": -1, "speed_02": 1.25, **box})


def test_full_tubes_and_clips_without_people(engage, quick):
    blocks("raw/two.mp4"), blocks("raw/none.mp4", people=lambda t: [])
    engage("extract", "raw", "-o", "features", "--full")
    shapes = {name: array.shape for name, array in contents("features/tubes.zarr").items()}
    assert shapes == {
        "two/tokens": (2, 10, 32),
        "two/tubes": (2, 10, 2, 128, 128),
        "none/tokens": (0, 10, 32),
        "none/tubes": (0, 10, 2, 128, 128),
    }
    assert zarr.open("features/tubes.zarr")["two"].attrs["students"] == [1, 2]
