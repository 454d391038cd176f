"""Scoring lines of predictions against labels that the model was not trained on."""

from collections.abc import Iterable, Sequence

import numpy as np

from engage_cli.evaluation import baselines, metrics
from engage_cli.evaluation.expectation import level_in, probability_tables, scale_in
from engage_cli.formats.common import Json, format_name
from engage_cli.formats.schema.header import header_of
from engage_cli.formats.schema.values import Scale
from engage_cli.labels.classes import even_scale
from engage_cli.learning.study import Design, Study
from engage_cli.runtime.arrays import Floats, Rows
from engage_cli.runtime.errors import EngageError, some
from engage_cli.runtime.reporter import Reporter


def level_errors(said: Sequence[float], truth: Floats, fold: Rows) -> Json:
    """Give the mean squared error of levels, beside that of always saying their mean."""
    errors = (np.array(said) - truth) ** 2
    by_fold = np.array([errors[fold == number].mean() for number in np.unique(fold)])
    return {
        "mse": metrics.summarise(by_fold, float(errors.mean())),
        "mse_of_mean": metrics.number(truth.var()),
    }


def _scored(lines: dict[str, Json], study: Study) -> dict[int, Json]:
    """Give the prediction for each row that has one, unless a model chose it for labelling."""
    found, lacking = {}, []
    for row in np.flatnonzero(study.scored).tolist():
        header = study.headers[row]
        line = lines.get(header["clip"], {})
        if "track" in header:
            line = next((x for x in line.get("students", []) if x["id"] == header["track"]), {})
        if line.get("probabilities"):
            found[row] = line
        else:
            lacking.append(study.clips[row])
    if not found:
        raise EngageError(
            "No label can be scored. Those of tracks need a model of single students. Those of "
            "empty or frozen clips, and those that were offered by uncertainty, are never scored."
        )
    if lacking:
        study.reporter.warn(f"labels without a prediction ({len(lacking)}): {some(lacking)}")
    return found


def score(
    predictions: Iterable[Json], design: Design, reporter: Reporter | None = None, seed: int = 0
) -> Json:
    """Give the metrics of `cv` beside the majority class's. Another scale gets only the MSE."""
    lines: dict[str, Json] = {}
    for line in predictions:
        if lines.setdefault(line["clip"], line) is not line:
            raise EngageError(f"There are two predictions for {line['clip']}. Give one of them.")
    headers = {
        clip: {**header_of(line), "students": [one["id"] for one in line["students"]]}
        for clip, line in lines.items()
    }
    return score_study(lines, Study(headers, design, reporter or Reporter()), seed)


def _common_scale(line: Json, study: Study) -> Scale:
    """Give the scale on which labels and predictions are compared. It is empty if there is none.

    That is the labels', unless they are only a part of the model's.
    """
    model_scale, label_scale = scale_in(line), study.labels.scale
    if study.design.labels.classes:
        return model_scale if set(label_scale) < set(model_scale) else label_scale
    if not set(study.classes) <= set(model_scale):
        return label_scale
    if line.get("scale"):
        return model_scale
    if not label_scale:
        return {}
    # Such a line knows no step beyond its own classes, and they may be in any order.
    return model_scale if len(model_scale) > len(study.classes) else even_scale(study.classes)


def _levels_on(scale: Scale, predictions: list[Json], line: Json) -> list[float]:
    """Give levels on `scale` if that has the model's classes, and otherwise on the model's own."""
    model_scale = scale_in(line)
    if not set(line["probabilities"]) <= set(scale):
        return [level_in(prediction, model_scale) for prediction in predictions]
    levels = [level_in(prediction, scale) for prediction in predictions]
    if "value" in predictions[0] and line.get("scale"):  # A value is on the model's scale.
        steps = [name for name in model_scale if name in scale]
        before, after = ([places[name] for name in steps] for places in (model_scale, scale))
        return list(np.interp(levels, before, after))
    return levels


def score_study(lines: dict[str, Json], study: Study, seed: int) -> Json:
    scored = _scored(lines, study)
    rows, predictions = list(scored), list(scored.values())
    one_fold = np.zeros(len(rows), np.int64)
    labels = [study.classes[target] for target in study.targets[rows]]
    line = lines[study.headers[rows[0]]["clip"]]
    scale = _common_scale(line, study)
    # The labels may have a step of the model's scale that its training lacked.
    known = {*predictions[0]["probabilities"], *study.classes}
    classes = [
        name for name in line.get("scale") or predictions[0]["probabilities"] if name in known
    ]
    found: Json = {"format": format_name("scores"), "clips": len(rows), "classes": classes}
    if set(study.classes) <= set(classes):
        truth = np.array([classes.index(name) for name in labels])
        levels = [scale[name] for name in classes] if set(classes) <= set(scale) else []
        commonest = baselines.majority(truth, len(classes), len(truth))
        model, majority = (
            metrics.Evaluation(scorer, one_fold, study.groups.of[rows], seed)
            for scorer in (
                metrics.Scorer(truth, *probability_tables(predictions, classes), levels),
                metrics.Scorer(truth, commonest, levels=levels),
            )
        )
        found.update(model.summary(), baselines={"majority": majority.summary()})
    elif not scale:
        raise EngageError(
            f"The labels have the classes {some(study.classes)}, and the model {some(classes)}. "
            "Rename them by --map, or order them by --classes to compare levels."
        )
    if scale:
        true_levels = np.array([scale[name] for name in labels])
        found.update(level_errors(_levels_on(scale, predictions, line), true_levels, one_fold))
    return found
