"""Tables with several raters, with windows that a model chose, and with tracks."""

import json
from pathlib import Path

import numpy as np
import pytest
from fakes import feature_entries, header, write_features

from engage_cli.formats.labels import LabelSource
from engage_cli.learning.examples import make_example
from engage_cli.learning.students import chosen
from engage_cli.learning.study import Design, Study
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.reporter import Reporter

LESSON = {
    f"lesson@{s:06d}": {**header(f"lesson@{s:06d}", s, 10), "students": students}
    for s, students in ((0, [1, 2]), (10, [2]), (20, [10, 2, 1]))
}


@pytest.fixture
def study(tmp_path):
    def call(rows, clips, **design):
        (tmp_path / "labels.csv").write_text("\n".join(rows))
        return Study(clips, Design(LabelSource([tmp_path / "labels.csv"]), **design), Reporter())

    return call


def test_raters_vote_and_a_resolving_row_settles_a_tie(study):
    votes = {
        "most": ["low", "HIGH", "high"],
        "tied": ["low", "high"],
        "settled": ["low", "high"],
        "one-unable": ["cannot code", "low"],
        "most-unable": ["Cannot code", "low", "cannot code"],
    }
    rows = [f"{c},{label},r{n}," for c, said in votes.items() for n, label in enumerate(said)]
    rows = ["clip,label,rater,offered", "settled,low,r1,resolve", *rows]
    found = study(rows, {clip: header(clip) for clip in votes})
    assert found.labels.by_clip == {"most": "high", "one-unable": "low", "settled": "low"}
    assert sorted(found.labels.notes.values()) == [["most-unable"], ["tied"]]
    assert not found.reporter.problems


def test_raters_may_cut_their_intervals_differently_but_not_contradict_themselves(study):
    rows = ["video,start,end,label,rater", "lesson,0,12,low,a", "lesson,12,30,high,a"]
    rows += ["lesson,0,8,low,b", "lesson,8,30,high,b", "lesson,20,30,low,B"]
    found = study(rows, LESSON)
    assert found.labels.by_clip == {"lesson@000000": "low", "lesson@000010": "high"}
    assert "lesson@000020" in str(found.reporter.problems[0])


@pytest.mark.parametrize("split", ["grouped", "subject-out", "official"])
def test_uncertain_windows_are_never_tested_and_never_leak(study, split):
    clips, rows = {}, ["clip,label,offered,subject,split"]
    for person in range(7):
        for n in range(4):
            clip = f"p{person}@{10 * n:06d}"
            clips[clip] = header(clip, 10 * n, 10)
            offered = "uncertain" if n > 1 or person == 6 else "random"
            rows.append(f"{clip},{n % 2},{offered},{person},{'train' if person else 'test'}")
    found = study(rows, clips, split=split)
    folds, groups = found.folds(0), found.groups.of_clip
    tested = [found.clips[row] for fold in folds for row in fold.test]
    people = [0] if split == "official" else range(6)
    assert sorted(tested) == [f"p{p}@{s:06d}" for p in people for s in (0, 10)]
    for fold in folds:
        assert fold.train.tolist() == np.flatnonzero(~np.isin(groups, groups[fold.test])).tolist()


def test_a_track_is_labelled_in_each_window_that_has_it(study):
    rows = ["video,start,end,track,label", "lesson,0,30,1,low", "lesson,20,30,10.0,high"]
    found = study([*rows, "lesson,10,20,7,low"], LESSON, group="recording")
    assert found.by_track
    assert found.clips == ["lesson@000000#1", "lesson@000020#1", "lesson@000020#10"]
    assert found.headers[2] == {**LESSON["lesson@000020"], "track": 10}
    assert found.groups.of_clip.tolist() == found.footage.of_clip.tolist() == [0, 0, 0]
    assert "lesson#7" in found.labels.notes["labels without a clip"][0]
    assert not study(["clip,student,label", "lesson,1,low"], LESSON).by_track


@pytest.mark.parametrize(
    ("row", "clips", "message"),
    [
        ("lesson@000010,,low", LESSON, "line 2 labels a track, but .*line 3 a whole clip"),
        ("lesson@000010,front,low", LESSON, "line 3: the track 'front' is no whole number"),
        ("", {"lesson": header("lesson")}, "labels tracks, which only features"),
    ],
)
def test_tracks_that_cannot_be_used_are_named(study, row, clips, message):
    with pytest.raises(EngageError, match=message):
        study(["clip,track,label", "lesson@000000,1,low", row], clips)


def test_the_example_of_a_track_is_that_of_a_clip_with_nobody_else():
    motion = np.random.default_rng(0).normal(size=(3, 4, 2))
    one = make_example(chosen(feature_entries("a", motion, [1, 2]), 2), 2)
    alone = make_example(feature_entries("a", motion[1:2], [1, 2]))
    assert (one.track, one.students) == (2, [2])
    np.testing.assert_array_equal(one.motion, alone.motion)
    np.testing.assert_array_equal(one.summary["motion"], alone.summary["motion"])


def test_cv_scores_students_apart_and_counts_what_it_does_not_score(engage):
    random, clips, rows = np.random.default_rng(0), {}, ["clip,track,label,offered"]
    for n in range(16):
        sizes = random.permutation([0.1, 5])
        clips[f"c{n}"] = (random.normal(size=(2, 6, 2)) * sizes[:, None, None], [1, 2])
        offered = "uncertain" if n < 3 else "random"
        rows += [f"c{n},{t + 1},{'high' if sizes[t] > 1 else 'low'},{offered}" for t in (0, 1)]
    Path("labels.csv").write_text("\n".join(rows))
    features = write_features(Path("features"), clips)
    said = engage("cv", features, "--labels", "labels.csv", "--epochs", 2, "--folds", 2, "-o", "cv")
    assert "never scored, since a model chose them for labelling: 6 of 32" in said.err
    lines = [json.loads(line) for line in Path("cv/predictions.jsonl").read_text().splitlines()]
    wanted = {(f"c{n}", track) for n in range(3, 16) for track in (1, 2)}
    assert {(line["clip"], line["track"]) for line in lines} == wanted
    assert all(line["label"] == line["truth"] for line in lines)
