"""The table of recordings: which files are cameras on one lesson, and when each began."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from engage_cli.formats.schema.header import Header
from engage_cli.formats.table import comparable, parse_seconds, read_tables
from engage_cli.labels.columns import CLIP_COLUMNS
from engage_cli.labels.names import NameIndex
from engage_cli.labels.rows import Row, sheet_subjects
from engage_cli.labels.time_units import Extent
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.reporter import Reporter
from engage_cli.runtime.wording import some

_OFFSET_COLUMNS = ("offset", "timeoffset", "offsets", "offsetseconds", "start")
_LIKE_AN_OFFSET = re.compile("offset|delay|^lag")


@dataclass(frozen=True)
class Camera:
    """One recording's place in its lesson."""

    lesson: str
    camera: str
    offset: float
    """The time in the lesson at which the file begins, in seconds."""


class _FileRow(NamedTuple):
    where: str
    file: str
    cells: dict[str, str]


def read_cameras(
    path: Path, headers: Mapping[str, Header], reporter: Reporter
) -> dict[str, Camera]:
    """Read a table of recordings.

    Args:
        path: A table with the columns file and lesson, and perhaps camera and offset.
        headers: The clips, by id.
        reporter: It is warned of the rows that name no clip.

    Returns:
        Each recording's place in its lesson.

    Raises:
        EngageError: The table cannot be read, contradicts itself, or leaves a recording out.
    """
    rows = _read_file_rows(path)
    index = NameIndex(headers, (row.file for row in rows))
    cameras: dict[str, Camera] = {}
    unmatched = []
    for row in rows:
        camera = _camera_in(row)
        clips = index.find(row.file, row.where)
        if not clips:
            unmatched.append(row.file)
        elif camera.lesson:
            earlier = cameras.setdefault(headers[clips[0]]["recording"], camera)
            if earlier != camera:
                raise EngageError(
                    f"{row.where} contradicts an earlier row for {row.file}. Keep one."
                )
    if unmatched:
        reporter.warn(f"files in {path} without a clip ({len(unmatched)}): {some(unmatched)}")
    if missing := sorted({header["recording"] for header in headers.values()} - set(cameras)):
        raise EngageError(f"{path} gives no lesson for {some(missing)}. Add a row for each.")
    return cameras


def _read_file_rows(path: Path) -> list[_FileRow]:
    rows = []
    for table in read_tables(path, {*CLIP_COLUMNS, "lesson", "camera", *_OFFSET_COLUMNS}):
        columns = table.columns or []
        file_columns = [key for key in CLIP_COLUMNS if key in columns and key != "lesson"]
        if not file_columns or "lesson" not in columns:
            raise EngageError(
                f"{table.name} needs the columns file and lesson; camera and offset may follow."
            )
        like_offsets = [key for key in columns if _LIKE_AN_OFFSET.search(key)]
        if like_offsets and set(columns).isdisjoint(_OFFSET_COLUMNS):
            raise EngageError(
                f"{table.name}: is {like_offsets[0]} the time at which each file begins? Name it "
                "offset, with seconds or h:mm:ss; or if it is not, add an empty column offset."
            )
        for where, cells in table.records():
            rows.append(_FileRow(where, cells[file_columns[0]], cells))
    return rows


def _camera_in(row: _FileRow) -> Camera:
    offset = next((row.cells[key] for key in _OFFSET_COLUMNS if row.cells.get(key)), "0")
    return Camera(
        lesson=comparable(row.cells["lesson"]),
        camera=comparable(row.cells.get("camera", "")),
        offset=parse_seconds(offset, row.where),
    )


def lesson_extents(
    cameras: Mapping[str, Camera], recordings: Mapping[str, Extent]
) -> dict[str, Extent]:
    """Find how far the footage of each lesson reaches.

    Args:
        cameras: Each recording's place in its lesson.
        recordings: How far each recording reaches.

    Returns:
        By lesson, the end of the camera that runs longest. The lesson may have gone on.
    """
    ends: dict[str, float] = {}
    for recording, camera in cameras.items():
        end = camera.offset + recordings[recording].seconds
        ends[camera.lesson] = max(end, ends.get(camera.lesson, end))
    return {lesson: Extent(lesson, end, whole=False) for lesson, end in ends.items() if end > 0}


def rows_by_camera(rows: Sequence[Row], cameras: Mapping[str, Camera]) -> Iterator[Row]:
    """Turn each row about a lesson into a row for each of its recordings.

    Args:
        rows: Rows about lessons, recordings or clips.
        cameras: Each recording's place in its lesson.

    Yields:
        A copy for each recording, in that recording's time. Other rows come as they are.
    """
    recordings_of: dict[str, list[str]] = {}
    for recording, camera in cameras.items():
        recordings_of.setdefault(camera.lesson, []).append(recording)
    subjects = sheet_subjects(rows, recordings_of)
    for row in rows:
        name = subjects[row.layout.sheet] if row.name is None else row.name
        recordings = recordings_of.get(comparable(name))
        if recordings is None:
            yield row
            continue
        for recording in recordings:
            interval = None
            if row.interval:
                start, end = row.interval
                offset = cameras[recording].offset
                interval = start - offset, end - offset
            yield replace(row, name=recording, interval=interval, in_lesson_time=True)
