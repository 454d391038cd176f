"""The commands as functions, as a notebook calls them."""

import inspect
import json
import os
import pickle
import pydoc
import re
import shutil
import subprocess
import sys
from keyword import iskeyword
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
import typer
from fakes import assert_same, blocks, contents, texture, use_quick_networks

import engage_cli as library
from engage_cli.cli.help import COMMAND_NAMES
from engage_cli.cli.main import app
from engage_cli.formats.lines import dumps, start_line
from engage_cli.formats.model_file import read_description
from engage_cli.report.label_server import LabelServer

ROOT = Path(__file__).parents[1]
CLASSES = ("low", "mid", "high")
SMALL = {"detect_size": 96, "flow_size": 48, "scene_size": 56}


def identifier(name):
    name = name.replace("-", "_")
    return f"{name}_" if iskeyword(name) else name


def python(program):
    return subprocess.check_output([sys.executable, "-c", program], text=True, cwd=ROOT)


@pytest.fixture(scope="module")
def made_study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    rows = ["clip,label,subject"]
    for n in range(15):
        blocks(folder / f"clips/c{n}.mp4", 0.6, seed=n)
        rows.append(f"c{n},{CLASSES[n % 3]},s{n // 3}")
    (folder / "labels.csv").write_text("\n".join(rows))
    blocks(folder / "lesson.mp4", 21, rate=5)
    (folder / "broken.mp4").write_text("no video")
    with pytest.MonkeyPatch.context() as patch:
        use_quick_networks(patch.setattr)
        library.extract(folder / "clips", folder / "small", **SMALL)
    return folder


