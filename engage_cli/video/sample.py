"""Decoding consecutive clips once, for every step that wants their frames."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engage_cli.runtime.arrays import Floats, Indices, Picture
from engage_cli.runtime.errors import InputError, clock
from engage_cli.video.clips import Clip
from engage_cli.video.picture import Painter, View


@dataclass(frozen=True, eq=False)
class Sample:
    """What a step wants of a clip: a view of the frames at these positions in `Clip.frames`."""

    view: View
    positions: Indices
    take: Callable[[int, Picture], NDArray[Any]] | None = None
    """Gets each picture as it is decoded, with its place in `positions`, and is kept instead."""
    other: "Sample | None" = None


@dataclass(frozen=True, eq=False)
class Frames:
    """A sample with its pictures. A frame that is wanted twice is one picture."""

    clip: Clip
    view: View
    positions: Indices
    pictures: list[Picture]
    which: Indices
    """For each of `positions`, its entry in `pictures`."""
    other: "Frames | None" = None

    @property
    def picture_times(self) -> Floats:
        """When the recording shows each of `pictures`."""
        return self.clip.recording.timeline.times[np.unique(self.clip.frames[self.positions])]

    @property
    def bytes(self) -> int:
        return sum(picture.nbytes for picture in self.pictures) + (
            self.other.bytes if self.other else 0
        )


def damage(clip: Clip, index: int) -> InputError:
    at = clock(clip.recording.timeline.times[index])
    return InputError(clip.recording.path, f"is damaged at {at}, so clip {clip.id} is left out")


def read_clips(
    clips: Sequence[Clip], samplers: Sequence[Callable[[Clip], Sample]]
) -> Iterator[list[Frames] | InputError]:
    """Yield each clip's frames for every sampler, or the error that spoils the clip.

    The clips are of one recording and in order.
    """
    recording = clips[0].recording
    samples = [[sampler(clip) for sampler in samplers] for clip in clips]
    wanted: dict[int, dict[Sample, int]] = {}
    for clip, wishes in zip(clips, samples, strict=True):
        for wish in (*wishes, *(one.other for one in wishes if one.other)):
            for place, index in enumerate(clip.frames[wish.positions].ravel().tolist()):
                wanted.setdefault(index, {}).setdefault(wish, place)
    span = range(int(clips[0].frames.min()), int(clips[-1].frames.max()) + 1)
    decoded = recording.read(span, wanted.keys())
    painter = Painter(recording.timeline.geometry)
    ahead = next(decoded, None)
    for clip, wishes in zip(clips, samples, strict=True):
        first, last = int(clip.frames.min()), int(clip.frames.max())
        pictures: dict[tuple[int, Sample], Any] = {}
        fault = None
        while ahead is not None and ahead[0] <= last:
            index, frame = ahead
            if frame is None:
                fault = fault or (damage(clip, index) if index >= first else None)
            elif not fault:
                views = {wish.view for wish in wanted[index]}
                made: dict[View, Any] = {
                    view: painter.paint(frame, view).to_ndarray() for view in views
                }
                for wish, place in wanted[index].items():
                    own = made[wish.view]
                    pictures[index, wish] = wish.take(place, own) if wish.take else own.copy()
            ahead = next(decoded, None)
        yield fault or [_gather(clip, wish, pictures) for wish in wishes]


def _gather(clip: Clip, wish: Sample, pictures: dict[tuple[int, Sample], Picture]) -> Frames:
    indices, which = np.unique(clip.frames[wish.positions], return_inverse=True)
    chosen = [pictures[index, wish] for index in indices.tolist()]
    other = _gather(clip, wish.other, pictures) if wish.other else None
    return Frames(
        clip, wish.view, wish.positions, chosen, which.reshape(wish.positions.shape), other
    )


def is_sound(clip: Clip) -> bool:
    """Decode the whole clip, only to see whether it is damaged."""
    span = range(int(clip.frames.min()), int(clip.frames.max()) + 1)
    return all(frame is not None for _, frame in clip.recording.read(span, set(span)))
