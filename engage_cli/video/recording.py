"""An opened recording: a video, a picture, what `normalize` stored, or frames in memory."""

import hashlib
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.video.frame import VideoFrame

from engage_cli.formats.footage import as_picture, with_fps
from engage_cli.formats.masks import unpack_mask
from engage_cli.formats.schema.header import Header, frame_size
from engage_cli.formats.schema.origin import Origin
from engage_cli.runtime.arrays import Indices, Picture
from engage_cli.runtime.errors import InputError
from engage_cli.runtime.files import digest
from engage_cli.runtime.wording import clock
from engage_cli.video.container import open_video
from engage_cli.video.decode import Decoded, read_frames
from engage_cli.video.picture import Geometry, Size
from engage_cli.video.scan import scan
from engage_cli.video.source import Source
from engage_cli.video.stills import PICTURE_SECONDS, picture_size, read_picture
from engage_cli.video.timeline import Timeline, check_length, length_of, usual_rate

_ARRAY_FORMAT = "rgb24"
_HASH_DIGITS = 16
"""As many as a file's hash has."""


@dataclass(frozen=True, eq=False)
class Recording:
    """A recording whose frames have been timed. It keeps no file open."""

    source: Source
    timeline: Timeline
    footage: str
    """A hash of the content, which tells a changed input from one that is done."""
    original_path: str
    """The original's path. `seconds`, `rate` and `codec` are the original's too."""
    seconds: float
    rate: float
    codec: str
    distinct: Indices
    """The frames that are not repeats made by `normalize`."""
    damaged: Indices
    """The frames that `normalize` found damaged and blanked."""

    @property
    def id(self) -> str:
        """Its name in lines, stores and label tables."""
        return self.source.id

    @property
    def path(self) -> Path:
        """What is read, which may be a normalised copy."""
        return self.source.path

    @property
    def is_picture(self) -> bool:
        """Whether it is a picture file, of which no motion can be known."""
        return self.source.is_picture

    @property
    def size(self) -> Size:
        """The upright frame's width and height."""
        return self.timeline.geometry.size

    @property
    def original_size(self) -> Size:
        """The size before `normalize`."""
        width, height = self.source.origin["original"]["size"] if self.source.origin else self.size
        return width, height

    @property
    def header(self) -> Header:
        """A new header for the whole recording."""
        return {
            "clip": self.id,
            "recording": self.id,
            "source": self.original_path,
            "footage": self.footage,
            "start": 0.0,
            "seconds": self.seconds,
            "size": list(self.size),
        }

    def truncation(self) -> InputError | None:
        """Check whether the file ends before its header says.

        Returns:
            The error to report if it does. What is there can still be used.
        """
        if self.timeline.promised_seconds is None:
            return None
        return InputError(
            self.path,
            f"is damaged: truncated at {clock(self.seconds)} of "
            f"{clock(self.timeline.promised_seconds)}. What comes before is used",
        )

    def can_start_near(self, index: int, seconds: float) -> bool:
        """Say whether a frame can be reached without decoding much before it.

        Args:
            index: The frame.
            seconds: How much footage may be decoded in vain.

        Returns:
            Whether decoding can begin at most so long before the frame.
        """
        if self.source.store or self.source.pictures or self.is_picture:
            return True
        stamps = self.timeline.stamps
        if stamps is None:
            return False
        keyframe = np.searchsorted(stamps, self.timeline.key_before(stamps[index]))
        return bool(self.timeline.times[index] - self.timeline.times[keyframe] <= seconds)

    def read(self, span: range, wanted: Set[int]) -> Decoded:
        """Read a stretch of frames as they are stored. A `Painter` makes pictures of them.

        Args:
            span: The indices of the frames to go through.
            wanted: Those of them to give.

        Yields:
            Each wanted frame with its index, and None with the index of each damaged one.

        Raises:
            InputError: The file or store cannot be read.
        """
        blanked = {int(index) for index in self.damaged if span.start <= index < span.stop}
        for index, frame in self._read(span, wanted | blanked):
            yield index, None if index in blanked else frame

    def _read(self, span: range, wanted: Set[int]) -> Decoded:
        store = self.source.store
        if store:
            name = str(self.path.relative_to(store.path))
            with store.reading(name):
                array = store.array(name)
                for index in sorted(wanted):
                    yield index, _as_frame(np.asarray(array[index], np.uint8))
        elif self.source.pictures:
            for index in sorted(wanted):
                yield index, _as_frame(self.source.pictures[index])
        elif self.is_picture:
            for index in wanted:
                yield index, _as_frame(np.asarray(read_picture(self.path)))
        else:
            yield from read_frames(self.path, self.timeline, span, wanted)


