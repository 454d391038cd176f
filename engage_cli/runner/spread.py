"""One pass of the runner, in this process or spread over a cluster's workers.

Either way the caller plans each recording and commits each result. So only this machine writes,
and a batch that lost its worker resumes just as an interrupted job does.
"""

import socket
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from engage_cli.formats.common import Json
from engage_cli.runner.fingerprint import FingerprintStep
from engage_cli.runner.runner import Runner
from engage_cli.runtime.actor import Link, Work
from engage_cli.runtime.errors import EngageError, InputError
from engage_cli.runtime.pool import TRIES, Lost, Pool, Worker
from engage_cli.runtime.reporter import Reporter
from engage_cli.steps.options import RunOptions
from engage_cli.steps.step import Item, Step
from engage_cli.video.clips import Clip
from engage_cli.video.find import Source
from engage_cli.video.recording import Recording

_MOST_RECORDINGS = 1024

Plan = Callable[[Recording, list[Clip]], dict[str, Any]]
"""Picks the clips that are still to do, and gives by id what the pass needs for each."""


class Pass(Protocol):
    """The steps that share a decode, and what is made of their results."""

    settings: Json
    given: dict[str, Any]
    """Filled from the plan."""

    @property
    def steps(self) -> Sequence[Step]: ...

    def finish(self, clip: Clip, results: Json) -> Any: ...


def results(
    runner: Runner, own: Pass, make: Callable[[Runner], Pass], plan: Plan, pool: Pool | None
) -> Iterator[Any]:
    """Yield the finished clips, a recording's in order. `make` builds `own` again in a worker."""
    if pool is None:
        return _run(runner, own, plan)
    return runner.report(_gather(pool, runner.sources, make, plan))


def _run(runner: Runner, own: Pass, plan: Plan) -> Iterator[Any]:
    def pending(recording: Recording, clips: list[Clip]) -> list[Clip]:
        own.given.update(todo := plan(recording, clips))
        return [clip for clip in clips if clip.id in todo]

    for clip, found in runner.run([*own.steps, FingerprintStep()], own.settings, pending):
        with runner.options.reporter.catching():
            yield own.finish(clip, found)


def _gather(
    pool: Pool, sources: list[Source], make: Callable[[Runner], Pass], plan: Plan
) -> Iterator[Item]:
    largest_first = sorted(sources, key=lambda source: -source.bytes)
    undo: dict[Worker, Item] = defaultdict(Item)
    said: set[str] = set()
    for worker, item in pool.run(partial(_worker, make), largest_first, plan, _MOST_RECORDINGS):
        if item is None or isinstance(item, Lost):
            back = undo.pop(worker, Item())
            if item:  # The next try counts the batch anew.
                yield back
            if item and (source := item.given_up):
                cause = f"lost its worker {TRIES} times, and is not done. Try it without --ray"
                yield Item(InputError(source.path, cause), source.bytes)
            continue
        problem, before = isinstance(item.value, InputError), undo[worker]
        clips = item.skipped + (item.value is not None and not problem)
        undo[worker] = Item(None, before.share - item.share, skipped=before.skipped - clips)
        yield replace(item, value=None) if problem and str(item.value) in said else item
        said.update([str(item.value)] if problem else [])


class _Problems(Reporter):
    def __init__(self, link: Link) -> None:
        super().__init__(quiet=True)
        self._link = link

    def problem(self, error: InputError) -> None:
        self._link.send(Item(error))


class _Relay(Runner):
    """The runner in a worker, whose progress and failures the driver shows."""

    def __init__(self, link: Link) -> None:
        super().__init__("", [], RunOptions(link.device, reporter=_Problems(link)), sources=[])
        self._link = link

    def report(self, items: Iterable[Item], noun: str = "clip") -> Iterator[Any]:
        for item in items:
            sound = item.value is not None and not isinstance(item.value, InputError)
            self._link.send(replace(item, value=None) if sound else item)
            if sound:
                yield item.value


def _worker(make: Callable[[Runner], Pass], link: Link) -> Work:
    runner = _Relay(link)
    own = make(runner)

    def work(sources: list[Source]) -> None:
        if unseen := [
            source.path for source in sources if source.bytes and not source.path.exists()
        ]:
            raise EngageError(
                f"The node {socket.gethostname()} cannot see {unseen[0]}. Put the videos on "
                "storage that every node has under the same path."
            )
        runner.sources = sources
        for result in _run(runner, own, link.ask):
            link.send(Item(result))
        link.send(None)

    return work
