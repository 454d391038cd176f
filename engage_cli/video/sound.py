"""The sound that goes with a stretch of a recording's pictures."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from av.audio.frame import AudioFrame
from av.audio.resampler import AudioResampler
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from engage_cli.runtime.arrays import Floats
from engage_cli.video.container import open_video
from engage_cli.video.packets import END_OF_READABLE, decode_all

Sound = NDArray[np.float32]
"""(2, samples) at `SOUND_RATE`, from -1 to 1."""

SOUND_RATE = 48_000
"""Samples a second."""

_LEAD_SECONDS = 2.0
"""What is read before the start, since a seek may land late and a decoder needs a run-up."""
_JITTER_SAMPLES = SOUND_RATE // 20
"""Timestamps are rounded. Following them more closely than this would click."""
_RESTART_SECONDS = 1
"""A longer step back in time is where two files were joined."""


def read_sound(path: Path, start: float, seconds: float, can_seek: bool) -> Sound | None:
    """Read a stretch of a video's sound.

    Args:
        path: A video file.
        start: In seconds from its first picture.
        seconds: How much to read.
        can_seek: Whether its timestamps can be trusted. If not, it is read from the start.

    Returns:
        Stereo sound, or None if the file has none. What is missing or damaged is silence, so that
        the rest keeps its place.

    Raises:
        InputError: The file cannot be read.
    """
    with open_video(path) as (container, video):
        if not _audio_streams(container):
            return None
        start += _first_picture_time(container, video)
    with open_video(path) as (container, video):
        run_up = start - _LEAD_SECONDS
        if can_seek and video.time_base and run_up > 0:
            container.seek(int(run_up / video.time_base), stream=video)
        frames = _timed_frames(container, _audio_streams(container)[0], run_up, start + seconds)
        sound = _assemble(frames, start, seconds)
    return np.nan_to_num(sound).clip(-1, 1)


def _audio_streams(container: InputContainer) -> list[AudioStream]:
    """List those that can be decoded."""
    return [stream for stream in container.streams.audio if stream.codec_context is not None]


def _first_picture_time(container: InputContainer, video: VideoStream) -> float:
    for frame, _ in decode_all(container, video):
        return float((frame.pts or 0) * (video.time_base or 0))
    return 0.0


def _timed_frames(
    container: InputContainer, stream: AudioStream, start: float, end: float
) -> Iterator[tuple[float, AudioFrame]]:
    """Yield the frames from `start` to `end` with their times, decoding no others."""
    time_base = float(stream.time_base or 0)
    shift = 0.0
    expected: float | None = None
    with suppress(*END_OF_READABLE):
        for packet in container.demux(stream):
            time = (expected or 0.0) if packet.pts is None else packet.pts * time_base + shift
            if expected is not None and time < expected - _RESTART_SECONDS:
                shift = shift + expected - time
                time = expected
            expected = time + (packet.duration or 0) * time_base
            if time >= end:
                return
            # Only decoding tells how long a packet without a duration is.
            if expected >= start or not packet.duration:
                with suppress(av.FFmpegError):
                    for frame in packet.decode():
                        yield time, frame
                        time += frame.samples / frame.sample_rate
                    expected = max(expected, time)


def _assemble(frames: Iterable[tuple[float, AudioFrame]], start: float, seconds: float) -> Sound:
    """Lay the frames end to end, except where their times say that some are missing."""
    sound = np.zeros((2, round(seconds * SOUND_RATE)), np.float32)
    resamplers: dict[tuple[str, str, int], AudioResampler] = {}
    position: int | None = None
    for time, frame in frames:
        stamped_position = round((time - start) * SOUND_RATE)
        if position is None or abs(stamped_position - position) > _JITTER_SAMPLES:
            position = stamped_position
        kind = (frame.format.name, frame.layout.name, frame.sample_rate)
        if kind not in resamplers:  # A broadcast changes its channels on the way.
            resamplers[kind] = AudioResampler("fltp", "stereo", SOUND_RATE)
        frame.pts = None
        for piece in resamplers[kind].resample(frame):
            _paste(sound, piece.to_ndarray(), position)
            position += piece.samples
    return sound


def _paste(sound: Sound, piece: Floats, position: int) -> None:
    """Copy a piece in, without what lies before the sound's start or after its end."""
    first = max(position, 0)
    stop = min(position + piece.shape[1], sound.shape[1])
    if first < stop:
        sound[:, first:stop] = piece[:, first - position : stop - position]
