"""Imports, and EngageNet's models on synthetic OpenFace files."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import zarr
from fakes import assert_same, contents, header, make_line, write_features

from engage_cli.cli.main import run
from engage_cli.formats.lines import dumps
from engage_cli.formats.openface import NEEDED
from engage_cli.formats.store import Store
from engage_cli.models.face_segments import segment_features

LEVELS = ("not engaged", "barely engaged", "engaged", "highly engaged")


def openface(path, level=0, seed=0, frames=40, rate=10):
    """Only the head's yaw tells the level."""
    table = np.random.default_rng(seed).normal(0, 0.1, (frames, len(NEEDED)))
    table[:, :3] = np.c_[np.arange(frames) / rate, np.full((frames, 2), (0.98, 1))]
    table[:, NEEDED.index("pose_Ry")] += 0.3 * level
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, table, "%.4f", ", ", header=", ".join(NEEDED), comments="")
    return table


def dataset(name, names=LEVELS, clips=48, seed=0):
    rows = ["clip,label,subject"]
    for n in range(clips):
        openface(f"{name}-csv/{n}.csv", n % 4, seed + n)
        rows.append(f"{n}.mp4,{names[n % 4]},{n // 8}")
    Path(f"{name}.csv").write_text("\n".join(rows))
    assert run(["import", f"{name}-csv", "-o", f"{name}/face.zarr"]) == 0
    return name, "--labels", f"{name}.csv", "--group", "subject"


def write_training_set():
    dataset("a")


@pytest.fixture
def training_set(engage, shared_files):
    shared_files(write_training_set)
    return "a", "--labels", "a.csv", "--group", "subject"


def test_both_versions_of_openface(engage, data):
    engage("import", data / "openface", "-o", "face.zarr")
    one, two = (zarr.open("face.zarr")[f"openface{n}"] for n in (1, 2))
    assert one.attrs["channels"] == two.attrs["channels"] and one[0, :, -2].all()
    assert np.flatnonzero(two[0, :, -2] == 0).tolist() == list(range(20, 26))
    assert not two[0, 20:26, :-1].any()
    entry = Store(Path("face.zarr")).read("openface2")
    features = segment_features(entry, ["gaze", "head", "au"], 10)
    assert features.shape == (10, 98) and np.isfinite(features).all()
    np.testing.assert_allclose(features[3, :49], entry.data[0, 18:20, :49].mean(0), 1e-4, 1e-4)
    assert [segment_features(entry, [c], 1).shape[1] for c in ("gaze", "head", "au")] == [
        16,
        12,
        70,
    ]


def test_frames_of_low_confidence_give_way(engage):
    table = openface("a.csv")
    table[:10, 1], table[:10, 9] = 0.5, 99
    np.savetxt("a.csv", table, "%.4f", ",", header=",".join(NEEDED), comments="")
    engage("import", "a.csv", "-o", "s")
    (found,) = segment_features(Store(Path("s")).read("a"), ["head"], 1)
    np.testing.assert_allclose(
        found, np.r_[table[10:, 9:15].mean(0), table[10:, 9:15].std(0)], atol=1e-3
    )


def test_a_file_that_a_spreadsheet_saved_and_a_long_one(engage):
    openface("one/a.csv", frames=320)
    rows = [row.split(", ")[::-1] for row in Path("one/a.csv").read_text().upper().splitlines()]
    text = "\r\n".join(";".join(row).replace(".", ",") for row in rows)
    Path("a.csv").write_text(f"My study\r\n\r\n{text}\r\n;;;\r\n", "utf-8-sig")
    engage("import", "one", "-o", "clean")
    engage("import", "a.csv", "-o", "saved")
    assert list(contents("clean")) == ["a@000000", "a@000010", "a@000020"]
    assert_same(contents("saved"), contents("clean"))


def test_bad_files_are_named_and_the_rest_is_kept(engage):
    openface("in/good.csv")
    text = Path("in/good.csv").read_text()
    Path("in/cut.csv").write_text(text[:-100])
    Path("in/lacking.csv").write_text(text.replace("pose_Rx", "other"))
    Path("in/labels.csv").write_text("clip,label\na,b\n")
    said = engage("import", "in", "-o", "s", status=3).err
    assert all(x in said for x in ("cut.csv: is cut", "lacks pose_Rx", "labels.csv: has no column"))
    assert list(contents("s")) == ["good"]


