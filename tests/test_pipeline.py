"""The commands together, from video to predictions."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from fakes import SMALL, assert_same, blocks, contents


def read(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def by_steps(engage, videos, *flags):
    engage("flow", videos, "-o", "flow.zarr", *flags)
    engage("detect", videos, "-o", "detections.jsonl", *flags)
    engage("track", "detections.jsonl", "-o", "tracks.jsonl")
    engage("tubes", "tracks.jsonl", "--flow", "flow.zarr", "-o", "tubes.zarr")


def assert_same_predictions(found, wanted):
    assert [line["clip"] for line in found] == [line["clip"] for line in wanted] != []
    for a, b in zip(found, wanted, strict=True):
        assert a["probabilities"] == pytest.approx(b["probabilities"], abs=2e-3)
        assert [s["id"] for s in a["students"]] == [s["id"] for s in b["students"]]
        assert sum(a["probabilities"].values()) == pytest.approx(1, abs=1e-5)
        assert sum(a["gate"].values()) == pytest.approx(1, abs=1e-5)


@pytest.mark.slow
def test_pipe_extract_and_predict_agree_on_real_video(engage, data, yunet):
    for name in ("many/classroom", "many/walking", "few/two-heads", "few/aisle"):
        Path("raw", name).parent.mkdir(exist_ok=True, parents=True)
        shutil.copy(data / "people" / f"{Path(name).name}.mp4", f"raw/{name}.mp4")
    engage("flow", "raw", "-o", "flow.zarr"), engage("embed-scene", "raw", "-o", "scene.zarr")
    pipe = "engage detect raw | engage track | tee tracks.jsonl"
    pipe += " | engage tubes --flow flow.zarr -o tubes.zarr"
    subprocess.run(["bash", "-o", "pipefail", "-c", pipe], check=True)
    engage("extract", "raw", "-o", "features")
    for store in ("tubes.zarr", "scene.zarr"):
        assert_same(contents(f"features/{store}"), contents(store))
    (room,) = [line for line in read("tracks.jsonl") if line["clip"] == "many/classroom"]
    assert [(one["t"][0], one["t"][-1]) for one in room["tracks"]] == [(0, 2.9333)] * 4
    engage("train", "tubes.zarr", "scene.zarr", "-o", "model.engage", "--epochs", 3)
    stored = engage("predict", "model.engage", "features").lines
    assert_same_predictions(engage("predict", "model.engage", "raw").lines, stored)


@pytest.mark.slow
def test_the_paper_preset_runs_from_video_to_predictions(engage, seeded):
    for seed, name in enumerate(("low/a", "high/b")):
        blocks(f"raw/{name}.mp4", 0.2, seed=seed)
    engage("normalize", "raw", "-o", "clips", "--preset", "paper")
    engage("extract", "clips", "-o", "features", "--scene-frames", 4, "--start-score", 0.8)
    tokens = contents("features/tubes.zarr")["low/a"]
    assert tokens.shape[1:] == (299, 3) and len(tokens) > 0
    assert contents("features/scene.zarr")["low/a"].shape == (1, 1, 512)
    engage("train", "features", "-o", "model.engage", "--epochs", 1, "--width", 16, "--layers", 1)
    stored = engage("predict", "model.engage", "features").lines
    assert_same_predictions(
        engage("predict", "model.engage", "clips/low").lines, [{**stored[1], "clip": "a"}]
    )


@pytest.mark.parametrize("flags", [pytest.param((), marks=pytest.mark.slow), ("--window", 7)])
def test_long_recordings_agree_and_carry_their_ids(engage, quick, flags):
    blocks("raw/lesson.mp4", 47, people=lambda t: [10] * (t < 4) + [60 + 3 * np.sin(t)] * (t > 2))
    by_steps(engage, "raw", *flags)
    engage("extract", "raw", "-o", "features", *flags)
    assert read("features/tracks.jsonl") == read("tracks.jsonl")
    assert_same(contents("features/tubes.zarr"), contents("tubes.zarr"))
    lines = read("tracks.jsonl")
    assert sum(line["seconds"] for line in lines) == 47
    assert [(one["id"], one["boxes"][0][0] > 50) for one in lines[0]["tracks"]] == [
        (1, False),
        (2, True),
    ]
    assert {one["id"] for line in lines[1:] for one in line["tracks"]} == {2}


def test_a_deleted_window_comes_back_with_its_ids(engage, quick):
    blocks("lesson.mp4", 30, people=lambda t: [10] * (t < 4) + [60] * (t > 2))
    engage("extract", "lesson.mp4", "-o", "features", *SMALL)
    before = read("features/tracks.jsonl")
    shutil.rmtree("features/tubes.zarr/lesson@000020")
    engage("extract", "lesson.mp4", "-o", "features", *SMALL)
    assert read("features/tracks.jsonl") == before
    assert sorted(path.name for path in Path("features").iterdir()) == [
        "scene.zarr",
        "tracks.jsonl",
        "tubes.zarr",
    ]


def test_a_changed_recording_leaves_nothing_of_the_old_one(engage, quick):
    blocks("raw/lesson.mp4", 30), blocks("raw/other.mp4")
    engage("extract", "raw", "-o", "features", *SMALL)
    blocks("raw/lesson.mp4", 5, seed=1)
    assert "1 clip, " in engage("extract", "raw", "-o", "features", *SMALL, "--overwrite").err
    assert [line["clip"] for line in read("features/tracks.jsonl")] == ["lesson", "other"]
    assert sorted(contents("features/scene.zarr")) == ["lesson", "other"]


def test_shards_make_up_the_whole(engage, quick):
    for n in range(4):
        blocks(f"raw/{n}.mp4", 0.5, seed=n)
    whole = engage("detect", "raw").out.splitlines()
    parts = [engage("detect", "raw", "--shard", f"{n}/7").out.splitlines() for n in range(7)]
    assert sorted(line for part in parts for line in part) == whole and [] in parts
    for n in range(3):
        engage("extract", "raw", "-o", "features", "--shard", f"{n}/3")
    assert [line["clip"] for line in read("features/tracks.jsonl")] == list("0123")


def test_mismatched_inputs_each_get_one_sentence(engage, quick):
    for seed, name in enumerate(("a/1", "a/2", "b/1", "b/2")):
        blocks(f"raw/{name}.mp4", 1, seed=seed), blocks(f"other/{name}.mp4", 1, seed=9 + seed)
    by_steps(engage, "raw")
    (
        engage("embed-scene", "raw", "-o", "scene.zarr"),
        engage("embed-scene", "other", "-o", "other.zarr"),
    )
    engage("embed-scene", "raw", "-o", "small.zarr", "--size", 112)
    engage("flow", "raw", "-o", "short.zarr", "--window", 5)
    engage("train", "tubes.zarr", "scene.zarr", "-o", "m.engage", "--epochs", 1)
    for words, status, text in [
        ("predict raw m.engage", 2, "The model comes first"),
        ("predict tubes.zarr scene.zarr", 1, "is not a model"),
        ("predict m.engage tubes.zarr", 2, "reads a scene store"),
        ("predict m.engage tubes.zarr small.zarr", 1, "scene size is 112, not 336"),
        ("predict m.engage tubes.zarr other.zarr", 1, "other footage"),
        ("train flow.zarr -o x", 1, "holds flow, but features"),
        ("train raw -o x", 2, "engage extract"),
        ("train tubes.zarr -o tracks.jsonl", 1, "is not a model"),
        ("flow scene.zarr -o x", 1, "holds scene, but frames"),
        ("flow raw -o scene.zarr --overwrite", 1, "not a flow store"),
        ("flow raw -o flow.zarr --size 128", 1, "flow size is 256, not 128"),
        ("tubes detections.jsonl --flow flow.zarr -o x", 1, "from `engage track`"),
        ("tubes tracks.jsonl --flow scene.zarr -o x", 1, "holds scene, but flow"),
        ("tubes tracks.jsonl --flow short.zarr -o x", 1, "window is 10, not 5"),
        ("tubes tracks.jsonl --flow flow.zarr -o flow.zarr", 2, "also an input"),
        ("detect raw -o tracks.jsonl", 1, "is not engage's detections"),
        ("detect raw --device cuda:99", 1, "no device"),
        ("detect raw --shard 2/2", 2, "I from 0 to N-1"),
        ("detect raw --rate 0", 2, "rate must be from"),
    ]:
        error = engage(*words.split(), status=status).err
        assert text in error and error.count("\n") == 1, words
    engage("flow", "other", "-o", "otherflow.zarr")
    result = engage("tubes", "tracks.jsonl", "--flow", "otherflow.zarr", "-o", "t.zarr", status=3)
    assert result.err.count("other footage") == 4
    shown = engage("show", "tubes.zarr", "tracks.jsonl", "m.engage", "--clips").out
    assert shown.count("b/2: 1 s, 96x64, 2 students") == 2 and "classes     a, b" in shown


@pytest.mark.parametrize("normalised", [False, True])
def test_a_video_moved_to_another_class_leaves_its_old_one(engage, quick, normalised):
    def extract():
        if normalised:
            engage("normalize", "raw", "-o", "clips")
        return engage("extract", "clips" if normalised else "raw", "-o", "features")

    blocks("raw/low/a.mp4", 0.5), blocks("raw/high/b.mp4", 0.5, seed=1)
    extract()
    Path("raw/low/a.mp4").rename("raw/high/a.mp4")
    extract()
    assert list(contents("features/scene.zarr")) == ["high/a", "high/b"]
    assert [line["clip"] for line in read("features/tracks.jsonl")] == ["high/a", "high/b"]


def test_what_a_job_leaves_out_is_named(engage, quick):
    blocks("raw/a.mp4", 0.5), blocks("raw/b.mp4", 0.5, seed=1)
    by_steps(engage, "raw")
    Path("first.jsonl").write_text(Path("tracks.jsonl").read_text().splitlines()[0])
    assert (
        "without tracks (1): b"
        in engage("tubes", "first.jsonl", "--flow", "flow.zarr", "-o", "t", "--partial").err
    )
    Path("raw/b.mp4").unlink()
    assert "whose video is gone: b" in engage("flow", "raw", "-o", "flow.zarr").err


def test_overwrite_deletes_nothing_if_the_network_cannot_load(engage, quick):
    engage("extract", blocks("v.mp4", 0.5), "-o", "features")
    Path("raft.pth").write_text("not weights")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ENGAGE_MODELS", ".")
        engage(
            "extract", "v.mp4", "-o", "features", "--flow-method", "raft", "--overwrite", status=1
        )
    assert list(contents("features/tubes.zarr")) == ["v"]


def test_twins_whose_originals_are_gone_both_stay(engage, quick):
    shutil.copy(blocks("raw/a.mp4", 0.5), "raw/b.mp4")
    engage("normalize", "raw", "-o", "clips")
    shutil.rmtree("raw")
    for _ in range(2):
        by_steps(engage, "clips")
        assert list(contents("flow.zarr")) == list(contents("tubes.zarr")) == ["a", "b"]
