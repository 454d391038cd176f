"""Training a method on each fold that is not done yet, here or on a cluster."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

import torch

from engage_cli import __version__
from engage_cli.evaluation.folds import Fold
from engage_cli.formats.common import Json
from engage_cli.formats.features import Features
from engage_cli.learning.examples import Example
from engage_cli.learning.fit import Method, Task, fit
from engage_cli.learning.reading import Reader
from engage_cli.learning.study import Study
from engage_cli.runtime.actor import Link, Work
from engage_cli.runtime.errors import EngageError, some
from engage_cli.runtime.pool import TRIES, Lost, Pool
from engage_cli.steps.options import RunOptions
from engage_cli.workflows.cv_folder import CvFolder
from engage_cli.workflows.train import (
    make_task,
    read_study,
)

_Say = Callable[[tuple[int, tuple[float, str] | Json]], None]
"""Takes a fold's number, with its progress or at last its result."""


def _fit_folds(task: Task, method: Method, say: _Say, folds: list[tuple[int, Fold]]) -> None:
    def one(number: int, fold: Fold) -> Json:
        model, history = fit(task, fold, method, lambda *progress: say((number, progress)))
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


@dataclass
class FoldRunner:
    study: Study
    folds: list[Fold]
    folder: CvFolder
    options: RunOptions
    pool: Pool | None

    def run(self, title: str, features: Features, method: Method) -> tuple[Task, list[Json]]:
        """Give each fold's lines, learning curve and chosen recipe."""
        wanted = {header["clip"] for header in self.study.headers}
        if missing := sorted(wanted - set(features.headers)):
            raise EngageError(f"The stores for {title} lack {some(missing)}. Extract those too.")
        examples, reader = read_study(features, self.study, method, self.options)
        task, make = make_task(examples, features, self.study, reader), None
        if self.pool:
            fields = {name: value for name, value in vars(task).items() if name != "data"}
            # A new reader has no backbone to send along.
            make = partial(_worker, fields, examples, replace(reader), method)
        del examples, reader
        keys = self._keys(features, task, method)
        todo = [(n, fold) for n, fold in enumerate(self.folds) if not self.folder.has(keys[n])]
        with self.options.reporter.progress(title, len(keys)) as advance:
            left = [1.0] * len(keys)

            def say(news: tuple[int, tuple[float, str] | Json]) -> None:
                number, content = news
                if isinstance(content, tuple):
                    share = min(content[0], left[number])  # A lost worker's fold begins again.
                    left[number] -= share
                    advance(share, f"fold {number + 1} of {len(keys)}, {content[1]}")
                else:
                    self.folder.save(keys[number], content)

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

    def _keys(self, features: Features, task: Task, method: Method) -> list[object]:
        """Give all that each fold's result depends on."""
        clips = [
            [key, *(features.headers[header["clip"]].get(k) for k in ("footage", "basis"))]
            for key, header in zip(self.study.clips, self.study.headers, strict=True)
        ]
        inputs = [clips, task.targets.tolist(), task.groups.tolist(), task.classes, task.settings]
        digest = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
        key = [digest, task.scale, asdict(method), task.choices, __version__]
        return [[key, [None if p is None else p.tolist() for p in fold]] for fold in self.folds]
