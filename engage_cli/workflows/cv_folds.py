"""Training a method on each fold that is not done yet, here or on a cluster."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import NamedTuple

import torch

from engage_cli import __version__
from engage_cli.evaluation.folds import Fold
from engage_cli.evaluation.results import FoldResult
from engage_cli.formats.features import Features
from engage_cli.learning.dataset import Dataset
from engage_cli.learning.examples import Example
from engage_cli.learning.fit import Method, Task, fit
from engage_cli.learning.reading import Reader
from engage_cli.learning.study import Study
from engage_cli.runtime.actor import Link, Work
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.pool import TRIES, Lost, Pool
from engage_cli.runtime.wording import some
from engage_cli.steps.options import RunOptions
from engage_cli.workflows.cv_folder import CvFolder
from engage_cli.workflows.training_data import read_study, task_maker


class _Job(NamedTuple):
    number: int
    fold: Fold


@dataclass(frozen=True)
class _Advanced:
    """News that a fold's training has got further, by a share of it."""

    number: int
    share: float
    status: str


@dataclass(frozen=True)
class _Finished:
    """News that a fold is done."""

    number: int
    result: FoldResult


_Tell = Callable[[_Advanced | _Finished], None]


def _fit_fold(task: Task, method: Method, tell: _Tell, job: _Job) -> FoldResult:
    def progress(share: float, status: str) -> None:
        tell(_Advanced(job.number, share, status))

    model, history = fit(task, job.fold, method, progress)
    return {
        "lines": model.predict(task.data, job.fold.test),
        "history": history,
        "recipe": model.description["recipe"],
        "calibration": model.description["calibration"],
        "training": model.description["training"],
    }


def _fit_folds(task: Task, method: Method, tell: _Tell, jobs: list[_Job]) -> None:
    for job in jobs:
        tell(_Finished(job.number, _fit_fold(task, method, tell, job)))


def _start_worker(
    make_task: Callable[[Dataset], Task],
    examples: Sequence[Example],
    reader: Reader,
    method: Method,
    link: Link,
) -> Work:
    """Pack the examples on the worker's own device, and give what it does with its folds."""
    data = replace(reader, device=torch.device(link.device)).dataset(examples)
    return partial(_fit_folds, make_task(data), method, link.send)


def _run_on_pool(
    pool: Pool, start_worker: Callable[[Link], Work], jobs: list[_Job], tell: _Tell, title: str
) -> None:
    for _, news in pool.run(start_worker, jobs):
        if not isinstance(news, Lost):
            tell(news)
        elif news.given_up:
            raise EngageError(
                f"Fold {news.given_up.number + 1} of {title} lost its worker {TRIES} "
                "times. Are the nodes out of memory? Try it without --ray."
            )


@dataclass
class FoldRunner:
    """Trains and tests any number of methods on one set of folds."""

    study: Study
    folds: list[Fold]
    folder: CvFolder
    """Keeps each finished fold."""
    options: RunOptions
    pool: Pool | None
    """The cluster's workers. Without them, the folds are trained here."""

    def run(self, title: str, features: Features, method: Method) -> tuple[Task, list[FoldResult]]:
        """Train and test a method on each fold that the folder does not have yet.

        Args:
            title: What to call the method in the progress and in messages.
            features: What the method reads.
            method: What to train.

        Returns:
            The task, and the result of every fold.

        Raises:
            EngageError: The features lack a labelled clip, training failed, or a fold kept losing
                its worker.
        """
        labelled = {header["clip"] for header in self.study.headers}
        if missing := sorted(labelled - set(features.headers)):
            raise EngageError(f"The stores for {title} lack {some(missing)}. Extract those too.")
        task, start_worker = self._load(features, method)
        keys = self._keys(features, task, method)
        jobs = [
            _Job(number, fold)
            for number, fold in enumerate(self.folds)
            if not self.folder.has(keys[number])
        ]
        share_left = [1.0] * len(keys)

        with self.options.reporter.progress(title, len(keys)) as advance:

            def tell(news: _Advanced | _Finished) -> None:
                if isinstance(news, _Finished):
                    self.folder.save(keys[news.number], news.result)
                    return
                # A lost worker's fold begins again, and must not count twice.
                share = min(news.share, share_left[news.number])
                share_left[news.number] -= share
                advance(share, f"fold {news.number + 1} of {len(keys)}, {news.status}")

            advance(len(keys) - len(jobs), "", worked=False)
            if self.pool and start_worker:
                _run_on_pool(self.pool, start_worker, jobs, tell, title)
            else:
                _fit_folds(task, method, tell, jobs)
        return task, [self.folder.load(key) for key in keys]

    def _load(
        self, features: Features, method: Method
    ) -> tuple[Task, Callable[[Link], Work] | None]:
        """Give the task, and for a pool what starts a worker. Only that keeps the examples."""
        examples, reader = read_study(features, self.study, method, self.options)
        make_task = task_maker(features, self.study, reader)
        task = make_task(reader.dataset(examples))
        if not self.pool:
            return task, None
        # A new reader has no backbone to send along.
        return task, partial(_start_worker, make_task, examples, replace(reader), method)

    def _keys(self, features: Features, task: Task, method: Method) -> list[object]:
        """Give all that each fold's result depends on."""
        clips = []
        for key, header in zip(self.study.clips, self.study.headers, strict=True):
            attrs = features.headers[header["clip"]]
            clips.append([key, attrs["footage"], attrs.get("basis")])
        inputs = [clips, task.targets.tolist(), task.groups.tolist(), task.classes, task.settings]
        digest = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
        of_every_fold = [digest, task.scale, asdict(method), task.choices, __version__]
        return [[of_every_fold, _as_lists(fold)] for fold in self.folds]


def _as_lists(fold: Fold) -> list[list[int] | None]:
    return [None if rows is None else rows.tolist() for rows in fold]
