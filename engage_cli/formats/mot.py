"""MOTChallenge text: frame, id, left, top, width, height, score, and three unused columns."""

import math
import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from engage_cli.formats.lines import open_input, raw_lines
from engage_cli.formats.schema.lines import DetectedFrame, Track
from engage_cli.formats.schema.values import Box
from engage_cli.runtime import limits
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.files import StrPath

_SEPARATOR = re.compile(r"\s*[,;\t]\s*|\s+")
_USED_COLUMNS = 7
_ALL_COLUMNS = 10
_TRACK_ROW_END = "1,-1,-1,-1\n"
"""A score of 1, and the unused columns."""
_TRACK_ROW = re.compile(rf"\d+,\d+,(-?\d+\.\d\d,){{4}}{_TRACK_ROW_END}")
_LONGEST_TRACK_ROW = 200
"""In characters, with room to spare."""


class _Detection(NamedTuple):
    frame: int
    """Counted from 1."""
    box: Box
    score: float


def read_detections(source: StrPath, fps: float) -> Iterator[DetectedFrame]:
    """Read detections from MOTChallenge text.

    Args:
        source: A file, or "-" for stdin. Its rows may be in any order.
        fps: Frames a second, which the text does not say.

    Yields:
        Frames as `detect` writes them, the empty ones between included, the best score first.

    Raises:
        EngageError: The text is empty, malformed or over a limit.
    """
    by_frame = _read_by_frame(source, fps)
    for frame in range(min(by_frame), max(by_frame) + 1):
        detections = sorted(by_frame.get(frame, []), key=_best_first)
        yield {
            "t": (frame - 1) / fps,
            "boxes": [detection.box for detection in detections],
            "scores": [detection.score for detection in detections],
        }


def _best_first(detection: _Detection) -> tuple[float, Box]:
    """Settle ties by the box, so that the order of the rows changes nothing."""
    return -detection.score, detection.box


def _read_by_frame(source: StrPath, fps: float) -> dict[int, list[_Detection]]:
    by_frame: dict[int, list[_Detection]] = defaultdict(list)
    with open_input(source) as (file, name):
        for raw, where in raw_lines(file, name):
            text = raw.removeprefix(BOM_UTF8).decode(errors="replace").strip()
            cells = _SEPARATOR.split(text.replace('"', ""))
            is_heading = not by_frame and cells[0].lstrip("#").isalpha()
            if is_heading or not any(cells):
                continue
            detection = _parse_row(cells)
            if detection is None:
                raise EngageError(
                    f"{where} is not MOTChallenge text. It needs "
                    "frame,id,left,top,width,height,score with decimal points, and a positive "
                    "width and height."
                )
            if detection.frame / fps > limits.RECORDING_SECONDS:
                raise EngageError(f"{where}: over the limit of {limits.RECORDING_HOURS} hours.")
            by_frame[detection.frame].append(detection)
            if len(by_frame[detection.frame]) > limits.STUDENTS:
                raise EngageError(f"{where}: over the limit of {limits.STUDENTS} boxes a frame.")
    if not by_frame:
        raise EngageError(f"{name} holds no detections in MOTChallenge form.")
    return by_frame


def _parse_row(cells: list[str]) -> _Detection | None:
    """Give None for a malformed row."""
    if not _USED_COLUMNS <= len(cells) <= _ALL_COLUMNS:
        return None
    try:
        numbers = [float(cell) for cell in cells[:_USED_COLUMNS]]
    except ValueError:
        return None
    if not all(map(math.isfinite, numbers)):
        return None
    frame, _, left, top, width, height, score = numbers
    if width <= 0 or height <= 0 or frame < 0 or not frame.is_integer():
        return None
    return _Detection(int(frame), [left, top, left + width, top + height], score)


def track_rows(tracks: list[Track], fps: float) -> Iterator[str]:
    """Write tracks as MOTChallenge text.

    Args:
        tracks: With times from the start of the sequence.
        fps: Frames a second.

    Yields:
        A row with its newline for each box, in the order of frames, which count from 1.
    """
    boxes: dict[tuple[int, int], Box] = {}
    for track in tracks:
        for seconds, box in zip(track["t"], track["boxes"], strict=True):
            frame = round(seconds * fps) + 1
            boxes[frame, track["id"]] = box
    for (frame, track_id), (x1, y1, x2, y2) in sorted(boxes.items()):
        yield f"{frame},{track_id},{x1:.2f},{y1:.2f},{x2 - x1:.2f},{y2 - y1:.2f},{_TRACK_ROW_END}"


def is_track_file(path: Path) -> bool:
    """Tell the rows of `track_rows` from detections and ground truth, which must not be lost.

    Args:
        path: An existing file.

    Returns:
        Whether its first row is as `track_rows` writes them.
    """
    with path.open(errors="replace") as file:
        return bool(_TRACK_ROW.fullmatch(file.readline(_LONGEST_TRACK_ROW)))
