"""Timing the frames of a file, from its timestamps and never from its header."""

from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from engage_cli.runtime.arrays import Floats, Indices
from engage_cli.runtime.errors import InputError
from engage_cli.video.container import check_size, open_video
from engage_cli.video.packets import decode_all, packets
from engage_cli.video.picture import geometry_of
from engage_cli.video.timeline import (
    LEAST_FRAMES,
    MOST_SECONDS,
    Timeline,
    check_length,
    repair_times,
)

# Where a packet is one frame with its own timestamp, the packets give the timeline without any
# decoding. AVI and MPEG-PS lack timestamps, VP8 has packets that show nothing, and interlaced
# video may have a packet a field.
_STAMPED_CONTAINERS = {"mov", "matroska", "mpegts", "flv"}
_ONE_FRAME_CODECS = {"h264", "hevc", "av1", "vp9", "mjpeg", "prores", "ffv1", "dnxhd"}
_REORDER_SECONDS = 10.0
"""A longer step back from one packet to the next is a restart, not the order of decoding."""

_RAW_STREAMS = {"h264", "hevc", "jpeg_pipe", "m4v", "mjpeg", "mpegvideo", "mpjpeg"}
"""These are bare pictures in a row. Unless the codec states a rate, FFmpeg makes one up."""
_FFMPEG_DEFAULT_FPS = 25

# By how many seconds a whole file may fall short of the length in its header.
_MOV_SHORTFALL = 0.25
_AVI_SHORTFALL = 0.5
_MATROSKA_SHORTFALL = 1.0


@dataclass
class _PacketSurvey:
    """What a file's packets say of its video, without decoding. Stamps are in its time base."""

    shown: list[int] = field(default_factory=list)
    """The stamps of the frames that are shown, in the order of the file."""
    keys: list[int] = field(default_factory=list)
    count: int = 0
    all_stamped: bool = True
    end_stamp: int = 0
    ends_mid_packet: bool = False
    other_streams_seconds: float = 0.0
    """Where the longest of the other streams ends."""


def scan(path: Path, fps: float | None = None) -> Timeline:
    """Time every frame of a file. Most files need no decoding for that.

    Args:
        path: A video file.
        fps: The user's rate, which counts only for a raw stream that states none.

    Returns:
        The file's timeline.

    Raises:
        InputError: It is no usable video, is over a limit, or needs `fps`.
    """
    with open_video(path) as (container, stream):
        first_frame = _first_frame(container, stream, path)
        geometry = geometry_of(first_frame, stream.sample_aspect_ratio)
        check_size(path, *geometry.size)
        codec = stream.codec_context.codec.canonical_name
        packets_are_frames = (
            _family(container) in _STAMPED_CONTAINERS
            and codec in _ONE_FRAME_CODECS
            and not first_frame.interlaced_frame
        )
        untimed = container.format.name in _RAW_STREAMS and not stream.codec_context.framerate
    if untimed:
        times = _counted_times(path, fps)
        check_length(path, times)
        return Timeline(times, geometry, codec, given_fps=fps)

    with open_video(path) as (container, stream):
        base = stream.time_base or Fraction(1, _FFMPEG_DEFAULT_FPS)
        survey = _survey(container, stream)
        promised = _promised_seconds(container, stream, survey, base)
    if survey.ends_mid_packet and survey.shown:
        survey.shown.pop()
        promised = promised or float((survey.end_stamp - (first_frame.pts or 0)) * base)

    stamps = _trusted_stamps(survey, first_frame.pts, base) if packets_are_frames else None
    times = _decoded_times(path, base) if stamps is None else (stamps - stamps[0]) * float(base)
    check_length(path, times)
    return Timeline(times, geometry, codec, stamps, np.array(survey.keys, np.int64), promised)


def has_several_frames(path: Path) -> bool:
    """Say whether a file is a video of more than one frame.

    Args:
        path: A local file, whatever its extension.

    Returns:
        Whether two frames of it can be decoded.
    """
    try:
        return _count_frames(path, LEAST_FRAMES) == LEAST_FRAMES
    except InputError:
        return False