@pytest.fixture
def study(made_study, tmp_path, monkeypatch, quick):
    """Labelled clips, their features in small/, a lesson and a broken video, in the cwd."""
    shutil.copytree(made_study, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", COMMAND_NAMES)
def test_every_command_is_a_function_with_its_flags_as_keywords(name):
    function = getattr(library, identifier(name))
    flags = {
        identifier(parameter.opts[-1].removeprefix("--"))
        for parameter in typer.main.get_command(app).commands[name].params
        if parameter.param_type_name == "option" and not parameter.hidden
    }
    assert flags - {"debug"} <= set(inspect.signature(function).parameters)
    assert identifier(name) in library.__all__ and identifier(name) in dir(library)
    assert all(f"\n{part}:\n" in inspect.getdoc(function) for part in ("Args", "Returns", "Raises"))


def test_editors_are_told_of_every_name():
    imported = re.findall(r"import (\w+) as \1", Path(library.__file__).read_text())
    assert sorted(imported) == library.__all__
    with pytest.raises(AttributeError, match="extrct"):
        _ = library.extrct


def test_importing_and_looking_up_load_nothing_heavy():
    loaded = python(
        "import sys, engage_cli as engage\n"
        "assert not [name for name in sys.modules if name.startswith('engage_cli.')]\n"
        "[getattr(engage, name) for name in engage.__all__ if name != 'read_timeline']\n"
        "print(*sys.modules)"
    )
    assert not {"numpy", "torch", "pandas", "av", "typer"} & set(loaded.split())


@pytest.mark.parametrize(
    "before", ["", "import engage_cli.models, engage_cli.report.pages", "from engage_cli import *"]
)
def test_report_and_models_are_commands_and_packages_in_any_order(before):
    said = python(
        f"{before}\nimport engage_cli as engage\n"
        "print(engage.models('raft')[0]['name'], callable(engage.report))\n"
        "import engage_cli.report.pages\n"
        "from engage_cli import models\n"
        "print(engage.report.pages.__name__, 'vit' in models.ARCHITECTURES)\n"
        "print(len(engage.models('raft')))"
    )
    assert said.split() == ["raft", "True", "engage_cli.report.pages", "True", "1"]


def test_report_has_help_and_travels_as_a_function_does():
    assert "Make one offline page" in pydoc.render_doc(library.report)
    assert pickle.loads(pickle.dumps(library.report)) is library.report


@pytest.mark.slow
def test_the_examples_in_the_docs_run(study, capsys, monkeypatch):
    from engage_cli.learning.fit import Method

    recipes = Method.recipes
    monkeypatch.setattr(
        Method, "recipes", lambda *given: [{**recipe, "epochs": 1} for recipe in recipes(*given)]
    )
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(code, names)
    assert list(names["windows"]["people"]) == [2, 2]
    assert [len(line["tracks"]) for line in names["tracks"]] == [2, 2]
    assert "broken.mp4" in capsys.readouterr().out


@pytest.mark.parametrize(
    "given",
    [
        lambda: "clips/c1.mp4",
        lambda: Path("clips/c1.mp4"),
        lambda: ["clips/c1.mp4"],
        lambda: Path("clips").glob("c1.*"),
        lambda: pd.Series(["clips/c1.mp4"]),
        lambda: np.array(["clips/c1.mp4"]),
        lambda: "~/clips/c1.mp4",
    ],
)
def test_one_path_or_many(study, monkeypatch, given):
    monkeypatch.setenv("HOME", os.fspath(Path.cwd()))
    assert [line["clip"] for line in library.detect(given(), size=96)] == ["c1"]


def test_the_steps_give_what_the_commands_do(study, engage):
    detections = library.detect("lesson.mp4", "d.jsonl", size=96, rate=2, window=np.int64(5))
    said = engage("detect", "lesson.mp4", "--size", 96, "--rate", 2, "--window", 5)
    assert (detections, Path("d.jsonl").read_text()) == (said.lines, said.out)
    settings = {"window": 5, "detect": {"size": 96, "rate": 1}}
    assert library.detect("lesson.mp4", settings=settings, rate=2) == detections
    assert settings == {"window": 5, "detect": {"size": 96, "rate": 1}}

    tracks = library.track(detections, n_init=1)
    assert tracks == library.track("d.jsonl", "t.jsonl", n_init=1)
    assert tracks == engage("track", "d.jsonl", "--n-init", 1).lines
    assert library.track(detections[0], n_init=1) == tracks[:1]

    flow = library.flow("lesson.mp4", "flow.zarr", size=48, window=5)
    tubes = library.tubes(tracks, "tubes.zarr", flow=flow)
    crops = library.crops(iter(tracks), "crops.zarr", size=32)
    assert library.measure(tubes, "m.csv") == engage("measure", tubes).lines
    assert len(pd.read_csv("m.csv")) == len(tracks)
    assert repr(library.show([tubes, crops])) + "\n" == engage("show", tubes, crops).out
    assert library.show(tracks).startswith("lines of engage.tracks/")


@pytest.mark.parametrize("step", ["pose", "face"])
def test_steps_on_tracks_take_lines_one_file_or_many(study, engage, mediapipe, step):
    clips = ["clips/c1.mp4", "clips/c2.mp4"]
    tracks = library.track(library.detect(clips, size=96), "t.jsonl", n_init=1)
    for number, line in enumerate(tracks):
        Path(f"{number}.jsonl").write_text(dumps(line))
    engage(step, "t.jsonl", "-o", "wanted.zarr")
    assert list(contents("wanted.zarr")) == ["c1", "c2"]
    for number, given in enumerate([tracks, "t.jsonl", ["0.jsonl", "1.jsonl"]]):
        store = getattr(library, step)(given, f"{number}.zarr")
        assert_same(contents(store), contents("wanted.zarr"))


@pytest.mark.parametrize(
    ("given", "offered"), [("clips/c1.mp4", 1), (["clips/c1.mp4", "clips/c2.mp4"], 2)]
)
def test_label_serves_one_video_or_many_until_it_is_interrupted(study, monkeypatch, given, offered):
    def code_everything(server):
        while (state := server.sitting.state())["window"]:
            assert server.sitting.label(state["turn"], "low")
        raise KeyboardInterrupt

    monkeypatch.setattr(LabelServer, "serve_forever", code_everything)
    table = pd.read_csv(library.label(given, "coded.csv", rater="a", classes=CLASSES))
    assert list(table["label"]) == ["low"] * offered


@pytest.mark.parametrize("given", ["one", [Path("one")]])
def test_render_takes_a_folder_alone_or_in_a_list(study, given):
    library.extract("clips/c1.mp4", "one", **SMALL)
    with av.open(library.render(given, "a.mp4")) as video:
        assert len(list(video.decode(video=0))) == 6


def test_training_takes_keywords_as_text_or_as_python_values(study, engage):
    flags = ["--labels", "labels.csv", "--group", "subject", "--epochs", 1, "--lr", 1]
    engage("train", "small", "-o", "a.engage", *flags, "--map", "mid=", "--classes", "high,low")
    keywords = {"labels": "labels.csv", "group": "subject", "epochs": 1, "lr": 1}
    as_text = library.train("small", "b.engage", map="mid=", classes="high,low", **keywords)
    model = library.train(
        "small", "c.engage", map={"mid": None}, classes=["high", "low"], **keywords
    )
    assert read_description(model)["classes"] == ["high", "low"]
    assert model.read_bytes() == as_text.read_bytes() == Path("a.engage").read_bytes()

    predictions = library.predict(model, "small", "p.jsonl")
    scored = engage("score", "p.jsonl", "--labels", "labels.csv", "--map", "mid=")
    assert library.score(predictions, labels="labels.csv", map="mid=") == json.loads(scored.out)


@pytest.mark.parametrize(
    ("exclude", "recorded", "students"),
    [
        ("unseated", ["unseated"], 2),
        (2, ["2"], 1),
        ("0,0,0.5,1", ["0,0,0.5,1"], 1),
        ([(0, 0, 0.5, 1), "unseated"], ["0,0,0.5,1", "unseated"], 1),
    ],
)
def test_exclusions(study, exclude, recorded, students):
    features = library.extract("clips/c1.mp4", "one", **SMALL)
    (line,) = library.measure(features, exclude=exclude)
    assert (line["settings"]["measure"]["exclude"], len(line["tracks"])) == (recorded, students)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("train('small', 'out', epoch=3)", "no keyword epoch. Did you mean epochs?"),
        ("train('small', 'out', epochs=0)", "epochs cannot be 0"),
        ("train('small', 'out', epochs='3')", "epochs cannot be '3'"),
        ("train('small', 'out', shard='0/2')", "no keyword shard"),
        ("train('small', 'out', arch=['svm', 'tree'])", "Only cv"),
        ("train('small', 'out', labels=Path().glob('*.xlsx'))", "labels is empty"),
        ("train('small', 'out', labels=pd.read_csv('labels.csv'))", "was given a DataFrame"),
        ("extract('clips', 'out', overwrite='no')", "overwrite cannot be 'no'"),
        ("extract('clips', 'out', with_='posture')", "not posture"),
        ("extract('clips', 'out', pose_rate=1)", "need --with pose"),
        ("extract('clips', 'out', settings='paper')", "must be a dict"),
        ("extract('', 'out')", "an empty one"),
        ("run('clips', 'out', exclude=(0, 0, 40, 60))", "a region or four students"),
        ("run('clips', 'out', settings={'preset': 'paper'})", "only the default preset"),
        ("report([], 'out')", "timelines is empty"),
        ("report({'format': 'engage.tracks/1'}, 'out')", "timelines[0]"),
        ("render(['clips/c1.mp4', 'clips/c2.mp4'], 'out')", "one video or folder"),
        ("flow('clips')", "goes into a store"),
        ("detect(np.zeros((2, 64, 64, 3), np.uint8), 'out')", "need their rate"),
        ("track([[[0, 0, 9, 9]]], 'out')", "only returned"),
        ("label('clips', 'out', rater='a', rubric='nowhere.txt')", "nowhere.txt"),
        ("read_timeline('labels.csv')", "is a table already"),
        ("read_timeline('small', by='students')", "window or student"),
    ],
)
def test_a_wrong_call_names_its_fault_and_writes_nothing(study, call, message):
    with pytest.raises(library.EngageError, match=re.escape(message)):
        eval(f"library.{call}")
    assert not Path("out").exists()


