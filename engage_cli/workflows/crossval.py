"""Cross-validation, with its baselines, ablation and report."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch

from engage_cli import __version__
from engage_cli.formats.common import Json, format_name
from engage_cli.formats.csv_out import csv_text
from engage_cli.formats.features import Features
from engage_cli.formats.lines import dumps
from engage_cli.learning import baselines, metrics
from engage_cli.learning.calibration import Floats
from engage_cli.learning.examples import Example
from engage_cli.learning.fit import Method, Task, fit
from engage_cli.learning.folds import Fold, leak
from engage_cli.learning.reading import Reader
from engage_cli.learning.scoring import squared_error
from engage_cli.learning.study import Design, Study
from engage_cli.report.cv_report import render_report
from engage_cli.report.tables import make_tables
from engage_cli.runtime.actor import Link, Work
from engage_cli.runtime.errors import EngageError, UsageError, count, some
from engage_cli.runtime.files import StrPath
from engage_cli.runtime.pool import TRIES, Lost, Pool, pool_at
from engage_cli.steps.options import RunOptions
from engage_cli.workflows.ablation import split_variants
from engage_cli.workflows.cv_folder import CvFolder
from engage_cli.workflows.train import (
    describe_study,
    epoch_status,
    make_task,
    open_features,
    read_study,
)

_PASSED_ON = ("lesson", "camera", "lesson_start", "track")


_Say = Callable[[tuple[int, str | Json]], None]
"""Takes a fold's number, with its status or at last its result."""


def _fit_folds(task: Task, method: Method, say: _Say, folds: list[tuple[int, Fold]]) -> None:
    def one(number: int, fold: Fold) -> Json:
        model, history = fit(task, fold, method, lambda epoch: say((number, epoch_status(epoch))))
        chosen = {k: model.description[k] for k in ("recipe", "calibration", "training")}
        return {"lines": model.predict(task.data, fold.test), "history": history, **chosen}

    for number, fold in folds:
        say((number, one(number, fold)))


def _worker(
    fields: Json, examples: Sequence[Example], reader: Reader, method: Method, link: Link
) -> Work:
    """Pack the examples on the worker's own device. `fields` are the rest of the task."""
    data = replace(reader, device=torch.device(link.device)).dataset(examples)
    return partial(_fit_folds, Task(data, **fields), method, link.send)


class _Validation:
    """One set of folds, on which every model and baseline is scored."""

    def __init__(
        self, study: Study, seed: int, folder: CvFolder, options: RunOptions, pool: Pool | None
    ) -> None:
        self.study, self.seed, self.folder, self.options = study, seed, folder, options
        self.pool = pool
        self.folds = study.folds(seed)
        self.rows = np.concatenate([fold.test for fold in self.folds])
        self.numbers = np.repeat(np.arange(len(self.folds)), [len(f.test) for f in self.folds])
        self.truth = study.targets[self.rows]

    def run(self, title: str, features: Features, method: Method) -> tuple[Task, list[Json]]:
        """Give each fold's lines, learning curve and chosen recipe."""
        wanted = [header["clip"] for header in self.study.headers]
        if missing := sorted(set(wanted) - set(features.headers)):
            raise EngageError(f"The stores for {title} lack {some(missing)}. Extract those too.")
        examples, reader = read_study(features, self.study, method, self.options)
        task, make = make_task(examples, features, self.study, reader), None
        if self.pool:
            fields = {name: value for name, value in vars(task).items() if name != "data"}
            # A new reader has no backbone to send along.
            make = partial(_worker, fields, examples, replace(reader), method)
        del examples, reader
        clips = [
            [key, *(features.headers[clip].get(k) for k in ("footage", "basis"))]
            for key, clip in zip(self.study.clips, wanted, strict=True)
        ]
        inputs = [clips, task.targets.tolist(), task.groups.tolist(), task.classes, task.settings]
        key = [
            hashlib.sha256(json.dumps(inputs).encode()).hexdigest(),
            asdict(method),
            task.choices,
            __version__,
        ]
        keys = [[key, [None if p is None else p.tolist() for p in fold]] for fold in self.folds]
        todo = [(n, fold) for n, fold in enumerate(self.folds) if not self.folder.has(keys[n])]
        with self.options.reporter.progress(title, len(keys)) as advance:

            def say(news: tuple[int, str | Json]) -> None:
                number, content = news
                place = f"fold {number + 1} of {len(keys)}"
                if isinstance(content, str):
                    advance(0, f"{place}, {content}")
                elif not self.folder.has(keys[number]):  # A lost worker may have got this far.
                    self.folder.save(keys[number], content)
                    advance(1, place)

            advance(len(keys) - len(todo), "", False)
            if self.pool and make:
                for _, news in self.pool.run(make, todo):
                    if not isinstance(news, Lost):
                        say(news)
                    elif news.given_up:
                        raise EngageError(
                            f"Fold {news.given_up[0] + 1} of {title} lost its worker {TRIES} "
                            "times. Are the nodes out of memory? Try it without --ray."
                        )
            else:
                _fit_folds(task, method, say, todo)
        return task, [self.folder.load(own) for own in keys]

    def evaluate(self, by_fold: Sequence[Floats]) -> metrics.Evaluation:
        groups = self.study.groups.of[self.rows]
        return metrics.Evaluation(
            self.truth, np.concatenate(by_fold), self.numbers, groups, self.seed
        )

    def evaluate_lines(self, results: list[Json]) -> metrics.Evaluation:
        return self.evaluate(
            [
                np.array([list(line["probabilities"].values()) for line in r["lines"]])
                for r in results
            ]
        )

    def baselines(self, task: Task) -> dict[str, metrics.Evaluation]:
        given = task.targets, len(task.classes)
        found = {"majority": [baselines.majority(*given, fold) for fold in self.folds]}
        if task.data.frames.shape[1]:
            found["probe"] = [
                baselines.probe(task.data.frames, *given, fold) for fold in self.folds
            ]
        return {name: self.evaluate(by_fold) for name, by_fold in found.items()}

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


