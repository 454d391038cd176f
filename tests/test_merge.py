"""Shards, and `merge`."""

import errno
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from fakes import SMALL, assert_same, blocks, contents, header
from test_cv import classroom_set

from engage_cli.formats import shards
from engage_cli.formats.store import Entry, Store
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.runtime.shard import Shard

ROOT = Path(__file__).parents[1]
SETTINGS = {"preset": "default", "window": 10}
NAMES = ("a/lesson", "a/1", "b/2")
N = next(
    n
    for n in range(3, 9)
    if len({i for i in range(n) for name in NAMES if Shard(i, n).holds(name)}) == n - 1
)
"""So many shards leave one empty."""


def videos():
    for seed, name in enumerate(NAMES):
        blocks(f"raw/{name}.mp4", 0.6 if seed else 16, 5, seed)


def write(path, *clips, shard=None, settings=SETTINGS, inputs=("-",), **attrs):
    with StoreWriter(Path(path), "flow", settings, inputs, shard and Shard.parse(shard)) as store:
        for clip in clips:
            store.write(Entry({**header(clip), **attrs}, np.full((2, 3), len(clip), np.float32)))
    return path


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def assert_same_store(found, wanted):
    assert_same(contents(found), contents(wanted))
    found, wanted = Store(Path(found)), Store(Path(wanted))
    assert found.clips() == wanted.clips() != {}
    assert found.settings == wanted.settings and not found.provisional


def test_the_slurm_script_and_its_merge_equal_one_job(engage, quick, tmp_path):
    """`engage` only notes its words here, which then run in this process."""
    videos()
    Path("bin").mkdir()
    Path("bin/engage").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    Path("bin/engage").chmod(0o755)

    def run(*words, status=0, **variables):
        variables = {**os.environ, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}", **variables}
        said = subprocess.check_output(list(map(str, words)), env=variables, text=True)
        return engage(*said.splitlines(), status=status)

    script, flags = ROOT / "examples/slurm-extract.sh", (*SMALL, "--with", "crops")
    joining = ("bash", "-c", re.search(r"--wrap '(.*)'", script.read_text())[1])
    for task in range(N):
        if task:
            assert f"{N - 1}/{N}" in run(*joining, status=1).err
        run(script, "raw", "OUTPUT", *flags, SLURM_ARRAY_TASK_ID=str(task), SHARDS=str(N))
    before = files_in("OUTPUT/parts")
    run(*joining)
    engage("extract", "raw", "-o", "whole", *flags)
    for name in ("tubes.zarr", "scene.zarr", "crops.zarr"):
        assert_same_store(f"OUTPUT/features/{name}", f"whole/{name}")
    assert files_in("OUTPUT/features")["tracks.jsonl"] == files_in("whole")["tracks.jsonl"]
    blocks("raw/a/1.mp4", 0.6, seed=7)
    assert (
        "3 already done"
        in engage("extract", "raw", "-o", "OUTPUT/features", *flags, "--overwrite").err
    )
    assert files_in("OUTPUT/parts") == before


@pytest.mark.slow
def test_every_step_splits_alike_and_an_empty_shard_merges(engage, quick, mediapipe):
    videos()
    for name in NAMES:
        Path(f"arrays/{name}").parent.mkdir(parents=True, exist_ok=True)
        np.save(f"arrays/{name}.mp4.npy", np.arange(4.0))

    def steps(out, *shard):
        Path(out).mkdir()
        engage("detect", "raw", "--size", 96, "-o", f"{out}/detections", *shard)
        engage("track", f"{out}/detections", "-o", f"{out}/tracks.jsonl", *shard)
        engage("normalize", "raw", "-o", f"{out}/frames.zarr", *shard)
        engage("flow", "raw", "--size", 64, "-o", f"{out}/flow.zarr", *shard)
        engage("embed-scene", "raw", "-o", f"{out}/scene.zarr", *shard)
        engage("import", "arrays", "-o", f"{out}/embedding.zarr", *shard)
        flow, seldom = ("--flow", f"{out}/flow.zarr"), ("--rate", 0.1)
        for step, step_flags in {
            "tubes": flow,
            "pose": seldom,
            "face": seldom,
            "crops": (),
        }.items():
            engage(step, f"{out}/tracks.jsonl", *step_flags, "-o", f"{out}/{step}.zarr", *shard)

    steps("whole")
    parts = [f"part{n}" for n in range(N)]
    for n, part in enumerate(parts):
        steps(part, "--shard", f"{n}/{N}")
        for store in Path(part).glob("*.zarr"):
            found = {attrs["recording"] for attrs in Store(store).clips().values()}
            assert found == set(filter(Shard(n, N).holds, NAMES)), store
    assert "detections, which merge leaves out" in engage("merge", *parts, "-o", "all").err
    stores = [path.name for path in Path("whole").glob("*.zarr")]
    assert len(stores) == 8
    for name in stores:
        assert_same_store(f"all/{name}", f"whole/{name}")
    Path("cat").write_text("".join(Path(part, "detections").read_text() for part in parts))
    assert sorted(engage("track", "cat").out.splitlines(True)) == sorted(
        Path("all/tracks.jsonl").read_text().splitlines(True)
    )
    (empty,) = (n for n in range(N) if not any(map(Shard(n, N).holds, NAMES)))
    engage("extract", "raw", "-o", "none", "--with", "pose,face", "--shard", f"{empty}/{N}")
    engage("merge", "none", "-o", "nothing", "--partial")
    assert contents("nothing/pose.zarr") == contents("nothing/face.zarr") == {}