def test_rejected_inputs_cannot_be_missed_and_cost_nothing(study):
    videos = ["broken.mp4", "clips/c1.mp4"]
    with pytest.raises(library.RejectedInputsError, match=r"broken\.mp4") as raised:
        library.detect(videos, "d.jsonl", size=96)
    error = pickle.loads(pickle.dumps(raised.value))
    assert len(error.problems) == 1
    assert error.result == [json.loads(Path("d.jsonl").read_text())]
    assert library.detect(videos, size=96, skip_bad=True) == error.result


def test_an_output_that_holds_something_else_is_left_alone(study):
    Path("notes.txt").write_text("mine")
    with pytest.raises(library.EngageError, match="exists and is not"):
        library.detect("lesson.mp4", "notes.txt")
    assert Path("notes.txt").read_text() == "mine"


def test_shards_and_merge(study):
    for index in range(2):
        library.extract(Path("clips").glob("c1*"), f"parts/{index}", shard=f"{index}/2", **SMALL)
    merged = library.merge(Path("parts").glob("*"), "merged")
    assert len(library.audit(merged).groups) == 6


def test_agree_returns_what_it_writes(tmp_path):
    table = tmp_path / "labels.csv"
    table.write_text("clip,rater,label\na,x,0\na,y,0\nb,x,1\nb,y,1\n")
    findings = tmp_path / "agreement.json"
    agreement = library.agree(table, tmp_path / "most.csv", json=findings, map={0: "off", 1: "on"})
    assert agreement.findings == json.loads(findings.read_text())
    assert agreement.findings["pairs"][0]["kappa"] == 1
    assert list(pd.read_csv(tmp_path / "most.csv")["label"]) == ["off", "on"]


