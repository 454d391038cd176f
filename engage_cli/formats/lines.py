"""JSONL: a line a clip, complete in itself."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path
from typing import IO, Any

import numpy as np

from engage_cli.formats.common import Json, check_format, format_name, header_of, id_fault, kind_of
from engage_cli.formats.timeline import MEASURES
from engage_cli.runtime import limits
from engage_cli.runtime.errors import EngageError, UsageError
from engage_cli.runtime.files import StrPath, replacing, writing


def make_line(kind: str, header: Json, settings: Json, **fields: Any) -> Json:
    return {"format": format_name(kind), **header_of(header), "settings": settings, **fields}


def dumps(line: Json) -> str:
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


def read_lines(
    sources: Sequence[StrPath], *kinds: str, allow_empty: bool = False
) -> Iterator[Json]:
    """Read and check lines of the given kinds. No sources means stdin."""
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


def parse_line(raw: bytes, where: str, *kinds: str) -> Json:
    try:
        line: Json = json.loads(raw)
    except (ValueError, RecursionError):
        raise EngageError(
            f"{where} is cut short or is not JSON. Run the command that wrote it again."
        ) from None
    kind = check_format(line, where, *kinds)
    try:
        _check_header(line)
        if kind in _CHECKS:
            _CHECKS[kind](line)
    except KeyError as error:
        raise EngageError(f"{where} lacks the field {error}.") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise EngageError(f"{where} is malformed: {error}.") from None
    return line


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _numbers(values: Any, name: str, *shape: int) -> Any:
    try:
        array = np.array(values)
    except ValueError:
        raise ValueError(f"the rows of {name} differ in length") from None
    if array.size == 0 and shape[:1] == (0,):
        return array.reshape(shape)
    _require(array.dtype.kind in "iufb" and np.isfinite(array).all(), f"{name} must be numbers")
    _require(array.shape == shape, f"{name} has shape {array.shape}, not {shape}")
    return array


def _check_header(line: Json) -> None:
    _require(isinstance(line["clip"], str), "clip must be text")
    fault = id_fault(line["clip"])
    _require(not fault, f"the clip id {line['clip']!r} {fault}")
    # Other tools may write lines, and these two fields can be done without.
    line.setdefault("recording", line["clip"].rpartition("@")[0] or line["clip"])
    line.setdefault("footage", None)
    _require(isinstance(line["source"], str), "source must be text")
    _require(isinstance(line["recording"], str), "recording must be text")
    _require(isinstance(line["settings"], dict), "settings must be an object")
    _require(_numbers(line["start"], "start") >= 0, "start is negative")
    _require(_numbers(line["seconds"], "seconds") > 0, "seconds is not positive")
    imported = line["size"] is None and kind_of(line) == "predictions"
    _require(imported or _numbers(line["size"], "size", 2).min() > 0, "size is not positive")


def _check_boxes(values: Any, number: int) -> None:
    boxes = _numbers(values, "boxes", number, 4)
    _require((boxes[:, 2:] > boxes[:, :2]).all(), "a box is not x1, y1, x2, y2 with an area")


def _check_times(values: list[Any]) -> None:
    _require((np.diff(_numbers(values, "t", len(values))) > 0).all(), "t must increase")


def _check_crowd(number: int) -> None:
    _require(number <= limits.STUDENTS, f"{number} people is over the limit of {limits.STUDENTS}")


def _check_detections(line: Json) -> None:
    _check_times([frame["t"] for frame in line["frames"]])
    width = math.nan
    for frame in line["frames"]:
        number = len(frame["scores"])
        _check_crowd(number)
        _numbers(frame["scores"], "scores", number)
        _check_boxes(frame["boxes"], number)
        if number and frame.get("appearance"):
            width = len(frame["appearance"][0]) if math.isnan(width) else width
            _numbers(frame["appearance"], "appearance", number, int(width))


def _check_tracks(line: Json) -> None:
    _check_crowd(len(line["tracks"]))
    _check_times(line.get("times", []))
    for track in line["tracks"]:
        _require(isinstance(track["id"], int), "a track's id must be a whole number")
        _require(track["t"], "a track has no boxes")
        _check_times(track["t"])
        _check_boxes(track["boxes"], len(track["t"]))


def _check_probabilities(record: Json) -> None:
    shares = list(record["probabilities"].values())
    _numbers(shares, "probabilities", len(shares))
    _require(not shares or record["label"] in record["probabilities"], "label is no class")


def _check_timeline(line: Json) -> None:
    _check_crowd(len(line["tracks"]))
    for record in (line, *line["tracks"]):
        for name in (*MEASURES, "seen", "level", "uncertainty", "unfamiliar", "view"):
            value = record.get(name)
            fine = value is None or (isinstance(value, int | float) and math.isfinite(value))
            _require(fine, f"{name} must be a number")
        if "probabilities" in record:
            _check_probabilities(record)
    _require(line.get("level") is None or line["probabilities"], "a level needs probabilities")
    _require(all(isinstance(t["id"], int) for t in line["tracks"]), "an id must be a whole number")
    seats = [track["seat"] for track in line["tracks"] if track.get("seat")]
    _check_boxes(seats, len(seats))


def _check_predictions(line: Json) -> None:
    for record in (line, *(one for one in line["students"] if "probabilities" in one)):
        _check_probabilities(record)
        segments = record.get("segments", [])
        _numbers([one["seconds"] for one in segments], "seconds", len(segments))
        _require(
            all(one["label"] in line["probabilities"] for one in segments), "label is no class"
        )


def _check_histogram(line: Json) -> None:
    for student in line["students"]:
        _require(isinstance(student["id"], int), "an id must be a whole number")
        for cue, names in line["settings"]["histogram"].items():
            _numbers([student["seconds"], *(student[cue][n] for n in names)], cue, 1 + len(names))


_CHECKS = {
    "predictions": _check_predictions,
    "histogram": _check_histogram,
    "detections": _check_detections,
    "tracks": _check_tracks,
    "timeline": _check_timeline,
}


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


def write_lines(lines: Iterable[Json], output: Path | None, kind: str) -> int:
    if output is not None:
        refuse_foreign(output, lambda path: first_kind(path) == kind, f"engage's {kind}")
    return write_text(map(dumps, lines), output)