def _assess(
    validation: _Validation, features: Features, method: Method, command: str
) -> tuple[Json, list[Json], metrics.Evaluation]:
    """Give the main method's metrics, its lines, and what others are compared with."""
    study = validation.study
    task, results = validation.run("cv", features, method)
    model = validation.evaluate_lines(results)
    found = {
        "format": format_name("metrics"),
        **model.summary(),
        "classes": study.classes,
        "ordinal": study.labels.ordinal,
        **validation.by_class(model.scorer),
        "baselines": {
            name: {**baseline.summary(), "difference": baseline.minus(model)}
            for name, baseline in validation.baselines(task).items()
        },
        "split": validation.split,
        "warnings": [*filter(None, [features.missing_shards()]), *validation.warnings()],
        "labels": {
            "clips": len(study.clips),
            "unscored": len(study.labels.uncertain),
            "notes": study.labels.notes,
        },
        "settings": task.settings,
        "method": asdict(method),
        "fits": [{key: value for key, value in r.items() if key != "lines"} for r in results],
        "command": command,
        "version": __version__,
    }
    if study.labels.ordinal:
        levels = np.array(metrics.levels_of(study.classes))[validation.truth]
        found["mse"] = squared_error(
            [x for r in results for x in r["lines"]], levels, validation.numbers
        )
    return found, validation.lines(results), model


def cross_validate(
    paths: Sequence[StrPath],
    output: StrPath,
    design: Design | None = None,
    method: Method | None = None,
    options: RunOptions | None = None,
    ablate: bool = False,
    command: str = "",
    others: Sequence[Method] = (),
) -> Json:
    """Write metrics.json, predictions.jsonl, report.html and CSV tables, and return the metrics.

    `others` are scored on the same folds.
    """
    design, method, options = design or Design(), method or Method(), options or RunOptions()
    folder, device = CvFolder(Path(output)), options.device
    if options.ray and device != "cpu":  # The workers' device, which this machine need not have.
        options = replace(options, device=None)
    paths, variants = split_variants(paths, method) if ablate else (paths, [])
    features = open_features(paths, method, options)
    if "images" in features.kinds and design.split == "grouped" and not design.group:
        raise UsageError(
            "Images do not say which person or recording they are of, and folds that mix those "
            "overstate the score. Give --group, or --split random."
        )
    study = Study(features.headers, design, options.reporter)
    study.require_classes()
    options.reporter.note(f"cv: {describe_study(study)}")
    with pool_at(options.ray, device, options.reporter) as pool:
        validation = _Validation(study, method.seed, folder, options, pool)
        found, lines, model = _assess(validation, features, method, command)
        for other in others:
            name = " ".join(
                [other.arch, *[other.choices.get("model", "")] * ("model" in other.choices)]
            )
            scores = validation.evaluate_lines(
                validation.run(name, open_features(paths, other, options), other)[1]
            )
            found.setdefault("compared", {})[name] = {
                **scores.summary(),
                "difference": scores.minus(model),
            }
        for variant in variants:
            own = replace(method, choices={**method.choices, **variant.choices})
            scores = validation.evaluate_lines(
                validation.run(variant.name, open_features(variant.paths, own, options), own)[1]
            )
            row = {"flags": variant.flags, **scores.summary(), "difference": scores.minus(model)}
            found.setdefault("ablation", {})[variant.name] = row
    tables = make_tables(found, lines)
    texts = {f"{name}.csv": csv_text(rows) for name, rows in tables.items()}
    texts["predictions.jsonl"] = "".join(map(dumps, lines))
    texts["report.html"] = render_report(found, lines, tables)
    texts["metrics.json"] = json.dumps(found, indent=1, allow_nan=False) + "\n"
    folder.finish(texts)
    for warning in found["warnings"]:
        options.reporter.warn(warning)
    return found
