import csv
import datetime
import json
from pathlib import Path

import openpyxl
import pytest
from fakes import header
from hypothesis import given, settings
from hypothesis import strategies as st

from engage_cli.formats.csv_out import csv_text
from engage_cli.formats.labels import LabelSource
from engage_cli.learning.study import Design, Study
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.reporter import Reporter

CLIPS = {clip: header(clip) for clip in ("high/a", "high/café 1", "low/a", "low/b")}
ROWS = [("high/a", "high"), ("high/café 1", "high"), ("low/a", "low"), ("low/b", "low")]
LESSON = {f"lesson@{s:06d}": header(f"lesson@{s:06d}", s, 10) for s in range(0, 60, 10)}


def study(tables, clips=CLIPS, group=None, recordings=None, **options):
    return Study(clips, Design(LabelSource(tables, **options), group, recordings), Reporter())


@pytest.fixture
def read(tmp_path):
    def call(text, clips=CLIPS, encoding="utf-8", **options):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return study([tmp_path / "labels.csv"], clips, **options).labels

    return call


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    rows=st.permutations(ROWS),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    above=st.sampled_from(
        [[], [["Labels, spring term"]], [["Class", "7b"], []], [["Video labels", ""]]]
    ),
    names=st.sampled_from(
        [("clip", "label"), (" File name ", "LABEL "), ("Video_ID", "Engagement")]
    ),
    case=st.sampled_from([str, str.upper, str.title]),
    path=st.sampled_from(["{}", "{}.mp4", "./{}.MP4", "D:/study/videos/{}.avi"]),
    slash=st.sampled_from("/\\"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    flip=st.sampled_from([1, -1]),
)
def test_a_table_reads_the_same_however_it_is_saved(
    tmp_path_factory,
    rows,
    separator,
    ending,
    encoding,
    above,
    names,
    case,
    path,
    slash,
    quoting,
    flip,
):
    body = [
        (case(path.format(clip)).replace("/", slash), f"{case(label)} ") for clip, label in rows
    ]
    table = [*above, names[::flip], [], *(row[::flip] for row in body), ["", ""]]
    file = tmp_path_factory.mktemp("labels") / "labels.csv"
    with file.open("w", encoding=encoding, newline="") as out:
        csv.writer(out, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(
            table
        )
    labels = study([file]).labels
    assert (list(labels.by_clip.items()), labels.classes, labels.notes) == (
        ROWS,
        ["low", "high"],
        {},
    )


@pytest.mark.parametrize("separator", [",", ";", "\t", " ", "   "])
def test_a_bare_list(read, separator):
    assert read("".join(f"{clip}.mp4{separator}{label}\n" for clip, label in ROWS)).by_clip == dict(
        ROWS
    )


def test_xlsx_and_jsonl(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the coding scheme"])
    sheet = book.create_sheet("codes")
    for row in (
        ["Observer's sheet"],
        [],
        ["Start", "End", "Level"],
        [0, datetime.time(0, 0, 20), 2.0],
    ):
        sheet.append(row)
    sheet.append([datetime.timedelta(seconds=20), "0:30", 1])
    book.save(tmp_path / "sheet.xlsx")
    assert list(study([tmp_path / "sheet.xlsx"], LESSON).labels.by_clip.values()) == ["2", "2", "1"]
    (tmp_path / "l.jsonl").write_text(
        "".join(json.dumps({"clip": c, "label": v}) + "\n" for c, v in ROWS)
    )
    assert study([tmp_path / "l.jsonl"]).labels.by_clip == dict(ROWS)


def test_folders_are_labels():
    clips = {clip: header(clip) for clip in ("Low/a", "low /b", "x/HIGH/c", "loose")}
    labels = study([], clips).labels
    assert labels.by_clip == {"Low/a": "low", "low /b": "low", "x/HIGH/c": "high"}
    assert labels.notes == {"clips without a label": ["loose"]}


def test_an_ambiguous_name_lists_its_candidates(read):
    assert read("clip,label\nb.mp4,x\n").by_clip == {"low/b": "x"}
    with pytest.raises(EngageError, match=r"line 2: 'a\.mp4' may be any of high/a, low/a"):
        read("clip,label\na.mp4,x\n")


def test_a_row_for_another_folder_is_no_match(read):
    clips = {name: {**header(name), "source": f"/data/high/{name}.mp4"} for name in "ab"}
    assert read("clip,label\nlow/a.mp4,low\nhigh/b.mp4,high\n", clips).by_clip == {"b": "high"}


def test_everything_left_out_is_named(read, capsys):
    labels = read("clip,label\nhigh/a,x\nhigh/a,X\nlow/a,x\nlow/a,y\nlow/b,\ngone,x\n")
    assert labels.by_clip == {"high/a": "x"}
    said = capsys.readouterr().err
    for text in (
        "without a clip (1): gone",
        "clips without a label (2): high/café 1, low/b",
        "contradictory rows (1): low/a",
    ):
        assert text in said


def test_map_and_class_order(read):
    text = "clip,mood,level\nhigh/a,x,B\nlow/a,x,a\nlow/b,x,C\nhigh/café 1,x,d\n"
    labels = read(text, mapping={"A": "b", "d": ""}, classes=["C", "b"])
    assert (labels.by_clip, labels.classes) == (
        {"high/a": "b", "low/a": "b", "low/b": "c"},
        ["c", "b"],
    )
    assert read(text, label_column="Mood").classes == ["x"]
    assert read("clip,label\nhigh/a,10\nlow/a,2.0\nlow/b,2\n").classes == ["2", "10"]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("clip,mood,pace\nlow/b,x,y\n", {}, "Name one with --label-column"),
        ("clip,label\nlow/b,x\n", {"label_column": "level"}, "no column 'level'"),
        ("clip,label\nlow/b,x\n", {"classes": ["y"]}, "--classes lacks"),
        ("clip,label,label\nlow/b,x,y\n", {}, "label twice"),
        ("clip,label\nlow/b,x,y\n", {}, "line 2 has more cells"),
        ("clip,start,label\nlow/b,1,y\n", {}, "only one of the columns"),
        ("clip,start,end,label\nlow/b,5,2,y\n", {}, "line 2: the interval"),
        ("clip,start,end,label\nlow/b,0,soon,y\n", {}, "'soon' is not a time"),
        ("clip;start;end;label\nlow/b;0;1,200;y\n", {}, "thousands or a decimal"),
        ("clip,label\n", {}, "has no rows"),
        ("clip,date\nlow/b,2025-03-04\n", {}, "which is the label column"),
        ('[{"clip": "low/b", "label": "x"}]', {}, "is a JSON array"),
        ("\0\1\2", {}, "not text"),
    ],
)
def test_bad_tables_name_the_cause(read, text, options, cause):
    with pytest.raises(EngageError, match=cause):
        read(text, **options)


