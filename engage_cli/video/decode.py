"""Decoding chosen frames of a file, and noticing damage on the way."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer
from av.video.frame import PictureType, VideoFrame
from av.video.stream import VideoStream

from engage_cli.runtime.arrays import Indices
from engage_cli.video.container import open_video
from engage_cli.video.packets import decode_all, packets
from engage_cli.video.timeline import Timeline

Decoded = Iterator[tuple[int, VideoFrame | None]]
"""Frames by index, in order. None marks a damaged frame, whether it was wanted or not."""

_SEEK_MARGIN_SECONDS = 2
"""Some containers seek by decoding time, or land late. Going too far back costs only the reading
of some packets."""


class _Outcome(NamedTuple):
    """What came of decoding one frame of the timeline."""

    number: int
    frame: VideoFrame | None
    """None if the decoder skipped it, or failed."""
    damaged: bool


def read_frames(path: Path, timeline: Timeline, span: range, wanted: Set[int]) -> Decoded:
    """Decode a stretch of a file.

    Args:
        path: A video file.
        timeline: What `scan` gave for it.
        span: The indices of the frames to go through.
        wanted: Those of them to give.

    Yields:
        Each wanted frame with its index, and None with the index of each damaged one in `span`.

    Raises:
        InputError: The file cannot be read.
    """
    with open_video(path) as (container, stream):
        if timeline.stamps is None:
            outcomes = _from_the_start(container, stream)
        else:
            decoder = _SeekingDecoder(container, stream, timeline, timeline.stamps, wanted)
            outcomes = decoder.from_frame(span.start)
        unreached = span.start
        for index, frame, damaged in _spread_to_b_frames(outcomes):
            if index >= span.stop:
                break
            if index < span.start:
                continue
            if damaged:
                yield index, None
            elif index in wanted:
                yield index, frame
            unreached = index + 1
        for index in range(unreached, span.stop):
            if index in wanted:
                yield index, None


def _from_the_start(container: InputContainer, stream: VideoStream) -> Iterator[_Outcome]:
    for index, (frame, damaged) in enumerate(decode_all(container, stream)):
        yield _Outcome(index, frame, damaged)


def _spread_to_b_frames(outcomes: Iterable[_Outcome]) -> Iterator[_Outcome]:
    """Hold B-frames back until the later frame that they are built from proves sound."""
    held: list[_Outcome] = []
    for outcome in outcomes:
        held.append(outcome)
        if outcome.frame is None:
            settles_held = outcome.damaged  # One that was only skipped proves nothing.
        else:
            settles_held = outcome.frame.pict_type != PictureType.B
        if settles_held:
            for index, frame, damaged in held:
                yield _Outcome(index, frame, damaged or outcome.damaged)
            held.clear()
    yield from held


class _SeekingDecoder:
    """Decodes from a keyframe on, in a file whose timestamps tell which frame is which."""

    def __init__(
        self,
        container: InputContainer,
        stream: VideoStream,
        timeline: Timeline,
        stamps: Indices,
        wanted: Set[int],
    ) -> None:
        self._container = container
        self._stream = stream
        self._timeline = timeline
        # For `bisect`, since numpy's own search would give up the GIL for every packet.
        self._stamps = stamps.data
        self._wanted = wanted
        self._failed: set[int] = set()

    def from_frame(self, start: int) -> Iterator[_Outcome]:
        """Give every index once, from the keyframe before `start` to the end of the file."""
        key_stamp = self._timeline.key_before(self._stamps[start])
        if key_stamp > self._timeline.keys[0]:
            margin = int(_SEEK_MARGIN_SECONDS / (self._stream.time_base or 1))
            self._container.seek(key_stamp - margin, stream=self._stream)

        expected = bisect_left(self._stamps, key_stamp)
        damaged = False
        for frame in self._frames(key_stamp):
            index = self._index_of(frame.pts)
            if index is None or index < expected:
                continue
            for missing in range(expected, index):
                damaged = damaged or self._is_lost(missing)
                yield _Outcome(missing, None, damaged)
            inherited = damaged and not frame.key_frame
            damaged = frame.is_corrupt or index in self._failed or inherited
            yield _Outcome(index, frame, damaged)
            expected = index + 1
        for missing in range(expected, len(self._stamps)):
            damaged = damaged or self._is_lost(missing)
            yield _Outcome(missing, None, damaged)

    def _is_lost(self, missing: int) -> bool:
        """Say whether a frame that never came out was due, as opposed to skipped on purpose."""
        return missing in self._failed or missing in self._wanted

    def _index_of(self, stamp: int | None) -> int | None:
        if stamp is None:
            return None
        index = bisect_left(self._stamps, stamp)
        return index if index < len(self._stamps) and self._stamps[index] == stamp else None

    def _frames(self, key_stamp: int) -> Iterator[VideoFrame]:
        codec = self._stream.codec_context
        awaiting_keyframe = True
        for packet in packets(self._container, self._stream):
            if packet.is_keyframe and (packet.pts or 0) >= key_stamp:
                awaiting_keyframe = False
            if awaiting_keyframe:
                continue
            index = self._index_of(packet.pts)
            if self._timeline.codec == "h264":
                # No other frame is built from a non-reference one, and half of most files are.
                codec.skip_frame = "DEFAULT" if index in self._wanted else "NONREF"
            try:
                yield from codec.decode(packet)
                failed = packet.is_corrupt
            except av.FFmpegError:
                failed = True
            if failed and index is not None:
                # Start afresh at the next keyframe. Going on would put the sound frames that the
                # decoder still holds out of order.
                self._failed.add(index)
                yield from self._drain()
                codec.flush_buffers()
                awaiting_keyframe = True
        yield from self._drain()

    def _drain(self) -> Iterator[VideoFrame]:
        with suppress(av.FFmpegError):
            yield from self._stream.codec_context.decode(None)
