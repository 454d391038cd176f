"""The examples, the demo and an installed wheel, run as a user would."""

import json
import os
import re
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pytest
from fakes import blocks
from test_pixels import images

from engage_cli.formats.csv_out import csv_text

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"

pytestmark = pytest.mark.slow


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A small folder in OUC-CGE's layout, and an `engage` that has the quick networks."""
    monkeypatch.chdir(tmp_path)
    rows = ["clip,label,subject"]
    for n in range(15):
        name = f"{('Low', 'mid', 'high')[n % 3]}/view {n}.mp4"
        blocks(f"set/videos/{name}", 0.6, seed=n)
        rows.append(f"{name},{name.split('/')[0]},s{n // 3}")
    Path("labels.csv").write_text("\n".join(rows))
    Path("bin").mkdir()
    Path("bin/engage").write_text(
        f"#!{sys.executable}\nimport sys\n"
        f"sys.path += {[str(ROOT / 'tests'), str(ROOT / 'benchmarks')]}\n"
        "if sys.argv[1] in ('detect', 'embed-scene', 'extract', 'run'):\n"
        "    import fakes\n    fakes.use_quick_networks(setattr)\n"
        "from engage_cli.cli.main import main\nmain()\n"
    )
    Path("bin/engage").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")


def run(*words, **variables):
    done = subprocess.run(words, capture_output=True, text=True, env={**os.environ, **variables})
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_makefile(study):
    make = ("make", "-f", EXAMPLES / "Makefile", "RAW=set/videos", "FIT=--epochs 1")
    run(*make)
    assert json.loads(Path("work/cv/metrics.json").read_text())["labels"]["clips"] == 15
    run(*make, "--question")
    Path("labels.csv").touch()
    assert [row.split()[1] for row in run(*make, "--dry-run", "--silent").splitlines()] == [
        "cv",
        "train",
    ]


def test_the_bash_script(study):
    said = run(
        EXAMPLES / "cross-validate.sh",
        "set/videos",
        "labels.csv",
        "subject",
        "out",
        "--epochs",
        "1",
    )
    assert "5 folds that keep 5 groups apart" in said and "low, mid, high" in said


def test_the_python_script(study, quick, capsys):
    runpy.run_path(EXAMPLES / "library.py")["main"](
        "set/videos", "labels.csv", "subject", "out", blocks("new.mp4", 21)
    )
    said = capsys.readouterr().out
    assert "balanced accuracy" in said and "new@000010 " in said and "stillness" in said


