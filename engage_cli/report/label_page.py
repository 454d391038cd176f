"""The labelling page, and the rubric that it shows."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple, TypedDict

from engage_cli.formats.table import comparable
from engage_cli.formats.text import decode_text
from engage_cli.labels.votes import CANNOT_CODE
from engage_cli.report.pages import TEMPLATES
from engage_cli.runtime.errors import UsageError

LEVELS = ("low", "mid", "high")
"""The default classes, which the default rubric describes."""
KEYS = "123456789abcdefghijklmnopq"
"""A key for each class. R, U and X are taken."""
_CANNOT_CODE_KEY = "x"

_ON_TASK = """\
On task: looking at the teacher, the board or the work; writing, reading or handling materials; \
raising a hand; talking about the task.

Off task: looking away for more than a glance; head down; a phone or toy; chatting about \
something else; wandering."""
_LEVELS_OF_A_CLASS = """\
low: under a third of the students in view are on task.
mid: between one and two thirds are.
high: over two thirds are."""
_LEVELS_OF_A_STUDENT = """\
low: on task for under a third of the time.
mid: for between one and two thirds.
high: for over two thirds."""


class ShownWindow(TypedDict):
    """The window whose video the page plays."""

    name: str
    sound: bool
    """Whether the video has any."""


class PageState(TypedDict):
    """What the page asks for after every key."""

    turn: int
    """The page sends this back with each request."""
    labelled: int
    """How many windows this rater has labelled."""
    window: ShownWindow | None
    """None once nothing is left."""
    stage: str
    """How far the sitting is, in words."""


class PageFile(NamedTuple):
    """A file of the page that stays the same throughout a sitting."""

    media_type: str
    content: bytes


def read_rubric(path: Path | None, classes: Sequence[str], tracks: bool) -> str:
    """Find the text to show beside the video.

    Args:
        path: The user's rubric, if they gave one.
        classes: The classes to choose from.
        tracks: Whether single students are coded.

    Returns:
        The file's text. Without a file, the default rubric if the classes are the default ones,
        and otherwise a sentence that says there is none.

    Raises:
        UsageError: The file is not plain text.
    """
    if path is None:
        if {comparable(name) for name in classes} != set(LEVELS):
            return "There is no rubric for these classes. Give one with --rubric."
        levels = _LEVELS_OF_A_STUDENT if tracks else _LEVELS_OF_A_CLASS
        return f"{levels}\n\n{_ON_TASK}"
    text = decode_text(path.read_bytes())
    if text is None:
        raise UsageError(f"{path} is not plain text. Save the rubric as text in UTF-8.")
    return text


def page_files(
    rater: str, classes: Sequence[str], rubric: str, tracks: bool
) -> dict[str, PageFile]:
    """Make the page, its style sheet and its script.

    Args:
        rater: Whose sitting it is.
        classes: The classes to choose from, in the order of their keys.
        rubric: The text to show beside the video.
        tracks: Whether single students are coded.

    Returns:
        Each file, by its address below the server's token.
    """
    choices = [*zip(KEYS, classes, strict=False), (_CANNOT_CODE_KEY, CANNOT_CODE)]
    page = TEMPLATES.get_template("label.html").render(
        rater=rater, choices=choices, rubric=rubric, tracks=tracks
    )
    folder = files("engage_cli.report") / "templates"
    return {
        "": PageFile("text/html; charset=utf-8", page.encode(errors="replace")),
        "label.css": PageFile("text/css; charset=utf-8", (folder / "label.css").read_bytes()),
        "label.js": PageFile("text/javascript; charset=utf-8", (folder / "label.js").read_bytes()),
    }
