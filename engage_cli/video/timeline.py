"""When each frame of a file is shown, from its timestamps and never from its header."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.packet import Packet
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from engage_cli.runtime import limits
from engage_cli.runtime.arrays import Floats, Indices
from engage_cli.runtime.errors import InputError, clock
from engage_cli.video.container import check_size, open_video
from engage_cli.video.picture import Geometry, geometry_of

# Where a packet is one frame with its own timestamp, the packets give the timeline without any
# decoding. AVI and MPEG-PS lack timestamps, VP8 has packets that show nothing, and interlaced
# video may have a packet a field.
_STAMPED_CONTAINERS = {"mov", "matroska", "mpegts", "flv"}
_ONE_FRAME_CODECS = {"h264", "hevc", "av1", "vp9", "mjpeg", "prores", "ffv1", "dnxhd"}
_REORDER_SECONDS = 10.0
# These are bare pictures in a row. Unless the codec states a rate, FFmpeg makes one up: 25.
_RAW_STREAMS = {"h264", "hevc", "jpeg_pipe", "m4v", "mjpeg", "mpegvideo", "mpjpeg"}


@dataclass(frozen=True)
class Timeline:
    times: Floats
    """Seconds from the first frame, increasing."""
    stamps: Indices | None
    """Each frame's timestamp in the file, or None if frames can only be counted from the start."""
    keys: Indices
    """The timestamps at which decoding can begin, if there are `stamps`."""
    geometry: Geometry
    codec: str
    promised: float | None
    """The length that the header gives, if the file ends before it."""
    given_fps: float | None = None
    """The user's rate, if the times rest on it since the file states none."""


def frame_interval(times: Floats) -> float:
    return float(np.median(np.diff(times)))


def length_of(times: Floats) -> float:
    """The last frame lasts as long as those just before it."""
    last = min(frame_interval(times[-6:]), max(1.0, frame_interval(times)))
    return round(float(times[-1]) + last, 3)


def packets(container: InputContainer, *streams: VideoStream) -> "Iterator[Packet[VideoStream]]":
    """Yield packets up to the end of the file or of its readable part."""
    try:
        for packet in container.demux(*streams):
            if packet.size:
                yield packet  # type: ignore[misc]
    except (av.InvalidDataError, av.EOFError, IndexError):
        return


def decode_all(container: InputContainer, stream: VideoStream) -> Iterator[tuple[VideoFrame, bool]]:
    """Yield every frame, and whether it may be damaged: all are, from a fault to a keyframe."""
    broken = started = False
    source = packets(container, stream)
    while True:
        packet = next(source, None)
        try:
            frames = stream.codec_context.decode(packet)
        except av.FFmpegError:
            frames, broken = [], started
        for frame in frames:
            started = True
            broken = frame.is_corrupt or (broken and not frame.key_frame)
            yield frame, broken
        if packet is None:
            return


def scan(path: Path, fps: float | None = None) -> Timeline:
    """Time every frame. `fps` counts only for a raw stream that states no rate."""
    with open_video(path) as (container, stream):
        first = _first_frame(container, stream, path)
        geometry = geometry_of(first, stream.sample_aspect_ratio)
        check_size(path, *geometry.size)
        codec = stream.codec_context.codec.canonical_name
        trusted = container.format.name.split(",")[0] in _STAMPED_CONTAINERS
        trusted = trusted and codec in _ONE_FRAME_CODECS and not first.interlaced_frame
        untimed = container.format.name in _RAW_STREAMS and not stream.codec_context.framerate
    if untimed:
        times = _counted_times(path, fps)
        return Timeline(times, None, np.empty(0, np.int64), geometry, codec, None, fps)
    with open_video(path) as (container, stream):
        base = stream.time_base or Fraction(1, 25)
        stamps, keys, promised = _read_packets(container, stream, first.pts, base)
    if trusted and stamps is not None:
        times = (stamps - stamps[0]) * float(base)
    else:
        with open_video(path) as (container, stream):
            seen = [frame.pts for frame, _ in decode_all(container, stream)]
            stamps, times = None, repair_times(seen, float(base), float(stream.guessed_rate or 25))
    _check_length(path, times)
    return Timeline(times, stamps, keys, geometry, codec, promised)


def _counted_times(path: Path, fps: float | None) -> Floats:
    with open_video(path) as (container, stream):
        # Without a rate, two frames are enough to tell a stream from a single picture.
        frames = sum(1 for _ in islice(decode_all(container, stream), None if fps else 2))
    if fps is None and frames > 1:
        raise InputError(
            path, "is a raw stream that states no frame rate. Give the camera's, as in --fps 25"
        )
    times = np.arange(frames) / (fps or 1.0)
    _check_length(path, times)
    return times