@pytest.mark.parametrize("empty_first", [True, False])
def test_an_empty_shard_shares_a_store(engage, quick, empty_first):
    videos()
    engage("extract", "raw", "-o", "whole", "--with", "crops", *SMALL)
    order = sorted(range(N), key=lambda n: any(map(Shard(n, N).holds, NAMES)) == empty_first)
    for n in order:
        engage("extract", "raw", "-o", "one", "--with", "crops", *SMALL, "--shard", f"{n}/{N}")
    engage("merge", "one", "-o", "all")
    assert_same_store("all/crops.zarr", "whole/crops.zarr")


def test_a_shard_whose_lines_never_came_is_not_done(engage):
    engage("flow", blocks("v.mp4", 0.5), "-o", "f.zarr")
    Path("none").touch()
    said = engage(
        "tubes", "none", "--flow", "f.zarr", "-o", "t.zarr", "--shard", "0/1", status=1
    ).err
    assert "lack clips of v" in said and not Path("t.zarr").exists()


@pytest.mark.parametrize(
    ("records", "wanted"),
    [
        ([{}, {}], []),
        ([{"x": ["0/3"]}, {"x": ["2/3"]}, {}], ["1/3"]),
        ([{"own copy": ["0/2"]}, {"another": ["1/2"]}], []),
        ([{"monday": ["0/2", "1/2"]}, {"tuesday": ["0/2"]}], ["1/2"]),
        ([{"x": ["0/3", "0/2", "1/2"]}], []),
        ([{"x": ["0/2"]}, {"x": ["1/3"]}], ["1/2", "0/3", "2/3"]),
    ],
)
def test_missing_shards(records, wanted):
    assert shards.missing(records) == wanted


def test_merges_can_be_merged_and_a_whole_job_makes_up_for_its_shards(engage):
    parts = [write(f"{n}.zarr", f"d/{n}", shard=f"{n}/3") for n in range(3)]
    engage("merge", *parts[:2], "-o", "some.zarr", "--partial")
    assert "not found: 2/3" in engage("merge", "some.zarr", "-o", "all.zarr", status=1).err
    engage("merge", "some.zarr", *parts[1:], "-o", "all.zarr")
    assert list(contents("all.zarr")) == ["d/0", "d/1", "d/2"]
    assert Store(Path(write("some.zarr", "e", inputs=["other"]))).shards
    assert not Store(Path(write("some.zarr", "d/2"))).shards


