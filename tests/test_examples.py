"""The examples, the demo and an installed wheel, run as a user would."""

import json
import os
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from fakes import blocks

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"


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
        "if sys.argv[1] in ('detect', 'embed-scene', 'extract'):\n"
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
    assert "new@000010 " in said and "'student': 2" in said


def test_the_reproduction_script(study, seeded):
    blocks("set/videos/anonymity/a.mp4", 0.6, seed=99)
    small = {"PRESET": "default", "SCENE": "--frames 2 --size 32"}
    said = run(
        EXAMPLES / "reproduce-dualengage.sh", "set", "out", "--epochs", "1", "--folds", "2", **small
    )
    rows = said.partition("Table 5")[2].splitlines()[2:]
    assert len(rows) == 9 and all(row.count(".") >= 12 for row in rows)
    assert rows[-1].startswith("0.9621 0.9515 0.9561 0.9530") and "inflated from ImageNet" in said


def test_the_demo_from_a_wheel_outside_the_checkout(tmp_path):
    pip = (sys.executable, "-m", "pip", "--quiet")
    run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("engage_cli-*.whl")
    assert any(
        name.endswith("share/man/man1/engage-cv.1") for name in zipfile.ZipFile(wheel).namelist()
    )
    run(*pip, "install", "--no-deps", "--target", tmp_path / "site", wheel)
    said = run(
        tmp_path / "site/bin/engage",
        "demo",
        "-o",
        tmp_path / "demo",
        PYTHONPATH=str(tmp_path / "site"),
    )
    assert "synthetic" in said and said.rstrip().endswith("lesson.mp4 > predictions.jsonl")
    tracks = [
        json.loads(line)["tracks"] for line in (tmp_path / "demo/features/tracks.jsonl").open()
    ]
    assert sum(len(own) in (3, 4) for own in tracks) >= 0.9 * len(tracks)
    assert json.loads((tmp_path / "demo/cv/metrics.json").read_text())["accuracy"]["pooled"] > 0.7
