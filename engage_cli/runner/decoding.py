"""Dividing a recording into the tasks that decode its clips."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from engage_cli.formats.schema.settings import Settings
from engage_cli.runner.items import Decoded, DecodeItem, Headway, Portion, Problem
from engage_cli.runtime.errors import InputError
from engage_cli.steps.step import Step
from engage_cli.video.clips import Clip, cut
from engage_cli.video.recording import Recording
from engage_cli.video.sample import read_clips

T = TypeVar("T")

RUN_CLIPS = 4
"""A long recording is decoded in runs of this many windows, side by side."""
_SEEK_SECONDS = 12.0
"""Up to this much footage is decoded and thrown away to get to a clip."""

Task = Callable[[], Iterable[T]]
"""A piece of work for one thread."""
Pending = Callable[[Recording, list[Clip]], list[Clip]]
"""Picks, of a recording's clips, those that are still to do."""


def ready(*items: T) -> Task[T]:
    """Put items that need no work in line with those that do.

    Args:
        *items: What the task is to give.

    Returns:
        A task that only gives them.
    """
    return lambda: items


def decoding_tasks(
    steps: Sequence[Step], settings: Settings, pending: Pending | None, recording: Recording
) -> Iterator[Task[DecodeItem]]:
    """Cut a recording into clips, and plan how to decode them.

    Args:
        steps: Each says which frames it wants.
        settings: The preset and the window, by which the clips are cut.
        pending: Picks the clips to decode. None means all.
        recording: The opened recording.

    Yields:
        A task that accounts for what is skipped or cannot be cut, if anything is, and then a task
        for each run of clips.
    """
    pieces = cut(recording, settings["preset"], settings["window"])
    clips = [piece for piece in pieces if isinstance(piece, Clip)]
    problems = [Problem(piece) for piece in pieces if isinstance(piece, InputError)]
    todo = pending(recording, clips) if pending else clips
    skipped = len(clips) - len(todo)
    if problems or skipped:
        unread_bytes = recording.source.bytes - sum(map(_bytes_of, todo))
        accounted: list[DecodeItem] = [Headway(Portion(unread_bytes, skipped=skipped)), *problems]
        yield ready(*accounted)
    for run in _runs(todo):
        yield partial(_decode, run, steps)


def _decode(clips: list[Clip], steps: Sequence[Step]) -> Iterator[DecodeItem]:
    samplers = [step.sample for step in steps]
    for clip, frames in zip(clips, read_clips(clips, samplers), strict=True):
        if isinstance(frames, InputError):
            yield Problem(frames, Portion(_bytes_of(clip)))
        else:
            pictures = int(clip.recording.is_picture)
            yield Decoded(frames, Portion(_bytes_of(clip), clip.seconds, pictures=pictures))


def _bytes_of(clip: Clip) -> float:
    """Give a clip's part of its recording's size."""
    return clip.recording.source.bytes * clip.seconds / clip.recording.seconds


def _runs(clips: list[Clip]) -> Iterator[list[Clip]]:
    """Split at keyframes only, so that a file with few of them is still decoded once."""
    run: list[Clip] = []
    for clip in clips:
        if run and _starts_new_run(clip, run):
            yield run
            run = []
        run.append(clip)
    if run:
        yield run


def _starts_new_run(clip: Clip, run: list[Clip]) -> bool:
    gap_seconds = clip.start - run[-1].start - run[-1].seconds
    if gap_seconds <= _SEEK_SECONDS and len(run) < RUN_CLIPS:
        return False
    return clip.recording.can_start_near(int(clip.frames.min()), _SEEK_SECONDS)
