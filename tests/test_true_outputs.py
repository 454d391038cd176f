"""Outputs stay true to their inputs: broken pipes, replaced and moved video, and names."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fakes import assert_same, blocks, contents, header, make_line, spoil

from engage_cli.formats.lines import read_lines, write_lines
from engage_cli.formats.store import Entry, Store
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.runtime.errors import EngageError

RESULTS = ("timeline.jsonl", "timeline.csv", "report.html")
TUBES = ("tubes", "--flow", "flow.zarr")
CROPS = ("crops", "--rate", 0.2, "--size", 32)


def lines_of(path):
    return [json.loads(row) for row in Path(path).read_text().splitlines()]


def people(folder):
    return {line["recording"]: line["people"] for line in lines_of(f"{folder}/timeline.jsonl")}


def everything_in(folder):
    return b"".join(path.read_bytes() for path in sorted(Path(folder).rglob("*")) if path.is_file())


@pytest.fixture
def piped(engage, monkeypatch):
    def call(rows, *words, status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("".join(rows).encode())))
        return engage(*words, status=status)

    return call


@pytest.fixture
def tracks(engage, piped, quick):
    """The lines of a, which has three windows, and of b, which has one."""
    blocks("raw/a.mp4", 18, 5), blocks("raw/b.mp4", 1, seed=3)
    engage("flow", "raw", "-o", "flow.zarr", "--window", 6, "--size", 64)
    return piped(engage("detect", "raw", "--window", 6).out, "track").out.splitlines(True)


@pytest.mark.parametrize(("step", "kept"), [(TUBES, 2), (TUBES, 3), (CROPS, 2)])
def test_lines_that_stop_short_leave_the_store_unfinished(engage, piped, tracks, step, kept):
    assert "--partial" in piped(tracks[:kept], *step, "-o", "s.zarr", status=1).err
    with pytest.raises(EngageError, match="is unfinished"):
        Store(Path("s.zarr"))
    assert Path("s.zarr").stat().st_mtime == 1
    Path("tracks.jsonl").write_text("".join(tracks))
    assert f"{kept} already done" in engage(*step, "tracks.jsonl", "-o", "s.zarr").err
    assert len(Store(Path("s.zarr")).clips()) == 4


@pytest.mark.parametrize("step", [TUBES, CROPS])
def test_a_part_is_finished_if_it_is_meant(piped, tracks, step):
    piped(tracks[:1], *step, "-o", "s.zarr", status=1)
    piped(tracks[:1], *step, "-o", "s.zarr", "--partial")
    assert list(Store(Path("s.zarr")).clips()) == ["a@000000"]
    piped(tracks[1:], *step, "-o", "s.zarr")
    assert len(Store(Path("s.zarr")).clips()) == 4


def test_another_pipe_does_not_finish_half_a_lesson(piped, tracks):
    piped(tracks[:2], *CROPS, "-o", "s.zarr", status=1)
    piped(tracks[3:], *CROPS, "-o", "s.zarr")
    with pytest.raises(EngageError, match="lack clips of a"):
        Store(Path("s.zarr"))


def test_an_empty_pipe_is_no_empty_shard_where_that_can_be_told(piped, tracks):
    for step in (TUBES, (*CROPS, "--video", "raw")):
        piped([], *step, "-o", "s.zarr", "--shard", "0/1", status=1)
        assert not Path("s.zarr").exists()


def test_a_damaged_window_needs_no_tracks(engage, piped, quick):
    spoil(blocks("a.mp4", 30, options={"g": "10"}), 14)
    engage("flow", "a.mp4", "-o", "flow.zarr", "--size", 64, status=3)
    rows = piped(engage("detect", "a.mp4", status=3).out, "track").out
    # As if flow had passed over the damaged frame.
    shutil.copytree("flow.zarr/a@000000", "flow.zarr/a@000010")
    metadata = Path("flow.zarr/a@000010/zarr.json")
    metadata.write_text(metadata.read_text().replace("a@000000", "a@000010"))
    for step in (TUBES, CROPS):
        piped(rows, *step, "-o", f"{step[0]}.zarr")
        assert list(Store(Path(f"{step[0]}.zarr")).clips()) == ["a@000000", "a@000020"]


def test_a_killed_writer_leaves_a_cut_line_even_between_recordings(tmp_path):
    program = (
        "import os, json; from engage_cli.formats.lines import write_lines\n"
        "def lines():\n"
        f"    yield from {[make_line('manifest', header(clip), {}) for clip in 'ab']}\n"
        "    os.kill(os.getpid(), 9)\n"
        "write_lines(lines(), None, 'manifest')"
    )
    with (tmp_path / "out").open("w") as file:
        subprocess.run([sys.executable, "-c", program], stdout=file)
    with pytest.raises(EngageError, match="line 2 is cut short"):
        list(read_lines([tmp_path / "out"]))


def test_a_failed_writer_fails_its_reader(piped, capsys):
    def failing():
        yield make_line("detections", header("a"), {}, frames=[])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_lines(failing(), None, "detections")
    said = piped(capsys.readouterr().out, "track", "-o", "t.jsonl", status=1).err
    assert "line 2 is cut short" in said and not Path("t.jsonl").exists()


def test_half_a_timeline_makes_no_page_of_a_whole_lesson(engage, piped, quick):
    rows = engage("measure", blocks("a.mp4", 20, 5)).out.splitlines(True)
    assert "only 1 of 2 windows" in piped(rows[:1], "report", "-o", "r.html", status=1).err
    assert not Path("r.html").exists()
    assert "only 1 of 2 windows" in piped(rows[:1], "report", "--partial").out


def test_a_reused_card_is_refused_and_then_replaced_whole(engage, quick):
    blocks("card/a.mp4", 1), blocks("card/b.mp4", 1, seed=2)
    engage("run", "card", "-o", "out", "--with", "crops", "--exclude", "a:1", "--exclude", "b:1")
    engage("extract", "card", "-o", "out/model-features")
    np.save("a.npy", np.arange(4.0))
    engage("import", "a.npy", "-o", "out/embedding.zarr")
    old, before = lines_of("out/timeline.jsonl")[0]["footage"], contents("out/tubes.zarr")
    blocks("card/a.mp4", 2, seed=3)
    for command in ("extract", "run"):
        said = engage(command, "card", "-o", "out", status=3).err
        assert "reused camera card" in said and "rename it" in said and "--overwrite" in said
        assert_same(contents("out/tubes.zarr"), before)
    page = Path("out/report.html").read_text()
    assert "card/b.mp4" in page and "card/a.mp4" not in page
    engage("extract", "card", "-o", "out", "--overwrite")
    assert not any(Path("out", name).exists() for name in RESULTS)
    assert "no timeline of its present features" in engage("report", "out", status=1).err
    assert list(contents("out/crops.zarr")) == ["b"] and not contents("out/embedding.zarr")
    assert "--exclude a:1 is dropped" in engage("run", "card", "-o", "out").err
    assert people("out") == {"a": 2, "b": 1} and old.encode() not in everything_in("out")


@pytest.mark.parametrize(
    "command",
    ["flow raw -o f.zarr", "normalize raw -o f", "normalize raw -o f.zarr", "import raw -o f.zarr"],
)
def test_no_step_replaces_other_footage_unasked(engage, command):
    def record(seed):
        blocks("raw/a.mp4", 0.5, seed=seed)
        np.save("raw/a.npy", np.full(4, seed))

    words = command.split()
    record(0), engage(*words)
    before = everything_in(words[-1])
    record(1)
    assert "reused camera card" in engage(*words, status=3).err
    assert everything_in(words[-1]) == before
    engage(*words, "--overwrite")
    assert everything_in(words[-1]) != before


def test_a_timeline_that_is_older_than_its_features_is_not_read(engage, quick):
    engage("run", blocks("a.mp4", 1), "-o", "out", "--exclude", 1)
    stale = Path("out/timeline.jsonl").read_text()
    engage("extract", blocks("a.mp4", 2, seed=3), "-o", "out", "--overwrite")
    Path("out/run.json").unlink(), Path("out/timeline.jsonl").write_text(stale)
    for given in ("out", "out/timeline.jsonl"):
        assert "other footage of a" in engage("report", given, status=1).err
    assert "--exclude 1 is dropped" in engage("render", "out", "-o", "check.mp4").err


def test_a_timeline_of_other_features_is_left_alone(engage, quick):
    engage("measure", blocks("other.mp4", 1), "-o", "timeline.jsonl")
    engage("extract", blocks("a.mp4", 1, seed=3), "-o", ".")
    assert people(".") == {"other": 2}


@pytest.mark.parametrize("command", ["run", "extract"])
def test_a_moved_card_is_followed_without_work(engage, quick, command):
    blocks("card/a.mp4", 1)
    engage("run", "card", "-o", "part", "--with", "crops", "--exclude", 1)
    engage("merge", "part", "-o", "out")
    engage("run", "card", "-o", "out")
    part = everything_in("part")
    Path("card").rename("moved")
    assert "nothing new; 1 already done" in engage(command, "moved", "-o", "out").err
    assert b"card/a.mp4" not in everything_in("out") and everything_in("part") == part
    assert 'data-video="./../moved/a.mp4"' in Path("out/report.html").read_text()
    assert people("out") == {"a": 1}
    engage("render", "out", "-o", "check.mp4")


def test_every_step_follows_a_moved_card(engage, tracks):
    Path("t.jsonl").write_text("".join(tracks))

    def steps(videos):
        return [
            engage("flow", videos, "-o", "flow.zarr", "--window", 6, "--size", 64),
            engage("embed-scene", videos, "-o", "scene.zarr"),
            engage("normalize", videos, "-o", "frames.zarr", "--size", 32, "--rate", 1),
            engage(*TUBES, "t.jsonl", "-o", "tubes.zarr"),
            engage(*CROPS, "t.jsonl", "--video", videos, "-o", "crops.zarr"),
            engage("normalize", videos, "-o", "clips"),
        ]

    steps("raw")
    Path("raw").rename("moved")
    results = steps("moved")
    assert all("nothing new" in one.err or "tubes: 0 clips" in one.err for one in results)
    headers = [attrs for path in Path().glob("*.zarr") for attrs in Store(path).clips().values()]
    headers += results[-1].lines + engage("detect", "clips").lines
    assert {Path(attrs["source"]).parent.name for attrs in headers} == {"moved"}


@pytest.mark.parametrize("recorded", [True, False])
def test_an_exclusion_holds_until_it_is_dropped(engage, quick, recorded):
    engage("run", blocks("a.mp4", 1), "-o", "out", "--exclude", 1)
    first = Path("out/timeline.jsonl").read_text()
    if not recorded:  # As 0.1.0 left it.
        Path("out/run.json").unlink()
    assert engage("measure", "out").out == first
    engage("extract", blocks("b.mp4", 1, seed=3), "-o", "out")
    assert "Kept from the last run: --exclude a:1" in engage("run", "b.mp4", "-o", "out").err
    assert people("out") == {"a": 1, "b": 2}
    Path("a.mp4").rename("c.mp4")
    engage("run", "c.mp4", "-o", "out", "--exclude", "b:2")
    assert people("out") == {"b": 1, "c": 1}
    assert [x["people"] for x in engage("measure", "out", "--exclude", "none").lines] == [2, 2]
    engage("run", "b.mp4", "-o", "out", "--exclude", "none"), engage("run", "b.mp4", "-o", "out")
    assert people("out") == {"b": 2, "c": 2}


def test_each_folder_keeps_its_own_region(engage, quick):
    engage("run", blocks("a.mp4", 1), "-o", "one", "--exclude", "0,0,0.5,1")
    engage("run", blocks("b.mp4", 1, seed=3), "-o", "two")
    assert [line["people"] for line in engage("measure", "one", "two").lines] == [1, 2]


def test_an_id_is_not_applied_to_other_tracks(engage, quick):
    engage("run", blocks("a.mp4", 1), "-o", "out", "--exclude", 1, "--window", 5)
    engage("run", "a.mp4", "-o", "out")
    said = engage("run", "a.mp4", "-o", "out", "--window", 8, "--overwrite", status=2).err
    assert "numbered anew" in said


def test_the_model_holds_until_it_is_dropped(engage, quick):
    for seed, name in enumerate(("low/a", "low/b", "high/c", "high/d")):
        blocks(f"clips/{name}.mp4", 1, seed=seed)
    engage("extract", "clips", "-o", "f", "--flow-size", 64)
    engage("train", "f", "-o", "m.engage", "--epochs", 1)
    run = ("run", "clips/low/a.mp4", "-o", "out")
    engage(*run, "--model", "m.engage")
    assert "Kept from the last run: --model" in engage(*run).err
    assert lines_of("out/timeline.jsonl")[0]["label"] in ("low", "high")
    Path("m.engage").unlink()
    assert "--model none" in engage(*run, status=2).err
    engage(*run, "--model", "none"), engage(*run)
    assert "label" not in lines_of("out/timeline.jsonl")[0]


def test_the_target_holds_until_it_is_dropped(engage, quick, mediapipe):
    run = ("run", blocks("a.mp4", 0.5), "-o", "out")
    engage(*run, "--with", "face", "--target", "camera")
    for flags, target in (((), "camera"), (("--target", "auto"), "auto"), ((), "auto")):
        engage(*run, *flags)
        assert lines_of("out/timeline.jsonl")[0]["settings"]["measure"]["target"] == target


def test_measure_writes_the_table_of_run(engage, quick):
    engage("run", blocks("a.mp4", 1), "-o", "out")
    for _ in range(2):
        engage("measure", "out", "-o", "x.CSV")
        assert Path("x.CSV").read_text() == Path("out/timeline.csv").read_text()


@pytest.mark.parametrize(
    "command",
    [
        *("detect v.mp4 -o x.xlsx", "track d -o x.csv", "track d --format mot -o x.jsonl"),
        *("measure v.mp4 -o x.json", "predict m v.mp4 -o x.csv", "histogram p -o x.csv"),
        *("report t -o x.pdf", "render v.mp4 -o x.gif", "audit v.mp4 -o x.xlsx"),
        *("audit v.mp4 --json x.csv", "flow v.mp4 -o x.npy", "pose t -o x.csv"),
        *("normalize v.mp4 -o x.mp4", "extract v.mp4 -o x.zarr", "run v.mp4 -o x.html"),
        *("train f -o x.onnx", "demo -o x.zip"),
    ],
)
def test_no_format_is_written_under_the_name_of_another(engage, command):
    blocks("v.mp4", 0.5)
    assert "is named as" in engage(*command.split(), status=2).err
    assert list(Path().iterdir()) == [Path("v.mp4")]


def test_a_clip_is_on_disk_before_it_is_in_the_store(tmp_path, monkeypatch):
    synced, clip = {}, tmp_path / "s.zarr/a"
    monkeypatch.setattr(os, "fsync", lambda fd: synced.update({os.fstat(fd).st_ino: clip.exists()}))
    with StoreWriter(clip.parent, "flow", {}) as store:
        store.write(Entry(header("a"), np.ones((2, 3))))
        assert [synced[path.stat().st_ino] for path in (clip, *clip.iterdir())] == [False] * 3
        assert synced[clip.parent.stat().st_ino]
