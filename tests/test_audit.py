"""The leak audit."""

import json
import shutil
from pathlib import Path

import leaks
import pytest
from fakes import blocks, texture
from footage import write_video

from engage_cli.workflows.audit import audit


def groups_in(path):
    return dict(line.split(",")[:2] for line in Path(path).read_text().splitlines()[1:])


@pytest.mark.slow
@pytest.mark.parametrize("consecutive", [False, True])
def test_cuts_of_real_recordings_are_put_together(data, tmp_path, consecutive):
    videos = [
        data / f"people/{name}.mp4" for name in ("aisle", "classroom", "two-heads", "walking")
    ]
    videos += sorted(data.glob("behaviours/neutralface/*"))
    origins = leaks.cut(videos, tmp_path, consecutive, seed=1)
    same, unrelated = leaks.pair_shares(origins, audit([tmp_path]).groups)
    assert same >= 0.95 and unrelated < 0.02


def test_copies_are_joined_and_blank_frames_join_nothing(engage):
    for seed in range(2):
        write_video(f"raw/{seed}.mp4", [texture(seed=seed) * (n > 2) for n in range(20)], 10)
    shutil.copy("raw/0.mp4", "raw/copy.mp4")
    assert "1 by identical files" in engage("audit", "raw", "-o", "groups.csv").out
    assert groups_in("groups.csv") == {"0": "0", "1": "1", "copy": "0"}
    Path("mine.csv").write_text("clip,group\n")
    engage("audit", "raw", "-o", "mine.csv", status=1)


def test_a_split_that_leaks_and_a_rate_that_tells(engage):
    for n in range(24):
        label = ("low", "high")[n % 2]
        blocks(
            f"raw/{'train' if n < 16 else 'test'}/{label}/{n}.mp4", 1, (10, 15)[n % 2], seed=n % 22
        )
    engage("audit", "raw", "-o", "groups.csv", "--json", "audit.json")
    found = json.loads(Path("audit.json").read_text())
    assert (found["groups"], found["leaks"]["the official split"]) == (22, 2 / 8)
    assert [name for name, shortcut in found["shortcuts"].items() if shortcut["predicts"]] == [
        "frame rate"
    ]


@pytest.mark.slow
def test_default_folds_see_through_renamed_cuts(engage, quick):
    for n in range(18):
        room = texture((40, 24), seed=n).repeat(8, 0).repeat(8, 1)
        write_video(f"long/r{n}.mp4", (room[:, t:][:, :256] for t in range(40)), 10)
    origins = leaks.cut(sorted(Path("long").iterdir()), Path("raw"), consecutive=True)
    rows = (f"{clip},{int(video.stem[1:]) % 3}\n" for clip, video in origins.items())
    Path("labels.csv").write_text("clip,label\n" + "".join(rows))
    (
        engage("embed-scene", "raw", "-o", "scene.zarr"),
        engage("audit", "scene.zarr", "-o", "groups.csv"),
    )
    found = {}
    for name, flags in (
        ("default", ()),
        ("table", ("--group", "groups.csv")),
        ("random", ("--split", "random")),
    ):
        engage("cv", "scene.zarr", "--labels", "labels.csv", "-o", name, "--epochs", 2, *flags)
        found[name] = json.loads(Path(name, "metrics.json").read_text())
    assert [(scores["split"]["groups"], scores["split"]["leak"]) for scores in found.values()] == [
        (18, 0),
        (18, 0),
        (18, 1),
    ]
    assert found["default"]["accuracy"] == found["table"]["accuracy"]