def _first_frame(container: InputContainer, stream: VideoStream, path: Path) -> VideoFrame:
    for frame, _ in decode_all(container, stream):
        return frame
    raise InputError(path, "has no frame that can be decoded")


def _read_packets(
    container: InputContainer, stream: VideoStream, first: int | None, base: Fraction
) -> tuple[Indices | None, Indices, float | None]:
    """Give the shown frames' timestamps if they are sound, the keyframes', and `promised`."""
    shown: list[int] = []
    keys: list[int] = []
    total, latest, other_end, cut, stamped = 0, 0, 0.0, False, first is not None
    # Matroska and FLV state one length for all streams, so all must be read to check it.
    for packet in packets(container):
        stamp = packet.pts if packet.pts is not None else packet.dts
        end = (stamp or 0) + (packet.duration or 0)
        if packet.stream.index != stream.index:
            other_end = max(other_end, float(end * (packet.time_base or 0)))
            continue
        total, latest, cut = total + 1, max(latest, end), packet.is_corrupt
        if packet.pts is None:
            stamped = False
            continue
        if packet.is_keyframe:
            keys.append(packet.pts)
        if not packet.is_discard:
            shown.append(packet.pts)
    promised = _promised(container, stream, total, float(latest * base), other_end)
    if cut and shown:
        promised = promised or float((latest - (first or 0)) * base)
        shown.pop()
    order = np.array(shown, np.int64)
    stamps = np.sort(order[order >= (first or 0)])
    sound = stamped and len(stamps) and stamps[0] == first and (np.diff(stamps) > 0).all()
    sound = sound and np.diff(order).min(initial=0) * base > -_REORDER_SECONDS
    sound = sound and keys and keys[0] <= stamps[0] and keys == sorted(keys)
    return stamps if sound else None, np.array(keys, np.int64), promised


def _promised(
    container: InputContainer, stream: VideoStream, total: int, end: float, other_end: float
) -> float | None:
    """Compare the header with what was read. A header never gives times, but it does show loss."""
    kind, base = container.format.name.split(",")[0], float(stream.time_base or 0)
    if kind == "mov":
        stated = (stream.duration or 0) * base
        short = total < stream.frames and end - (stream.start_time or 0) * base < stated - 0.25
    elif kind == "avi":
        stated = stream.frames * base
        short = end < stated - 0.5 and stated < limits.RECORDING_HOURS * 3600
    elif kind in ("matroska", "flv"):
        stated = (container.duration or 0) / av.time_base
        short = max(end, other_end) < stated - 1.0
    else:
        return None
    return stated if short else None


def repair_times(stamps: Sequence[int | None], base: float, rate: float) -> Floats:
    """Turn the timestamps of frames in display order into increasing times from 0.

    AVI gives them in decoding order, joined camcorder files restart them, and raw streams have
    none. `rate` is used only where they say nothing.
    """
    known = np.array([i for i, stamp in enumerate(stamps) if stamp is not None], np.int64)
    if len(known) < 2:
        return np.arange(len(stamps)) / rate
    values = np.array([stamps[i] for i in known], np.float64) * base
    usual = abs(float(np.median(np.diff(np.sort(values))))) or 1 / rate
    # Reordering moves a frame by at most 16 places; a longer step back is a restart.
    restarts = np.flatnonzero(np.diff(values) < -17 * usual) + 1
    values = np.concatenate([np.sort(part) for part in np.split(values, restarts)])
    steps = np.diff(values) / np.diff(known)
    usual = float(np.median(steps[steps > 0])) if (steps > 0).any() else 1 / rate
    steps[restarts - 1] = usual
    intervals = np.full(len(stamps) - 1, usual)
    intervals[known[0] : known[-1]] = np.repeat(steps, np.diff(known))
    times = np.concatenate([[0.0], np.cumsum(intervals)])
    # Frames that share a time are spread out until the timestamps catch up.
    least = np.arange(len(times)) * min(usual, float(intervals[intervals > 0].min(initial=usual)))
    return np.asarray(np.maximum.accumulate(times - least) + least)


def _check_length(path: Path, times: Floats) -> None:
    if len(times) < 2:
        raise InputError(path, "has only one frame, and motion needs at least two")
    steps = np.diff(times)
    if steps.max() > limits.GAP_SECONDS:
        at = clock(times[steps.argmax()])
        raise InputError(
            path, f"its timestamps jump at {at} by over the limit of {limits.GAP_SECONDS} s"
        )
    if times[-1] > limits.RECORDING_HOURS * 3600:
        raise InputError(path, f"is over the limit of {limits.RECORDING_HOURS} hours. Split it")
