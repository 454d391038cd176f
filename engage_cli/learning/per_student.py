"""Predicting for each student of a clip, and along their track, with a model of single students."""

from collections.abc import Iterator

import numpy as np

from engage_cli.formats.common import Json
from engage_cli.learning import students
from engage_cli.learning.examples import Example
from engage_cli.learning.reading import Reader
from engage_cli.models import architecture
from engage_cli.models.base import Entries

_OWN = ("label", "probabilities", "value", "histogram")


def split(entries: Entries, reader: Reader, model: Json) -> Iterator[Example]:
    """Yield the examples from which `join` makes the clip's line."""
    ids = students.students_of(entries)
    single = model["by_track"] or reader.solo
    if not ids or not single:
        example = reader.example(entries)
        if single and any("students" in entry.attrs for entry in entries.values()):
            # Nobody is in view, so there is nothing to say.
            example.header.update(label=None, probabilities={})
        yield example
        return
    # A model of whole clips has learnt from the most prominent student.
    weights = np.ones(len(ids)) if model["by_track"] else students.prominence(entries) + 1e-9
    for id, weight in zip(ids, weights.tolist(), strict=True):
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
    classes = list(lines[0]["probabilities"])
    shares = np.average([list(line["probabilities"].values()) for line in lines], 0, weights)
    found = {
        "label": classes[shares.argmax()],
        "probabilities": dict(zip(classes, shares.round(7).tolist(), strict=True)),
    }
    if "value" in lines[0]:
        found["value"] = round(float(np.average([x["value"] for x in lines], None, weights)), 6)
    return found


def join(lines: list[Json]) -> Json:
    """Give the clip's line: each student's own prediction, and the class's average."""
    if "track" not in lines[0]:
        return {k: v for k, v in lines[0].items() if k != "value" or lines[0]["probabilities"]}
    found, weights = [], []
    for id in dict.fromkeys(line["track"] for line in lines):
        own = [line for line in lines if line["track"] == id]
        found.append({"id": id, **{key: own[0][key] for key in _OWN if key in own[0]}})
        weights.append(own[0]["weight"])
        if own[0]["segment"]:
            found[-1].update(_mean(own, [1.0] * len(own)))
            found[-1]["segments"] = [{**line["segment"], "label": line["label"]} for line in own]
    for student, weight in zip(found, weights, strict=True):
        student["attention"] = round(weight / sum(weights), 7)
    novelty = round(float(np.median([line["novelty"] for line in lines])), 3)
    rest = {
        k: v for k, v in lines[0].items() if k not in ("track", "weight", "segment", "histogram")
    }
    return {
        **rest,
        **_mean(found, weights),
        "students": found,
        "novelty": novelty,
        "unfamiliar": novelty > 1,
    }
