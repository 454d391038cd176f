"""Scoring lines of predictions against labels that the model was not trained on."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from engage_cli.evaluation import baselines, metrics
from engage_cli.evaluation.expectation import level_in, probability_tables, scale_in
from engage_cli.evaluation.results import LevelErrors, ScoreMetrics
from engage_cli.formats.schema.header import ClipHeader, start_attributes
from engage_cli.formats.schema.lines import Guess, PredictionsLine
from engage_cli.formats.schema.values import Scale
from engage_cli.formats.versions import format_name
from engage_cli.labels.classes import even_scale
from engage_cli.learning.study import Design, Study
from engage_cli.runtime.arrays import Floats, Rows
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.reporter import Reporter
from engage_cli.runtime.wording import some


def score(
    predictions: Iterable[PredictionsLine],
    design: Design,
    reporter: Reporter | None = None,
    seed: int = 0,
) -> ScoreMetrics:
    """Score predictions against labels, such as those of another dataset.

    Args:
        predictions: Lines from `predict`, one for each clip.
        design: The labels, and the groups over which the intervals are taken.
        reporter: Is told of labels and clips that are left out.
        seed: Of the resampling for the intervals.

    Returns:
        The metrics of `cv` beside the majority class's, and on a scale the error of the levels.
        Labels on another scale than the model's get only that error.

    Raises:
        EngageError: A clip has two lines, no label can be scored, or the labels have other
            classes than the model and no order.
    """
    lines: dict[str, PredictionsLine] = {}
    headers: dict[str, ClipHeader] = {}
    for line in predictions:
        clip = line["clip"]
        if lines.setdefault(clip, line) is not line:
            raise EngageError(f"There are two predictions for {clip}. Give one of them.")
        headers[clip] = start_attributes(line)
        headers[clip]["students"] = [student["id"] for student in line["students"]]
    return score_study(lines, Study(headers, design, reporter or Reporter()), seed)


def score_study(lines: Mapping[str, PredictionsLine], study: Study, seed: int) -> ScoreMetrics:
    """Score predictions against labels that are read already.

    Args:
        lines: The predictions, by clip.
        study: The labels and the groups.
        seed: Of the resampling for the intervals.

    Returns:
        The same as `score`.

    Raises:
        EngageError: No label can be scored, or the classes cannot be compared.
    """
    guess_by_row = _guesses(lines, study)
    rows = list(guess_by_row)
    guesses = list(guess_by_row.values())
    labels = [study.classes[target] for target in study.targets[rows]]
    one_fold = np.zeros(len(rows), np.int64)

    first_line = lines[study.headers[rows[0]]["clip"]]
    scale = _common_scale(first_line, study)
    classes = _classes_to_score(first_line, guesses[0], study)
    has_same_classes = set(study.classes) <= set(classes)
    if not has_same_classes and not scale:
        raise EngageError(
            f"The labels have the classes {some(study.classes)}, and the model {some(classes)}. "
            "Rename them by --map, or order them by --classes to compare levels."
        )

    scores: ScoreMetrics = {"format": format_name("scores"), "clips": len(rows), "classes": classes}
    if has_same_classes:
        truth = np.array([classes.index(name) for name in labels])
        levels = [scale[name] for name in classes] if set(classes) <= set(scale) else []

        def summary(plain: Floats, adjusted: Floats | None = None) -> metrics.MetricSummaries:
            scorer = metrics.Scorer(truth, plain, adjusted, levels)
            return metrics.Evaluation(scorer, one_fold, study.groups.of_clip[rows], seed).summary()

        model = summary(*probability_tables(guesses, classes))
        majority = summary(baselines.majority(truth, len(classes), len(truth)))
        scores = {**scores, **model, "baselines": {"majority": {**majority}}}
    if scale:
        true_levels = np.array([scale[name] for name in labels])
        errors = level_errors(_levels_on(scale, guesses, first_line), true_levels, one_fold)
        scores = {**scores, **errors}
    return scores


def level_errors(predicted: Sequence[float], truth: Floats, fold: Rows) -> LevelErrors:
    """Measure how far predicted levels are off.

    Args:
        predicted: Each row's level, from 0 to 1.
        truth: The level of each row's label.
        fold: Each row's fold.

    Returns:
        The mean squared error, beside that of always saying the true levels' mean.
    """
    errors = (np.array(predicted) - truth) ** 2
    by_fold = np.array([errors[fold == number].mean() for number in np.unique(fold)])
    return {
        "mse": metrics.summarise(by_fold, float(errors.mean())),
        "mse_of_mean": metrics.json_number(truth.var()),
    }


def _guess_for(header: ClipHeader, lines: Mapping[str, PredictionsLine]) -> Guess | None:
    """Find the prediction for a labelled clip, or for its labelled student."""
    line = lines.get(header["clip"])
    if line is None or "track" not in header:
        return line
    return next((student for student in line["students"] if student["id"] == header["track"]), None)


def _guesses(lines: Mapping[str, PredictionsLine], study: Study) -> dict[int, Guess]:
    """Give the prediction for each row that has one, unless a model chose it for labelling."""
    guess_by_row = {}
    lacking = []
    for row in np.flatnonzero(study.scored).tolist():
        guess = _guess_for(study.headers[row], lines)
        if guess and guess.get("probabilities"):
            guess_by_row[row] = guess
        else:
            lacking.append(study.clips[row])
    if not guess_by_row:
        raise EngageError(
            "No label can be scored. Those of tracks need a model of single students. Those of "
            "empty or frozen clips, and those that were offered by uncertainty, are never scored."
        )
    if lacking:
        study.reporter.warn(f"labels without a prediction ({len(lacking)}): {some(lacking)}")
    return guess_by_row


def _classes_to_score(line: PredictionsLine, guess: Guess, study: Study) -> list[str]:
    """Give the model's classes, with the steps of its scale that only the labels have."""
    in_use = {*guess["probabilities"], *study.classes}
    in_order = line.get("scale") or guess["probabilities"]
    return [name for name in in_order if name in in_use]


def _common_scale(line: PredictionsLine, study: Study) -> Scale:
    """Give the scale on which labels and predictions are compared. It is empty if there is none.

    That is the labels', unless they are only a part of the model's.
    """
    model_scale = scale_in(line)
    label_scale = study.labels.scale
    if study.design.labels.classes:
        return model_scale if set(label_scale) < set(model_scale) else label_scale
    if not set(study.classes) <= set(model_scale):
        return label_scale
    if line.get("scale"):
        return model_scale
    if not label_scale:
        return {}
    # A line without a scale knows no step beyond its own classes, and they may be in any order.
    return model_scale if len(model_scale) > len(study.classes) else even_scale(study.classes)


def _levels_on(scale: Scale, guesses: list[Guess], line: PredictionsLine) -> list[float]:
    """Give levels on `scale` if that has the model's classes, and otherwise on the model's own."""
    model_scale = scale_in(line)
    if not set(line["probabilities"]) <= set(scale):
        return [level_in(guess, model_scale) for guess in guesses]
    levels = [level_in(guess, scale) for guess in guesses]
    if "value" in guesses[0] and line.get("scale"):  # A regression's value is on the model's scale.
        shared_steps = [name for name in model_scale if name in scale]
        on_model_scale = [model_scale[name] for name in shared_steps]
        on_scale = [scale[name] for name in shared_steps]
        return list(np.interp(levels, on_model_scale, on_scale))
    return levels
