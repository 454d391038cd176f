"""Scoring lines of predictions against labels that the model was not trained on."""

from collections.abc import Iterable, Sequence

import numpy as np

from engage_cli.formats.common import Json, format_name, header_of
from engage_cli.learning import metrics
from engage_cli.learning.study import Design, Study
from engage_cli.runtime.arrays import Floats, Rows
from engage_cli.runtime.errors import EngageError, some
from engage_cli.runtime.reporter import Reporter


def value_in(line: Json, scale: Sequence[str] = ()) -> float:
    """Give a regression's value, or else the expected level, on `scale` if that has the classes."""
    if "value" in line:
        return float(line["value"])
    shares = line["probabilities"]
    names = list(scale) if set(shares) <= set(scale) else list(shares)
    return float(np.dot([shares.get(name, 0) for name in names], metrics.levels_of(names)))


def squared_error(
    lines: Sequence[Json], levels: Floats, fold: Rows, scale: Sequence[str] = ()
) -> Json:
    errors = (np.array([value_in(line, scale) for line in lines]) - levels) ** 2
    by_fold = np.array([errors[fold == number].mean() for number in np.unique(fold)])
    return metrics.summarise(by_fold, float(errors.mean()), np.empty(0))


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
            "No label can be scored. Those of tracks need a model of single students, and those "
            "that were offered by uncertainty are never scored."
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


def score_study(lines: dict[str, Json], study: Study, seed: int) -> Json:
    scored = _scored(lines, study)
    own, once, rows = list(scored.values()), np.zeros(len(scored), np.int64), list(scored)
    classes = list(own[0]["probabilities"])
    found: Json = {"format": format_name("scores"), "clips": len(own), "classes": classes}
    if same := set(study.classes) <= set(classes):
        truth = np.array([classes.index(name) for name in study.classes])[study.targets[rows]]
        shares = np.array(
            [[line["probabilities"].get(name, 0) for name in classes] for line in own]
        )
        common = np.tile(np.bincount(truth, minlength=len(classes)) / len(truth), (len(truth), 1))
        model, majority = (
            metrics.Evaluation(truth, one, once, study.groups.of[rows], seed)
            for one in (shares, common)
        )
        found.update(model.summary(), baselines={"majority": majority.summary()})
    elif not study.labels.ordinal:
        raise EngageError(
            f"The labels have the classes {some(study.classes)}, and the model {some(classes)}. "
            "Rename them by --map, or order them by --classes to compare levels."
        )
    if study.labels.ordinal:
        # The labels' order counts, unless they are only a part of the model's classes.
        scale = classes if same and len(classes) > len(study.classes) else study.classes
        places = [metrics.levels_of(scale)[scale.index(name)] for name in study.classes]
        levels = np.array(places)[study.targets[rows]]
        found["mse"] = squared_error(own, levels, once, scale)
        found["mse_of_mean"] = metrics.number(levels.var())
    return found
