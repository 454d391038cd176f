"""The demo's own steps, on less footage. test_examples.py runs it whole, with the real networks."""

import json
from pathlib import Path

import pytest
import torch

import engage_cli as library
from engage_cli.backbones.detections import Detections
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


@pytest.mark.parametrize("as_function", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_demo_shows_its_commands_and_ends_with_a_report(
    engage, quick, monkeypatch, capsys, as_function
):
    monkeypatch.setattr(detect, "load_detector", TwoHalves)
    monkeypatch.setattr(demo, "_TAKES", 1)
    monkeypatch.setattr(demo, "_CLIP_SECONDS", 0.6)
    monkeypatch.setattr(demo, "_LESSON_LEVELS", ("high",))
    if as_function:
        assert library.demo("out") == Path("out")
        rows = capsys.readouterr().out.splitlines()
    else:
        rows = engage("demo", "-o", "out").out.splitlines()
    commands = [row.split()[2] for row in rows if row.startswith("$ engage")]
    assert commands == ["extract", "cv", "train", "run"]
    assert rows[-1] == "The lesson report is out/lesson/report.html"
    assert "Level" in Path("out/lesson/report.html").read_text()
    assert json.loads(Path("out/cv/metrics.json").read_text())["split"]["test_clips"] == [3] * 5


def test_the_demo_leaves_a_folder_of_other_files_alone(engage):
    Path("notes").mkdir()
    Path("notes/a.txt").write_text("mine")
    assert "is not the demo's" in engage("demo", "-o", "notes", status=1).err
    assert [path.name for path in Path("notes").iterdir()] == ["a.txt"]
