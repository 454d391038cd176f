"""Sorting files of lines that are too large to hold: note where each line is, then fetch it."""

from collections.abc import Iterator
from pathlib import Path

from engage_cli.formats.common import Json
from engage_cli.formats.lines import parse_line


def placed_lines(path: Path, kind: str) -> Iterator[tuple[Json, int]]:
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