def test_the_commands_for_the_public_datasets(study):
    tables = {}
    for n in range(18):
        part, level, subject = n // 6, n % 2, 110001 + n // 2
        short, folder = (("train", "Train"), ("val", "Validation"), ("test", "Test"))[part]
        ouc, chunk = (
            f"videos/{('low', 'high')[level]}/view{n}.mp4",
            f"subject_{subject}_x_vid_0_{n}.mp4",
        )
        blocks(f"OUC-CGE/{ouc.replace('low', 'Low')}", 0.4, seed=n)
        blocks(f"DAiSEE/DataSet/{folder}/{subject}/{subject}{n}/{subject}{n}.avi", 0.4, seed=n)
        blocks(f"EngageNet/{folder}/{chunk}", 0.4, seed=n)
        tables.setdefault(f"OUC-CGE/{short}.csv", []).append([f"{ouc} {2 * level}"])
        rows = tables.setdefault(
            f"DAiSEE/Labels/{folder}Labels.csv", [["ClipID", "Boredom", "Engagement"]]
        )
        rows.append([f"{subject}{n}.avi", 0, level])
        name = f"EngageNet/{folder.lower()}_engagement_labels.{'csv' if part == 2 else 'xlsx'}"
        tables.setdefault(name, [[None, "chunk", "label"]]).append(
            [n, chunk, ("Not-Engaged", "Engaged")[level]]
        )
    Path("DAiSEE/Labels").mkdir()
    for name, rows in tables.items():
        if name.endswith("csv"):
            Path(name).write_text(csv_text(rows))
        else:
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            book.save(name)
    page = (ROOT / "docs/labels.md").read_text().partition("## Public datasets")[2]
    run("bash", "-euo", "pipefail", "-c", "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)))
    splits = [
        json.loads(Path(name, "metrics.json").read_text())["split"]
        for name in ("ouc-cv", "ouc-official", "daisee-cv", "engagenet-cv")
    ]
    assert [(sum(split["test_clips"]), split["groups"]) for split in splits] == [
        (18, 18),
        (6, 18),
        (6, 9),
        (6, 9),
    ]


def test_the_streaming_example_in_the_docs(study, quick, capsys):
    blocks("lesson.mp4", 16)
    section = (ROOT / "docs/python.md").read_text().partition("## Streaming")[2]
    (code,) = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == [f"lesson@{t:06d} 2" for t in (0, 5, 10)]


def test_the_reproduction_script(study, seeded):
    blocks("set/videos/anonymity/a.mp4", 0.6, seed=99)
    small = {"PRESET": "default", "SCENE": "--frames 2 --size 32"}
    said = run(
        EXAMPLES / "reproduce-dualengage.sh", "set", "out", "--epochs", "1", "--folds", "2", **small
    )
    rows = said.partition("Table 5")[2].splitlines()[2:]
    assert len(rows) == 9 and all(row.count(".") >= 12 for row in rows)
    assert rows[-1].startswith("0.9621 0.9515 0.9561 0.9530") and "inflated from ImageNet" in said


BARE = """
import os, sys
sys.modules.update(ray=None, ai_edge_litert=None)
sys.addaudithook(lambda name, _: name in ("socket.connect", "socket.getaddrinfo") and os._exit(99))
"""
"""Takes the extras away, and ends a program that would use the network."""


def test_the_demo_from_a_wheel_outside_the_checkout(tmp_path, yunet):
    run("engage", "models", "--download")
    pip = (sys.executable, "-m", "pip", "--quiet")
    run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("engage_cli-*.whl")
    assert any(
        name.endswith("share/man/man1/engage-cv.1") for name in zipfile.ZipFile(wheel).namelist()
    )
    run(*pip, "install", "--no-deps", "--target", tmp_path / "site", wheel)
    (tmp_path / "site/sitecustomize.py").write_text(BARE)
    said = run(
        tmp_path / "site/bin/engage",
        "demo",
        "-o",
        tmp_path / "demo",
        PYTHONPATH=str(tmp_path / "site"),
    )
    assert "synthetic" in said and said.rstrip().endswith("lesson/report.html")
    assert "Level" in (tmp_path / "demo/lesson/report.html").read_text()
    tracks = [
        json.loads(line)["tracks"] for line in (tmp_path / "demo/features/tracks.jsonl").open()
    ]
    assert sum(len(of_clip) in (3, 4) for of_clip in tracks) >= 0.9 * len(tracks)
    assert json.loads((tmp_path / "demo/cv/metrics.json").read_text())["accuracy"]["pooled"] > 0.7


@pytest.fixture
def script(engage):
    """Run an example's commands in this process, since each new one would import torch again."""

    def play(name, *arguments):
        Path("bin").mkdir(exist_ok=True)
        Path("bin/engage").write_text(
            '#!/bin/sh\n[ -p /dev/stdin ] && cat >/dev/null\necho "$@" >>said\n'
        )
        Path("bin/engage").chmod(0o755)
        command = [EXAMPLES / name, *map(str, arguments)]
        path = {**os.environ, "PATH": f"bin{os.pathsep}{os.environ['PATH']}"}
        subprocess.run(command, stdin=subprocess.DEVNULL, env=path, check=True)
        for words in map(str.split, Path("said").read_text().splitlines()):
            piped = ["piped"] * (words[:2] == ["histogram", "--features"])
            Path("piped").write_text(engage(*words, *piped).out)

    return play


def test_the_scripts_of_the_methods_on_tracks(script, mediapipe, quick, monkeypatch, tiny):
    from engage_cli.models.engagenet import Fusion

    monkeypatch.setitem(Fusion.defaults, "model", str(tiny / "vit"))
    rows = ["clip,label,subject"]
    for n in range(6):
        blocks(f"videos/{n}.mp4", 0.8, seed=n, people=lambda t: [40 + 10 * t])
        rows.append(f"{n},{('writing', 'phone')[n % 2]},{n // 2}")
    Path("labels.csv").write_text("\n".join(rows))
    given = "videos", "labels.csv", "out"
    script("histogram-of-actions.sh", *given, "writing=engaged,phone=disengaged", "--epochs", 1)
    lines = [json.loads(row) for row in Path("out/predictions.jsonl").read_text().splitlines()]
    assert len(lines) == 6 and "at_target" in lines[0]["students"][0]["histogram"]
    Path("said").unlink()
    script("engagenet.sh", *given, "--epochs", 1)
    assert len(json.loads(Path("out/cv/metrics.json").read_text())["compared"]) == 4


def test_the_scripts_of_the_methods_on_pixels(script, tiny):
    images()
    rows = (
        f"{p.parent.name}/{p.name},{p.parent.name},{p.name[:2]}" for p in Path("set").glob("*/*")
    )
    Path("labels.csv").write_text("\n".join(["image,label,subject", *rows]))
    flags = "--model", tiny / "vit", "--size", 32, "--epochs", 1
    script("learning-in-focus.sh", "set", "labels.csv", "out", *flags, "--folds", 2)
    leaks = [
        json.loads(Path("out", s, "metrics.json").read_text())["split"]["leak"]
        for s in ("grouped", "random")
    ]
    assert leaks[0] == 0 and leaks[1] > 0.9
    Path("said").unlink()
    script("adapt.sh", "set", "labels.csv", "set/red", "out", "--arch", "vit", *flags)
    assert len(list(Path("out").glob("*.engage"))) == 4
