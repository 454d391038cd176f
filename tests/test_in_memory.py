"""Detection, flow and tracking of arrays agree with the commands on files."""

import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from fakes import texture
from PIL import Image

from engage_cli.formats.lines import dumps, parse_line
from engage_cli.formats.mot import track_rows
from engage_cli.formats.store import Store
from engage_cli.runtime.errors import InputError, UsageError
from engage_cli.runtime.shard import Shard
from engage_cli.steps.detect import detect
from engage_cli.steps.flow import flow
from engage_cli.steps.in_memory import detect_frames, flow_frames, track_boxes
from engage_cli.steps.options import RunOptions
from engage_cli.steps.track import track

FPS = 5
ABOUT_THE_FILE = ("source", "footage", "fingerprint")


def synthetic_frames(seconds):
    """Two red blocks, which the quick detector takes for people. The left one sways."""
    room = texture()
    frames = np.stack([room] * round(seconds * FPS))
    for number, frame in enumerate(frames):
        for x in (round(12 + 4 * np.sin(number / 2)), 60):
            frame[16:48, x : x + 16] = room[:32, :16] // 3 + (190, 0, 0)
    return frames


def write_lossless(path, frames):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("png", FPS)
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        stream.codec_context.pix_fmt = "rgb24"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode(None))
    return path


def without_file(record):
    return {key: value for key, value in record.items() if key not in ABOUT_THE_FILE}


@pytest.mark.parametrize(("seconds", "preset"), [(2, "default"), (17, "default"), (1, "paper")])
def test_detections_are_those_of_a_lossless_file(quick, tmp_path, seconds, preset):
    frames = synthetic_frames(seconds)
    settings = {"preset": preset, "window": 3, "detect": {"size": 96}}
    wanted = list(detect([write_lossless(tmp_path / "frames.mov", frames)], settings))
    lines = detect_frames(frames, FPS, settings)
    assert len(lines) == (6 if seconds == 17 else 1)
    assert list(map(without_file, lines)) == list(map(without_file, wanted))
    assert [parse_line(dumps(line).encode(), "line") for line in lines] == lines
    assert [[person["id"] for person in line["tracks"]] for line in track(lines)] == [[1, 2]] * len(
        lines
    )


@pytest.mark.parametrize("seconds", [2, 17])
def test_flow_is_that_of_a_lossless_file(tmp_path, seconds):
    frames = synthetic_frames(seconds)
    settings = {"flow": {"size": 64}}
    flow([write_lossless(tmp_path / "frames.mov", frames)], tmp_path / "flow.zarr", settings)
    store = Store(tmp_path / "flow.zarr")
    entries = flow_frames(frames, FPS, settings)
    assert [entry.attrs["clip"] for entry in entries] == list(store.clips())
    for entry in entries:
        stored = store.read(entry.attrs["clip"])
        assert without_file(entry.attrs) == without_file(stored.attrs)
        assert np.abs(stored.data).max() > 1
        np.testing.assert_array_equal(entry.data, stored.data)