def test_what_does_not_belong_together_is_refused(engage):
    write("a.zarr", "x", "y@000000", "d/e", basis="1")
    with pytest.raises(KeyboardInterrupt), StoreWriter(Path("stopped.zarr"), "flow", SETTINGS):
        raise KeyboardInterrupt
    with StoreWriter(Path("scene.zarr"), "scene", SETTINGS):
        Path("lines.jsonl").touch(), Path("folder").mkdir()
    for other, status, cause in (
        (write("w.zarr", settings={**SETTINGS, "window": 5}), 1, "window is 5, not 10"),
        ("stopped.zarr", 1, "is unfinished"),
        ("scene.zarr", 1, "holds scene"),
        (write("f.zarr", "x", footage="other"), 1, "other footage under the id x"),
        (write("r.zarr", "y@000010", footage="other"), 1, "other footage under the id y"),
        (write("t.zarr", "x", basis="2"), 1, "other tracks under the id x"),
        (write("d.zarr", "d"), 1, "is the folder of d/e"),
        ("lines.jsonl", 2, "with cat"),
        ("folder", 2, "Give one kind"),
        ("nowhere", 2, "no such store"),
    ):
        said = engage("merge", "a.zarr", other, "-o", "out.zarr", status=status).err
        assert other in said and cause in said and not Path("out.zarr").exists()


def test_folders_must_have_the_same_parts_and_agree_on_tracks(engage, quick):
    engage("extract", blocks("v.mp4", 0.6), "-o", "a", *SMALL)
    shutil.copytree("a", "b")
    engage("merge", "a", "b", "-o", "once")
    assert files_in("once")["tracks.jsonl"] == files_in("a")["tracks.jsonl"]
    line = json.loads(Path("a/tracks.jsonl").read_text())
    Path("b/tracks.jsonl").write_text(json.dumps({k: v for k, v in line.items() if k != "times"}))
    assert "hold other tracks" in engage("merge", "a", "b", "-o", "unlike", status=1).err
    Path("b/tracks.jsonl").write_text(json.dumps({**line, "tracks": []}))
    assert "other tracks under the id v" in engage("merge", "a", "b", "-o", "c", status=1).err
    shutil.rmtree("b/scene.zarr")
    assert "b lacks scene.zarr" in engage("merge", "a", "b", "-o", "c", status=1).err
    Path("once/labels.csv").write_text("mine")
    engage("merge", "a", "-o", "once", "--overwrite", status=1)
    assert Path("once/labels.csv").exists()


def test_an_output_is_replaced_only_on_request_and_only_if_it_is_ours(engage):
    write("a.zarr", "a"), write("old.zarr", "old")
    Path("notes").mkdir(), Path("notes/a.txt").write_text("mine"), Path("file").write_text("mine")
    Path("link").symlink_to("a.zarr")
    before = files_in(".")
    assert "--overwrite" in engage("merge", "a.zarr", "-o", "old.zarr", status=1).err
    for output, status in (("notes", 1), ("file", 1), ("link", 2), ("a.zarr/b", 2), (".", 2)):
        engage("merge", "a.zarr", "-o", output, "--overwrite", status=status)
    assert files_in(".") == before
    engage("merge", "a.zarr", "-o", "old.zarr", "--overwrite")
    assert list(contents("old.zarr")) == ["a"]


def test_clips_are_linked_or_else_copied_and_a_full_disk_leaves_no_output(engage, monkeypatch):
    def fail(number):
        def call(*_):
            raise OSError(number, os.strerror(number))

        return call

    engage("merge", write("a.zarr", "a"), "-o", "linked.zarr")
    assert Path("linked.zarr/a/c.0.0").samefile("a.zarr/a/c.0.0")
    monkeypatch.setattr(os, "link", fail(errno.EXDEV))
    engage("merge", "a.zarr", "-o", "copied.zarr")
    assert files_in("copied.zarr") == files_in("a.zarr")
    monkeypatch.setattr(shutil, "copyfile", fail(errno.ENOSPC))
    for output in ("new.zarr", "copied.zarr"):
        assert "No space" in engage("merge", "a.zarr", "-o", output, "--overwrite", status=1).err
    assert sorted(path.name for path in Path().iterdir()) == [
        "a.zarr",
        "copied.zarr",
        "linked.zarr",
    ]
    assert files_in("copied.zarr") == files_in("a.zarr")


def test_train_and_cv_say_when_shards_are_missing(engage):
    given = (*classroom_set(each=3), "--group", "subject", "--epochs", 1, "--quiet")
    for store in (Store(path) for path in Path("features").iterdir()):
        with StoreWriter(store.path, store.kind, store.settings, shard=Shard(0, 2)):
            pass
    assert "not found: 1/2" in engage("train", *given, "-o", "model").err
    assert "not found: 1/2" in engage("cv", *given, "--folds", 2, "-o", "cv").err
    assert "not found: 1/2" in Path("cv/report.html").read_text()
