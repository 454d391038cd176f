"""The table of recordings: which files are cameras on one lesson, and when each began."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from engage_cli.formats.common import Json
from engage_cli.formats.table import comparable, parse_seconds, read_tables
from engage_cli.labels.columns import CLIP_COLUMNS
from engage_cli.labels.names import NameIndex
from engage_cli.labels.rows import Row, sheet_subjects
from engage_cli.labels.time_units import Length
from engage_cli.runtime.errors import EngageError, some
from engage_cli.runtime.reporter import Reporter

_OFFSETS = ("offset", "timeoffset", "offsets", "offsetseconds", "start")


@dataclass(frozen=True)
class Camera:
    lesson: str
    camera: str
    offset: float
    """The time in the lesson at which the file begins."""


def read_lessons(path: Path, headers: Mapping[str, Json], reporter: Reporter) -> dict[str, Camera]:
    """Give each recording's place in its lesson. Every recording must have one."""
    rows = []
    for table in read_tables(path, {*CLIP_COLUMNS, "lesson", "camera", *_OFFSETS}):
        columns = table.columns or []
        file = next((key for key in CLIP_COLUMNS if key in columns and key != "lesson"), None)
        if file is None or "lesson" not in columns:
            raise EngageError(
                f"{table.name} needs the columns file and lesson; camera and offset may follow."
            )
        like_offsets = [key for key in columns if re.search("offset|delay|^lag", key)]
        if like_offsets and set(columns).isdisjoint(_OFFSETS):
            raise EngageError(
                f"{table.name}: is {like_offsets[0]} the time at which each file begins? Name it "
                "offset, with seconds or h:mm:ss; or if it is not, add an empty column offset."
            )
        rows += [(where, cells[file], cells) for where, cells in table.records()]
    index = NameIndex(headers, (name for _, name, _ in rows))
    cameras: dict[str, Camera] = {}
    unmatched = []
    for where, name, cells in rows:
        offset = parse_seconds(next((cells[k] for k in _OFFSETS if cells.get(k)), "0"), where)
        camera = Camera(comparable(cells["lesson"]), comparable(cells.get("camera", "")), offset)
        clips = index.find(name, where)
        if not clips:
            unmatched.append(name)
        elif camera.lesson and cameras.setdefault(headers[clips[0]]["recording"], camera) != camera:
            raise EngageError(f"{where} contradicts an earlier row for {name}. Keep one.")
    if unmatched:
        reporter.warn(f"files in {path} without a clip ({len(unmatched)}): {some(unmatched)}")
    if missing := sorted({header["recording"] for header in headers.values()} - set(cameras)):
        raise EngageError(f"{path} gives no lesson for {some(missing)}. Add a row for each.")
    return cameras


def lesson_lengths(
    cameras: Mapping[str, Camera], lengths: Mapping[str, Length]
) -> dict[str, Length]:
    """Give each lesson the end of the camera that runs longest. It may have gone on."""
    ends: dict[str, float] = {}
    for recording, camera in cameras.items():
        end = camera.offset + lengths[recording].seconds
        ends[camera.lesson] = max(end, ends.get(camera.lesson, end))
    return {lesson: Length(end, whole=False) for lesson, end in ends.items() if end > 0}


def by_file(rows: Sequence[Row], cameras: Mapping[str, Camera]) -> Iterator[Row]:
    """Turn each row about a lesson into a row for each of its files, in that file's own time."""
    lessons: dict[str, list[str]] = {}
    for recording, camera in cameras.items():
        lessons.setdefault(camera.lesson, []).append(recording)
    subjects = sheet_subjects(rows, lessons)
    for row in rows:
        files = lessons.get(
            comparable(subjects[row.layout.sheet] if row.name is None else row.name)
        )
        if files is None:
            yield row
        for recording in files or ():
            shift = cameras[recording].offset
            interval = row.interval and (row.interval[0] - shift, row.interval[1] - shift)
            yield replace(row, name=recording, interval=interval, in_lesson_time=True)
