"""The runner: finds recordings, decodes them in workers, and reports and stores the results."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from engage_cli.formats.common import Json
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.runner.fingerprint import FingerprintStep
from engage_cli.runner.stages import computed
from engage_cli.runtime.errors import InputError, clock, count, duration, some
from engage_cli.runtime.files import StrPath
from engage_cli.runtime.parallel import cores, in_order
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import resolve
from engage_cli.steps.step import Item, Step
from engage_cli.video.clips import Clip, cut
from engage_cli.video.container import blaming
from engage_cli.video.find import Source, find_sources, inherited_preset
from engage_cli.video.recording import Recording, open_recording, stated_seconds
from engage_cli.video.sample import read_clips

_RUN_CLIPS = 4
"""A long recording is decoded in runs of this many windows, side by side."""
_SEEK_SECONDS = 12.0
_USUAL_SPEED = {"cpu": 1.5, "mps": 4.0, "cuda": 15.0}
"""Seconds of video a second on one core, for a first guess. It grows with the root of the cores."""
_START_SECONDS = 8.0


Task = Callable[[], Iterable[Item]]
Pending = Callable[[Recording, list[Clip]], list[Clip]]


class Runner:
    def __init__(
        self,
        title: str,
        inputs: Sequence[StrPath],
        options: RunOptions,
        exclude: Path | None = None,
        sources: list[Source] | None = None,
    ) -> None:
        """`inputs` name the job, and unless `sources` are given they are searched for those."""
        self.title = title
        self.inputs = inputs
        self.options = options
        found = find_sources(inputs, options.reporter, exclude) if sources is None else sources
        self._found = [replace(source, fps=source.fps or options.fps) for source in found]
        self.sources = [source for source in self._found if options.holds(source.id)]

    def settings(self, given: Json | None, *steps: str) -> Json:
        """Complete the settings, with the preset that the inputs were normalised with."""
        preset = (given or {}).get("preset") or inherited_preset(self._found)
        return resolve(given, *steps, preset=preset)

    def writer(self, output: StrPath, kind: str, settings: Json) -> StoreWriter:
        options, current = self.options, {source.id for source in self._found}
        return StoreWriter(
            Path(output),
            kind,
            settings,
            self.inputs,
            options.shard,
            options.overwrite,
            current,
            reporter=options.reporter,
        )

    def work(self, plan: Callable[[Recording], Iterable[Task]], depth: int) -> Iterator[Item]:
        """Open each recording and run the tasks that `plan` makes of it, in the workers."""

        def opened(source: Source) -> Iterator[tuple[Source, Recording | InputError]]:
            try:
                with blaming(source.path):
                    recording = open_recording(source)
                yield source, recording
            except InputError as error:
                yield source, error

        def guarded(source: Source, task: Task) -> Iterator[Item]:
            try:
                with blaming(source.path):
                    yield from task()
            except InputError as error:
                yield Item(error)

        def tasks() -> Iterator[Task]:
            for source, recording in in_order((partial(opened, s) for s in self.sources), cores()):
                try:
                    if isinstance(recording, InputError):
                        raise recording
                    yield from (partial(guarded, source, task) for task in plan(recording))
                    if truncation := recording.truncation():
                        yield ready(Item(truncation))
                except InputError as error:
                    yield ready(Item(error, source.bytes))

        return in_order(tasks(), cores() * 3 // 2, depth)

    def announce(self, done: dict[str, float]) -> None:
        """Say how long the job will take, given the seconds that are done of each recording."""
        from engage_cli.runtime.device import choose_device

        lengths = {source.id: stated_seconds(source) for source in self.sources}
        left = sum(max(0.0, length - done.get(id, 0.0)) for id, length in lengths.items())
        rate = _USUAL_SPEED[choose_device(self.options.device).type] * min(cores(), 16) ** 0.5
        self.options.reporter.note(
            f"{self.title}: {count(len(lengths), 'recording')}, {clock(sum(lengths.values()))} of "
            f"video. That should take roughly {duration(_START_SECONDS + left / rate)}; "
            "the time left follows, as measured."
        )

    def report(self, items: Iterable[Item], noun: str = "clip") -> Iterator[Any]:
        """Show progress and failures, and pass the results on."""
        reporter, began = self.options.reporter, time.monotonic()
        done, skipped, seconds, status = 0, 0, 0.0, "nothing new"
        with reporter.progress(self.title, sum(s.bytes for s in self.sources)) as advance:
            for item in items:
                skipped, seconds = skipped + item.skipped, seconds + item.seconds
                if isinstance(item.value, InputError):
                    reporter.problem(item.value)
                elif item.value is not None:
                    yield item.value
                    done += not item.skipped
                if seconds:
                    speed = seconds / (time.monotonic() - began)
                    status = (
                        f"{count(done, noun)}, {clock(seconds)} of video, {speed:.1f}x real time"
                    )
                advance(item.share, status, bool(item.seconds))
        reporter.note(f"{self.title}: {status}" + (f"; {skipped} already done" if skipped else ""))

    def run(
        self, steps: Sequence[Step], settings: Json, pending: Pending | None = None
    ) -> Iterator[tuple[Clip, dict[str, Any]]]:
        """Yield each clip with every step's result by name, in order.

        `pending` picks the clips of a recording that are still to do.
        """
        samplers = [step.sample for step in steps]

        def decode(clips: list[Clip]) -> Iterator[Item]:
            for clip, frames in zip(clips, read_clips(clips, samplers), strict=True):
                sound = not isinstance(frames, InputError)
                yield Item(frames, _share(clip), clip.seconds if sound else 0.0)

        def plan(recording: Recording) -> Iterator[Task]:
            everything = cut(recording, settings["preset"], settings["window"])
            clips = [clip for clip in everything if isinstance(clip, Clip)]
            todo = pending(recording, clips) if pending else clips
            rest = recording.found.bytes - sum(map(_share, todo))
            errors = [Item(error) for error in everything if isinstance(error, InputError)]
            if errors or len(todo) < len(clips):
                yield ready(Item(None, rest, skipped=len(clips) - len(todo)), *errors)
            yield from (partial(decode, run) for run in _runs(todo))

        with computed(self.work(plan, _RUN_CLIPS), steps) as items:
            yield from self.report(items)

    def store(self, step: Step, settings: Json, output: StrPath) -> None:
        """Run a step whose results are entries into a store, skipping what is done."""
        settings = {**settings, step.name: step.settings}
        store = self.writer(output, step.name, settings)
        self.prepare([step])
        with store:

            def pending(recording: Recording, clips: list[Clip]) -> list[Clip]:
                store.claim(recording.header)
                return [clip for clip in clips if not store.has(clip.header)]

            for _, results in self.run([step, FingerprintStep()], settings, pending):
                with self.options.reporter.catching():
                    store.write(results[step.name])
        self.name_orphans(store)

    def prepare(self, steps: Sequence[Step]) -> None:
        """Before --overwrite deletes anything, see that what is to replace it can be made."""
        for step in steps if self.options.overwrite else ():
            _ = step.network

    def name_orphans(self, store: StoreWriter) -> None:
        if gone := store.orphans():
            self.options.reporter.warn(
                f"{store.path} keeps {count(len(gone), 'recording')} whose video is gone: "
                f"{some(gone)}. Extract into a new output to leave them out."
            )


def ready(*items: Item) -> Task:
    return lambda: items


def _share(clip: Clip) -> float:
    return clip.recording.found.bytes * clip.seconds / clip.recording.seconds


def _runs(clips: list[Clip]) -> Iterator[list[Clip]]:
    """Split at keyframes only, so that a file with few of them is still decoded once."""
    run: list[Clip] = []
    for clip in clips:
        apart = bool(run) and clip.start - run[-1].start - run[-1].seconds > _SEEK_SECONDS
        wanted = apart or len(run) >= _RUN_CLIPS
        if wanted and clip.recording.can_start_near(int(clip.frames.min()), _SEEK_SECONDS):
            yield run
            run = []
        run.append(clip)
    if run:
        yield run
