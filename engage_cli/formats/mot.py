"""MOTChallenge text: frame, id, left, top, width, height, score, and three unused columns."""

import math
import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from engage_cli.formats.lines import open_input, raw_lines
from engage_cli.formats.schema.lines import DetectedFrame, Track
from engage_cli.runtime import limits
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.files import StrPath

_SEPARATOR = re.compile(r"\s*[,;\t]\s*|\s+")
_UNUSED = "-1,-1,-1\n"


def read_detections(source: StrPath, fps: float) -> Iterator[DetectedFrame]:
    """Yield frames as `detect` writes them, the empty ones between included."""
    rows: dict[int, list[list[float]]] = defaultdict(list)
    with open_input(source) as (file, name):
        for raw, where in raw_lines(file, name):
            text = raw.removeprefix(BOM_UTF8).decode(errors="replace").strip()
            cells = _SEPARATOR.split(text.replace('"', ""))
            if not any(cells) or (not rows and cells[0].lstrip("#").isalpha()):
                continue
            frame, row = _parse(cells, where, fps)
            rows[frame].append(row)
            if len(rows[frame]) > limits.STUDENTS:
                raise EngageError(f"{where}: over the limit of {limits.STUDENTS} boxes a frame.")
    if not rows:
        raise EngageError(f"{name} holds no detections in MOTChallenge form.")
    for frame in range(min(rows), max(rows) + 1):
        found = sorted(rows.get(frame, []), key=lambda row: (-row[4], row))
        yield {
            "t": (frame - 1) / fps,
            "boxes": [row[:4] for row in found],
            "scores": [row[4] for row in found],
        }


def _parse(cells: list[str], where: str, fps: float) -> tuple[int, list[float]]:
    try:
        frame, _, left, top, width, height, score = values = [float(c) for c in cells[:7]]
        sound = all(map(math.isfinite, values)) and min(width, height) > 0 and len(cells) <= 10
        sound = sound and frame == int(frame) and frame >= 0
    except ValueError:
        sound = False
    if not sound:
        raise EngageError(
            f"{where} is not MOTChallenge text. It needs frame,id,left,top,width,height,score "
            "with decimal points, and a positive width and height."
        )
    if frame / fps > limits.RECORDING_HOURS * 3600:
        raise EngageError(f"{where}: over the limit of {limits.RECORDING_HOURS} hours.")
    return int(frame), [left, top, left + width, top + height, score]


def track_rows(tracks: list[Track], fps: float) -> Iterator[str]:
    """Write tracks in frame order, with frames counted from 1."""
    boxes = {
        (round(t * fps) + 1, track["id"]): box
        for track in tracks
        for t, box in zip(track["t"], track["boxes"], strict=True)
    }
    for (frame, number), (x1, y1, x2, y2) in sorted(boxes.items()):
        yield f"{frame},{number},{x1:.2f},{y1:.2f},{x2 - x1:.2f},{y2 - y1:.2f},1,{_UNUSED}"


def is_track_file(path: Path) -> bool:
    """Tell the rows of `track_rows` from detections and ground truth, which must not be lost."""
    with path.open(errors="replace") as file:
        return bool(re.fullmatch(rf"\d+,\d+,(-?\d+\.\d\d,){{4}}1,{_UNUSED}", file.readline(200)))
