"""Decoding chosen frames of a file, and noticing damage on the way."""

from bisect import bisect_left
from collections.abc import Iterator, Set
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import PictureType, VideoFrame
from av.video.stream import VideoStream

from engage_cli.runtime.arrays import Indices
from engage_cli.video.container import open_video
from engage_cli.video.timeline import Timeline, decode_all, packets

Decoded = Iterator[tuple[int, VideoFrame | None]]
"""Frames by index, in order. None marks a damaged frame, whether it was wanted or not."""

_Marked = Iterator[tuple[int, VideoFrame | None, bool]]


def read_frames(path: Path, timeline: Timeline, span: range, wanted: Set[int]) -> Decoded:
    """Yield the wanted frames of `span`, and the damaged ones."""
    with open_video(path) as (container, stream):
        if timeline.stamps is None:
            marked: _Marked = ((i, *pair) for i, pair in enumerate(decode_all(container, stream)))
        else:
            marked = _by_stamp(container, stream, timeline, timeline.stamps, span, wanted)
        following = span.start
        for index, frame, broken in _spread_to_b_frames(marked):
            if index >= span.stop:
                break
            if index >= span.start and (broken or index in wanted):
                yield index, None if broken else frame
            following = max(following, index + 1)
        yield from ((index, None) for index in range(following, span.stop) if index in wanted)


def _spread_to_b_frames(marked: _Marked) -> _Marked:
    """Hold B-frames back until the later frame that they are built from proves sound."""
    held: list[tuple[int, VideoFrame | None, bool]] = []
    for index, frame, broken in marked:
        held.append((index, frame, broken))
        skipped = frame is None and not broken
        if not skipped and (frame is None or frame.pict_type != PictureType.B):
            yield from ((i, f, bad or broken) for i, f, bad in held)
            held.clear()
    yield from held


def _by_stamp(
    container: InputContainer,
    stream: VideoStream,
    timeline: Timeline,
    stamps: Indices,
    span: range,
    wanted: Set[int],
) -> _Marked:
    """Seek to the span and decode on from there, giving every index once."""
    key = int(
        timeline.keys[max(0, np.searchsorted(timeline.keys, stamps[span.start], "right") - 1)]
    )
    if key > timeline.keys[0]:
        # Some containers seek by decoding time, or land late. Going two seconds too far back
        # costs only the reading of some packets.
        container.seek(key - int(2 / (stream.time_base or 1)), stream=stream)
    codec = stream.codec_context
    failed: set[int] = set()
    known = stamps.data  # numpy's own search would give up the GIL for every packet.

    def index_of(stamp: int | None) -> int | None:
        index = bisect_left(known, stamp or 0)
        return index if index < len(stamps) and known[index] == stamp else None

    def drain() -> Iterator[VideoFrame]:
        with suppress(av.FFmpegError):
            yield from codec.decode(None)

    def frames() -> Iterator[VideoFrame]:
        begun = False
        for packet in packets(container, stream):
            begun = begun or (packet.is_keyframe and (packet.pts or 0) >= key)
            if not begun:
                continue
            index = index_of(packet.pts)
            if timeline.codec == "h264":
                # No other frame is built from a non-reference one, and half of most files are.
                codec.skip_frame = "DEFAULT" if index in wanted else "NONREF"
            try:
                yield from codec.decode(packet)
                sound = not packet.is_corrupt
            except av.FFmpegError:
                sound = False
            if not sound and index is not None:
                # Start afresh at the next keyframe. Going on would put the sound frames that the
                # decoder still holds out of order.
                failed.add(index)
                yield from drain()
                codec.flush_buffers()
                begun = False
        yield from drain()

    following, broken = int(np.searchsorted(stamps, key)), False
    for frame in frames():
        index = index_of(frame.pts)
        if index is None or index < following:
            continue
        for missing in range(following, index):
            broken = broken or missing in failed or missing in wanted
            yield missing, None, broken
        broken = frame.is_corrupt or index in failed or (broken and not frame.key_frame)
        yield index, frame, broken
        following = index + 1
    for missing in range(following, len(stamps)):
        broken = broken or missing in failed or missing in wanted
        yield missing, None, broken
