"""Each accelerator path against the CPU's. Skipped where there is none."""

from pathlib import Path

import numpy as np
import pytest
import torch
from fakes import blocks, contents, texture, write_features
from footage import first_frame
from test_model import one_mover
from test_pixels import images
from torchvision.ops import box_iou

from engage_cli.backbones.faster_rcnn import FasterRcnn
from engage_cli.backbones.keypoint_rcnn import KeypointRcnn
from engage_cli.backbones.yunet import FaceDetector
from engage_cli.finding.looking import resized
from engage_cli.runtime.device import choose_device
from engage_cli.runtime.weights import weights_of

DEVICE = choose_device().type
pytestmark = pytest.mark.skipif(DEVICE == "cpu", reason="there is no CUDA or MPS device")


def test_features_agree(engage, data, yunet):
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


def test_yunet_agrees(data, yunet):
    # A height that is no multiple of 32, so that the padding runs too.
    picture = torch.from_numpy(first_frame(data / "people/classroom.mp4", (640, 360)).copy())
    pictures = torch.stack([picture, picture.flip(1)])
    with torch.inference_mode():
        found, wanted = (
            FaceDetector(weights_of("yunet"), torch.device(d))(pictures.to(d))
            for d in (DEVICE, "cpu")
        )
    for faces, plain in zip(found, wanted, strict=True):
        assert faces.boxes.is_cpu and faces.scores.is_cpu
        # Half precision may tip a doubtful face over the limit, or favour the next cell's box.
        for one, other in ((faces, plain), (plain, faces)):
            is_sure = one.scores > 0.6
            assert is_sure.sum() >= 3
            nearest = box_iou(one.boxes[is_sure], other.boxes).max(1)
            assert nearest.values.min() > 0.8
            assert (one.scores[is_sure] - other.scores[nearest.indices]).abs().max() < 0.03


@pytest.mark.parametrize("size", [(160, 90), (32, 18), (960, 540), (480, 270)])
def test_scaling_agrees(size):
    grain = np.random.default_rng(0).integers(0, 256, (270, 480, 3), np.uint8)
    pictures = torch.from_numpy(np.stack([texture((480, 270)), grain]))
    found, wanted = (resized(pictures.to(d), size) for d in (DEVICE, "cpu"))
    assert found.device.type == DEVICE and found.dtype == torch.uint8
    assert found.shape == wanted.shape == (2, *size[::-1], 3)
    # The CPU rounds to bytes between its two directions.
    difference = found.cpu().float() - wanted
    assert difference.abs().max() <= 2 and difference.mean().abs() < 0.3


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
