"""JSONL streams, and the conventions of the command line."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from fakes import blocks, header
from hypothesis import given, settings
from hypothesis import strategies as st

from engage_cli.cli import manual
from engage_cli.formats.common import id_fault
from engage_cli.formats.features import Features
from engage_cli.formats.lines import make_line, read_lines, write_lines
from engage_cli.runtime import limits
from engage_cli.runtime.reporter import Reporter

FRAME = {"t": 0, "boxes": [[1, 2, 30, 40]], "scores": [0.9]}
GOOD = make_line("detections", header("a"), {}, frames=[FRAME, {**FRAME, "t": 1}])
ROOT = Path(__file__).parents[1]


def shell(command, **options):
    return subprocess.run(
        ["bash", "-o", "pipefail", "-c", command], capture_output=True, text=True, **options
    )


corners = st.floats(0, 4000)
boxes = st.tuples(corners, corners, st.floats(1, 999)).map(
    lambda b: [b[0], b[1], b[0] + b[2], b[1] + b[2]]
)
frames = st.lists(st.lists(boxes, max_size=3), max_size=4).map(
    lambda all: [{"t": n / 3, "boxes": b, "scores": [0.5] * len(b)} for n, b in enumerate(all)]
)
ids = st.text(min_size=1).filter(lambda clip: not id_fault(clip))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(ids, frames), min_size=1, max_size=3))
def test_lines_survive_a_round_trip(tmp_path_factory, clips):
    path = tmp_path_factory.mktemp("lines") / "d.jsonl"
    lines = [make_line("detections", header(clip), {}, frames=own) for clip, own in clips]
    write_lines(lines, path, "detections")
    assert list(read_lines([path], "detections")) == lines
    assert len(path.read_text().splitlines()) == len(lines)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (json.dumps(GOOD)[:-9], "cut short"),
        ("[1, 2]", "not written by engage"),
        (json.dumps({**GOOD, "format": "engage.detections/2"}), "Upgrade"),
        (json.dumps({**GOOD, "clip": "../x"}), "clip id"),
        (json.dumps({**GOOD, "seconds": "3"}), "seconds: expected `float`, got `str`"),
        (json.dumps({**GOOD, "frames": 3}), "malformed"),
        (
            json.dumps({**GOOD, "frames": [{"t": 0}]}),
            "frames[0]: object missing required field `boxes`",
        ),
        (json.dumps({**GOOD, "frames": [FRAME, FRAME]}), "t must increase"),
        (
            json.dumps({**GOOD, "frames": [{**FRAME, "boxes": [[1, 2, 3]]}]}),
            "boxes[0]: expected `array` of length >= 4",
        ),
        (
            json.dumps({**GOOD, "frames": [{**FRAME, "scores": [float("nan")]}]}),
            "scores[0]: expected a finite number",
        ),
        (
            json.dumps({**GOOD, "frames": [{**FRAME, "boxes": [[0, 0, 1, 1]] * 501}]}),
            "length <= 500",
        ),
    ],
    ids=range(11),
)
def test_a_bad_line_is_an_error_with_its_number(engage, bad, cause):
    Path("d.jsonl").write_text(f"{json.dumps(GOOD)}\n\n{bad}\n")
    error = engage("track", "d.jsonl", "-o", "tracks.jsonl", status=1).err
    assert "d.jsonl, line 3" in error and cause in error
    assert not Path("tracks.jsonl").exists()


def test_histograms_from_another_tool_need_no_footage(tmp_path):
    bins = {"histogram": {"actions": ["writing"], "gaze": []}}
    students = [{"id": 1, "seconds": 2, "actions": {"writing": 1}}]
    line = make_line("histogram", header("a"), bins, students=students)
    del line["footage"]
    (tmp_path / "h.jsonl").write_text(json.dumps(line))
    features = Features([tmp_path / "h.jsonl"], Reporter(), ["histogram"])
    assert features.read("a")["histogram"].data.tolist() == [[1]]


def test_an_endless_line_is_refused(engage, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 2**20)
    assert "line 1 is over the limit" in engage("track", "/dev/zero", status=1).err


def test_a_byte_order_mark_and_crlf_change_nothing(engage):
    Path("a").write_text(json.dumps(GOOD) + "\n")
    Path("b").write_bytes(b"\xef\xbb\xbf" + json.dumps(GOOD).encode() + b"\r\n\r\n")
    assert engage("track", "a").out == engage("track", "b").out != ""


def test_empty_stdin_fails_except_in_a_shard(engage):
    engage("flow", blocks("v.mp4", 0.5), "-o", "f.zarr")
    for command in ("track", "tubes --flow f.zarr -o t.zarr"):
        failed = shell(f"true | engage {command}")
        assert failed.returncode == 1 and "stdin is empty" in failed.stderr
        assert shell(f"true | engage {command} --shard 1/2").returncode == 0
    assert "0 from 0 recordings" in engage("show", "t.zarr").out


def test_head_ends_a_pipe_quietly(tmp_path):
    (tmp_path / "d.jsonl").write_text((json.dumps(GOOD) + "\n") * 3000)
    result = shell("engage track d.jsonl | head -1", cwd=tmp_path)
    assert (result.returncode, result.stderr, len(result.stdout.splitlines())) == (0, "", 1)


def test_a_traceback_needs_debug(tmp_path):
    assert "Traceback" not in shell("engage show nothing", cwd=tmp_path).stderr
    for command in ("engage --debug show nothing", "engage show nothing --debug"):
        assert "Traceback" in shell(command, cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("words", "absent"),
    [
        ("--help", {"numpy", "rich", "torch"}),
        ("cv --help", {"numpy", "rich", "torch"}),
        ("track d.jsonl", {"torch", "av"}),
        ("show d.jsonl f.zarr", {"torch"}),
        ("tubes t.jsonl --flow f.zarr -o t.zarr", {"torch"}),
        ("models", {"torch"}),
    ],
)
def test_light_commands_import_nothing_heavy(engage, quick, words, absent):
    engage("detect", blocks("v.mp4", 0.5), "-o", "d.jsonl"), engage("flow", "v.mp4", "-o", "f.zarr")
    engage("track", "d.jsonl", "-o", "t.jsonl")
    result = shell(f"{sys.executable} -X importtime -m engage_cli {words}", check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported and not absent & imported


def test_shell_completion():
    variables = "_ENGAGE_COMPLETE=complete_bash COMP_WORDS='engage tr' COMP_CWORD=1"
    assert sorted(shell(f"{variables} engage").stdout.split()) == ["track", "train"]


def test_the_man_pages_and_the_reference_are_current():
    pages = manual.pages()
    assert {path: (ROOT / path).read_text() for path in pages} == pages, "run `make docs`"
    assert {path.name for path in (ROOT / "man").iterdir()} <= {path.name for path in pages}
