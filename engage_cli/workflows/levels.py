"""A model's predictions, joined to the lines of a timeline."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from engage_cli.evaluation.expectation import deviation_in, level_in, scale_in
from engage_cli.formats.common import Json
from engage_cli.formats.model_file import read_description
from engage_cli.formats.schema.values import Scale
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
    unseen = {line["clip"] for line in lines if not line["tracks"] or line["camera"] == "frozen"}
    predicted = {line["clip"]: line for line in predict(model, features, options, kept, unseen)}
    for line in lines:
        # A window that the model could not read is as unknown as one that shows nothing.
        found = predicted.get(line["clip"], {"label": None, "students": []})
        scale = scale_in(found) if found["label"] is not None and description.get("ordinal") else {}
        line.update(
            _level(found, scale), unfamiliar=found.get("unfamiliar"), gate=found.get("gate")
        )
        if scale:
            line["scale"] = scale
        if same_tracks:
            _add_students(line["tracks"], found["students"], scale)
    return lines


def _add_students(tracks: list[Json], predictions: list[Json], scale: Scale) -> None:
    by_id = {prediction["id"]: prediction for prediction in predictions}
    for track in tracks:
        joined = [by_id[id] for id in track["joined"] if id in by_id]
        if weights := [one["weight"] for one in joined if one.get("weight") is not None]:
            track["weight"] = round(sum(weights), 4)
        if joined and "probabilities" in joined[0]:
            labelled = (one for one in joined if one["label"] is not None)
            track.update(_level(next(labelled, joined[0]), scale))


def _level(prediction: Json, scale: Scale) -> Json:
    """On a scale, the level is the expected class from 0 to 1, its uncertainty the deviation."""
    if prediction["label"] is None:
        return {"label": None, "probabilities": {}, "level": None, "uncertainty": None}
    found = {key: prediction[key] for key in ("label", "probabilities")}
    if not scale:
        doubt = 1 - max(prediction["probabilities"].values())
        return {**found, "level": None, "uncertainty": round(doubt, 4)}
    level, deviation = level_in(prediction, scale), deviation_in(prediction, scale)
    return {**found, "level": round(level, 4), "uncertainty": round(deviation, 4)}
