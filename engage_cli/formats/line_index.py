"""Sorting files of lines that are too large to hold: note where each line is, then fetch it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, overload

from engage_cli.formats.lines import parse_line
from engage_cli.formats.schema.lines import (
    DetectionsLine,
    Line,
    PredictionsLine,
    TimelineLine,
    TracksLine,
)


@overload
def placed_lines(
    path: Path, kind: Literal["detections"]
) -> Iterator[tuple[DetectionsLine, int]]: ...
@overload
def placed_lines(path: Path, kind: Literal["tracks"]) -> Iterator[tuple[TracksLine, int]]: ...
@overload
def placed_lines(
    path: Path, kind: Literal["predictions"]
) -> Iterator[tuple[PredictionsLine, int]]: ...
@overload
def placed_lines(path: Path, kind: Literal["timeline"]) -> Iterator[tuple[TimelineLine, int]]: ...
@overload
def placed_lines(path: Path, kind: str) -> Iterator[tuple[Line, int]]: ...
def placed_lines(path: Path, kind: str) -> Iterator[tuple[Line, int]]:
    """Yield each line with its offset."""
    with path.open("rb") as file:
        offset = 0
        for number, raw in enumerate(file, 1):
            if raw.strip():
                yield parse_line(raw, f"{path}, line {number}", kind), offset
            offset += len(raw)


def line_at(path: Path, offset: int) -> str:
    with path.open("rb") as file:
        file.seek(offset)
        return file.readline().decode("utf-8-sig").rstrip() + "\n"