def test_intervals(read):
    rows = ["0;0:00:14;high", "14;25,0;low", "25;0:30;mid", "30;33;mid", "40;47.5;mid", "90;99;low"]
    labels = read("video;from;to;code\n" + "".join(f"lesson.mp4;{row}\n" for row in rows), LESSON)
    assert labels.by_clip == {
        "lesson@000000": "high",
        "lesson@000010": "low",
        "lesson@000040": "mid",
    }
    assert [len(names) for names in labels.notes.values()] == [1, 2, 1, 2]
    assert labels.notes["mixed windows, given the label that covers most"][0] == "lesson@000010"
    assert list(read("clip,label\nlesson,x\n", LESSON).by_clip) == list(LESSON)


def test_labels_in_lesson_time_reach_every_camera(tmp_path):
    clips = {
        f"{cam}@{s:06d}": header(f"{cam}@{s:06d}", s, 10)
        for cam in ("a", "b", "c")
        for s in (0, 10)
    }
    (tmp_path / "r.csv").write_text(
        "File;Lesson;Camera;Offset\na.mp4;Mon;front;0\nb.mp4;mon;back;0:00:10\nc.mp4;tue;front;\n"
    )
    (tmp_path / "l.csv").write_text(
        "lesson,start,end,label\nmon,0,10,x\nmon,10,20,y\nmon,20,30,z\ntue,0,20,x\n"
    )
    found = study([tmp_path / "l.csv"], clips, recordings=tmp_path / "r.csv")
    assert "".join(found.labels.by_clip.values()) == "xyyzxx" and not found.labels.notes
    assert (found.groups.names, found.groups.of_clip.tolist()) == (
        ["mon", "tue"],
        [0, 0, 0, 0, 1, 1],
    )


def test_grouping_by_camera_takes_its_name_and_not_its_motion(tmp_path):
    motion = [{"step": 0, "motion": [[0, 0], [0, 0], [1, 0]], "left": 0}]
    clips = {clip: {**header(clip), "camera": motion} for clip in ("x/a", "x/b", "y/c")}
    (tmp_path / "r.csv").write_text("file,lesson,camera\na,mon,front\nb,tue,back\nc,wed,front\n")
    assert study([], clips, "camera", tmp_path / "r.csv").groups.of_clip.tolist() == [0, 1, 0]


def test_one_table_and_the_classes_may_each_be_a_string(tmp_path):
    (tmp_path / "l.csv").write_text("clip,label\nhigh/a,rapt\nlow/b,bored\n")
    labels = study(str(tmp_path / "l.csv"), classes="rapt, busy,bored").labels
    assert labels.by_clip == {"high/a": "rapt", "low/b": "bored"}
    assert labels.scale == {"rapt": 0, "busy": 0.5, "bored": 1}


def test_an_offset_under_another_name_is_not_ignored(tmp_path):
    (tmp_path / "r.csv").write_text("file,lesson,offset_ms\nlesson.mp4,mon,12500\n")
    with pytest.raises(EngageError, match="is offsetms the time at which each file begins"):
        study([], LESSON, recordings=tmp_path / "r.csv")


