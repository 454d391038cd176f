"""Sorting files of lines that are too large to hold: note where each line is, then fetch it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, overload

from engage_cli.formats.lines import parse_line
from engage_cli.formats.schema.lines import Line, TracksLine


@overload
def placed_lines(path: Path, kind: Literal["tracks"]) -> Iterator[tuple[TracksLine, int]]: ...
@overload
def placed_lines(path: Path, kind: str) -> Iterator[tuple[Line, int]]: ...
def placed_lines(path: Path, kind: str) -> Iterator[tuple[Line, int]]:
    """Read and check a file's lines, noting where each begins.

    Args:
        path: A file, not a pipe.
        kind: The kind of line that it must hold.

    Yields:
        Each line, and its offset in bytes for `line_at`.

    Raises:
        EngageError: A line is cut short, of another kind or malformed.
    """
    with path.open("rb") as file:
        offset = 0
        for number, raw in enumerate(file, 1):
            if raw.strip():
                yield parse_line(raw, f"{path}, line {number}", kind), offset
            offset += len(raw)


def line_at(path: Path, offset: int) -> str:
    """Fetch a line as it is written.

    Args:
        path: The file.
        offset: From `placed_lines`.

    Returns:
        The line's text, ending in one newline.
    """
    with path.open("rb") as file:
        file.seek(offset)
        return file.readline().decode("utf-8-sig").rstrip() + "\n"
