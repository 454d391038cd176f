"""Each accelerator path against the CPU's. Skipped where there is none."""

from pathlib import Path

import numpy as np
import pytest
import torch
from fakes import blocks, contents, texture, write_features
from test_model import one_mover
from test_pixels import images

from engage_cli.backbones.faster_rcnn import FasterRcnn
from engage_cli.backbones.keypoint_rcnn import KeypointRcnn
from engage_cli.runtime.device import choose_device
from engage_cli.runtime.weights import weights_of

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


def test_faster_rcnn_agrees(seeded):
    pictures = torch.from_numpy(np.stack([texture((224, 224), seed) for seed in range(3)]))
    found, wanted = (
        FasterRcnn(weights_of("faster-rcnn"), 0.8, torch.device(d))(pictures.to(d))
        for d in (DEVICE, "cpu")
    )
    for (boxes, scores), (plain, sure) in zip(found, wanted, strict=True):
        nearest = torch.cdist(plain, boxes).min(1)
        assert len(boxes) == pytest.approx(len(plain), rel=0.1) and nearest.values.median() < 0.5
        assert (scores[nearest.indices] - sure).abs().median() < 0.005


@pytest.mark.parametrize("flags", [("--scene-model", "r3d-18"), ("--flow-method", "raft")])
def test_the_papers_networks_agree(engage, seeded, quick, flags):
    for device in ("cpu", DEVICE):
        engage(
            "extract",
            blocks("a.mp4", 1),
            "-o",
            device,
            "--device",
            device,
            "--scene-size",
            64,
            *flags,
        )
    for store in ("tubes.zarr", "scene.zarr"):
        found, wanted = (contents(f"{d}/{store}")["a"].astype(float) for d in (DEVICE, "cpu"))
        assert np.linalg.norm(found - wanted) < 0.02 * np.linalg.norm(wanted)


def test_keypoint_rcnn_agrees(seeded):
    crops, boxes = torch.from_numpy(texture((256, 256)))[None], torch.tensor([[9.0, 9, 200, 240]])
    found, wanted = (
        KeypointRcnn(torch.device(d))(crops.to(d), boxes.to(d)).cpu() for d in (DEVICE, "cpu")
    )
    assert (found - wanted)[..., :2].norm(dim=2).median() < 2


@pytest.mark.parametrize("arch", ["vit", "swin", "resnet18"])
def test_a_model_of_pixels_predicts_the_same_on_both(engage, tiny, arch):
    engage("train", *images(), "--arch", f"{arch}={tiny / arch}", "--epochs", 2, "-o", "m")
    found, wanted = (engage("predict", "m", "set", "--device", d).lines for d in (DEVICE, "cpu"))
    for one, other in zip(found, wanted, strict=True):
        assert one["probabilities"] == pytest.approx(other["probabilities"], abs=0.01)


def test_a_model_trained_there_predicts_the_same_here(engage):
    engage("train", write_features(Path("f"), one_mover(90)[0]), "-o", "m", "--device", DEVICE)
    found, wanted = (engage("predict", "m", "f", "--device", d).lines for d in (DEVICE, "cpu"))
    shares = [
        torch.tensor([list(x["probabilities"].values()) for x in of_device])
        for of_device in (found, wanted)
    ]
    torch.testing.assert_close(*shares, atol=1e-3, rtol=0)
    assert np.mean([line["label"] == line["clip"][0] for line in found]) > 0.9
