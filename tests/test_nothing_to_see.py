"""An empty room or a frozen picture has no label, in prediction and in training. Synthetic."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fakes import blocks, feature_entries, header, make_line, texture
from footage import write_video
from test_cv import results

from engage_cli.formats import fingerprint
from engage_cli.formats.model_file import read_description
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.learning.fit import Method
from engage_cli.steps.histogram import histogram
from engage_cli.workflows.adapt import adapt
from engage_cli.workflows.lesson import run_lessons

UNSEEN = ["high/empty", "high/frozen", "low/absent"]


def write_set(folder="features"):
    """Twenty sound clips, three that show nothing, and one with a student who is never there."""
    random, settings = np.random.default_rng(0), {"preset": "default", "window": 10}
    clips = [f"{('low', 'high')[n % 2]}/{n}" for n in range(20)] + [*UNSEEN, "low/half"]
    with (
        StoreWriter(Path(folder, "tubes.zarr"), "tubes", {**settings, "tubes": {}}) as tubes,
        StoreWriter(
            Path(folder, "scene.zarr"), "scene", {**settings, "scene": {"model": "a/b"}}
        ) as scene,
    ):
        for clip in clips:
            motion = random.normal(size=(0 if "empty" in clip else 2, 4, 2))
            entries = feature_entries(clip, motion, random.normal(3 * ("high" in clip), size=4))
            entries["tubes"].data[: {"low/absent": 2, "low/half": 1}.get(clip, 0)] = 0
            if "frozen" in clip:
                attrs = {**entries["tubes"].attrs, "fingerprint": frozen_fingerprint()}
                entries["tubes"] = replace(entries["tubes"], attrs=attrs)
            tubes.write(entries["tubes"])
            scene.write(entries["scene"])
    return folder


def frozen_fingerprint():
    thumbnails = np.zeros((3, *fingerprint.SIZE[::-1]), np.uint8)
    return {"thumbnails": fingerprint.pack(thumbnails), "frozen": True}


@pytest.mark.parametrize(
    "flags",
    ["--epochs 1", "--epochs 1 --streams scene", "--epochs 1 --regress", "--arch forest"],
)
def test_training_and_prediction_pass_over_the_same_clips(engage, flags):
    said = engage("train", write_set(), *flags.split(), "-o", "m").err
    assert "nobody in view, left out (2): high/empty, low/absent" in said
    assert "frozen picture, left out (1): high/frozen" in said
    assert read_description(Path("m"))["training"]["clips"] == 21
    engage("predict", "m", "features", "-o", "p.jsonl")
    lines = list(map(json.loads, Path("p.jsonl").read_text().splitlines()))
    blank = [line for line in lines if line["label"] is None]
    assert [line["clip"] for line in blank] == UNSEEN
    for line in blank:
        assert line["probabilities"] == {} and "value" not in line and line["novelty"] is None
    assert json.loads(engage("score", "p.jsonl").out)["clips"] == 21


def test_cv_leaves_them_out_except_by_the_papers_preset(engage):
    given = "cv", write_set(), "--arch", "logistic", "--folds", 2
    engage(*given, "-o", "cv")
    metrics, lines = results()
    assert len(lines) == 21 and sum(map(len, metrics["labels"]["notes"].values())) == 3
    engage(*given, "--preset", "paper", "-o", "paper")
    assert len(results("paper")[1]) == 24


def test_a_student_who_is_never_there_has_no_label(engage):
    clips = [f"{('low', 'high')[n % 2]}/{n}" for n in range(20)] + ["low/half"]
    rows = [f"{clip},{track},{clip.partition('/')[0]}" for clip in clips for track in (1, 2)]
    Path("tracks.csv").write_text("\n".join(["clip,track,label", *rows]))
    trained = engage("train", write_set(), "--labels", "tracks.csv", "--arch", "tree", "-o", "m")
    assert "never in view, left out (1): low/half#1" in trained.err
    lines = {line["clip"]: line for line in engage("predict", "m", "features").lines}
    absent, present = lines["low/half"]["students"]
    assert (absent["label"], absent["probabilities"], present["weight"]) == (None, {}, 1)
    assert lines["low/half"]["probabilities"] == present["probabilities"]
    assert [student["label"] for student in lines["high/frozen"]["students"]] == [None, None]


def test_adaptation_leaves_them_out_of_both_sides(engage):
    found = adapt([write_set()], [write_set("target")], "m.engage", method=Method("logistic"))
    assert (found["source"], found["target"]) == (21, 21)
    assert found["shares"]["after"] == pytest.approx([11 / 21, 10 / 21], abs=0.05)


def test_a_histogram_counts_only_what_was_seen():
    shares = {"probabilities": {"write": 1.0}, "label": "write"}
    writing = {"id": 1, **shares, "segments": [{"label": "write", "seconds": 10}]}
    nothing = {"label": None, "probabilities": {}}
    windows = [
        {**shares, "students": [writing, {"id": 2, **nothing}]},
        {**nothing, "students": [{"id": 1, **nothing}]},
    ]
    settings = {"preset": "default", "window": 10}
    lines = [
        make_line("predictions", header(f"a@{n}", 10.0 * n, 10.0), settings, **fields)
        for n, fields in enumerate(windows)
    ]
    (line,) = histogram(lines)
    assert [(student["id"], student["seconds"]) for student in line["students"]] == [(1, 10)]


@pytest.mark.parametrize("streams", ["both", "scene"])
def test_an_empty_room_and_an_excluded_class_have_no_level(engage, quick, streams):
    for n in range(6):
        blocks(
            Path(f"clips/{('low', 'high')[n % 2]}/{n}.mp4"),
            seed=n,
            people=lambda t: [10 + 10 * t, 60],
        )
    engage("extract", "clips", "-o", "features")
    engage("train", "features", "--streams", streams, "--epochs", 1, "-o", "m")
    write_video(Path("empty.mp4"), (np.roll(texture(), n, 1) for n in range(20)), 10)
    (empty,) = run_lessons(["empty.mp4"], "empty", "m")
    (excluded,) = run_lessons(["clips/low/0.mp4"], "excluded", "m", ["0,0,1,1"])
    blocks(Path("frozen.mp4"), people=lambda _: [10, 60])
    (frozen,) = run_lessons(["frozen.mp4"], "frozen", "m")
    assert [line["camera"] == "frozen" for line in (empty, excluded, frozen)] == [
        False,
        False,
        True,
    ]
    assert engage("predict", "m", "frozen.mp4").lines[0]["label"] is None
    for line in (empty, excluded, frozen):
        assert [line[key] for key in ("label", "level", "uncertainty")] == [None] * 3
    engage("render", "empty", "-o", "empty-render.mp4")
    (predicted,) = engage("predict", "m", "empty.mp4" if streams == "both" else "empty").lines
    assert predicted["label"] is None
