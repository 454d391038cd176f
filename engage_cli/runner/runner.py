"""The runner: finds recordings, decodes them in workers, and reports and stores the results."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from engage_cli.formats.schema.settings import GivenSettings, Settings
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.runner.decoding import RUN_CLIPS, Pending, Task, decoding_tasks, ready
from engage_cli.runner.fingerprint import FingerprintStep
from engage_cli.runner.items import ClipResults, Item, Portion, Problem, Result
from engage_cli.runner.stages import computed
from engage_cli.runner.status import Tally, forecast
from engage_cli.runtime.errors import InputError
from engage_cli.runtime.files import Paths, StrPath, as_paths
from engage_cli.runtime.parallel import cores, in_order
from engage_cli.runtime.wording import count, some
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import resolve
from engage_cli.steps.step import Step, with_steps
from engage_cli.video.clips import Clip
from engage_cli.video.container import blaming
from engage_cli.video.find import find_sources, inherited_preset
from engage_cli.video.recording import Recording, open_recording, stated_seconds
from engage_cli.video.source import Source

T = TypeVar("T")

NEVER_WAIT = 10**6
"""The `depth` for tasks whose items are so small that no worker need wait for an earlier one."""
_WORKERS_A_CORE = 1.5
"""More than one, since a worker spends part of its time waiting for its items to be read."""


class Runner:
    """One job on a set of recordings.

    Args:
        title: The job's name in messages.
        inputs: Videos, pictures, folders or frames stores. They name the job in its stores.
        options: How it runs.
        sources: The recordings, if they are known. Otherwise `inputs` are searched for them.

    Attributes:
        sources: The recordings in this job's shard.

    Raises:
        UsageError: An input does not exist.
        EngageError: An input holds no video or picture, or two recordings have one id.
    """

    def __init__(
        self,
        title: str,
        inputs: Paths,
        options: RunOptions,
        sources: list[Source] | None = None,
    ) -> None:
        self.title = title
        self.inputs = as_paths(inputs)
        self.options = options
        if sources is None:
            sources = find_sources(self.inputs, options.reporter)
        self._all_sources = [replace(source, fps=source.fps or options.fps) for source in sources]
        self.sources = [source for source in self._all_sources if options.holds(source.id)]

    def settings(self, given: GivenSettings | None, *steps: str) -> Settings:
        """Check and complete a caller's settings.

        Args:
            given: What differs from the preset. Unless it names one, the preset is the one that
                the inputs were normalised with.
            *steps: The steps whose settings are wanted.

        Returns:
            The preset, the window and every setting of `steps`.

        Raises:
            UsageError: A setting is unknown or invalid, or the inputs have different presets.
        """
        preset = (given or {}).get("preset") or inherited_preset(self._all_sources)
        return resolve(given, *steps, preset=preset)

    def writer(self, output: StrPath, kind: str, settings: Settings) -> StoreWriter:
        """Make the writer of a store for this job. Nothing is written until it is entered.

        Args:
            output: The store's path.
            kind: The kind of store.
            settings: What the store records.

        Returns:
            The writer.

        Raises:
            EngageError: The path holds something else, or a store with other settings.
        """
        return StoreWriter(
            Path(output),
            kind,
            settings,
            self.inputs,
            self.options.shard,
            self.options.overwrite,
            current={source.id for source in self._all_sources},
            reporter=self.options.reporter,
        )

    def work(
        self, plan: Callable[[Recording], Iterable[Task[T]]], depth: int
    ) -> Iterator[T | Problem]:
        """Open each recording, and run its tasks in the workers.

        Args:
            plan: Makes a recording's tasks.
            depth: How many items a task may be ahead of the reader.

        Returns:
            The tasks' items in order, with a `Problem` for whatever could not be read.
        """
        return in_order(self._tasks(plan), int(cores() * _WORKERS_A_CORE), depth)

    def _tasks(self, plan: Callable[[Recording], Iterable[Task[T]]]) -> Iterator[Task[T | Problem]]:
        openings = in_order((partial(_open, source) for source in self.sources), cores())
        for source, recording in zip(self.sources, openings, strict=True):
            try:
                if isinstance(recording, InputError):
                    raise recording
                for task in plan(recording):
                    yield partial(_guarded, source, task)
                if truncation := recording.truncation():
                    yield ready(Problem(truncation))
            except InputError as error:
                yield ready(Problem(error, Portion(source.bytes)))

    def announce(self, done: Mapping[str, float]) -> None:
        """Say roughly how long the job will take.

        Args:
            done: The seconds that are done already, by recording.
        """
        from engage_cli.runtime.device import choose_device

        lengths = {source.id: stated_seconds(source) for source in self.sources}
        pictures = {source.id for source in self.sources if source.is_picture}
        device = choose_device(self.options.device).type
        self.options.reporter.note(f"{self.title}: {forecast(lengths, pictures, done, device)}")

    def report(self, items: Iterable[Item[T]], noun: str = "clip") -> Iterator[T]:
        """Show progress and problems, and pass the results on.

        Args:
            items: The job's items.
            noun: What a result is of, for the status.

        Yields:
            The value of each `Result`.
        """
        reporter = self.options.reporter
        tally = Tally(noun)
        total_bytes = sum(source.bytes for source in self.sources)
        with reporter.progress(self.title, total_bytes) as advance:
            for item in items:
                if isinstance(item, Problem):
                    reporter.problem(item.error)
                elif isinstance(item, Result):
                    yield item.value
                tally.add(item)
                advance(item.portion.bytes, tally.status, worked=bool(item.portion.seconds))
        reporter.note(f"{self.title}: {tally.summary}")

    def run(
        self, steps: Sequence[Step], settings: Settings, pending: Pending | None = None
    ) -> Iterator[ClipResults]:
        """Run steps on one decode. Damaged clips go to the reporter.

        Args:
            steps: The steps.
            settings: The preset and the window, by which the clips are cut.
            pending: Picks the clips of a recording that are still to do. None means all.

        Yields:
            Each clip with every step's result by name, in order.
        """
        decoded = self.work(partial(decoding_tasks, steps, settings, pending), depth=RUN_CLIPS)
        with computed(decoded, steps) as items:
            yield from self.report(items)

    def store(self, step: Step, settings: Settings, output: StrPath) -> None:
        """Run a step into a store, skipping the clips that are there already.

        Args:
            step: One whose results are entries.
            settings: What the store records, beside the step's settings.
            output: The store's path.

        Raises:
            EngageError: The output cannot be continued or written.
        """
        settings = with_steps(settings, [step])
        store = self.writer(output, step.name, settings)
        self.prepare([step])

        def pending(recording: Recording, clips: list[Clip]) -> list[Clip]:
            store.claim(recording.header)
            return [clip for clip in clips if not store.has(clip.header)]

        with store:
            for _, results in self.run([step, FingerprintStep()], settings, pending):
                with self.options.reporter.catching():
                    store.write(results[step.name])
        self.name_orphans(store)

    def prepare(self, steps: Sequence[Step]) -> None:
        """Before --overwrite deletes anything, see that what is to replace it can be made.

        Args:
            steps: Their networks are loaded, if the job overwrites.

        Raises:
            EngageError: A network cannot be loaded.
        """
        if self.options.overwrite:
            for step in steps:
                _ = step.network

    def name_orphans(self, store: StoreWriter) -> None:
        """Warn of stored recordings whose video has been deleted from the inputs.

        Args:
            store: One that this job has written.
        """
        if orphans := store.orphans():
            self.options.reporter.warn(
                f"{store.path} keeps {count(len(orphans), 'recording')} whose video is gone: "
                f"{some(orphans)}. Extract into a new output to leave them out."
            )


def _open(source: Source) -> list[Recording | InputError]:
    """Open a recording, as a task whose one item is the recording or its fault."""
    try:
        with blaming(source.path):
            return [open_recording(source)]
    except InputError as error:
        return [error]


def _guarded(source: Source, task: Task[T]) -> Iterator[T | Problem]:
    """Run a task, so that a fault in its recording ends that task and not the job."""
    try:
        with blaming(source.path):
            yield from task()
    except InputError as error:
        yield Problem(error)
