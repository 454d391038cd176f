"""Agreement between raters, against scikit-learn and a published example."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from fakes import header
from sklearn.metrics import cohen_kappa_score

from engage_cli.formats.csv_out import csv_text
from engage_cli.formats.labels import LabelSource
from engage_cli.learning.study import Design, Study
from engage_cli.runtime.reporter import Reporter
from engage_cli.workflows.agree import agree as measure_agreement

LEVELS = np.array(["low", "mid", "high", "very high"])


@pytest.fixture
def agree(engage):
    def call(rows, *flags, status=0):
        Path("labels.csv").write_text(csv_text(rows))
        outputs = ("-o", "majority.csv", "--json", "found.json")
        result = engage("agree", "labels.csv", *flags, *outputs, status=status)
        return result, json.loads(Path("found.json").read_text()) if status in (0, 3) else None

    return call


def labels_of(table, clips):
    return Study(clips, Design(LabelSource([Path(table)]), "subject"), Reporter())


@pytest.mark.parametrize("weights", ["quadratic", "linear", "none"])
def test_cohens_kappa_is_scikit_learns(agree, weights):
    random = np.random.default_rng(0)
    said = (random.integers(4, size=80) + random.integers(-1, 2, size=(3, 80))).clip(0, 3)
    rows = [(f"c{n}", LEVELS[said[r, n]], "abc"[r]) for r in range(3) for n in range(10 * r, 80)]
    rows += [("c0", "cannot code", "b"), ("c1", "", "b")]
    result, found = agree([("clip", "label", "rater"), *rows], "--weights", weights)
    for pair, (a, b) in zip(found["pairs"], [(0, 1), (0, 2), (1, 2)], strict=True):
        both = said[a, 10 * b :], said[b, 10 * b :]
        wanted = cohen_kappa_score(*both, weights=None if weights == "none" else weights)
        assert (pair["windows"], pair["kappa"]) == (80 - 10 * b, pytest.approx(wanted, abs=1e-6))
        assert f"{wanted:.3f}  {'abc'[a]} and {'abc'[b]}" in result.out


def test_a_step_that_nobody_used_keeps_its_place_on_the_scale(agree):
    a, b = [0, 0, 1, 3, 3, 1], [0, 1, 3, 3, 1, 1]
    rows = [(n, LEVELS[levels[n]], name) for name, levels in (("a", a), ("b", b)) for n in range(6)]
    _, found = agree([("clip", "label", "rater"), *rows], "--classes", ",".join(LEVELS))
    wanted = cohen_kappa_score(a, b, labels=range(4), weights="quadratic")
    assert found["pairs"][0]["kappa"] == pytest.approx(wanted, abs=1e-6)


def test_fleiss_kappa_of_the_worked_example(agree):
    """Ten subjects and fourteen raters, as in Wikipedia's article, whose result is 0.210."""
    counts = [[0, 0, 0, 0, 14], [0, 2, 6, 4, 2], [0, 0, 3, 5, 6], [0, 3, 9, 2, 0], [2, 2, 8, 1, 1]]
    counts += [[7, 7, 0, 0, 0], [3, 2, 6, 3, 0], [2, 5, 3, 2, 2], [6, 5, 2, 1, 0], [0, 2, 2, 3, 7]]
    rows = [
        (f"c{n}", label, f"rater{r}")
        for n, per_class in enumerate(counts)
        for r, label in enumerate(np.repeat(range(5), per_class))
    ]
    _, found = agree([("clip", "label", "rater"), *rows])
    assert found["fleiss"] == {"windows": 10, "kappa": pytest.approx(0.210, abs=5e-4)}
    assert (found["labels"], found["ties"]) == (9, 1)


def test_the_majority_table_trains_as_the_raters_table_does(agree):
    votes = {"=most": "+a +a", "tied": "+a <b>", "settled": "+a <b>", "chosen": "<b>"}
    rows = [("video", "engagement", "coder", "offered", "subject")]
    for clip, said in votes.items():
        why = "uncertain" if clip == "chosen" else "random"
        rows += [(clip + ".MP4" * n, c, n, why, clip[1]) for n, c in enumerate(said.split())]
    rows += [("=most", "+A", 2, "random", "m"), ("=most", "<b>", 3, "random", "m")]
    result, found = agree([*rows, ("settled", "<b>", 2, "resolve", "e")])
    assert "--resolve` settles them (1): tied" in result.err
    assert (found["weights"], found["pairs"][0]["windows"]) == ("none", 3)
    written = list(csv.reader(Path("majority.csv").read_text().splitlines()))
    assert written[:2] == [
        ["clip", "label", "offered", "votes", "raters", "subject"],
        ["'=most", "'+a", "", "3", "4", "m"],
    ]
    clips = {clip: header(clip) for clip in votes}
    for study in (labels_of("labels.csv", clips), labels_of("majority.csv", clips)):
        assert study.labels.by_clip == {"=most": "+a", "chosen": "<b>", "settled": "<b>"}
        assert study.labels.uncertain == {"chosen"}
        assert sorted(study.groups.names) == ["e", "h", "m"]


def test_a_table_a_rater_with_intervals_cut_differently(engage):
    Path("a.csv").write_text("video,start,end,track,label\nx,0,22,3,low\nx,22,40,3,high")
    Path("b.csv").write_text("video;from;to;track;label\nx.mp4;0;0:09;3;low\nx.mp4;9;40;3;high")
    result = engage("agree", "a.csv", "b.csv", "-o", "-")
    assert "0.500  a and b (4 windows, 75% the same)" in result.err
    assert "x#3 at 0:00:10.0" in result.err
    assert result.out.splitlines()[1:] == [
        "x,3,0.0,10.0,low,2,2",
        "x,3,20.0,30.0,high,2,2",
        "x,3,30.0,40.0,high,2,2",
    ]


def test_what_gives_no_kappa_is_said(agree, engage):
    top = ("clip", "label", "rater")
    assert "has labels of 1 rater" in agree([top, ("x", "low", "a")], status=1)[0].err
    result, found = agree([top, ("x", "low", "a"), ("y", "mid", "b")])
    assert "has labels of two raters" in result.err
    assert found["pairs"][0]["kappa"] is found["fleiss"]["kappa"] is None
    rows = [top, ("x", "low", "a"), ("x", "low", "b"), ("y", "low", "a"), ("y", "mid", "a")]
    result, found = agree(rows, status=3)
    assert "contradictory rows (1): y" in result.err
    assert (found["pairs"][0]["same"], found["pairs"][0]["kappa"]) == (1, None)
    assert "also an input" in engage("agree", "labels.csv", "-o", "labels.csv", status=2).err


def test_a_notebook_gives_one_table_or_many_as_strings(tmp_path):
    (tmp_path / "a.csv").write_text("clip,label\nc0,low\nc1,high\n")
    (tmp_path / "b.csv").write_text("clip,label\nc0,low\nc1,low\n")
    (tmp_path / "both.csv").write_text(
        "clip,label,rater\nc0,low,a\nc1,high,a\nc0,low,b\nc1,low,b\n"
    )
    one = measure_agreement(str(tmp_path / "both.csv")).findings
    many = measure_agreement([str(tmp_path / "a.csv"), str(tmp_path / "b.csv")]).findings
    assert one == many
    assert (one["pairs"][0]["same"], one["labels"], one["ties"]) == (0.5, 1, 1)
