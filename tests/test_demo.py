"""The demo's own steps, on less footage. test_examples.py runs it whole, with the real networks."""

import json
from pathlib import Path

import pytest
import torch

import engage_cli as library
from engage_cli.backbones.detections import Detections
from engage_cli.runtime.weights import Weights
from engage_cli.steps import detect
from engage_cli.workflows import demo


class TwoHalves:
    """A detector that takes each half of the picture for a person."""

    def __init__(self, *_):
        pass

    def working_bytes(self, *_):
        return 1e6

    def __call__(self, pictures):
        _, height, width, _ = pictures.shape
        boxes = torch.tensor([[0, 0, width / 2, height], [width / 2, 0, width, height]])
        return [Detections(boxes, torch.ones(2))] * len(pictures)


@pytest.fixture
def short(quick, monkeypatch):
    monkeypatch.setattr(detect, "load_detector", TwoHalves)
    monkeypatch.setattr(demo, "_TAKES", 1)
    monkeypatch.setattr(demo, "_CLIP_SECONDS", 0.6)
    monkeypatch.setattr(demo, "_LESSON_LEVELS", ("high",))


def faces_of(folder):
    with Path(folder, "tracks.jsonl").open() as file:
        return json.loads(next(file))["settings"]["detect"]["faces"]


@pytest.mark.slow
@pytest.mark.parametrize("as_function", [False, True])
def test_the_demo_shows_its_commands_and_ends_with_a_report(
    engage, short, yunet, capsys, as_function
):
    if as_function:
        assert library.demo("out") == Path("out")
        rows = capsys.readouterr().out.splitlines()
    else:
        rows = engage("demo", "-o", "out").out.splitlines()
    commands = [row.split()[2] for row in rows if row.startswith("$ engage")]
    assert commands == ["extract", "cv", "train", "run"]
    assert faces_of("out/features") == faces_of("out/lesson") == "yunet"
    assert rows[-1] == "The lesson report is out/lesson/report.html"
    assert "Level" in Path("out/lesson/report.html").read_text()
    assert json.loads(Path("out/cv/metrics.json").read_text())["split"]["test_clips"] == [3] * 5


def test_the_demo_goes_on_without_faces_if_yunet_cannot_be_had(engage, short, monkeypatch):
    def unreachable(self):
        raise OSError("no network")

    monkeypatch.setattr(Weights, "find", lambda self: None)
    monkeypatch.setattr(Weights, "_download", unreachable)
    monkeypatch.setattr(detect, "FaceDetector", None)
    rows = engage("demo", "-o", "out").out.splitlines()
    assert any("engage models --download yunet" in row and "goes on" in row for row in rows)
    assert next(row for row in rows if row.startswith("$")).endswith("--detect-faces none")
    for folder in ("features", "lesson"):
        assert faces_of(f"out/{folder}") == "none"
    assert "Level" in Path("out/lesson/report.html").read_text()


def test_the_demo_leaves_a_folder_of_other_files_alone(engage):
    Path("notes").mkdir()
    Path("notes/a.txt").write_text("mine")
    assert "is not the demo's" in engage("demo", "-o", "notes", status=1).err
    assert [path.name for path in Path("notes").iterdir()] == ["a.txt"]
