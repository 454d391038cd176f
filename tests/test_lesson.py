"""run, report and render."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from fakes import blocks, header, make_line
from footage import read_video, write_video

from engage_cli.cli.main import run
from engage_cli.formats.lines import dumps

MARKUP = '<img src=x onerror="window.hit=1">'
LOW, HIGH = "=<b>low", "</script><i>"


def lines_of(path):
    return [json.loads(row) for row in Path(path).open()]


def calm_then_busy(t):
    """The calm half has a slight sway, since a picture that never changes is a frozen one."""
    return [10 + 4 * np.sin(5 * t) * (t > 20), 60 + np.sin(5 * t)]


def train_model():
    rows = [("clip", "label")]
    for n in range(12):
        blocks(f"clips/{n}.mp4", 2, seed=n, people=lambda t, n=n: calm_then_busy(t + 30 * (n % 2)))
        rows.append((n, (LOW, HIGH)[n % 2]))
    with Path("labels.csv").open("w") as file:
        csv.writer(file).writerows(rows)
    assert run(["extract", "clips", "-o", "f"]) == 0
    assert (
        run(["train", "f", "--labels", "labels.csv", "--classes", f"{LOW},{HIGH}", "-o", "m"]) == 0
    )


@pytest.fixture
def model(engage, quick, shared_files):
    shared_files(train_model)
    return "m"


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(viewport={"width": 1100, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.startswith(("file:", "blob:", "data:")) or faults.append(r))
    yield page
    assert not faults and not page.evaluate("window.hit")
    page.close()


def test_without_a_model_it_says_so_and_resumes(engage, quick):
    video = blocks("lesson.mp4", 40, people=calm_then_busy)
    said = engage("run", video, "-o", "out").err
    assert "0:00:40.0 of video. That should take roughly" in said and "no engagement level" in said
    lines, first = lines_of("out/timeline.jsonl"), Path("out/timeline.jsonl").read_bytes()
    assert [line["people"] for line in lines] == [2] * 4 and "label" not in lines[0]
    assert lines == engage("measure", "out").lines
    table = list(csv.DictReader(Path("out/timeline.csv").read_text().splitlines()))
    assert [float(row["movement"]) for row in table] == [line["movement"] for line in lines]
    assert "no engagement level" in Path("out/report.html").read_text()
    assert "4 already done" in engage("run", video, "-o", "out").err
    assert Path("out/timeline.jsonl").read_bytes() == first
    assert "2 students" in engage("show", "out/timeline.jsonl", "--clips").out


@pytest.mark.parametrize("name", ["report.html", "timeline.csv", "timeline.jsonl"])
def test_it_replaces_nothing_foreign(engage, quick, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    assert name in engage("run", blocks("a.mp4"), "-o", "out", status=1).err
    assert Path("out", name).read_text() == "mine"


@pytest.mark.slow
def test_the_page_of_a_model_with_markup_for_names(engage, model, page):
    video = blocks(f"lessons/{MARKUP} #1?.mp4", 40, people=calm_then_busy)
    blocks("lessons/=other.mp4", 20)
    engage("run", "lessons", "--model", model, "-o", "out")
    lines = [line for line in lines_of("out/timeline.jsonl") if MARKUP in line["clip"]]
    assert [line["label"] for line in lines] == [LOW, LOW, HIGH, HIGH]
    assert lines[0]["level"] < 1 / 3 < 2 / 3 < lines[3]["level"] and lines[0]["uncertainty"] > 0
    assert sum(track["weight"] for track in lines[0]["tracks"]) == pytest.approx(1, abs=1e-3)
    predicted = engage("predict", model, video).lines
    assert [x["probabilities"] for x in predicted] == [
        pytest.approx(line["probabilities"], abs=1e-3) for line in lines
    ]
    cells = [
        cell
        for row in csv.reader(Path("out/timeline.csv").read_text().splitlines())
        for cell in row
    ]
    assert not [cell for cell in cells if cell.startswith("=")]
    page.goto(Path("out/report.html").resolve().as_uri())
    text = page.inner_text("body")
    assert all(word in text for word in (MARKUP, LOW, HIGH, "2 lessons compared", "0:20 to 0:40"))
    assert not page.locator("img, image, canvas").count() and str(Path.cwd()) not in page.content()
    section = page.locator("#lesson1")
    box = section.locator(".hit").first.bounding_box()
    section.locator(".hit").first.click(position={"x": 0.75 * box["width"], "y": 10})
    page.wait_for_function("() => document.querySelector('#lesson1 video').currentTime > 30")
    assert section.locator("video").evaluate("v => v.played.start(0)") == pytest.approx(30, abs=0.2)


def test_a_page_is_pointed_at_its_recording_later(engage, quick, page):
    video = blocks("lesson.mp4", 40, people=calm_then_busy)
    engage("measure", video, "-o", "t.jsonl")
    Path("r.html").write_text(engage("report", "t.jsonl").out)
    page.goto(Path("r.html").resolve().as_uri())
    page.get_by_text("0:20 to 0:40").click()
    page.set_input_files("input", video)
    page.wait_for_function("() => document.querySelector('video').currentTime > 20")
    engage("report", "t.jsonl", "--video", video, "-o", "r.html")
    assert 'data-video="./lesson.mp4"' in Path("r.html").read_text()


def test_three_hours_of_forty_students_make_a_small_page(engage, page):
    random = np.random.default_rng(0)
    with Path("t.jsonl").open("w") as file:
        for start in range(0, 10800, 10):
            tracks = [
                {"id": n, "seen": 1, "movement": value, "view": 0, "seat": [n, n, n + 9, n + 9]}
                for n, value in enumerate(random.exponential(0.05, 40).round(3).tolist())
            ]
            fields = {
                "people": 40,
                "movement": 0.2 if 600 <= start < 1800 else 0.02,
                "tracks": tracks,
            }
            file.write(
                dumps(make_line("timeline", header(f"a@{start:06d}", start, 10), {}, **fields))
            )
    engage("report", "t.jsonl", "-o", "r.html")
    page.goto(Path("r.html").resolve().as_uri())
    assert Path("r.html").stat().st_size < 400_000 and page.locator("*").count() < 400
    assert "10:00 to 30:00" in page.inner_text("body") and page.locator("circle").count() == 40


def test_a_malformed_timeline_is_named(engage):
    line = make_line("timeline", header("a"), {}, people="<b>", tracks=[])
    Path("t.jsonl").write_text(dumps(line))
    assert "t.jsonl, line 1 is malformed: people" in engage("report", "t.jsonl", status=1).err


@pytest.mark.parametrize("style", ["pixelate", "edges"])
def test_render_shows_no_detail_even_where_nobody_was_found(engage, quick, style):
    y, x = np.mgrid[:360, :640]
    for name, phase in (("a", 0), ("b", 1)):
        detail = 100 * ((x // 3 + y // 3 + phase) % 2) + 60 + 60 * (x > 300)
        write_video(f"{name}.mp4", [np.dstack([detail] * 3).astype(np.uint8)] * 10, 10)
        engage("render", f"{name}.mp4", "--style", style, "-o", f"{name}-out.mp4")
    one, other = (read_video(f"{name}-out.mp4")[0][5].astype(float) for name in "ab")
    assert np.abs(one - other).mean() < 3 and one[:400].std() > 5


@pytest.mark.slow
def test_render_draws_a_part_of_a_run_and_spares_recordings(engage, model):
    video = blocks("lesson.mp4", 40, people=calm_then_busy)
    engage("run", video, "--model", model, "-o", "out")
    engage("render", "out", "--start", "0:25", "--seconds", 7, "-o", "check.mp4")
    frames, rate = read_video("check.mp4")
    assert len(frames) / rate == 7
    assert ((frames[3][..., :2] > 200).all(2) & (frames[3][..., 2] < 90)).sum() > 100  # The flow.
    engage("render", video, "--model", model, "--seconds", 1, "-o", "check.mp4")
    before = video.read_bytes()
    engage("render", "out", "-o", video, status=1)
    assert video.read_bytes() == before
    assert "--recording" in engage("render", "f", "-o", "check.mp4", status=2).err
