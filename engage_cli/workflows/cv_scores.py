"""One set of folds, on which every model and baseline is scored."""

from dataclasses import dataclass

import numpy as np

from engage_cli import __version__
from engage_cli.evaluation import baselines, metrics
from engage_cli.evaluation.expectation import level_in, probability_tables
from engage_cli.evaluation.folds import leaked_share
from engage_cli.evaluation.metrics import Evaluation, Scorer, class_shares
from engage_cli.evaluation.results import (
    ClassFigures,
    Confusion,
    CvMetrics,
    Fit,
    FoldResult,
    FurtherMethods,
    LevelErrors,
    Rival,
    Split,
)
from engage_cli.formats.schema.lines import PredictionsLine
from engage_cli.formats.schema.settings import Settings
from engage_cli.formats.versions import format_name
from engage_cli.learning.fit import Method, Task
from engage_cli.learning.scoring import level_errors
from engage_cli.learning.study import Study
from engage_cli.runtime.arrays import Floats
from engage_cli.runtime.wording import count, some

_LEAK_DECIMALS = 6


@dataclass(frozen=True)
class MainRun:
    """The method that a cross-validation is about, once it is trained and scored."""

    method: Method
    settings: Settings
    """Those of its features."""
    results: list[FoldResult]
    evaluation: Evaluation
    baselines: dict[str, Evaluation]


