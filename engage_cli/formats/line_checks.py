"""What each kind of line must hold, since other tools and editors write lines too."""

import math
from typing import Any

import numpy as np

from engage_cli.formats.common import Json, check_format, id_fault, kind_of
from engage_cli.formats.timeline import MEASURES
from engage_cli.runtime import limits
from engage_cli.runtime.errors import EngageError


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
    if adjusted := record.get("adjusted_probabilities"):
        _numbers(list(adjusted.values()), "adjusted_probabilities", len(adjusted))
        same = set(adjusted) == set(record["probabilities"])
        _require(same, "adjusted_probabilities has other classes than probabilities")
    if scale := record.get("scale"):
        levels = _numbers(list(scale.values()), "scale", len(scale))
        _require(((levels >= 0) & (levels <= 1)).all(), "scale must be from 0 to 1")
        _require(set(record["probabilities"]) <= set(scale), "scale lacks a class")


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


def check_line(line: Json, where: str, *kinds: str) -> None:
    kind = check_format(line, where, *kinds)
    try:
        _check_header(line)
        if kind in _CHECKS:
            _CHECKS[kind](line)
    except KeyError as error:
        raise EngageError(f"{where} lacks the field {error}.") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise EngageError(f"{where} is malformed: {error}.") from None
