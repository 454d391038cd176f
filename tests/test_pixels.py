"""Training from images, crops and clips."""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from fakes import blocks, counter, number_in, texture
from footage import read_video
from PIL import Image
from safetensors.numpy import load_file

from engage_cli.backbones.augment import augment
from engage_cli.backbones.description import describe
from engage_cli.backbones.trainable import Backbone
from engage_cli.learning.optimisers import Schedule
from engage_cli.learning.picture_sets import ImageFolder, VideoClips
from engage_cli.runner.runner import Runner
from engage_cli.runtime.reporter import Reporter
from engage_cli.runtime.weights import weights_of
from engage_cli.steps.options import RunOptions


def images(folder="set", number=36):
    """A third are red, and the rest blue."""
    for n in range(number):
        name, tint = ("blue", (0, 0, 170)) if n % 3 else ("red", (170, 0, 0))
        Path(folder, name).mkdir(parents=True, exist_ok=True)
        picture = texture((40, 40), n) // 3 + np.uint8(tint)
        Image.fromarray(picture).save(f"{folder}/{name}/p{n // 6}_{n}.{('jpg', 'PNG')[n % 2]}")
    return folder, "--group", r"p\d+", "--size", 32


@pytest.mark.parametrize("arch", ["vit", "deit", "swin", "resnet18"])
@pytest.mark.parametrize("freeze", [(), ("--freeze",)])
def test_each_learns_and_its_file_stands_alone(engage, tiny, arch, freeze):
    flags = "--arch", arch, "--model", tiny / arch, "--lr", 0.003, "--batch-size", 8
    engage("train", *images(), *flags, "--epochs", 6, *freeze, "-o", "m")
    lines = engage("predict", "m", "set").lines
    assert len(lines) == 36 and all(x["clip"].startswith(x["label"]) for x in lines)
    assert any("backbone" in name for name in load_file("m")) != bool(freeze)


def test_a_model_of_images_labels_each_track_of_a_video(engage, tiny, quick):
    engage("train", *images(), "--arch", f"vit={tiny / 'vit'}", "--freeze", "-o", "m")
    lines = engage("predict", "m", blocks("a.mp4", 20)).lines
    assert [[one["id"] for one in line["students"]] for line in lines] == [[1, 2], [1, 2]]
    assert all(one["label"] == "red" for line in lines for one in line["students"])
    engage("run", "a.mp4", "--model", "m", "-o", "out")
    assert (
        json.loads(Path("out/timeline.jsonl").read_text().splitlines()[0])["tracks"][1]["label"]
        == "red"
    )


def test_one_cv_compares_several_and_images_need_groups(engage, tiny):
    archs = f"vit={tiny / 'vit'},swin={tiny / 'swin'},logistic={tiny / 'resnet18'}"
    said = engage("cv", *images(), "--arch", archs, "--epochs", 1, "--folds", 2, "-o", "cv").out
    compared = json.loads(Path("cv/metrics.json").read_text())["compared"]
    assert [name.split()[0] for name in compared] == ["swin", "logistic"] and "logistic" in said
    assert "--group" in engage("cv", "set", "--arch", "vit", "-o", "cv", status=2).err
    assert (
        "no setting" in engage("cv", "set", "--arch", archs, "--heads", 2, "-o", "cv", status=2).err
    )


