"""Decoding consecutive clips once, for every step that wants their frames."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from av.video.frame import VideoFrame
from numpy.typing import NDArray

from engage_cli.runtime.arrays import Floats, Indices, Picture
from engage_cli.runtime.errors import InputError
from engage_cli.runtime.wording import clock
from engage_cli.video.clips import Clip
from engage_cli.video.painter import Painter
from engage_cli.video.picture import View


@dataclass(frozen=True, eq=False)
class Sample:
    """What a step wants of a clip: a view of some of its frames."""

    view: View
    positions: Indices
    """In `Clip.frames`. It may have any shape, such as (pairs, 2)."""
    take: Callable[[int, Picture], NDArray[Any]] | None = None
    """Gets each picture as it is decoded, with its first place in `positions`. What it returns is
    kept instead of the picture."""
    other: "Sample | None" = None
    """A second sample for the same step, such as the same frames at another size."""


@dataclass(frozen=True, eq=False)
class Frames:
    """A sample with its pictures. A frame that is wanted twice is one picture."""

    clip: Clip
    view: View
    positions: Indices
    pictures: list[Picture]
    """In the order of the recording."""
    which: Indices
    """For each of `positions`, its entry in `pictures`."""
    other: "Frames | None" = None
    """The pictures of `Sample.other`."""

    @property
    def picture_times(self) -> Floats:
        """When the recording shows each of `pictures`."""
        return self.clip.recording.timeline.times[np.unique(self.clip.frames[self.positions])]

    @property
    def bytes(self) -> int:
        """The memory that the pictures take, with those of `other`."""
        other_bytes = self.other.bytes if self.other else 0
        return sum(picture.nbytes for picture in self.pictures) + other_bytes


_Places = dict[Sample, int]
"""The samples that want one frame, each with that frame's first place in its `positions`."""
_Kept = dict[Sample, dict[int, Picture]]
"""Each sample's pictures, by the recording's frame."""


def read_clips(
    clips: Sequence[Clip], samplers: Sequence[Callable[[Clip], Sample]]
) -> Iterator[list[Frames] | InputError]:
    """Decode clips in one pass, holding only one clip's pictures at a time.

    Args:
        clips: Of one recording, and in order.
        samplers: Each says what one step wants of a clip.

    Yields:
        For each clip, its frames for every sampler, or the error that spoils it.

    Raises:
        InputError: The recording cannot be read at all.
    """
    recording = clips[0].recording
    samples_by_clip = {clip: [sampler(clip) for sampler in samplers] for clip in clips}
    wanted = _wanted_frames(samples_by_clip)
    span = range(_span(clips[0]).start, _span(clips[-1]).stop)
    decoded = recording.read(span, wanted.keys())
    painter = Painter(recording.timeline.geometry)

    upcoming = next(decoded, None)
    for clip, samples in samples_by_clip.items():
        clip_span = _span(clip)
        kept: _Kept = defaultdict(dict)
        damage = None
        while upcoming is not None:
            index, frame = upcoming
            if index >= clip_span.stop:
                break
            # Damage before the clip, or more of it within, is only read past.
            if damage is None and index in clip_span:
                if frame is None:
                    damage = _damage(clip, index)
                else:
                    for sample, picture in _pictures_of(frame, wanted[index], painter):
                        kept[sample][index] = picture
            upcoming = next(decoded, None)
        yield damage or [_gather(clip, sample, kept) for sample in samples]


def is_sound(clip: Clip) -> bool:
    """Decode a whole clip, only to see whether it is damaged.

    Args:
        clip: Any clip.

    Returns:
        Whether every frame is undamaged.

    Raises:
        InputError: The recording cannot be read at all.
    """
    span = _span(clip)
    return all(frame is not None for _, frame in clip.recording.read(span, set(span)))


def _span(clip: Clip) -> range:
    return range(int(clip.frames.min()), int(clip.frames.max()) + 1)


def _wanted_frames(samples_by_clip: dict[Clip, list[Sample]]) -> dict[int, _Places]:
    wanted: dict[int, _Places] = {}
    for clip, samples in samples_by_clip.items():
        second_samples = [sample.other for sample in samples if sample.other]
        for sample in samples + second_samples:
            for place, index in enumerate(clip.frames[sample.positions].ravel().tolist()):
                wanted.setdefault(index, {}).setdefault(sample, place)
    return wanted


def _pictures_of(
    frame: VideoFrame, places: _Places, painter: Painter
) -> Iterable[tuple[Sample, Picture]]:
    """Give what each sample keeps of a frame. A view that several want is painted once."""
    views = {sample.view for sample in places}
    painted: dict[View, NDArray[Any]] = {
        view: painter.paint(frame, view).to_ndarray() for view in views
    }
    for sample, place in places.items():
        picture = painted[sample.view]
        yield sample, sample.take(place, picture) if sample.take else picture.copy()


def _gather(clip: Clip, sample: Sample, kept: _Kept) -> Frames:
    indices, which = np.unique(clip.frames[sample.positions], return_inverse=True)
    return Frames(
        clip=clip,
        view=sample.view,
        positions=sample.positions,
        pictures=[kept[sample][index] for index in indices.tolist()],
        which=which.reshape(sample.positions.shape),
        other=_gather(clip, sample.other, kept) if sample.other else None,
    )


def _damage(clip: Clip, index: int) -> InputError:
    at = clock(clip.recording.timeline.times[index])
    return InputError(clip.recording.path, f"is damaged at {at}, so clip {clip.id} is left out")
