"""Scoring lines of predictions against labels that the model was not trained on."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from engage_cli.formats.common import Json, format_name, header_of
from engage_cli.learning import metrics
from engage_cli.learning.calibration import Floats, Rows
from engage_cli.learning.study import Design, Study
from engage_cli.runtime.errors import EngageError, some
from engage_cli.runtime.reporter import Reporter


def value_in(line: Json) -> float:
    """Give a regression's value, or else the expected level."""
    shares = line["probabilities"]
    if "value" in line:
        return float(line["value"])
    return float(np.dot(list(shares.values()), metrics.levels_of(list(shares))))


def squared_error(lines: Sequence[Json], levels: Floats, fold: Rows) -> Json:
    errors = (np.array([value_in(line) for line in lines]) - levels) ** 2
    by_fold = np.array([errors[fold == number].mean() for number in np.unique(fold)])
    return metrics.summarise(by_fold, float(errors.mean()), np.empty(0))


def _labelled(lines: dict[str, Json], study: Study) -> Iterator[Json]:
    for header in study.headers:
        line = lines[header["clip"]]
        if "track" in header:
            line = next(one for one in line["students"] if one["id"] == header["track"])
        if not line.get("probabilities"):
            raise EngageError(
                f"{header['clip']} has no prediction for what its label is about. Labels of tracks "
                "need a model of single students, and labels of clips someone in view."
            )
        yield line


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
    own, once = list(_labelled(lines, study)), np.zeros(len(study.clips), np.int64)
    classes = list(own[0]["probabilities"])
    found: Json = {"format": format_name("scores"), "clips": len(own), "classes": classes}
    if same := set(study.classes) <= set(classes):
        truth = np.array([classes.index(name) for name in study.classes])[study.targets]
        shares = np.array(
            [[line["probabilities"].get(name, 0) for name in classes] for line in own]
        )
        common = np.tile(np.bincount(truth, minlength=len(classes)) / len(truth), (len(truth), 1))
        model, majority = (
            metrics.Evaluation(truth, one, once, study.groups.of, seed) for one in (shares, common)
        )
        found.update(model.summary(), baselines={"majority": majority.summary()})
    elif not study.labels.ordinal:
        raise EngageError(
            f"The labels have the classes {some(study.classes)}, and the model {some(classes)}. "
            "Rename them by --map, or order them by --classes to compare levels."
        )
    if study.labels.ordinal:
        levels = np.array(metrics.levels_of(classes if same else study.classes))
        levels = levels[truth if same else study.targets]
        found.update(mse=squared_error(own, levels, once), mse_of_mean=metrics.number(levels.var()))
    return found