def open_recording(source: Source) -> Recording:
    """Time a recording's frames, and identify its content.

    Args:
        source: A file, a recording in a frames store, or frames in memory.

    Returns:
        The recording. A normalised copy answers for its original.

    Raises:
        InputError: It is no usable video or picture, or is over a limit.
    """
    if source.origin:
        return _open_copy(source, source.origin)
    if source.pictures and source.fps:
        return _open_frames(source, source.fps)
    if source.is_picture:
        return _open_picture(source)
    timeline = scan(source.path, source.fps)
    footage = digest(source.path)
    if timeline.given_fps:
        footage = with_fps(footage, timeline.given_fps)
    return _original(
        source, timeline, footage, length_of(timeline.times), usual_rate(timeline.times)
    )


def stated_seconds(source: Source) -> float:
    """Give a file's length for an estimate of work, from its header where it has one.

    Args:
        source: A file, or a recording in a frames store.

    Returns:
        Seconds, or 0 if it cannot be read.
    """
    if source.origin:
        return float(source.origin["original"]["seconds"])
    if source.is_picture:
        return PICTURE_SECONDS
    try:
        with open_video(source.path) as (container, _):
            stated = (container.duration or 0) / av.time_base
        return stated or length_of(scan(source.path, source.fps).times)
    except InputError:
        return 0.0


def _open_copy(source: Source, origin: Origin) -> Recording:
    """Open what `normalize` wrote."""
    width, height = frame_size(origin)
    if source.store:
        form = "frames"
        timeline = _array_timeline(origin["frames"], origin["rate"], (width, height))
    else:
        form = "mp4"
        timeline = scan(source.path, source.fps)
    frames = len(timeline.times)
    preset = origin["settings"]["preset"]
    return Recording(
        source=source,
        timeline=timeline,
        # Named after its original, so that it is the same wherever that has moved.
        footage=f"{origin['footage']}-{form}-{preset}-{width}-{origin['rate']:g}",
        original_path=origin["source"],
        seconds=origin["original"]["seconds"],
        rate=origin["original"]["rate"],
        codec=origin["original"]["codec"],
        distinct=np.flatnonzero(unpack_mask(origin["distinct"], frames)),
        damaged=np.flatnonzero(unpack_mask(origin["damaged"], frames)),
    )


def _open_picture(source: Source) -> Recording:
    """Read only the header. The pixels are decoded when they are wanted, and are not kept."""
    rate = 1 / PICTURE_SECONDS
    geometry = Geometry(picture_size(source.path), is_picture=True)
    timeline = Timeline(np.zeros(1), geometry, _ARRAY_FORMAT)
    return _original(source, timeline, as_picture(digest(source.path)), PICTURE_SECONDS, rate)


def _open_frames(source: Source, fps: float) -> Recording:
    height, width, _ = source.pictures[0].shape
    timeline = _array_timeline(len(source.pictures), fps, (width, height))
    if len(source.pictures) == 1:
        seconds = round(1 / fps, 3)
    else:
        check_length(source.path, timeline.times)
        seconds = length_of(timeline.times)
    content = hashlib.sha256(f"{width}x{height}".encode())
    for picture in source.pictures:
        content.update(np.ascontiguousarray(picture).data)
    footage = with_fps(content.hexdigest()[:_HASH_DIGITS], fps)
    return _original(source, timeline, footage, seconds, fps)


def _original(
    source: Source, timeline: Timeline, footage: str, seconds: float, rate: float
) -> Recording:
    """Make the recording of footage that `normalize` has not touched."""
    return Recording(
        source=source,
        timeline=timeline,
        footage=footage,
        original_path=str(source.path),
        seconds=seconds,
        rate=rate,
        codec=timeline.codec,
        distinct=np.arange(len(timeline.times)),
        damaged=np.empty(0, np.int64),
    )


def _array_timeline(frames: int, fps: float, size: Size) -> Timeline:
    return Timeline(np.arange(frames) / fps, Geometry(size), _ARRAY_FORMAT)


def _as_frame(picture: Picture) -> VideoFrame:
    return VideoFrame.from_ndarray(np.ascontiguousarray(picture), _ARRAY_FORMAT)
