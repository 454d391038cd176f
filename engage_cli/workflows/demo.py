"""The whole job on synthetic classrooms, with the real networks."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from engage_cli.formats.csv_out import csv_text
from engage_cli.formats.labels import LabelSource
from engage_cli.formats.lines import write_text
from engage_cli.learning.fit import Method
from engage_cli.learning.study import Design
from engage_cli.report.tables import summary_text
from engage_cli.runtime.errors import EngageError, clock, count
from engage_cli.steps.extract import extract
from engage_cli.steps.options import RunOptions
from engage_cli.workflows.crossval import cross_validate
from engage_cli.workflows.lesson import run_lessons
from engage_cli.workflows.synthetic import LEVELS, Classroom
from engage_cli.workflows.train import train

_ROOMS, _TAKES, _SECONDS = 5, 2, 2.0
_LESSON = ("high", "high", "mid", "low", "low", "high")
_NOTICE = "Everything in this folder is synthetic, made by `engage demo`, and may be deleted.\n"
_OWN_VIDEO = """
These classrooms are synthetic, so the scores say nothing about real ones. For your own video:

  engage run recordings/ -o lessons/
  engage label lessons/ -o labels.csv --rater a
  engage cv lessons/ --labels labels.csv -o cv/
  engage train lessons/ --labels labels.csv -o model.engage
  engage run lesson.mp4 --model model.engage -o lesson/"""


def _draw(folder: Path, seed: int) -> None:
    rows = [("clip", "label", "room")]
    for number in range(_ROOMS):
        room = Classroom((abs(seed), number))
        for level in LEVELS:
            for take in range(_TAKES):
                name = f"{level}/room{number}-take{take}.mp4"
                room.film(folder / "clips" / name, [level], _SECONDS)
                rows.append((name, level, f"room{number}"))
    write_text([csv_text(rows)], folder / "labels.csv")
    Classroom((abs(seed), _ROOMS)).film(folder / "synthetic-lesson.mp4", _LESSON, 10)


def demo(folder: Path, seed: int = 0, options: RunOptions | None = None) -> Iterator[str]:
    """Run the demo in `folder`, yielding the rows of its commentary."""
    options, notice = options or RunOptions(), folder / "SYNTHETIC.txt"
    if folder.exists() and not notice.exists() and (folder.is_file() or any(folder.iterdir())):
        raise EngageError(f"{folder} exists and is not the demo's. Choose another with -o.")
    write_text([_NOTICE], notice)
    clips, features, labels = folder / "clips", folder / "features", folder / "labels.csv"
    model, lesson = folder / "model.engage", folder / "synthetic-lesson.mp4"
    design, method = Design(LabelSource([labels]), group="room"), Method(seed=abs(seed))
    labelled = (
        features,
        "--labels",
        labels,
        "--group",
        "room",
        *["--seed", abs(seed)] * bool(seed),
    )

    def typed(*words: object) -> str:
        return shlex.join(["engage", *map(str, words)])

    yield f"Drawing {_ROOMS * len(LEVELS) * _TAKES} synthetic clips of {_ROOMS} rooms in {clips}"
    _draw(folder, seed)
    yield "\n$ " + typed("extract", clips, "-o", features)
    extract([clips], features, None, options)
    command = typed("cv", *labelled, "-o", folder / "cv")
    yield "\n$ " + command
    metrics = cross_validate([features], folder / "cv", design, method, options, command=command)
    yield from summary_text(metrics)
    yield f"The report is {folder / 'cv' / 'report.html'}"
    yield "\n$ " + typed("train", *labelled, "-o", model)
    train([features], model, design, method, options)
    yield "\n$ " + typed("run", lesson, "--model", model, "-o", folder / "lesson")
    lines = run_lessons([lesson], folder / "lesson", model, options=options)
    for line, drawn in zip(lines, _LESSON, strict=True):
        said = "nothing to see"
        if line["label"] is not None:
            sure = line["probabilities"][line["label"]]
            said = f"{line['label']:<4} ({sure:.0%}, {count(line['people'], 'student')})"
        yield f"{clock(line['start'])}  {said}; drawn as {drawn}"
    yield _OWN_VIDEO
    yield f"\nThe lesson report is {folder / 'lesson' / 'report.html'}"
