"""Stores under kills, full disks, second writers and crafted ids."""

import errno
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import zarr
from fakes import assert_same, blocks, contents, header

from engage_cli.formats.store import Entry, Store
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.runtime.errors import EngageError, InputError

WITH_HELPERS = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
SETTINGS = {"preset": "default", "window": 10}


def entry(clip, value=1):
    return Entry(header(clip), np.full((2, 3), value, np.float32))


def write(path, *clips, **options):
    with StoreWriter(Path(path), "flow", SETTINGS, **options) as store:
        for clip in clips:
            store.write(entry(clip))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "points", "least_partial"),
    [("kill", 24, 4), ("interrupt", 8, 4), ("full", 8, 4)],
)
def test_a_stopped_extract_is_finished_by_the_same_command(tmp_path, fault, points, least_partial):
    blocks(
        tmp_path / "raw/a/lesson.mp4",
        26,
        5,
        people=lambda t: [10] * (t < 4) + [60 + np.sin(t)] * (t > 2),
    )
    blocks(tmp_path / "raw/short.mp4", 1)
    script = Path(__file__).with_name("stop_and_resume.py")
    subprocess.run(
        [sys.executable, script, fault, str(points)], cwd=tmp_path, env=WITH_HELPERS, check=True
    )
    whole = {name: contents(tmp_path / "whole" / name) for name in ("tubes.zarr", "scene.zarr")}
    partial = 0
    for stopped in tmp_path.glob("stopped*"):
        finished = tmp_path / stopped.name.replace("stopped", "finished")
        for name, wanted in whole.items():
            assert_same(contents(finished / name), wanted)
            held = contents(stopped / name) if (stopped / name).exists() else {}
            assert_same(held, {clip: wanted[clip] for clip in held})
            if 0 < len(held) < len(wanted):
                partial += 1
                with pytest.raises(EngageError, match="is unfinished"):
                    Store(stopped / name)
        assert (finished / "tracks.jsonl").read_text() == (
            tmp_path / "whole/tracks.jsonl"
        ).read_text()
        assert sorted(path.name for path in finished.iterdir()) == [
            "scene.zarr",
            "tracks.jsonl",
            "tubes.zarr",
        ]
    assert partial >= least_partial


def test_make_takes_an_unfinished_store_as_out_of_date(tmp_path):
    (tmp_path / "Makefile").write_text("s.zarr: Makefile\n\ttrue\n")

    def up_to_date():
        return subprocess.run(["make", "-q"], cwd=tmp_path).returncode == 0

    with StoreWriter(tmp_path / "s.zarr", "flow", SETTINGS) as store:
        assert not up_to_date()
        store.write(entry("a"))
        assert not up_to_date()
    assert up_to_date()


def test_readers_say_that_a_store_is_unfinished(engage):
    blocks("raw/a.mp4", 0.5)
    with (
        pytest.raises(KeyboardInterrupt),
        StoreWriter(Path("f.zarr"), "flow", SETTINGS, ["raw"], None),
    ):
        raise KeyboardInterrupt
    assert "unfinished" in engage("show", "f.zarr").out
    assert "is unfinished" in engage("tubes", "--flow", "f.zarr", "-o", "t.zarr", status=1).err
    write("f.zarr", "b", inputs=["other"])
    assert Store(Path("f.zarr"), allow_unfinished=True).unfinished == [str(Path("raw").absolute())]


