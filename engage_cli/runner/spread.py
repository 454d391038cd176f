"""One pass of the runner, in this process or spread over a cluster's workers.

Either way the caller plans each recording and commits each result. So only this machine writes,
and a batch that lost its worker resumes just as an interrupted job does.
"""

import socket
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

from engage_cli.formats.schema.settings import Settings
from engage_cli.runner.fingerprint import FingerprintStep
from engage_cli.runner.items import Headway, Item, Portion, Problem, Result
from engage_cli.runner.runner import Runner
from engage_cli.runtime.actor import Link, Work
from engage_cli.runtime.errors import EngageError, InputError
from engage_cli.runtime.pool import TRIES, Lost, Pool, Worker
from engage_cli.runtime.reporter import Reporter
from engage_cli.steps.options import RunOptions
from engage_cli.steps.step import Step, StepResults
from engage_cli.video.clips import Clip
from engage_cli.video.recording import Recording
from engage_cli.video.source import Source

T = TypeVar("T")
Given = TypeVar("Given")
"""What a pass needs for a clip beside its frames, such as its tracks."""
Finished_co = TypeVar("Finished_co", covariant=True)
"""What a pass makes of a clip."""

_MOST_RECORDINGS = 1024
"""In one batch for a worker."""

Plan = Callable[[Recording, list[Clip]], dict[str, Given]]
"""Picks the clips that are still to do, and gives by id what the pass needs for each."""


class Pass(Protocol[Given, Finished_co]):
    """The steps that share a decode, and what is made of their results."""

    settings: Settings
    given: dict[str, Given]
    """By clip. It is filled from the plan, before the clip is decoded."""

    @property
    def steps(self) -> Sequence[Step]:
        """The steps, without the fingerprint's, which every pass has."""

    def finish(self, clip: Clip, results: StepResults) -> Finished_co:
        """Make what the caller commits. A recording's clips come in order.

        Args:
            clip: The clip.
            results: Every step's result for it.

        Returns:
            Something that can be pickled.
        """


def results(
    runner: Runner,
    local_pass: Pass[Given, T],
    make_pass: Callable[[str], Pass[Given, T]],
    plan: Plan[Given],
    pool: Pool | None,
) -> Iterator[T]:
    """Run a pass over the runner's recordings.

    Args:
        runner: Has the recordings, and shows the progress.
        local_pass: Is run if there is no pool.
        make_pass: Builds the same pass in a worker, given that worker's device.
        plan: Is called in this process for each recording.
        pool: A cluster's workers, or None.

    Returns:
        What the pass makes of each clip. Those of one recording come in order.

    Raises:
        EngageError: The cluster cannot do the work.
    """
    if pool is None:
        return _run(runner, local_pass, plan)
    return runner.report(_gather(pool, runner.sources, make_pass, plan))


def _run(runner: Runner, video_pass: Pass[Given, T], plan: Plan[Given]) -> Iterator[T]:
    def pending(recording: Recording, clips: list[Clip]) -> list[Clip]:
        todo = plan(recording, clips)
        video_pass.given.update(todo)
        return [clip for clip in clips if clip.id in todo]

    steps = [*video_pass.steps, FingerprintStep()]
    for clip, step_results in runner.run(steps, video_pass.settings, pending):
        with runner.options.reporter.catching():
            yield video_pass.finish(clip, step_results)


class _BatchDone:
    """A worker's last message about a batch. What it sent before now counts for good."""


class _BatchProgress:
    """What a worker's unfinished batch has added to the progress."""

    def __init__(self) -> None:
        self._bytes = 0.0
        self._clips = 0

    def add(self, item: Item[object]) -> None:
        self._bytes += item.portion.bytes
        self._clips += item.portion.skipped
        if isinstance(item, Result):
            self._clips += 1

    def taken_back(self) -> Headway:
        """Offset the next try, which counts these bytes again and these clips as skipped."""
        return Headway(Portion(-self._bytes, skipped=-self._clips))


def _gather(
    pool: Pool,
    sources: list[Source],
    make_pass: Callable[[str], Pass[Given, T]],
    plan: Plan[Given],
) -> Iterator[Item[T]]:
    """Collect the workers' items, so that a batch that is tried again counts only once."""
    largest_first = sorted(sources, key=lambda source: -source.bytes)
    batches: dict[Worker, _BatchProgress] = defaultdict(_BatchProgress)
    shown_problems: set[str] = set()
    messages = pool.run(partial(_worker, make_pass), largest_first, plan, _MOST_RECORDINGS)
    for worker, message in messages:
        if isinstance(message, _BatchDone):
            batches.pop(worker, None)
        elif isinstance(message, Lost):
            yield batches.pop(worker, _BatchProgress()).taken_back()
            if message.given_up:
                yield _given_up(message.given_up)
        else:
            batches[worker].add(message)
            yield _unless_shown(message, shown_problems)


def _given_up(source: Source) -> Problem:
    cause = f"lost its worker {TRIES} times, and is not done. Try it without --ray"
    return Problem(InputError(source.path, cause), Portion(source.bytes))


def _unless_shown(item: Item[T], shown_problems: set[str]) -> Item[T]:
    """Keep only the progress of a problem that an earlier try has reported."""
    if isinstance(item, Problem):
        if str(item.error) in shown_problems:
            return Headway(item.portion)
        shown_problems.add(str(item.error))
    return item


class _RelayReporter(Reporter):
    """The reporter in a worker, which leaves it to the driver to show problems."""

    def __init__(self, link: Link) -> None:
        super().__init__(quiet=True)
        self._link = link

    def problem(self, error: InputError) -> None:
        self._link.send(Problem(error))


class _RelayRunner(Runner):
    """The runner in a worker, whose progress and problems the driver shows."""

    def __init__(self, link: Link) -> None:
        options = RunOptions(link.device, reporter=_RelayReporter(link))
        super().__init__("", [], options, sources=[])
        self._link = link

    def report(self, items: Iterable[Item[T]], noun: str = "clip") -> Iterator[T]:
        for item in items:
            if isinstance(item, Result):  # Its value is sent once the pass has finished it.
                self._link.send(Headway(item.portion))
                yield item.value
            else:
                self._link.send(item)


def _worker(make_pass: Callable[[str], Pass[Any, object]], link: Link) -> Work:
    runner = _RelayRunner(link)
    video_pass = make_pass(link.device)

    def work(sources: list[Source]) -> None:
        _require_visible(sources)
        runner.sources = sources
        for finished in _run(runner, video_pass, link.ask):
            link.send(Result(finished))
        link.send(_BatchDone())

    return work


def _require_visible(sources: list[Source]) -> None:
    for source in sources:
        if source.bytes and not source.path.exists():
            raise EngageError(
                f"The node {socket.gethostname()} cannot see {source.path}. Put the videos on "
                "storage that every node has under the same path."
            )