class Validation:
    """A study's folds, and the scoring of predictions on them.

    Args:
        study: The labels, the groups and the kind of split.
        seed: Of the folds, and of the resampling for the intervals.

    Attributes:
        folds: The folds.
        rows: The study's rows that are tested, fold after fold.
        fold_numbers: The fold of each of `rows`.
        truth: The class of each of `rows`.

    Raises:
        EngageError: The study cannot be split in that way.
    """

    def __init__(self, study: Study, seed: int) -> None:
        self.study = study
        self.seed = seed
        self.folds = study.folds(seed)
        self.rows = np.concatenate([fold.test for fold in self.folds])
        sizes = [len(fold.test) for fold in self.folds]
        self.fold_numbers = np.repeat(np.arange(len(self.folds)), sizes)
        self.truth = study.targets[self.rows]

    def evaluate_lines(self, results: list[FoldResult]) -> Evaluation:
        """Score a method's predictions.

        Args:
            results: The method's, for each fold.

        Returns:
            Its scores by fold, pooled and resampled.
        """
        return self._evaluate(*probability_tables(_lines_of(results), self.study.classes))

    def lines(self, results: list[FoldResult]) -> list[PredictionsLine]:
        """Make the lines of predictions.jsonl.

        Args:
            results: A method's, for each fold.

        Returns:
            Their lines by clip and track, with each one's fold, true class, group and lesson.
        """
        study = self.study
        lines = []
        tested = zip(_lines_of(results), self.rows, self.fold_numbers.tolist(), strict=True)
        for predicted, row, fold_number in tested:
            line: PredictionsLine = {
                **predicted,
                "fold": fold_number,
                "truth": study.classes[study.targets[row]],
                "group": study.groups.names[study.groups.of_clip[row]],
            }
            if study.design.recordings:
                header = study.headers[row]
                line["lesson"] = header["lesson"]
                line["camera"] = header["lesson_camera"]
                line["lesson_start"] = header["lesson_start"]
            lines.append(line)
        return sorted(lines, key=lambda line: (line["clip"], line.get("track", 0)))

    def main_run(self, method: Method, task: Task, results: list[FoldResult]) -> MainRun:
        """Score the main method, and the baselines on its examples.

        Args:
            method: What was trained.
            task: What it was trained on.
            results: Its results, for each fold.

        Returns:
            All that `assess` needs, so that the task's memory can be given back.
        """
        evaluation = self.evaluate_lines(results)
        return MainRun(method, task.settings, results, evaluation, self._baselines(task))

    def assess(self, main: MainRun, further: FurtherMethods, command: str) -> CvMetrics:
        """Gather the metrics.

        Args:
            main: From `main_run`.
            further: The scores of other methods and of the ablation, if there are any.
            command: The command line, for the record.

        Returns:
            The content of metrics.json.
        """
        study = self.study
        model = main.evaluation
        split = self._split()
        confusion = self._confusion(model.scorer)
        rivals = {name: beside(baseline, model) for name, baseline in main.baselines.items()}
        return {
            "format": format_name("metrics"),
            **model.summary(),
            "classes": study.classes,
            "ordinal": study.labels.ordinal,
            "scale": study.labels.scale or None,
            "per_class": self._per_class(model.scorer, confusion),
            "confusion": confusion,
            "baselines": rivals,
            "split": split,
            "warnings": self._warnings(split),
            "labels": {
                "clips": len(study.clips),
                "unscored": len(study.labels.uncertain),
                "notes": study.labels.notes,
            },
            "settings": main.settings,
            "fits": [_fit_of(result) for result in main.results],
            **self._level_errors(main.results),
            "method": {
                "arch": main.method.arch,
                "preset": main.method.preset,
                "choices": dict(main.method.choices),
                "seed": main.method.seed,
            },
            "command": command,
            "version": __version__,
            **further,
        }

    def _evaluate(self, probabilities: Floats, adjusted: Floats | None = None) -> Evaluation:
        """Score probabilities of `rows`."""
        scorer = Scorer(self.truth, probabilities, adjusted, self.study.levels)
        return Evaluation(
            scorer, self.fold_numbers, self.study.groups.of_clip[self.rows], self.seed
        )

    def _baselines(self, task: Task) -> dict[str, Evaluation]:
        ever_known = np.unique(np.concatenate([fold.known for fold in self.folds]))
        majority = baselines.majority(task.targets[ever_known], len(task.classes), len(self.rows))
        evaluations = {"majority": self._evaluate(majority)}
        has_frames = task.data.frames.shape[1] > 0
        if has_frames:
            evaluations["probe"] = self._probe(task)
        return evaluations

    def _probe(self, task: Task) -> Evaluation:
        classes = len(task.classes)
        balanced, adjusted = [], []
        for fold in self.folds:
            probabilities = baselines.probe(task.data.frames, task.targets, classes, fold)
            weighted = probabilities * class_shares(task.targets[fold.known], classes)
            balanced.append(probabilities)
            adjusted.append(weighted / weighted.sum(1, keepdims=True))
        return self._evaluate(np.concatenate(balanced), np.concatenate(adjusted))

    def _split(self) -> Split:
        study = self.study
        footage_leak = leaked_share(self.folds, study.footage.of_clip)
        group_leak = leaked_share(self.folds, study.groups.of_clip)
        return {
            "kind": study.design.split,
            "folds": len(self.folds),
            "groups": len(study.groups.names),
            "rests_on": study.groups.basis,
            "leak": round(max(footage_leak, group_leak), _LEAK_DECIMALS),
            "footage_leak": round(footage_leak, _LEAK_DECIMALS),
            "test_clips": [len(fold.test) for fold in self.folds],
        }

    def _confusion(self, scorer: Scorer) -> Confusion:
        classes = len(self.study.classes)
        by_fold = []
        for number in range(len(self.folds)):
            in_fold = self.fold_numbers == number
            matrix = metrics.confusion(self.truth[in_fold], scorer.guess[in_fold], classes)
            by_fold.append(matrix.tolist())
        return {"pooled": np.sum(by_fold, 0).tolist(), "folds": by_fold}

    def _per_class(self, scorer: Scorer, confusion: Confusion) -> dict[str, ClassFigures]:
        figures = metrics.per_class(np.array(confusion["pooled"]))
        return {
            name: {
                "precision": metrics.json_number(figures["precision"][target]),
                "recall": metrics.json_number(figures["recall"][target]),
                "f1": metrics.json_number(figures["f1"][target]),
                "support": metrics.json_number(figures["support"][target]),
                "roc_auc": metrics.json_number(scorer.auc(target)),
            }
            for target, name in enumerate(self.study.classes)
        }

    def _level_errors(self, results: list[FoldResult]) -> LevelErrors:
        scale = self.study.labels.scale
        if not scale:
            return {}
        predicted = [level_in(line, scale) for line in _lines_of(results)]
        return level_errors(predicted, np.array(self.study.levels)[self.truth], self.fold_numbers)

    def _warnings(self, split: Split) -> list[str]:
        study = self.study
        warnings = []
        untrained: set[int] = set()
        for fold in self.folds:
            untrained.update(np.setdiff1d(study.targets[fold.test], study.targets[fold.train]))
        if untrained:
            names = some(study.classes[target] for target in sorted(untrained))
            warnings.append(f"A fold is tested on classes that it could not train on: {names}.")
        if unscored := len(study.labels.uncertain):
            warnings.append(
                "Trained on but never scored, since a model chose them for labelling: "
                f"{unscored} of {count(len(study.clips), 'label')}."
            )
        if split["leak"]:
            warnings.append(
                f"This split leaks: {split['leak']:.1%} of the test clips have a clip of their "
                "group or footage in training, so the scores overstate those on new recordings."
            )
        return warnings


def beside(other: Evaluation, model: Evaluation) -> Rival:
    """Set a baseline or another method beside the main model.

    Args:
        other: Its evaluation.
        model: The main model's, on the same folds.

    Returns:
        Its scores, and their paired differences from the model's.
    """
    return {**other.summary(), "difference": {**other.minus(model)}}


def _lines_of(results: list[FoldResult]) -> list[PredictionsLine]:
    return [line for result in results for line in result["lines"]]


def _fit_of(result: FoldResult) -> Fit:
    return {
        "history": result["history"],
        "recipe": result["recipe"],
        "calibration": result["calibration"],
        "training": result["training"],
    }
