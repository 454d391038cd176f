"""All the pictures of a report, as one section. They have no time, so they get no timeline."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from engage_cli.formats.schema.lines import TimelineLine
from engage_cli.report.figures import STYLES, Figure, class_figures
from engage_cli.report.lesson import Lesson

_MOST_ROWS = 500
"""Of a table, which keeps the page small however many pictures there are."""
_MOST_BARS = 25
_BAR_HEIGHT = 80
"""Of the tallest, in pixels."""


class Bar(NamedTuple):
    """The pictures that show a number of people, or one of a few neighbouring numbers."""

    people: str
    pictures: int
    height: int


class PictureRow(NamedTuple):
    """One picture in the table."""

    name: str
    link: str | None
    cells: list[Figure]


@dataclass(frozen=True, kw_only=True)
class Album:
    """What the template shows of the pictures."""

    count: int
    summary: dict[str, Figure]
    labels: list[tuple[str, int]]
    """How many pictures a model gave each class, the commonest first."""
    unfamiliar: int
    excluded: list[str]
    bars: list[Bar]
    folders: dict[str, dict[str, Figure]]
    """Each folder's summary. It is empty unless there are several."""
    columns: list[str]
    rows: list[PictureRow]


def make_album(pictures: Sequence[Lesson], links: Sequence[str | None]) -> Album:
    """Summarise pictures.

    Args:
        pictures: At least one, each with its one line.
        links: For each, its file as a relative URL, or None.

    Returns:
        Their section.
    """
    lines = [picture.lines[0] for picture in pictures]
    together = Lesson("", lines)
    keys = [key for key in STYLES if together.has(key)]
    has_labels = bool(together.classes)
    rows = []
    for picture, link in zip(pictures[:_MOST_ROWS], links, strict=False):
        line = picture.lines[0]
        cells = [_cell(picture, key) for key in keys]
        if has_labels:
            cells.append(
                Figure(line.get("label") or "", "unfamiliar" if line.get("unfamiliar") else "")
            )
        rows.append(PictureRow(picture.name, link, cells))
    columns = ["level" if key == "level" else STYLES[key].caption for key in keys]
    return Album(
        count=len(lines),
        summary=_summary(lines),
        labels=Counter(label for line in lines if (label := line.get("label"))).most_common(),
        unfamiliar=sum(1 for line in lines if line.get("unfamiliar")),
        excluded=together.excluded,
        bars=_bars(lines),
        folders=_folders(lines),
        columns=[*columns, "label"] if has_labels else columns,
        rows=rows,
    )


def _summary(lines: list[TimelineLine]) -> dict[str, Figure]:
    return {"pictures": Figure(str(len(lines))), **class_figures(Lesson("", lines))}


def _cell(picture: Lesson, key: str) -> Figure:
    value = picture.mean(key)
    if value is None:
        return Figure("")
    if key == "people":
        return Figure(f"{value:g}")
    students = picture.lines[0].get("rests_on", {}).get(key)
    return Figure(format(value, STYLES[key].number_format), f"of {students}" if students else "")


def _bars(lines: list[TimelineLine]) -> list[Bar]:
    counts = [round(people) for line in lines if (people := line.get("people")) is not None]
    if len(counts) <= 1:
        return []
    least = min(counts)
    bar_width = (max(counts) - least) // _MOST_BARS + 1
    totals = np.bincount([(people - least) // bar_width for people in counts]).tolist()
    bars = []
    for number, total in enumerate(totals):
        first = least + number * bar_width
        caption = f"{first}" if bar_width == 1 else f"{first}-{first + bar_width - 1}"
        bars.append(Bar(caption, total, round(_BAR_HEIGHT * total / max(totals))))
    return bars


def _folders(lines: list[TimelineLine]) -> dict[str, dict[str, Figure]]:
    by_folder = defaultdict(list)
    for line in lines:
        by_folder[str(PurePosixPath(line["recording"]).parent)].append(line)
    if not 1 < len(by_folder) <= _MOST_ROWS:
        return {}
    return {folder: _summary(its_lines) for folder, its_lines in by_folder.items()}