@pytest.mark.parametrize("arch", ["lstm", "cnn-lstm", "tcn", "transformer", "forest"])
def test_each_learns_and_is_tested_on_another_dataset(engage, training_set, arch):
    small = ("--width", 8, "--layers", 1, "--lr", 0.003) if arch == "transformer" else ()
    flags = ("--epochs", 30, *small) if arch != "forest" else ()
    engage("train", *training_set, "--arch", arch, "--cues", "head", *flags, "-o", "m")
    other = dataset("b", clips=16, seed=100)
    engage("predict", "m", "b", "-o", "p.jsonl")
    scores = json.loads(engage("score", "p.jsonl", *other[1:]).out)
    assert scores["classes"] == list(LEVELS) and scores["accuracy"]["pooled"] > 0.7
    assert scores["baselines"]["majority"]["accuracy"]["pooled"] == 0.25


@pytest.mark.slow
def test_regression_carries_over_to_another_scale(engage, training_set):
    flags = "--arch", "tcn", "--regress", "--cues", "head", "--epochs", 40
    engage("train", *training_set, *flags, "-o", "m")
    other = dataset("b", ("0", "0.33", "0.66", "1"), 16, 100)
    engage("predict", "m", "b", "-o", "p.jsonl")
    scores = json.loads(engage("score", "p.jsonl", *other[1:]).out)
    values = {
        int(x["clip"]): x["value"]
        for x in map(json.loads, Path("p.jsonl").read_text().splitlines())
    }
    errors = [(value - (0, 0.33, 0.66, 1)[n % 4]) ** 2 for n, value in values.items()]
    assert scores["mse"]["pooled"] == pytest.approx(np.mean(errors), abs=1e-5)
    assert scores["mse"]["pooled"] < scores["mse_of_mean"] / 3 and "accuracy" not in scores
    assert "`engage import`" in engage("predict", "m", "a.csv", status=2).err


@pytest.mark.slow
def test_the_ablation_finds_the_cue_and_fusion_the_embedding(engage, training_set):
    given = training_set
    engage("cv", *given, "--arch", "tcn", "--ablate", "--folds", 2, "--epochs", 25, "-o", "cv")
    rows = json.loads(Path("cv/metrics.json").read_text())["ablation"]
    assert rows["head"]["accuracy"]["pooled"] > 0.25 + rows["gaze"]["accuracy"]["pooled"]
    assert "embedding store" in engage("train", *given, "--arch", "fusion", "-o", "m", status=2).err
    Path("marlin").mkdir()
    for n in range(48):
        torch.save(torch.eye(16)[[n % 4] * (1 + n % 5)], f"marlin/{n}.mp4.pt")
    engage("import", "marlin", "-o", "a/embedding.zarr")
    flags = "--width", 8, "--layers", 1, "--lr", 0.003, "--epochs", 15, "--cues", "gaze"
    engage("train", *given, "--arch", "fusion", *flags, "-o", "m")
    assert all(x["label"] == LEVELS[int(x["clip"]) % 4] for x in engage("predict", "m", "a").lines)


def test_the_error_of_levels_goes_by_the_labels_order(engage):
    shares = {"high": 1.0, "low": 0.0, "medium": 0.0}
    said = {"label": "high", "probabilities": shares, "students": []}
    lines = (make_line("predictions", header(f"{name}/{name}"), {}, **said) for name in shares)
    Path("p.jsonl").write_text("".join(map(dumps, lines)))
    scores = json.loads(engage("score", "p.jsonl").out)
    assert scores["mse"]["pooled"] == pytest.approx((0 + 1 + 0.25) / 3, abs=1e-5)


def test_an_imported_face_goes_beside_the_tubes_of_several_students(engage):
    clips = {f"{'ab'[n % 2]}/{n}": (np.zeros((3, 20, 2)), [1.0]) for n in range(20)}
    for n, clip in enumerate(clips):
        openface(f"csv/{clip}.csv", 3 * (n % 2), n)
    engage("import", "csv", "-o", write_features(Path("f"), clips) / "face.zarr")
    engage("train", "f", "--epochs", 1, "-o", "m")
    lines = engage("predict", "m", "f").lines
    assert all(x["label"] == x["clip"][0] and len(x["students"]) == 3 for x in lines)