def _count_frames(path: Path, most: int | None) -> int:
    with open_video(path) as (container, stream):
        return sum(1 for _ in islice(decode_all(container, stream), most))


def _family(container: InputContainer) -> str:
    """FFmpeg names a format by a list, such as "matroska,webm". Give its first."""
    return container.format.name.split(",")[0]


def _first_frame(container: InputContainer, stream: VideoStream, path: Path) -> VideoFrame:
    for frame, _ in decode_all(container, stream):
        return frame
    raise InputError(path, "has no frame that can be decoded")


def _counted_times(path: Path, fps: float | None) -> Floats:
    """Time a raw stream by the user's rate."""
    # Without a rate, two frames are enough to tell a stream from a single picture.
    frames = _count_frames(path, None if fps else LEAST_FRAMES)
    if fps is None and frames >= LEAST_FRAMES:
        raise InputError(
            path, "is a raw stream that states no frame rate. Give the camera's, as in --fps 25"
        )
    return np.arange(frames) / (fps or 1.0)


def _decoded_times(path: Path, base: Fraction) -> Floats:
    """Time a file whose packets do not say when its frames are shown."""
    with open_video(path) as (container, stream):
        stamps = [frame.pts for frame, _ in decode_all(container, stream)]
        rate = float(stream.guessed_rate or _FFMPEG_DEFAULT_FPS)
    return repair_times(stamps, float(base), rate)


def _survey(container: InputContainer, stream: VideoStream) -> _PacketSurvey:
    survey = _PacketSurvey()
    # Matroska and FLV state one length for all streams, so all must be read to check it.
    for packet in packets(container):
        stamp = packet.pts if packet.pts is not None else packet.dts
        end_stamp = (stamp or 0) + (packet.duration or 0)
        if packet.stream.index != stream.index:
            end_seconds = float(end_stamp * (packet.time_base or 0))
            survey.other_streams_seconds = max(survey.other_streams_seconds, end_seconds)
            continue
        survey.count += 1
        survey.end_stamp = max(survey.end_stamp, end_stamp)
        survey.ends_mid_packet = packet.is_corrupt
        if packet.pts is None:
            survey.all_stamped = False
            continue
        if packet.is_keyframe:
            survey.keys.append(packet.pts)
        if not packet.is_discard:
            survey.shown.append(packet.pts)
    return survey


def _trusted_stamps(
    survey: _PacketSurvey, first_stamp: int | None, base: Fraction
) -> Indices | None:
    """Give the frames' stamps in order, or None unless each frame can be sought by its own."""
    if first_stamp is None or not survey.all_stamped:
        return None
    in_file_order = np.array(survey.shown, np.int64)
    stamps = np.sort(in_file_order[in_file_order >= first_stamp])
    if not len(stamps) or stamps[0] != first_stamp:
        return None
    if not (np.diff(stamps) > 0).all():
        return None
    if np.diff(in_file_order).min(initial=0) * base <= -_REORDER_SECONDS:
        return None
    keys = survey.keys
    if not keys or keys[0] > first_stamp or keys != sorted(keys):
        return None
    return stamps


def _promised_seconds(
    container: InputContainer, stream: VideoStream, survey: _PacketSurvey, base: Fraction
) -> float | None:
    """Give the header's length if the file ends before it. A header does show loss."""
    family = _family(container)
    end = float(survey.end_stamp * base)
    header_base = float(stream.time_base or 0)
    if family == "mov":
        stated = (stream.duration or 0) * header_base
        length = end - (stream.start_time or 0) * header_base
        is_short = survey.count < stream.frames and length < stated - _MOV_SHORTFALL
    elif family == "avi":
        stated = stream.frames * header_base
        # A writer that could not go back to the header leaves a huge number there.
        is_short = end < stated - _AVI_SHORTFALL and stated < MOST_SECONDS
    elif family in ("matroska", "flv"):
        stated = (container.duration or 0) / av.time_base
        is_short = max(end, survey.other_streams_seconds) < stated - _MATROSKA_SHORTFALL
    else:
        return None
    return stated if is_short else None
