"""From one of OpenFace's CSV files to the entries of a face store."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from engage_cli.formats import cues
from engage_cli.formats.openface import ACTION_UNITS, read_openface
from engage_cli.formats.schema.header import ClipAttributes, Header, start_attributes
from engage_cli.formats.store import Entry
from engage_cli.measures.head_pose import gaze_angles
from engage_cli.runtime import limits
from engage_cli.runtime.arrays import Floats, Indices
from engage_cli.runtime.errors import InputError
from engage_cli.video.clips import ONE_CLIP_SECONDS, window_edges, window_id
from engage_cli.video.timeline import length_of

_MEASURED = [*cues.GAZE, *cues.HEAD, *ACTION_UNITS, cues.CONFIDENCE]
"""The channels that are columns of the file."""
_CHANNELS = [*_MEASURED, *cues.LAST]
_LONGEST_SECONDS = limits.RECORDING_HOURS * 3600


@dataclass(frozen=True)
class _Rows:
    """Rows of a file, each of one face in one frame."""

    times: Floats
    """(rows), in seconds from the video's start."""
    students: Indices
    """(rows): the faces' ids, from 1."""
    values: Floats
    """(rows, channels)."""

    def take(self, rows: Indices) -> "_Rows":
        return _Rows(self.times[rows], self.students[rows], self.values[rows])


def face_entries(path: Path, header: Header, window: int) -> Iterator[Entry]:
    """Read OpenFace's measurements of a video, and cut them into clips as the video would be.

    Args:
        path: The CSV file, from OpenFace 1 or 2.
        header: Names the recording. Each clip gets a start and a length of its own.
        window: The length of a window, in seconds.

    Yields:
        An entry of (students, steps, channels) for each clip that has any row.

    Raises:
        InputError: The file is malformed, is not of one video, or has too many faces.
    """
    rows = _read_rows(path)
    _check_times(rows, path)
    seconds = length_of(np.unique(rows.times))
    is_one_clip = seconds <= ONE_CLIP_SECONDS
    edges = [0.0, seconds] if is_one_clip else window_edges(seconds, window)
    by_time = np.argsort(rows.times, kind="stable")
    rows_by_window = np.split(by_time, np.searchsorted(rows.times[by_time], edges[1:-1]))
    for (start, end), window_rows in zip(pairwise(edges), rows_by_window, strict=True):
        if len(window_rows):
            clip_header: Header = {
                **header,
                "clip": header["clip"] if is_one_clip else window_id(header["clip"], start),
                "start": start,
                "seconds": round(end - start, 3),
            }
            yield _entry(rows.take(window_rows), clip_header, path)


def _read_rows(path: Path) -> _Rows:
    table = read_openface(path)
    if cues.GAZE_ANGLES[0] not in table:  # OpenFace 1 gives only the vectors.
        vectors = np.column_stack([table[name] for name in cues.GAZE_VECTORS])
        table.update(zip(cues.GAZE_ANGLES, gaze_angles(vectors).T, strict=True))
    measured = np.column_stack([table[name] for name in _MEASURED])
    # A row that failed holds the numbers of a face that is not there.
    is_found = (table["success"] > 0) & np.isfinite(measured).all(1)
    is_present = np.ones(len(measured))
    values = np.c_[np.where(is_found[:, None], measured, 0), is_found, is_present]
    students = table.get("face_id", np.zeros(len(values))).astype(int) + 1
    return _Rows(table["timestamp"], students, values)


def _check_times(rows: _Rows, path: Path) -> None:
    times = rows.times
    if len(np.unique(times)) < 2 or not 0 <= times.min() <= times.max() < _LONGEST_SECONDS:
        raise InputError(path, "its timestamps are not the seconds of a video")
    if len(np.unique(np.c_[times, rows.students], axis=0)) < len(times):
        raise InputError(path, "has two rows for one face at one timestamp. Keep a file a video")


def _entry(rows: _Rows, header: Header, path: Path) -> Entry:
    times, step_of_row = np.unique(rows.times, return_inverse=True)
    students, student_of_row = np.unique(rows.students, return_inverse=True)
    if len(students) > limits.STUDENTS:
        raise InputError(path, f"has over the limit of {limits.STUDENTS} faces in a window")
    data = np.zeros((len(students), len(times), len(_CHANNELS)), np.float32)
    data[student_of_row, step_of_row] = rows.values
    found_share = data[..., _CHANNELS.index(cues.FOUND)].mean(1)
    attrs: ClipAttributes = {
        **start_attributes(header),
        "axes": ["student", "step", "channel"],
        "units": "OpenFace's",
        "channels": list(_CHANNELS),
        "cues": cues.cue_spans(len(ACTION_UNITS)),
        "students": students.tolist(),
        "prominence": found_share.round(4).tolist(),
        "times": (times - header["start"]).round(4).tolist(),
    }
    return Entry(attrs, data)
