"""JSONL streams, and the conventions of the command line."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from fakes import blocks, header
from hypothesis import given, settings
from hypothesis import strategies as st

from engage_cli.cli import manual
from engage_cli.formats.clip_ids import id_fault
from engage_cli.formats.features import Features
from engage_cli.formats.lines import dumps, read_lines, start_line, write_lines
from engage_cli.runtime import limits
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.reporter import Reporter


def line_of(kind, header, settings, **fields):
    return {**start_line(kind, header, settings), **fields}


FRAME = {"t": 0, "boxes": [[1, 2, 30, 40]], "scores": [0.9]}
GOOD = line_of("detections", header("a"), {}, frames=[FRAME, {**FRAME, "t": 1}])
TRACK = {"id": 1, "t": [0, 1], "boxes": [[1, 2, 30, 40]] * 2}
GUESS = {"label": "low", "probabilities": {"low": 0.75, "high": 0.25}}
BINS = {"histogram": {"actions": ["writing"], "gaze": []}}
SHARES = {"id": 1, "seconds": 2, "actions": {"writing": 1}}
SOUND = {
    "detections": GOOD,
    "tracks": line_of("tracks", header("a"), {}, tracks=[TRACK]),
    "predictions": line_of("predictions", header("a"), {}, **GUESS, students=[{"id": 1}]),
    "timeline": line_of("timeline", header("a"), {}, tracks=[{"id": 1}]),
    "histogram": line_of("histogram", header("a"), BINS, students=[SHARES]),
}
"""The least that a line of each kind can hold."""
STUDENTS = {"predictions": "students", "timeline": "tracks"}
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
    lines = [line_of("detections", header(clip), {}, frames=detected) for clip, detected in clips]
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


def read_back(folder, line):
    path = folder / "lines.jsonl"
    path.write_text(json.dumps(line) + "\n")
    (read,) = read_lines(path)
    return read


@pytest.mark.parametrize(
    ("kind", "fields", "cause"),
    [
        ("detections", {"size": None}, "size is null"),
        ("detections", {"size": [0, 64]}, "size[0]: expected `float` > 0"),
        ("detections", {"start": -1}, "start: expected `float` >= 0"),
        ("detections", {"frames": [{**FRAME, "boxes": [[9, 2, 3, 40]]}]}, "with an area"),
        ("detections", {"frames": [{**FRAME, "scores": []}]}, "a score for each box"),
        ("detections", {"frames": [{**FRAME, "appearance": [[1], [2]]}]}, "an appearance for each"),
        (
            "detections",
            {"frames": [{**FRAME, "t": n, "appearance": [[0.5] * n]} for n in (1, 2)]},
            "differ in length",
        ),
        ("tracks", {"times": [1, 0]}, "t must increase"),
        ("tracks", {"tracks": [{**TRACK, "t": [1, 1]}]}, "t must increase"),
        ("tracks", {"tracks": [{**TRACK, "t": [0]}]}, "a box for each t"),
        ("tracks", {"tracks": [{**TRACK, "t": [], "boxes": []}]}, "tracks[0].t: expected"),
        ("tracks", {"tracks": [{**TRACK, "id": "1"}]}, "tracks[0].id: expected `int`"),
        ("predictions", {"label": "mid"}, "label is no class"),
        ("predictions", {"students": [{"id": 1.5}]}, "students[0].id: expected"),
        ("predictions", {"students": [{"id": 1, **GUESS, "label": "mid"}]}, "label is no class"),
        (
            "predictions",
            {"students": [{"id": 1, "segments": [{"seconds": 1, "label": "mid"}]}]},
            "label is no class",
        ),
        ("predictions", {"adjusted_probabilities": {"low": 1}}, "other classes than probabilities"),
        ("predictions", {"scale": {"low": 0}}, "scale lacks a class"),
        ("predictions", {"scale": {"low": 0, "high": 2}}, "expected `float` <= 1"),
        ("timeline", {"level": 0.5}, "a level needs probabilities"),
        ("timeline", {"movement": float("inf")}, "movement: expected a finite number"),
        ("timeline", {"tracks": [{"id": 1, "seat": [5, 5, 5, 9]}]}, "with an area"),
        ("histogram", {"settings": {}}, "settings.histogram: expected `object`"),
        ("histogram", {"students": [{**SHARES, "actions": {}}]}, "a student lacks an action"),
    ],
)
def test_a_line_whose_fields_do_not_fit_is_refused(tmp_path, kind, fields, cause):
    with pytest.raises(EngageError, match="line 1 is malformed") as refusal:
        read_back(tmp_path, {**SOUND[kind], **fields})
    assert cause in str(refusal.value)


@pytest.mark.parametrize("kind", SOUND)
def test_another_tool_may_leave_out_the_recording_and_the_footage(tmp_path, kind):
    line = {**SOUND[kind], "clip": "day/a@000010", "start": 10, "seconds": 2, "note": "kept"}
    del line["recording"], line["footage"]
    assert read_back(tmp_path, line) == {**line, "recording": "day/a", "footage": None}


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("detections", {"size": [96.0, 64.0]}),
        ("detections", {"frames": [{**FRAME, "scores": [1], "appearance": None}]}),
        ("detections", {"frames": [{**FRAME, "appearance": []}]}),
        ("tracks", {"tracks": [{**TRACK, "observed": [1, 0]}]}),
        ("tracks", {"tracks": [{**TRACK, "observed": None}]}),
        ("predictions", {"probabilities": {"low": 1, "high": 0}, "unfamiliar": 0, "size": None}),
        ("predictions", {"students": [{"id": 1.0}], "fold": "A", "truth": 2, "group": None}),
        ("timeline", {"camera": None, "tracks": [{"id": 1, "view": 0.0, "joined": [1.0]}]}),
    ],
)
def test_another_tool_may_write_values_in_its_own_way(tmp_path, kind, fields):
    line = {**SOUND[kind], **fields}
    assert read_back(tmp_path, line) == line


def test_histograms_from_another_tool_need_no_footage(tmp_path):
    (tmp_path / "h.jsonl").write_text(dumps({**SOUND["histogram"], "footage": None}))
    features = Features(tmp_path / "h.jsonl", Reporter(), ["histogram"])
    assert features.read("a")["histogram"].data.tolist() == [[1]]


@pytest.mark.parametrize("kind", STUDENTS)
def test_the_attention_of_version_1_is_read_as_weight(tmp_path, kind):
    students = [{"id": 1, "attention": 0.25}, {"id": 2, "attention": None}, {"id": 3}]
    old = {**SOUND[kind], "format": f"engage.{kind}/1", STUDENTS[kind]: students}
    assert read_back(tmp_path, old) == {
        **old,
        "format": f"engage.{kind}/2",
        STUDENTS[kind]: [{"id": 1, "weight": 0.25}, {"id": 2, "weight": None}, {"id": 3}],
    }
    assert json.loads((tmp_path / "lines.jsonl").read_text()) == old


@pytest.mark.parametrize("kind", STUDENTS)
def test_a_malformed_line_of_version_1_is_refused_like_any_other(tmp_path, kind):
    for students in (3, [3], [{"id": 1, "attention": "high"}]):
        old = {**SOUND[kind], "format": f"engage.{kind}/1", STUDENTS[kind]: students}
        with pytest.raises(EngageError, match=f"is malformed: {STUDENTS[kind]}"):
            read_back(tmp_path, old)


@pytest.mark.parametrize(
    ("kind", "name"), [("predictions", "dualengage.jsonl"), ("timeline", "lesson/timeline.jsonl")]
)
def test_the_released_lines_have_their_attention_as_weight(data, tmp_path, kind, name):
    with tarfile.open(data / "released-0.1.0.tar.gz") as archive:
        archive.extract(f"study/{name}", tmp_path, filter="data")
    path = tmp_path / "study" / name
    old_lines = [json.loads(text) for text in path.read_text().splitlines()]
    attention = [student["attention"] for line in old_lines for student in line[STUDENTS[kind]]]
    students = [student for line in read_lines(path, kind) for student in line[STUDENTS[kind]]]
    assert any(attention) and [student["weight"] for student in students] == attention
    assert not any("attention" in student for student in students)


@pytest.mark.parametrize("kind", STUDENTS)
def test_version_3_is_refused(tmp_path, kind):
    with pytest.raises(EngageError, match=f"{kind}/3, newer than the engage.{kind}/2 .* Upgrade"):
        read_back(tmp_path, {**SOUND[kind], "format": f"engage.{kind}/3"})


@pytest.mark.parametrize("written", ["engage.timeline/1", "engage.timeline/2"])
def test_show_gives_the_version_that_the_file_has(engage, written):
    Path("t.jsonl").write_text(dumps({**SOUND["timeline"], "format": written}))
    assert engage("show", "t.jsonl").out.splitlines()[0] == f"t.jsonl: lines of {written}"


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
