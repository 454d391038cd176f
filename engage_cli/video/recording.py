"""An opened recording: a video file, or the frames that `normalize` put in a store."""

import hashlib
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.video.frame import VideoFrame

from engage_cli.formats.common import Json, with_fps
from engage_cli.formats.masks import unpack_mask
from engage_cli.runtime.arrays import Indices
from engage_cli.runtime.errors import InputError, clock
from engage_cli.runtime.files import digest
from engage_cli.video.container import open_video
from engage_cli.video.decode import Decoded, read_frames
from engage_cli.video.find import Source
from engage_cli.video.picture import Geometry, Size
from engage_cli.video.timeline import Timeline, _check_length, frame_interval, length_of, scan


@dataclass(frozen=True, eq=False)
class Recording:
    found: Source
    timeline: Timeline
    footage: str
    """A hash of the content, which tells a changed input from one that is done."""
    source: str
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
        return self.found.id

    @property
    def path(self) -> Path:
        return self.found.path

    @property
    def size(self) -> Size:
        return self.timeline.geometry.size

    @property
    def original_size(self) -> Size:
        width, height = self.found.origin["original"]["size"] if self.found.origin else self.size
        return width, height

    @property
    def header(self) -> Json:
        return {
            "clip": self.id,
            "recording": self.id,
            "source": self.source,
            "footage": self.footage,
            "start": 0.0,
            "seconds": self.seconds,
            "size": list(self.size),
        }

    def truncation(self) -> InputError | None:
        if self.timeline.promised is None:
            return None
        return InputError(
            self.path,
            f"is damaged: truncated at {clock(self.seconds)} of {clock(self.timeline.promised)}. "
            "What comes before is used",
        )

    def can_start_near(self, index: int, seconds: float) -> bool:
        """Say whether decoding can begin at most `seconds` before the frame."""
        stamps, keys, times = self.timeline.stamps, self.timeline.keys, self.timeline.times
        if stamps is None:
            return self.found.store is not None or bool(self.found.pictures)
        key = keys[max(0, np.searchsorted(keys, stamps[index], "right") - 1)]
        return bool(times[index] - times[np.searchsorted(stamps, key)] <= seconds)

    def read(self, span: range, wanted: Set[int]) -> Decoded:
        blank = {int(i) for i in self.damaged if span.start <= i < span.stop}
        for index, frame in self._read(span, wanted | blank):
            yield index, None if index in blank else frame

    def _read(self, span: range, wanted: Set[int]) -> Decoded:
        store = self.found.store
        if self.found.pictures:
            for index in sorted(wanted):
                picture = np.ascontiguousarray(self.found.pictures[index])
                yield index, VideoFrame.from_ndarray(picture, "rgb24")
            return
        if store is None:
            yield from read_frames(self.path, self.timeline, span, wanted)
            return
        clip = str(self.path.relative_to(store.path))
        with store.reading(clip):
            array = store.array(clip)
            for index in sorted(wanted):
                yield index, VideoFrame.from_ndarray(np.asarray(array[index], np.uint8), "rgb24")


def _open_pictures(source: Source, fps: float) -> Recording:
    height, width, _ = source.pictures[0].shape
    content = hashlib.sha256(f"{width}x{height}".encode())
    for picture in source.pictures:
        content.update(np.ascontiguousarray(picture).data)
    frames, nothing = np.arange(len(source.pictures)), np.empty(0, np.int64)
    timeline = Timeline(frames / fps, None, nothing, Geometry((width, height)), "rgb24", None)
    seconds = round(1 / fps, 3)
    if len(frames) > 1:
        _check_length(source.path, timeline.times)
        seconds = length_of(timeline.times)
    footage = with_fps(content.hexdigest()[:16], fps)
    return Recording(
        source, timeline, footage, str(source.path), seconds, fps, "rgb24", frames, nothing
    )


def open_recording(source: Source) -> Recording:
    if source.pictures and source.fps:
        return _open_pictures(source, source.fps)
    origin, nothing = source.origin, np.empty(0, np.int64)
    if source.store and origin:
        times = np.arange(origin["frames"]) / origin["rate"]
        geometry = Geometry((origin["size"][0], origin["size"][1]))
        timeline = Timeline(times, None, nothing, geometry, "rgb24", None)
    else:
        timeline = scan(source.path, source.fps)
    frames = len(timeline.times)
    if origin:  # Named after its original, so that it is the same wherever that has moved.
        form = "frames" if source.store else "mp4"
        footage = "{footage}-{0}-{settings[preset]}-{size[0]}-{rate:g}".format(form, **origin)
    elif timeline.given_fps:
        footage = with_fps(digest(source.path), timeline.given_fps)
    else:
        footage = digest(source.path)
    if origin is None:
        seconds, rate = length_of(timeline.times), _usual_rate(timeline)
        everything = np.arange(frames)
        return Recording(
            source, timeline, footage, str(source.path), seconds, rate, timeline.codec,
            everything, nothing,
        )  # fmt: skip
    return Recording(
        source,
        timeline,
        footage,
        origin["source"],
        origin["original"]["seconds"],
        origin["original"]["rate"],
        origin["original"]["codec"],
        np.flatnonzero(unpack_mask(origin["distinct"], frames)),
        np.flatnonzero(unpack_mask(origin["damaged"], frames)),
    )


def stated_seconds(source: Source) -> float:
    """Give the length for an estimate of work, from the header where it has one."""
    if source.origin:
        return float(source.origin["original"]["seconds"])
    try:
        with open_video(source.path) as (container, _):
            stated = (container.duration or 0) / av.time_base
        return stated or length_of(scan(source.path, source.fps).times)
    except InputError:
        return 0.0


def _usual_rate(timeline: Timeline) -> float:
    # The mean of the ordinary intervals, since timestamps in whole milliseconds bias the median.
    steps, usual = np.diff(timeline.times), frame_interval(timeline.times)
    ordinary = steps[np.abs(steps - usual) <= usual * 0.4]
    return round(1 / float(ordinary.mean() if len(ordinary) else usual), 3)