def test_arrays_in_place_of_files(quick):
    frames = np.stack([texture()] * 10)
    frames[:, 16:48, 10:26] = (220, 10, 10)
    for pictures in (frames, list(frames), iter(frames)):
        (line,) = library.track(library.detect(pictures, fps=5, size=96))
        assert [track["boxes"][0] for track in line["tracks"]] == [[10, 16, 26, 48]]
    (line,) = library.detect(frames[0], size=96)
    assert line["frames"][0]["boxes"] == [[10, 16, 26, 48]]
    (clip,) = library.flow(frames, fps=5, size=48)
    assert clip.data.shape[1] == 2 and not clip.data.any()

    boxes = [[[0, 0, 10, 20], [50, 0, 60, 20]]] * 3
    tracked = library.track(boxes, scores=[[0.9, 0.1]] * 3, n_init=1)
    assert [ids.tolist() for ids in tracked.ids] == [[1, -1]] * 3


def timeline_line(start, tracks, source="/monday/lesson.mp4", **fields):
    header = {"clip": f"lesson@{start:06d}", "recording": "lesson", "source": source}
    header |= {"footage": "f", "start": start, "seconds": 10, "size": [64, 48]}
    return {**start_line("timeline", header, {"preset": "default"}), "tracks": tracks, **fields}


def test_a_timeline_by_window_and_by_student():
    level = {"label": "on", "probabilities": {"off": 0.25, "on": 0.75}, "level": 0.75}
    students = [
        {"id": 1, "seen": 1, "movement": 0.5, "synchrony": None, "weight": 0.6, **level},
        {"id": 4, "seen": 0.5, "movement": None, "synchrony": None},
    ]
    lines = [
        timeline_line(10, [], people=0, movement=None, label=None, probabilities={}, level=None),
        timeline_line(0, students, people=2, movement=0.25, synchrony=None, **level),
    ]
    shared = {"synchrony": np.nan, "label": ["on", None], "level": [0.75, np.nan]}
    classes = {"p_off": [0.25, np.nan], "p_on": [0.75, np.nan]}
    by_window = {"recording": "lesson", "clip": ["lesson@000000", "lesson@000010"]}
    by_window |= {"start": [0.0, 10], "end": [10.0, 20], "people": [2.0, 0]}
    by_window |= {"movement": [0.25, np.nan], **shared, **classes}
    pd.testing.assert_frame_equal(library.read_timeline(lines), pd.DataFrame(by_window))

    by_student = {"recording": "lesson", "clip": "lesson@000000", "start": 0.0, "end": 10.0}
    by_student |= {"student": [1, 4], "seen": [1, 0.5], "movement": [0.5, np.nan]}
    by_student |= {**shared, **classes, "weight": [0.6, np.nan]}
    pd.testing.assert_frame_equal(library.read_timeline(lines, "student"), pd.DataFrame(by_student))


def test_an_empty_room_has_no_students():
    students = library.read_timeline(timeline_line(0, [], people=0), by="student")
    assert students.empty and students["student"].dtype == np.int64


def test_the_attention_of_the_first_release_is_the_weight():
    line = {**timeline_line(0, [{"id": 1, "attention": 0.4}]), "format": "engage.timeline/1"}
    assert list(library.read_timeline(line, by="student")["weight"]) == [0.4]
    assert line["tracks"] == [{"id": 1, "attention": 0.4}]


def test_lessons_of_one_name_stay_apart_and_a_repeated_one_counts_once():
    monday = timeline_line(0, [], people=0)
    tuesday = timeline_line(0, [], "/tuesday/lesson.mp4", people=0)
    recordings = library.read_timeline([monday, tuesday, monday])["recording"]
    assert list(recordings) == ["/monday/lesson.mp4", "/tuesday/lesson.mp4"]


def test_a_folder_its_file_and_its_lines_give_one_table_and_one_page(study):
    settings = {"detect": {"size": 96}, "flow": {"size": 48}, "scene": {"size": 56}}
    lines = library.run("lesson.mp4", "lesson", settings=settings)
    windows = library.read_timeline(lines)
    for stored in ("lesson", "lesson/timeline.jsonl"):
        pd.testing.assert_frame_equal(library.read_timeline(stored), windows)
    table = pd.read_csv("lesson/timeline.csv").drop(columns=["seconds", "time"])
    pd.testing.assert_frame_equal(windows.drop(columns="end"), table, check_dtype=False)
    assert library.report(lines) == library.report("lesson", "page.html").read_text()
