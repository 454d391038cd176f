"""Lines in and out, for functions that take a list where the command reads a pipe."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from engage_cli.formats.schema.lines import Line
from engage_cli.library.arguments import STANDARD_STREAM, one_or_many, paths_of
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.files import Paths

_Line = TypeVar("_Line", bound=Line)

Lines = Paths | Line | Iterable[Line]
"""One file of lines or many, or the lines themselves, as another function returned them."""


@dataclass(frozen=True)
class LineSource:
    """Either files of lines, or lines that a caller holds."""

    name: str
    """The argument's name, for messages."""
    files: Sequence[Path] = ()
    records: Sequence[object] = ()
    """The caller's lines, not yet checked."""

    @property
    def origins(self) -> Sequence[Path]:
        """What a store records as its job's inputs. Lines in memory count as a pipe does."""
        return self.files or [STANDARD_STREAM]

    @contextmanager
    def as_files(self, kind: str | None) -> Iterator[Sequence[Path]]:
        """Give files, so that lines in memory are read and checked just as stored ones are.

        Args:
            kind: The kind of line that belongs here, or None for any.

        Yields:
            The files, or a temporary one with the lines.

        Raises:
            EngageError: A line is of another kind, or malformed.
        """
        from engage_cli.formats.lines import parse_line

        if self.files:
            yield self.files
            return
        kinds = [kind] if kind else []
        with tempfile.TemporaryDirectory(prefix="engage-") as folder:
            path = Path(folder, "lines.jsonl")
            with path.open("wb") as file:
                for index, record in enumerate(self.records):
                    raw = json.dumps(record, default=_plain).encode()
                    # Here, so that a message names the caller's list and not this file.
                    parse_line(raw, f"{self.name}[{index}]", *kinds)
                    file.write(raw + b"\n")
            yield [path]


def _plain(value: object) -> object:
    """Turn what numpy computed into what JSON has."""
    if not hasattr(value, "tolist"):
        raise UsageError(f"A line holds only what JSON does, and no {type(value).__name__}.")
    return value.tolist()


def line_source(given: Lines, name: str, allow_empty: bool = False) -> LineSource:
    """Tell files of lines from lines.

    Args:
        given: Either.
        name: The argument's name, for messages.
        allow_empty: Whether there may be no lines, as in a shard without recordings.

    Returns:
        Where to read them.

    Raises:
        UsageError: It is neither, or is empty.
    """
    items = one_or_many(given)
    are_lines = all(isinstance(item, Mapping) for item in items)
    if are_lines and (items or allow_empty):
        return LineSource(name, records=items)
    return LineSource(name, files=paths_of(items, name))


def collect(lines: Iterable[_Line], output: Path | None, kind: str) -> list[_Line]:
    """Do a generator's work, and keep its lines.

    Args:
        lines: Made as they are asked for.
        output: A file to write them to as well. It is checked before any work is done.
        kind: The kind of line.

    Returns:
        The lines.

    Raises:
        EngageError: The output holds something else, or cannot be written.
    """
    from engage_cli.formats.lines import write_lines

    if output is None:
        return list(lines)
    kept: list[_Line] = []
    write_lines(keeping(lines, kept), output, kind)
    return kept


def keeping(lines: Iterable[_Line], kept: list[_Line]) -> Iterator[_Line]:
    """Pass lines on to a writer, and keep them too.

    Args:
        lines: Made as they are asked for.
        kept: Each is appended to this.

    Yields:
        The same lines.
    """
    for line in lines:
        kept.append(line)
        yield line
