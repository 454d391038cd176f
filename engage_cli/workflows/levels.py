"""A model's predictions, joined to the lines of a timeline."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from engage_cli.formats.common import Json
from engage_cli.formats.model_file import read_description
from engage_cli.runtime.files import StrPath
from engage_cli.steps.measure import can_measure
from engage_cli.steps.options import RunOptions


def suits_measures(model: Json) -> bool:
    """Say whether one extraction serves both the model and the measures."""
    return can_measure({"tubes": {"tokens": "grid"}, **model["settings"]})


def with_levels(
    lines: Iterable[Json], model: StrPath, features: Sequence[StrPath], options: RunOptions
) -> list[Json]:
    """Add a model's predictions to lines of measures, for the students who are in them."""
    from engage_cli.workflows.predict import predict

    lines, description = list(lines), read_description(Path(model))
    same_tracks, kept = suits_measures(description), None
    if same_tracks and any(line["settings"]["measure"]["exclude"] for line in lines):
        kept = {x["clip"]: {id for t in x["tracks"] for id in t["joined"]} for x in lines}
    predicted = {line["clip"]: line for line in predict(model, features, options, kept)}
    ordinal = description.get("ordinal", False)
    for line in lines:
        if not (found := predicted.get(line["clip"])) or found["label"] is None:
            continue
        line.update(_level(found, ordinal), unfamiliar=found["unfamiliar"], gate=found.get("gate"))
        students = {one["id"]: one for one in found["students"]} if same_tracks else {}
        for track in line["tracks"]:
            own = [students[id] for id in track["joined"] if id in students]
            if own and "attention" in own[0]:
                track["attention"] = round(sum(one["attention"] for one in own), 4)
            if own and "probabilities" in own[0]:
                track.update(_level(own[0], ordinal))
    return lines


def _level(prediction: Json, ordinal: bool) -> Json:
    """On a scale, the level is the expected class from 0 to 1, its uncertainty the deviation."""
    shares = list(prediction["probabilities"].values())
    found = {key: prediction[key] for key in ("label", "probabilities")}
    if not ordinal:
        return {**found, "level": None, "uncertainty": round(1 - max(shares), 4)}
    from engage_cli.learning.metrics import levels_of
    from engage_cli.learning.scoring import value_in

    level, values = value_in(prediction), levels_of(list(prediction["probabilities"]))
    spread = sum(p * (v - level) ** 2 for p, v in zip(shares, values, strict=True)) ** 0.5
    return {**found, "level": round(level, 4), "uncertainty": round(spread, 4)}