def test_every_form_of_frames_gives_the_same(quick, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frames = synthetic_frames(1)
    wanted = detect_frames(frames, FPS)
    from_bgr = frames[..., ::-1].copy()[..., ::-1]
    channels_moved = torch.from_numpy(frames).permute(0, 3, 1, 2).contiguous().permute(0, 2, 3, 1)
    for given in (list(frames), map(Image.fromarray, frames), from_bgr, channels_moved):
        assert detect_frames(given, Fraction(FPS)) == wanted
    np.testing.assert_array_equal(frames, synthetic_frames(1))
    assert not list(tmp_path.iterdir())
    assert capsys.readouterr() == ("", "")
    assert detect_frames(frames[::-1], FPS)[0]["footage"] != wanted[0]["footage"]
    for shard in ("0/2", "1/2"):
        assert detect_frames(frames, FPS, options=RunOptions(shard=Shard.parse(shard))) == wanted


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_one_picture_is_a_clip_of_one_frame(quick, preset):
    picture = synthetic_frames(1)[0]
    for given in (picture, picture[None], Image.fromarray(picture)):
        (line,) = detect_frames(given, 25, {"preset": preset})
        (frame,) = line["frames"]
        assert (line["size"], frame["t"]) == ([96, 64], 0)
        np.testing.assert_allclose(
            sorted(frame["boxes"]), [[12, 16, 28, 48], [60, 16, 76, 48]], atol=1
        )


def black(*shape):
    return np.zeros(shape, np.uint8)


@pytest.mark.parametrize("function", [detect_frames, flow_frames])
@pytest.mark.parametrize(
    ("frames", "fps", "message"),
    [
        (np.zeros((2, 8, 8, 3), np.float32), 5, "dtype float32. Give uint8 RGB"),
        (black(2, 3, 8, 8), 5, r"shape \(2, 3, 8, 8\).*colour last"),
        (black(3, 8, 8), 5, "colour last"),
        (black(2, 8, 8), 5, r"\(frames, height, width, 3\)\.$"),
        (black(2, 8, 8, 4), 5, r"shape \(2, 8, 8, 4\)"),
        ([black(2, 8, 8, 3)], 5, r"frames\[0\] has shape"),
        ([black(8, 8, 3), black(8, 9, 3)], 5, r"frames\[1\].*one size"),
        (black(0, 8, 8, 3), 5, "empty"),
        ([], 5, "empty"),
        (black(2, 0, 8, 3), 5, "8x0 pixels"),
        (black(2, 1, 9000, 3), 5, "9000x1 pixels"),
        (torch.zeros((2, 8, 8, 3), dtype=torch.uint8, device="meta"), 5, "on the CPU"),
        (Path("lesson.mp4"), 5, "For a file"),
        (black(2, 8, 8, 3), 0, "fps must be"),
        (black(2, 8, 8, 3), float("nan"), "fps must be"),
        (black(2, 8, 8, 3), {"window": 5}, "fps must be"),
    ],
)
def test_wrong_frames_are_told_what_is_wanted(function, frames, fps, message):
    with pytest.raises(UsageError, match=message):
        function(frames, fps)


def test_flow_needs_two_frames():
    with pytest.raises(UsageError, match="at least two frames"):
        flow_frames(black(8, 8, 3), 5)


def test_a_problem_is_raised():
    with pytest.raises(InputError, match="under two frames"):
        flow_frames(synthetic_frames(1), 0.1)


def synthetic_detections():
    """Four people in any order, who are missed now and then. The first frames are empty."""
    random = np.random.default_rng(0)
    boxes = [[], np.empty((0, 4))]
    scores = [[], []]
    for number in range(40):
        people = random.permutation(4)[: random.integers(2, 5)]
        left = 100.0 * people + number
        boxes.append(np.c_[left, 10 * people, left + 40, 10 * people + 90])
        scores.append(random.choice([0.55, 0.9, 0.9, 1.0], len(people)))
    return boxes, scores


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_tracks_are_those_of_mot_text(engage, preset):
    boxes, scores = synthetic_detections()
    with Path("det.txt").open("w") as file:
        for number, (corners, confidences) in enumerate(zip(boxes, scores, strict=True), 1):
            for (x1, y1, x2, y2), score in zip(corners, confidences, strict=True):
                file.write(f"{number},-1,{x1},{y1},{x2 - x1},{y2 - y1},{score}\n")
    wanted = engage("track", "det.txt", "--format", "mot", "--fps", 10, "--preset", preset).out
    tracked = track_boxes(boxes, scores, 10, {"preset": preset})
    assert len(tracked.tracks) >= 3
    assert "".join(track_rows(tracked.tracks, 10)) == wanted


def test_ids_are_aligned_with_the_boxes():
    left, right, stray = [0, 0, 40, 90], [100, 0, 140, 90], [300, 0, 340, 90]
    boxes = [[right, left], [left, stray, right], [right, left], [], [left]]
    tracked = track_boxes([torch.tensor(frame) for frame in boxes], fps=10)
    assert [ids.tolist() for ids in tracked.ids] == [[2, 1], [1, -1, 2], [2, 1], [], [1]]
    assert tracked.times == [0, 0.1, 0.2, 0.3, 0.4]
    assert tracked.tracks[0]["observed"] == [True, True, True, False, True]
    twice = track_boxes([[left, left]], settings={"track": {"n_init": 1}})
    assert twice.ids[0].tolist() == [1, 2]
    assert track_boxes([]).ids == []


@pytest.mark.parametrize(
    ("boxes", "scores", "message"),
    [
        (np.array([[0, 0, 4, 4]]), None, r"boxes\[0\] has shape \(4,\)"),
        ([[[0, 0, 4, 4, 0.9]]], None, r"\(N, 4\)"),
        ([[], [[50, 50, 10, 20]]], None, r"boxes\[1\].*not a width and height"),
        ([[[0, 0, np.nan, 4]]], None, "finite"),
        ([[[0, 0, 4, 4], [0, 0]]], None, "no array of numbers"),
        ([[[0, 0, 4, 4]] * 501], None, "limit of 500"),
        ([[[0, 0, 4, 4]]], [], "differ in length"),
        ([[[0, 0, 4, 4]]], [[1, 1]], r"scores\[0\] has shape \(2,\)"),
        ([[[0, 0, 4, 4]]], 25, "scores must be a sequence"),
    ],
)
def test_wrong_boxes_are_told_what_is_wanted(boxes, scores, message):
    with pytest.raises(UsageError, match=message):
        track_boxes(boxes, scores)


def test_tracking_imports_no_torch():
    program = (
        "import sys; from engage_cli.steps.in_memory import track_boxes;"
        "track_boxes([[[0, 0, 4, 4]]]); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
