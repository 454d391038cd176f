"""Each student's coverage, and how many students the class's figures rest on. Synthetic."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from fakes import SMALL, blocks

import engage_cli
from engage_cli.cli.main import run


def make_lesson():
    """One student leaves halfway through 20 s. Then the picture freezes for 10 s."""

    def people(t):
        t = min(t, 20)
        return [10 + 3 * np.sin(5 * t), *([60 + 3 * np.sin(4 * t)] if t < 10 else [])]

    blocks("lesson.mp4", 30, people=people)
    assert run(["extract", "lesson.mp4", "-o", "out", *map(str, SMALL)]) == 0
    assert run(["run", "lesson.mp4", "-o", "out"]) == 0


@pytest.fixture
def lines(engage, quick, shared_files):
    shared_files(make_lesson)
    return list(map(json.loads, Path("out/timeline.jsonl").read_text().splitlines()))


def test_coverage_is_of_the_live_time(lines):
    both, alone, frozen = lines
    assert frozen["camera"] == "frozen"
    coverage = sorted(student["coverage"] for student in both["tracks"])
    assert coverage == pytest.approx([0.5, 1], abs=0.03)
    assert [student["coverage"] for student in alone["tracks"]] == coverage[1:]


def test_a_figure_rests_on_those_who_have_a_value(engage, lines):
    assert [line["rests_on"]["movement"] for line in lines] == [2, 1, 0]
    assert [line["rests_on"]["synchrony"] for line in lines] == [2, 0, 0]
    for line in lines:
        for name, number in line["rests_on"].items():
            assert number == sum(student[name] is not None for student in line["tracks"])
            assert (line[name] is None) == (number == 0)
    first, *_ = engage("measure", "out", "--exclude", "0,0,0.5,1").lines
    assert first["rests_on"]["movement"] == 1


def test_tables_summary_and_report_carry_both(engage, lines):
    rows = list(csv.DictReader(Path("out/timeline.csv").read_text().splitlines()))
    assert [row["movement_rests_on"] for row in rows] == ["2", "1", "0"]
    assert float(rows[0]["mean_coverage"]) == pytest.approx(0.75, abs=0.03)
    assert engage_cli.read_timeline("out")["movement_rests_on"].tolist() == [2, 1, 0]
    shares = [student["coverage"] for line in lines for student in line["tracks"]]
    assert engage_cli.read_timeline("out", by="student")["coverage"].tolist() == shares
    shown = engage("show", "out/timeline.jsonl").out
    assert f"2 students, {min(shares):.0%} to 100% each" in shown and "movement 1 to 2" in shown
    page = Path("out/report.html").read_text()
    assert f">{min(shares):.0%} in view" in page and "rests on 1 to 2 students" in page


def test_a_timeline_without_them_claims_nothing(engage, lines):
    for line in lines:
        del line["rests_on"]
        for student in line["tracks"]:
            del student["coverage"]
    Path("old.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    page = engage("report", "old.jsonl").out
    assert "% in view" not in page and "rests on" not in page
    assert "coverage" not in engage("show", "old.jsonl").out
    for by in ("window", "student"):
        assert engage_cli.read_timeline("old.jsonl", by=by).filter(regex="coverage|rests").empty
