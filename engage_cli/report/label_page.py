"""The labelling page, and the rubric that it shows."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from engage_cli.formats.table import comparable
from engage_cli.formats.text import decode_text
from engage_cli.labels.votes import CANNOT_CODE
from engage_cli.report.pages import TEMPLATES
from engage_cli.runtime.errors import UsageError

LEVELS = ("low", "mid", "high")
KEYS = "123456789abcdefghijklmnopq"
"""A key for each class. R, U and X are taken."""

_ON_TASK = """\
On task: looking at the teacher, the board or the work; writing, reading or handling materials; \
raising a hand; talking about the task.

Off task: looking away for more than a glance; head down; a phone or toy; chatting about \
something else; wandering."""
_CLASS = """\
low: under a third of the students in view are on task.
mid: between one and two thirds are.
high: over two thirds are."""
_STUDENT = """\
low: on task for under a third of the time.
mid: for between one and two thirds.
high: for over two thirds."""


def read_rubric(path: Path | None, classes: Sequence[str], tracks: bool) -> str:
    """Give the file's text, or else the default rubric if the classes are its own."""
    if path is None:
        if set(map(comparable, classes)) != set(LEVELS):
            return "There is no rubric for these classes. Give one with --rubric."
        return f"{_STUDENT if tracks else _CLASS}\n\n{_ON_TASK}"
    if (text := decode_text(path.read_bytes())) is None:
        raise UsageError(f"{path} is not plain text. Save the rubric as text in UTF-8.")
    return text


def page_files(
    rater: str, classes: Sequence[str], rubric: str, tracks: bool
) -> dict[str, tuple[str, bytes]]:
    """Give the type and content of each fixed file, by its address below the token."""
    choices = [*zip(KEYS, classes, strict=False), ("x", CANNOT_CODE)]
    page = TEMPLATES.get_template("label.html").render(
        rater=rater, choices=choices, rubric=rubric, tracks=tracks
    )
    folder = files("engage_cli.report") / "templates"
    return {
        "": ("text/html; charset=utf-8", page.encode(errors="replace")),
        "label.css": ("text/css; charset=utf-8", (folder / "label.css").read_bytes()),
        "label.js": ("text/javascript; charset=utf-8", (folder / "label.js").read_bytes()),
    }
