"""JSONL: a line a clip, complete in itself."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import IO, Any, Literal, overload

from engage_cli.formats.common import Json, format_name, kind_of
from engage_cli.formats.extensions import LINES, check_extension
from engage_cli.formats.line_checks import checked_line
from engage_cli.formats.schema.header import Header, header_of
from engage_cli.formats.schema.lines import (
    DetectionsLine,
    HistogramLine,
    Line,
    PredictionsLine,
    TimelineLine,
    TracksLine,
)
from engage_cli.formats.schema.settings import Settings
from engage_cli.runtime import limits
from engage_cli.runtime.errors import EngageError, UsageError
from engage_cli.runtime.files import StrPath, replacing, writing

_CLOSE = "}\n"


def start_line(kind: str, header: Header, settings: Settings) -> Line:
    """Give the fields that every line has, as in `{**start_line("tracks", ...), "tracks": []}`."""
    return {"format": format_name(kind), **header_of(header), "settings": settings}


def make_line(kind: str, header: Json, settings: Json, **fields: Any) -> Json:
    return {"format": format_name(kind), **header_of(header), "settings": settings, **fields}


def dumps(line: object) -> str:
    return json.dumps(line, separators=(",", ":"), allow_nan=False) + "\n"


@contextmanager
def open_input(source: StrPath) -> Iterator[tuple[IO[bytes], str]]:
    """Open a file, or stdin for "-", and give its name for messages."""
    if str(source) == "-":
        if sys.stdin.isatty():
            raise UsageError("Nothing to read. Give a file, or pipe the previous command in.")
        yield sys.stdin.buffer, "stdin"
    elif Path(source).is_dir():
        raise UsageError(f"{source} is a folder or a store, but a file of lines belongs here.")
    elif not Path(source).exists():
        raise UsageError(f"{source}: no such file.")
    else:
        with Path(source).open("rb") as file:
            yield file, str(source)


def raw_lines(file: IO[bytes], name: str) -> Iterator[tuple[bytes, str]]:
    """Yield each line that is not blank, with its place for messages."""
    for number in count(1):
        raw = file.readline(limits.LINE_BYTES + 1)
        if not raw:
            return
        if len(raw) > limits.LINE_BYTES:
            raise EngageError(
                f"{name}, line {number} is over the limit of {limits.LINE_BYTES >> 20} MiB. "
                "Use a shorter --window."
            )
        if raw.strip():
            yield raw, f"{name}, line {number}"


@overload
def read_lines(
    sources: Sequence[StrPath], kind: Literal["detections"], allow_empty: bool = False
) -> Iterator[DetectionsLine]: ...
@overload
def read_lines(
    sources: Sequence[StrPath], kind: Literal["tracks"], allow_empty: bool = False
) -> Iterator[TracksLine]: ...
@overload
def read_lines(
    sources: Sequence[StrPath], kind: Literal["predictions"], allow_empty: bool = False
) -> Iterator[PredictionsLine]: ...
@overload
def read_lines(
    sources: Sequence[StrPath], kind: Literal["timeline"], allow_empty: bool = False
) -> Iterator[TimelineLine]: ...
@overload
def read_lines(
    sources: Sequence[StrPath], kind: Literal["histogram"], allow_empty: bool = False
) -> Iterator[HistogramLine]: ...
@overload
def read_lines(
    sources: Sequence[StrPath], kind: None = None, allow_empty: bool = False
) -> Iterator[Line]: ...
def read_lines(
    sources: Sequence[StrPath], kind: str | None = None, allow_empty: bool = False
) -> Iterator[Line]:
    """Read and check lines of `kind`, or of any. No sources means stdin."""
    kinds = [kind] if kind else []
    seen = False
    for source in sources or ["-"]:
        with open_input(source) as (file, name):
            for raw, where in raw_lines(file, name):
                seen = True
                yield parse_line(raw, where, *kinds)
    if not seen and not allow_empty:
        raise EngageError(
            f"{name} is empty. If another command feeds this one, it failed or found nothing."
        )


def parse_line(raw: bytes, where: str, *kinds: str) -> Line:
    try:
        record = json.loads(raw)
    except (ValueError, RecursionError):
        raise EngageError(
            f"{where} is cut short or is not JSON. Run the command that wrote it again."
        ) from None
    return checked_line(record, where, *kinds)


def first_kind(path: Path) -> str | None:
    """Give the kind of a file's first line, or None if engage did not write it."""
    with path.open("rb") as file:
        try:
            return kind_of(json.loads(file.readline(limits.LINE_BYTES)))
        except (ValueError, RecursionError):
            return None


def refuse_foreign(path: Path, is_ours: Callable[[Path], bool], what: str) -> None:
    """Stop before any work if writing `path` would replace something that is not `what`."""
    if path.is_dir() or (path.is_file() and path.stat().st_size and not is_ours(path)):
        raise EngageError(f"{path} exists and is not {what}. Choose another output, or move it.")


def write_text(chunks: Iterable[str], output: Path | None) -> int:
    """Stream to stdout, or write a file that appears only when whole. Returns the chunk count."""
    written = 0
    if output is None or str(output) == "-":
        for chunk in chunks:
            with writing(Path("stdout")):
                sys.stdout.write(chunk)
                sys.stdout.flush()
            written += 1
        return written
    special = output.exists() and not output.is_file()
    with (
        nullcontext(output) if special else replacing(output) as path,
        path.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        for chunk in chunks:
            file.write(chunk)
            written += 1
    return written


def _stream(texts: Iterable[str]) -> int:
    """Write lines to stdout so that, until the last is out, what was written ends mid-line.

    A reader sees the same end of input whether its writer finished or was killed. Holding each
    line's close back until the next line begins is what lets it tell the two apart.
    """
    written = 0
    held_back = ""
    try:
        for text in texts:
            write_text([held_back + text.removesuffix(_CLOSE)], None)
            held_back = _CLOSE
            written += 1
    except BaseException:
        if held_back:  # The last line is sound. The one that should have followed is cut.
            with suppress(BrokenPipeError, EngageError):
                write_text([held_back + "{"], None)
        raise
    write_text([held_back], None)
    return written


def write_lines(lines: Iterable[Line], output: Path | None, kind: str) -> int:
    if output is not None and str(output) != "-":
        check_extension(output, LINES)
        refuse_foreign(output, lambda path: first_kind(path) == kind, f"engage's {kind}")
    elif not sys.stdout.isatty():
        return _stream(map(dumps, lines))
    return write_text(map(dumps, lines), output)
