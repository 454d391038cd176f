"""Checking a line that was read, since other tools and editors write lines too.

The declarations in `schema/lines.py` check each field. This adds how fields relate to each other.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

from engage_cli.formats.clip_ids import id_fault
from engage_cli.formats.migrations import upgrade_line
from engage_cli.formats.schema.lines import (
    LINES,
    DetectionsLine,
    Guess,
    HistogramLine,
    Level,
    Line,
    PredictionsLine,
    TimelineLine,
    TracksLine,
)
from engage_cli.formats.schema.settings import HistogramSettings
from engage_cli.formats.schema.validation import SchemaError, validate, validated
from engage_cli.formats.schema.values import Box, Json, Scale
from engage_cli.formats.versions import check_format
from engage_cli.runtime.errors import EngageError


def checked_line(record: Json, where: str, *kinds: str) -> Line:
    """Check a parsed line, and bring it to today's format in place.

    Args:
        record: What the JSON parser gave.
        where: The file and line number, for messages.
        *kinds: The kinds of line that belong here. None means any.

    Returns:
        The same dict, with any further fields that it has.

    Raises:
        EngageError: The line is foreign, of another kind, newer or malformed.
    """
    kind = check_format(record, where, *kinds)
    upgrade_line(record, kind)
    # Other tools may write lines, and these two fields can be done without.
    clip = record.get("clip")
    if isinstance(clip, str):
        record.setdefault("recording", clip.rpartition("@")[0] or clip)
    record.setdefault("footage", None)
    try:
        line = validated(record, LINES.get(kind, Line))
        _check_header(line, kind)
        if kind in _RELATIONS:
            _RELATIONS[kind](line)
    except SchemaError as error:
        raise EngageError(f"{where} is malformed: {error}.") from None
    return line


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise SchemaError(fault)


def _check_header(line: Line, kind: str) -> None:
    fault = id_fault(line["clip"])
    _require(not fault, f"the clip id {line['clip']!r} {fault}")
    may_be_imported = kind == "predictions"
    _require(line["size"] or may_be_imported, "size is null")


def _check_times(times: Sequence[float]) -> None:
    _require(all(earlier < later for earlier, later in pairwise(times)), "t must increase")


def _check_boxes(boxes: Iterable[Box]) -> None:
    have_area = all(x1 < x2 and y1 < y2 for x1, y1, x2, y2 in boxes)
    _require(have_area, "a box is not x1, y1, x2, y2 with an area")


def _check_detections(line: DetectionsLine) -> None:
    _check_times([frame["t"] for frame in line["frames"]])
    vector_lengths: set[int] = set()
    for frame in line["frames"]:
        people = len(frame["boxes"])
        _check_boxes(frame["boxes"])
        _require(len(frame["scores"]) == people, "a frame needs a score for each box")
        if "faces" in frame:
            _require(len(frame["faces"]) == people, "a frame needs a face, or null, for each box")
            _check_boxes(face for face in frame["faces"] if face)
        if "changed" in frame:
            _require(len(frame["changed"]) == people, "changed needs two shares for each box")
        lifeless = frame.get("lifeless", [])
        _require(
            all(0 <= row < people for row in lifeless), "lifeless names a box that is not there"
        )
        vectors = frame.get("appearance")
        if people and vectors:
            _require(len(vectors) == people, "a frame needs an appearance for each box")
            vector_lengths.update(map(len, vectors))
    _require(len(vector_lengths) <= 1, "the rows of appearance differ in length")


def _check_tracks(line: TracksLine) -> None:
    _check_times(line.get("times", []))
    for track in line["tracks"]:
        _check_times(track["t"])
        _check_boxes(track["boxes"])
        _require(len(track["boxes"]) == len(track["t"]), "a track needs a box for each t")


def _check_label(record: Guess | Level, scale: Scale | None) -> None:
    classes = record.get("probabilities", {})
    _require(not classes or record.get("label") in classes, "label is no class")
    _require(not scale or set(classes) <= set(scale), "scale lacks a class")


def _check_predictions(line: PredictionsLine) -> None:
    _require("probabilities" in line, "it lacks the field `probabilities`")
    guesses: list[Guess] = [line, *line["students"]]
    for guess in guesses:
        _check_label(guess, line.get("scale"))
        if adjusted := guess.get("adjusted_probabilities"):
            same_classes = set(adjusted) == set(guess.get("probabilities", {}))
            _require(same_classes, "adjusted_probabilities has other classes than probabilities")
    for student in line["students"]:
        labels = {segment["label"] for segment in student.get("segments", [])}
        _require(labels <= set(line["probabilities"]), "label is no class")


def _check_timeline(line: TimelineLine) -> None:
    levels: list[Level] = [line, *line["tracks"]]
    for level in levels:
        _check_label(level, line.get("scale"))
    _require(line.get("level") is None or line.get("probabilities"), "a level needs probabilities")
    seats = [student.get("seat") for student in line["tracks"]]
    _check_boxes(seat for seat in seats if seat)


def _check_histogram(line: HistogramLine) -> None:
    validate(line["settings"].get("histogram"), HistogramSettings, "settings.histogram")
    bins = line["settings"]["histogram"]
    for student in line["students"]:
        _require(set(bins["actions"]) <= set(student["actions"]), "a student lacks an action")
        _require(set(bins["gaze"]) <= set(student.get("gaze", {})), "a student lacks a gaze")


_RELATIONS: dict[str, Callable[[Any], None]] = {
    "detections": _check_detections,
    "tracks": _check_tracks,
    "predictions": _check_predictions,
    "timeline": _check_timeline,
    "histogram": _check_histogram,
}
