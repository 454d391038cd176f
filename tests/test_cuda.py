"""Each accelerator path against the CPU's. Skipped where there is none."""

from pathlib import Path

import numpy as np
import pytest
import torch
from fakes import contents, write_features
from test_model import one_mover

from engage_cli.runtime.device import choose_device

DEVICE = choose_device().type
pytestmark = pytest.mark.skipif(DEVICE == "cpu", reason="there is no CUDA or MPS device")


def test_features_agree(engage, data):
    for device in ("cpu", DEVICE):
        engage("extract", data / "people/classroom.mp4", "-o", device, "--device", device)
    for store in ("tubes.zarr", "scene.zarr"):
        found, wanted = (
            contents(f"{d}/{store}")["classroom"].astype(float) for d in (DEVICE, "cpu")
        )
        assert np.linalg.norm(found - wanted) < 0.02 * np.linalg.norm(wanted)


def test_raft_agrees(engage, data, raft_small):
    for device in ("cpu", DEVICE):
        engage(
            "flow",
            data / "people/walking.mp4",
            "-o",
            device,
            "--device",
            device,
            "--method",
            "raft-small",
        )
    found, wanted = (contents(device)["walking"].astype(float) for device in (DEVICE, "cpu"))
    assert np.linalg.norm(found - wanted) < 0.05 * np.linalg.norm(wanted)


def test_a_model_trained_there_predicts_the_same_here(engage):
    engage("train", write_features(Path("f"), one_mover(90)[0]), "-o", "m", "--device", DEVICE)
    found, wanted = (engage("predict", "m", "f", "--device", d).lines for d in (DEVICE, "cpu"))
    shares = [
        torch.tensor([list(x["probabilities"].values()) for x in own]) for own in (found, wanted)
    ]
    torch.testing.assert_close(*shares, atol=1e-3, rtol=0)
    assert np.mean([line["label"] == line["clip"][0] for line in found]) > 0.9