def test_exif_rotation_and_broken_images(tmp_path):
    upright, exif = texture((60, 40)), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(upright).save(tmp_path / "plain.png")
    Image.fromarray(upright[..., 0].astype(np.uint16) * 257).save(tmp_path / "deep.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "plain.png").read_bytes()[:500])
    folder = ImageFolder([tmp_path], reporter := Reporter())
    found = {k: folder.read(k, v).reels[0].read([0], 32)[0] for k, v in folder.clips().items()}
    np.testing.assert_array_equal(found["turned"], found["plain"])
    np.testing.assert_array_equal(found["deep"][..., 0], found["plain"][..., 0])
    assert folder.clips()["turned"]["size"] == [60, 40] and "cut.png" in str(reporter.problems)


@pytest.mark.parametrize(("normalised", "decord"), [(True, True), (True, False), (False, True)])
def test_the_frame_asked_for_is_the_frame_returned(engage, data, monkeypatch, normalised, decord):
    if not decord:
        monkeypatch.setitem(sys.modules, "decord", None)
    videos = [data / "awkward/counter.mp4", counter("bars.mp4", 100), blocks("colours.mp4")]
    if normalised:
        engage("normalize", *videos, "-o", "clips")
    clips = VideoClips(Runner("test", ["clips"] if normalised else videos, RunOptions()), {})
    grey, bars, colours = (clips.read(video.stem, {}).reels[0] for video in videos)
    wanted = np.random.default_rng(0).integers(100, size=40)
    assert [number_in(picture) for picture in bars.read(wanted, 96)] == wanted.tolist()
    assert [number_in(bars.read(one, 96)[0]) for one in wanted[:5, None]] == wanted[:5].tolist()
    # Scaling darkens by a few levels, so the grey ramp is compared with itself, read in order.
    ramp = grey.read(np.arange(grey.frames), 24).mean((1, 2, 3))
    np.testing.assert_allclose(ramp, 2 * np.arange(120), atol=5)
    np.testing.assert_array_equal(grey.read(wanted, 24).mean((1, 2, 3)), ramp[wanted])
    found, plain = colours.read(np.arange(1), 96)[0, 30:60, 63:72], read_video(videos[2])[0][0]
    np.testing.assert_allclose(found.mean((0, 1)), plain[20:40, 63:72].mean((0, 1)), atol=6)


def clips(number=12):
    for n in range(number):
        blocks(
            f"raw/{('one', 'two')[n % 2]}/{n}.mp4",
            1,
            seed=n,
            people=lambda t, n=n: [10 + 10 * t, 60][: 1 + n % 2],
        )


@pytest.mark.slow
def test_a_video_network_on_normalised_clips(engage, seeded):
    clips()
    engage("normalize", "raw", "-o", "clips")
    flags = "--arch", "i3d", "--model", "r3d-18", "--size", 32, "--frames", 4, "--epochs", 1
    engage("train", "clips", *flags, "-o", "m")
    found, wanted = (engage("predict", "m", folder).lines for folder in ("raw", "clips"))
    assert [x["probabilities"] for x in found] == [
        pytest.approx(x["probabilities"], abs=0.1) for x in wanted
    ]


@pytest.mark.slow
def test_finetune_scene_changes_the_backbone(engage, seeded, quick):
    clips()
    scene = "--scene-model", "r3d-18", "--scene-size", 32, "--scene-frames", 4
    engage("extract", "raw", *scene, "-o", "f")
    engage("train", "f", "--finetune-scene", "--epochs", 1, "--batch-size", 4, "-o", "m")
    before = torch.load(seeded / "r3d_18.pth")["stem.0.weight"].numpy()
    change = np.abs(load_file("m")["network0/backbone.model.stem.0.weight"] - before).max()
    assert 0 < change < 0.01
    from_video, stored = (engage("predict", "m", path).lines for path in ("raw", "f"))
    assert [x["probabilities"] for x in from_video] == [
        pytest.approx(x["probabilities"], abs=1e-3) for x in stored
    ]


@pytest.mark.slow
def test_a_vggface2_checkpoint_holds_arrays_only(tmp_path):
    from torchvision.models import resnet50

    state = {k: v.numpy() for k, v in resnet50(num_classes=8631).state_dict().items() if v.dim()}
    for name, content in (("good", state), ("bad", {"conv1.weight": Path("a")})):
        (tmp_path / f"{name}.pkl").write_bytes(pickle.dumps(content, 2))
    good, bad = (f"vggface2:{tmp_path / name}.pkl" for name in ("good", "bad"))
    backbone = Backbone(describe(weights_of(good)), 64)
    backbone.load_pretrained(good)
    assert np.array_equal(backbone.model.conv1.weight.detach(), state["conv1.weight"])
    assert backbone.eval()(torch.rand(2, 64, 64, 3)).shape == (2, 2048)
    with pytest.raises(Exception, match="does not hold the weights"):
        Backbone(describe(weights_of(bad)), 64).load_pretrained(bad)


def test_augmentation_differs_between_clips_and_not_within_one():
    torch.manual_seed(0)
    pixels = torch.from_numpy(texture((32, 32)) / 255).float().expand(8, 2, 32, 32, 3)
    found = augment(pixels, "focus")
    assert torch.equal(found[:, 0], found[:, 1]) and found.min() >= 0 and found.max() <= 1
    assert (found[1:] - found[:-1]).abs().mean((1, 2, 3, 4)).min() > 0.02
    assert (found.mean((1, 2, 3)) - pixels.mean((1, 2, 3))).abs().max() < 0.2


def test_between_tracks_and_images(engage, tiny, quick):
    clips(6)
    blocks("empty.mp4", people=lambda t: [])
    engage("extract", "raw", "-o", "f", "--with", "crops", "--crops-size", 32)
    rows = (f"{('one', 'two')[n % 2]}/{n},1,{'ab'[n % 2]}" for n in range(6))
    Path("labels.csv").write_text("\n".join(["clip,track,label", *rows]))
    flags = "--labels", "labels.csv", "--arch", f"vit={tiny / 'vit'}", "--size", 32, "--epochs", 1
    engage("adapt", "f", "--target", images(number=6)[0], *flags, "-o", "m")
    assert all(line["label"] in ("a", "b") for line in engage("predict", "m", "set").lines)
    assert engage("predict", "m", "empty.mp4").lines[0]["label"] is None


def test_swin_takes_pictures_smaller_than_its_windows(tiny):
    backbone = Backbone(describe(weights_of(str(tiny / "swin"))), 16)
    backbone.load_pretrained(str(tiny / "swin"))
    assert backbone(torch.rand(2, 16, 16, 3)).isfinite().all()


def test_the_rate_warms_up_and_falls_step_by_step():
    optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 2.0)
    schedule, rates = Schedule(optimiser, {"schedule": "cosine", "warm_up": 0.1, "epochs": 2}), []
    for _ in range(100):
        schedule.before_step(1 / 50)
        rates.append(optimiser.param_groups[0]["lr"])
    assert rates[0] == pytest.approx(0.2) and np.argmax(rates) == 9
    assert rates[50] == pytest.approx(1) and rates[-1] < 0.001
