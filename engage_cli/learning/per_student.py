"""Predicting for each student of a clip, and along their track, with a model of single students."""

from collections.abc import Iterator

import numpy as np

from engage_cli.evaluation.expectation import ADJUSTED
from engage_cli.formats.common import Json
from engage_cli.formats.lines import make_line
from engage_cli.formats.store import Entries
from engage_cli.learning import students
from engage_cli.learning.examples import Example
from engage_cli.learning.in_view import students_in_view
from engage_cli.learning.reading import Reader
from engage_cli.models import architecture

_OWN = ("label", "probabilities", ADJUSTED, "value", "histogram")


def _is_of_single_students(reader: Reader, model: Json) -> bool:
    return bool(model["by_track"] or reader.solo)


def blank_line(entries: Entries, reader: Reader, model: Json) -> Json:
    """Give the clip's line without any prediction. It stays so if there is nothing to see."""
    found: list[Json] = [{"id": id, "weight": None} for id in students.students_of(entries)]
    if _is_of_single_students(reader, model):
        found = [{**student, "label": None, "probabilities": {}} for student in found]
    header = next(iter(entries.values())).attrs
    nothing: Json = {"label": None, "probabilities": {}, "novelty": None, "unfamiliar": None}
    return make_line("predictions", header, model["settings"], **nothing, students=found)


def split(entries: Entries, reader: Reader, model: Json) -> Iterator[Example]:
    """Yield the examples from which `join` makes the line of a clip that shows something."""
    ids = students.students_of(entries)
    if not ids or not _is_of_single_students(reader, model):
        yield reader.example(entries)
        return
    in_view = set(students_in_view(entries))
    # A model of whole clips has learnt from the most prominent student.
    weights = np.ones(len(ids)) if model["by_track"] else students.prominence(entries) + 1e-9
    for id, weight in zip(ids, weights.tolist(), strict=True):
        if id not in in_view:
            continue
        parts: list[tuple[Json, Entries]] = [({}, entries)]
        if architecture(reader.arch).slides:
            parts = list(_slid(students.only(entries, [id]), model["training"]["seconds"]))
        for segment, own in parts:
            example = reader.example(own, id)
            example.header.update(weight=weight, segment=segment)
            yield example


def _slid(entries: Entries, length: float) -> Iterator[tuple[Json, Entries]]:
    """Cut spans as long as the training clips, overlapping by half, where the student is seen."""
    entry = next(iter(entries.values()))
    times, seconds = np.array(entry.attrs["times"]), entry.attrs["seconds"]
    seen, step = times[entry.data[0, :, -1] > 0], seconds / len(times)
    first, last = (seen[0] - step / 2, seen[-1] + step / 2) if len(seen) else (0, seconds)
    number = 1 if last - first < 1.5 * length else round(2 * (last - first) / length) - 1
    length = last - first if number == 1 else length
    for start in np.linspace(first, last - length, number).tolist():
        own = {"t": round(max(start, 0), 3), "seconds": round((last - first) / number, 3)}
        yield own, students.between(entries, start, start + length)


def _mean(lines: list[Json], weights: list[float]) -> Json:
    found: Json = {}
    for field in (field for field in ("probabilities", ADJUSTED) if field in lines[0]):
        shares = np.average([list(line[field].values()) for line in lines], 0, weights)
        found[field] = dict(zip(lines[0][field], shares.round(7).tolist(), strict=True))
    found["label"] = max(found["probabilities"], key=found["probabilities"].get)
    if "value" in lines[0]:
        found["value"] = round(float(np.average([x["value"] for x in lines], None, weights)), 6)
    return found


def join(lines: list[Json], blank: Json) -> Json:
    """Give the clip's line: each student's own prediction, and the class's average.

    Whatever has no prediction among the `lines` is as in the `blank` line.
    """
    if not lines:
        return blank
    if "track" not in lines[0]:
        return lines[0]
    found, weights = [], []
    for id in dict.fromkeys(line["track"] for line in lines):
        own = [line for line in lines if line["track"] == id]
        found.append({"id": id, **{key: own[0][key] for key in _OWN if key in own[0]}})
        weights.append(own[0]["weight"])
        if own[0]["segment"]:
            found[-1].update(_mean(own, [1.0] * len(own)))
            found[-1]["segments"] = [{**line["segment"], "label": line["label"]} for line in own]
    for student, weight in zip(found, weights, strict=True):
        student["weight"] = round(weight / sum(weights), 7)
    predicted = {student["id"]: student for student in found}
    novelty = round(float(np.median([line["novelty"] for line in lines])), 3)
    rest = {
        k: v for k, v in lines[0].items() if k not in ("track", "weight", "segment", "histogram")
    }
    return {
        **rest,
        **_mean(found, weights),
        "students": [predicted.get(student["id"], student) for student in blank["students"]],
        "novelty": novelty,
        "unfamiliar": novelty > 1,
    }