def test_a_full_disk_names_the_store_and_loses_nothing(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write(tmp_path / "s.zarr", "a")
    monkeypatch.setattr(zarr.Array, "__setitem__", full)
    with pytest.raises(EngageError, match=r"s\.zarr: cannot be written: No space left"):
        write(tmp_path / "s.zarr", "a")
    assert contents(tmp_path / "s.zarr")["a"].sum() == 6


def test_two_writers_lose_nothing(tmp_path):
    clips = [[f"d{n % 5}/e/{side}{n}" for n in range(30)] + ["both"] for side in "ab"]
    threads = [
        threading.Thread(target=write, args=(tmp_path / "s.zarr", *of_thread))
        for of_thread in clips
    ]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert (
        set(contents(tmp_path / "s.zarr"))
        == set(Store(tmp_path / "s.zarr").clips())
        == {*clips[0], *clips[1]}
    )
    assert list(tmp_path.iterdir()) == [tmp_path / "s.zarr"]


@pytest.mark.slow
def test_two_extracts_into_one_folder(tmp_path):
    for n in range(6):
        blocks(tmp_path / f"raw/{n}.mp4", 0.5, seed=n)
    program = (
        "import fakes, sys; fakes.use_quick_networks(setattr);"
        "from engage_cli.cli.main import main; main()"
    )
    command = [sys.executable, "-c", program, "extract", "raw", "-o", "out"]
    jobs = [subprocess.Popen(command, cwd=tmp_path, env=WITH_HELPERS) for _ in range(2)]
    assert [job.wait() for job in jobs] == [0, 0]
    lines = (tmp_path / "out/tracks.jsonl").read_text().splitlines()
    assert (
        [json.loads(line)["clip"] for line in lines]
        == list(Store(tmp_path / "out/tubes.zarr").clips())
        == list("012345")
    )


@pytest.mark.parametrize(
    "clip", ["../out", "/tmp/out", "a/../../out", "a//b", "zarr.json", "a\\..\\b", ""]
)
def test_a_crafted_id_writes_nothing(tmp_path, clip):
    with pytest.raises(InputError, match="clip id"):
        write(tmp_path / "deep/s.zarr", clip)
    assert [str(p.relative_to(tmp_path)) for p in tmp_path.rglob("*")] == [
        "deep",
        "deep/s.zarr",
        "deep/s.zarr/zarr.json",
    ]


@pytest.mark.parametrize(("first", "second"), [("a", "a/b"), ("a/b", "a")])
def test_a_clip_never_replaces_or_enters_another(tmp_path, first, second):
    write(tmp_path / "s.zarr", first)
    with pytest.raises(InputError, match="Rename one"):
        write(tmp_path / "s.zarr", second)
    assert list(contents(tmp_path / "s.zarr")) == [first]


def test_what_engage_did_not_write_is_never_replaced(engage):
    blocks("v.mp4", 0.5)
    zarr.create_group("theirs.zarr").create_array("x", data=np.ones(3))
    Path("notes").mkdir(), Path("notes/a.txt").write_text("mine"), Path("file").write_text("mine")
    for output in ("theirs.zarr", "notes", "file"):
        engage("flow", "v.mp4", "-o", output, "--overwrite", status=1)
    engage("flow", "v.mp4", "-o", "v.mp4", "--overwrite", status=2)
    assert Path("file").read_text() == Path("notes/a.txt").read_text() == "mine"
    assert contents("theirs.zarr")["x"].sum() == 3


def test_another_recording_with_the_same_id_is_not_lost(engage):
    blocks("monday/cam.mp4", 1), blocks("tuesday/cam.mp4", 2)
    engage("flow", "monday", "-o", "f.zarr")
    assert "belongs to" in engage("flow", "tuesday", "-o", "f.zarr", status=3).err
    assert len(contents("f.zarr")["cam"]) == 5
    engage("flow", "tuesday", "-o", "f.zarr", "--overwrite")
    assert len(contents("f.zarr")["cam"]) == 10
    shutil.copytree("tuesday", "copy", copy_function=shutil.copy)
    assert "1 already done" in engage("flow", "copy", "-o", "f.zarr").err


def test_overwrite_replaces_other_settings(engage):
    engage("flow", blocks("a.mp4", 1), "-o", "f.zarr")
    engage("flow", blocks("b.mp4", 1), "-o", "f.zarr", "--size", 64, "--overwrite")
    assert {clip: array.shape for clip, array in contents("f.zarr").items()} == {
        "b": (5, 2, 22, 32)
    }


def test_a_missing_chunk_is_not_read_as_zeros(tmp_path):
    write(tmp_path / "s.zarr", "a")
    (tmp_path / "s.zarr/a/c.0.0").unlink()
    with pytest.raises(InputError, match="is damaged"):
        Store(tmp_path / "s.zarr").read("a")


def test_a_newer_format_asks_for_an_upgrade(engage):
    write("s.zarr", "a")
    zarr.open("s.zarr").attrs["format"] = "engage.flow/2"
    assert "Upgrade engage-cli" in engage("show", "s.zarr", status=1).err
    assert "Upgrade" in engage("flow", blocks("v.mp4"), "-o", "s.zarr", "--overwrite", status=1).err
