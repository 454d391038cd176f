"""Reading an opened file straight through, as far as it is readable."""

from collections.abc import Iterator
from itertools import chain

import av
from av.container import InputContainer
from av.packet import Packet
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

END_OF_READABLE = (av.InvalidDataError, av.EOFError, IndexError)
"""What PyAV raises where the readable part of a file ends."""


def packets(container: InputContainer, *streams: VideoStream) -> "Iterator[Packet[VideoStream]]":
    """Read packets up to the end of the file, or of its readable part.

    Args:
        container: An opened file.
        *streams: The streams to read. With none, all are read.

    Yields:
        Each packet that is not empty.
    """
    try:
        for packet in container.demux(*streams):
            if packet.size:
                yield packet  # type: ignore[misc]
    except END_OF_READABLE:
        return


def decode_all(container: InputContainer, stream: VideoStream) -> Iterator[tuple[VideoFrame, bool]]:
    """Decode every frame, going on after a fault.

    Args:
        container: An opened file.
        stream: Its video.

    Yields:
        Each frame, and whether it may be damaged. All are, from a fault to the next keyframe.
    """
    damaged = False
    started = False
    flush = [None]
    for packet in chain(packets(container, stream), flush):
        try:
            frames = stream.codec_context.decode(packet)
        except av.FFmpegError:
            # A file may begin with packets that refer to frames before its start.
            damaged = started
            continue
        for frame in frames:
            started = True
            damaged = frame.is_corrupt or (damaged and not frame.key_frame)
            yield frame, damaged
