"""One set of folds, on which every model and baseline is scored."""

from functools import cached_property

import numpy as np

from engage_cli.evaluation import baselines, metrics
from engage_cli.evaluation.expectation import level_in, probability_tables
from engage_cli.evaluation.folds import leak
from engage_cli.evaluation.metrics import class_shares
from engage_cli.formats.common import Json, format_name
from engage_cli.learning.fit import Task
from engage_cli.learning.scoring import level_errors
from engage_cli.learning.study import Study
from engage_cli.runtime.arrays import Floats
from engage_cli.runtime.errors import count, some

_PASSED_ON = ("lesson", "lesson_start", "track")


class Validation:
    """A `result` is one fold's: its lines, learning curve and chosen recipe."""

    def __init__(self, study: Study, seed: int) -> None:
        self.study, self.seed, self.folds = study, seed, study.folds(seed)
        self.rows = np.concatenate([fold.test for fold in self.folds])
        self.numbers = np.repeat(np.arange(len(self.folds)), [len(f.test) for f in self.folds])
        self.truth = study.targets[self.rows]

    def evaluate(self, probabilities: Floats, adjusted: Floats | None = None) -> metrics.Evaluation:
        """Score probabilities of the test rows, fold after fold."""
        scorer = metrics.Scorer(self.truth, probabilities, adjusted, self.study.levels)
        return metrics.Evaluation(scorer, self.numbers, self.study.groups.of[self.rows], self.seed)

    def evaluate_lines(self, results: list[Json]) -> metrics.Evaluation:
        lines = [line for result in results for line in result["lines"]]
        return self.evaluate(*probability_tables(lines, self.study.classes))

    def baselines(self, task: Task) -> dict[str, metrics.Evaluation]:
        targets, classes = task.targets, len(task.classes)
        ever_known = np.unique(np.concatenate([fold.known for fold in self.folds]))
        commonest = baselines.majority(targets[ever_known], classes, len(self.rows))
        found = {"majority": self.evaluate(commonest)}
        if task.data.frames.shape[1]:
            balanced, adjusted = [], []
            for fold in self.folds:
                balanced.append(baselines.probe(task.data.frames, targets, classes, fold))
                weighted = balanced[-1] * class_shares(targets[fold.known], classes)
                adjusted.append(weighted / weighted.sum(1, keepdims=True))
            found["probe"] = self.evaluate(np.concatenate(balanced), np.concatenate(adjusted))
        return found

    @cached_property
    def split(self) -> Json:
        study = self.study
        leaks = [leak(self.folds, groups.of) for groups in (study.footage, study.groups)]
        return {
            "kind": study.design.split,
            "folds": len(self.folds),
            "groups": len(study.groups.names),
            "rests_on": study.groups.basis,
            "leak": round(max(leaks), 6),
            "footage_leak": round(leaks[0], 6),
            "test_clips": [len(fold.test) for fold in self.folds],
        }

    def lines(self, results: list[Json]) -> list[Json]:
        study, lines = self.study, [line for result in results for line in result["lines"]]
        for line, row, number in zip(lines, self.rows, self.numbers.tolist(), strict=True):
            group = study.groups.names[study.groups.of[row]]
            line.update(fold=number, truth=study.classes[study.targets[row]], group=group)
            line.update({k: v for k, v in study.headers[row].items() if k in _PASSED_ON})
            if "lesson_camera" in study.headers[row]:
                line["camera"] = study.headers[row]["lesson_camera"]
        return sorted(lines, key=lambda line: (line["clip"], line.get("track", 0)))

    def by_class(self, scorer: metrics.Scorer) -> Json:
        classes = self.study.classes
        matrices = [
            metrics.confusion(self.truth[own], scorer.guess[own], len(classes))
            for own in self.numbers == np.arange(len(self.folds))[:, None]
        ]
        pooled = np.sum(matrices, 0)
        figures = metrics.per_class(pooled)
        figures["roc_auc"] = np.array([scorer.auc(n) for n in range(len(classes))])
        return {
            "per_class": {
                name: {key: metrics.number(values[n]) for key, values in figures.items()}
                for n, name in enumerate(classes)
            },
            "confusion": {"pooled": pooled.tolist(), "folds": [m.tolist() for m in matrices]},
        }

    def warnings(self) -> list[str]:
        study, found = self.study, []
        unseen = {
            c
            for f in self.folds
            for c in np.setdiff1d(study.targets[f.test], study.targets[f.train])
        }
        if unseen:
            names = some(study.classes[c] for c in sorted(unseen))
            found.append(f"A fold is tested on classes that it could not train on: {names}.")
        if unscored := len(study.labels.uncertain):
            found.append(
                f"Trained on but never scored, since a model chose them for labelling: "
                f"{unscored} of {count(len(study.clips), 'label')}."
            )
        if share := self.split["leak"]:
            found.append(
                f"This split leaks: {share:.1%} of the test clips have a clip of their group or "
                "footage in training, so the scores overstate those on new recordings."
            )
        return found

    def assess(self, task: Task, results: list[Json], model: metrics.Evaluation) -> Json:
        """Give the metrics of the main method."""
        study = self.study
        found = {
            "format": format_name("metrics"),
            **model.summary(),
            "classes": study.classes,
            "ordinal": study.labels.ordinal,
            "scale": study.labels.scale or None,
            **self.by_class(model.scorer),
            "baselines": {name: beside(own, model) for name, own in self.baselines(task).items()},
            "split": self.split,
            "warnings": self.warnings(),
            "labels": {
                "clips": len(study.clips),
                "unscored": len(study.labels.uncertain),
                "notes": study.labels.notes,
            },
            "settings": task.settings,
            "fits": [{key: value for key, value in r.items() if key != "lines"} for r in results],
        }
        if scale := study.labels.scale:
            said = [level_in(line, scale) for result in results for line in result["lines"]]
            found.update(level_errors(said, np.array(study.levels)[self.truth], self.numbers))
        return found


def beside(other: metrics.Evaluation, model: metrics.Evaluation) -> Json:
    return {**other.summary(), "difference": other.minus(model)}