def test_slips_of_a_spreadsheet_make_no_classes(read):
    text = "clip,label\nhigh/a,High.\nhigh/café 1,high\nlow/a,#DIV/0!\nlow/b,2.000e+00\n"
    assert read(text).by_clip == {"high/a": "high", "high/café 1": "high", "low/b": "2"}


def test_formulas_stay_text_and_read_back(read):
    text = csv_text([("clip", "label"), ("=cmd", "-1"), ("@a", "+")])
    assert text == "clip,label\n'=cmd,'-1\n'@a,'+\n"
    assert read(text, {clip: header(clip) for clip in ("=cmd", "@a")}).by_clip == {
        "=cmd": "-1",
        "@a": "+",
    }


def first_cells(path, separator):
    return [line.split(separator)[0] for line in path.read_text().splitlines()]


def test_ouc_cge_as_shipped(data):
    table = data / "labels/ouc-cge.csv"
    names = [name[7:-4].replace("low", "Low") for name in first_cells(table, " ")]
    labels = study([table], {name: header(name) for name in names}).labels
    wanted = {
        name: {"Low": "0", "mid": "1", "high": "2"}[name.split("/")[0]] for name in names[:-1]
    }
    assert labels.by_clip == wanted and len(labels.notes["rows without a label"]) == 1


def test_daisee_as_shipped(data, tmp_path):
    head, *rows = (data / "labels/daisee.csv").read_text().splitlines()
    tables, clips = [], {}
    for split, split_rows in (("Train", rows[:2]), ("Validation", rows[2:3]), ("Test", rows[3:])):
        tables.append(tmp_path / f"{split}Labels.csv")
        tables[-1].write_text("\n".join([head, *split_rows]))
        for name in (Path(row.split(",")[0]).stem for row in split_rows):
            clips[f"{split}/{name[:6]}/{name}/{name}"] = header(f"{split}/{name[:6]}/{name}/{name}")
    found = study(tables, clips, group="subject")
    assert list(found.labels.by_clip.values()) == ["0", "2", "3", "1"]
    assert [found.groups.names[g] for g in found.groups.of_clip] == [
        "990002",
        "990001",
        "990001",
        "990002",
    ]
    assert [rows.tolist() for rows in found.official(for_scoring=True)] == [[1, 2], [0], [3]]


def test_engagenet_as_shipped(data):
    table = data / "labels/engagenet.csv"
    clips = {
        f"Train/{name[:-4]}": header(f"Train/{name[:-4]}") for name in first_cells(table, ",")[1:]
    }
    found = study([table], clips, group="subject")
    assert found.classes == ["not-engaged", "barely-engaged", "engaged", "highly-engaged"]
    assert sorted(found.groups.names) == ["1", "12"] and list(found.parts()) == ["train"]
    assert len(found.labels.notes["clips of a dropped class"]) == 1


def test_the_group_column_is_never_taken_for_the_label(read):
    assert read("clip,class,rating\nlow/b,7b,high\n", group="Class").classes == ["high"]


@pytest.mark.parametrize(
    "text",
    [
        "video,class,engagement_rating\nlow/b,5a,x\n",
        "file,code,Engagement (1-3)\nlow/b,p01,x\n",
        "id,video_filename,label\na,low/b,x\n",
        "file,eng.score\nlow/b.mp4,x\n",
    ],
)
def test_a_vague_column_gives_way_to_a_telling_one(read, text):
    labels = read(text)
    assert labels.by_clip == {"low/b": "x"} and list(labels.notes) == ["clips without a label"]


@pytest.mark.parametrize(
    "times", ["Start time (s),End time (s)", "t_start,t_end", "Start (s),Stop (s)"]
)
def test_time_columns_with_units(read, times):
    assert list(read(f"clip,{times},label\nlesson,0,10,x\n", LESSON).by_clip) == ["lesson@000000"]


def test_an_interval_in_other_units_is_not_ignored(read):
    with pytest.raises(EngageError, match="are startframe and endframe an interval"):
        read("clip,start_frame,end_frame,label\nlesson,0,10,x\n", LESSON)


def test_each_sheet_labels_its_own_recording_and_a_legend_is_passed_over(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Level", "Description"]), book.active.append(["x", "on task"])
    for title, row in (("lesson", [0, 10, "x"]), ("tuesday", [10, 20, "y"])):
        sheet = book.create_sheet(title)
        sheet.append(["start", "end", "rating"]), sheet.append(row)
    book.save(tmp_path / "codes.xlsx")
    labels = study([tmp_path / "codes.xlsx"], LESSON, label_column="rating").labels
    assert labels.by_clip == {"lesson@000000": "x"}
    assert {"sheets without labels", "labels without a clip"} < set(labels.notes)


def test_a_match_across_folders_is_named(read):
    assert "day1/a.mp4" in str(read("clip,label\nday1/a.mp4,x\n", {"a": header("a")}).notes)
