"""The sound that goes with a stretch of a recording's pictures."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from av.audio.frame import AudioFrame
from av.audio.resampler import AudioResampler
from av.audio.stream import AudioStream
from av.container import InputContainer
from numpy.typing import NDArray

from engage_cli.video.container import open_video
from engage_cli.video.timeline import decode_all

Sound = NDArray[np.float32]
"""(2, samples) at `SOUND_RATE`."""

SOUND_RATE = 48_000
_LEAD = 2.0
"""Seconds read before the start, since a seek may land late and a decoder needs a run-up."""
_JITTER = SOUND_RATE // 20
"""Timestamps are rounded. Following them more closely than this would click."""


def read_sound(path: Path, start: float, seconds: float, can_seek: bool) -> Sound | None:
    """Give the sound from `start`, counted from the first picture, or None if the file has none.

    What is missing or damaged is silence, so that the rest keeps its place.
    """
    with open_video(path) as (container, video):
        if not any(stream.codec_context is not None for stream in container.streams.audio):
            return None
        first = next(decode_all(container, video), None)
        start += float((first[0].pts or 0) * (video.time_base or 0)) if first else 0.0
    sound = np.zeros((2, round(seconds * SOUND_RATE)), np.float32)
    resamplers: dict[tuple[object, ...], AudioResampler] = {}
    with open_video(path) as (container, video):
        stream = next(s for s in container.streams.audio if s.codec_context is not None)
        if can_seek and video.time_base and start - _LEAD > 0:
            container.seek(int((start - _LEAD) / video.time_base), stream=video)
        at = None
        for time, frame in _frames(container, stream, start - _LEAD, start + seconds):
            stamped = round((time - start) * SOUND_RATE)
            at = stamped if at is None or abs(stamped - at) > _JITTER else at
            kind = (frame.format.name, frame.layout.name, frame.sample_rate)
            if kind not in resamplers:  # A broadcast changes its channels on the way.
                resamplers[kind] = AudioResampler("fltp", "stereo", SOUND_RATE)
            frame.pts = None
            for piece in resamplers[kind].resample(frame):
                place = sound[:, max(at, 0) : max(at + piece.samples, 0)]
                place[:] = piece.to_ndarray()[:, max(-at, 0) :][:, : place.shape[1]]
                at += piece.samples
    return np.nan_to_num(sound).clip(-1, 1)


def _frames(
    container: InputContainer, stream: AudioStream, start: float, end: float
) -> Iterator[tuple[float, AudioFrame]]:
    """Yield the frames from `start` to `end` with their times, decoding no others."""
    base, shift, following = float(stream.time_base or 0), 0.0, None
    with suppress(av.InvalidDataError, av.EOFError, IndexError):
        for packet in container.demux(stream):
            time = (following or 0.0) if packet.pts is None else packet.pts * base + shift
            if following is not None and time < following - 1:  # Joined files start again.
                shift, time = shift + following - time, following
            following = time + (packet.duration or 0) * base
            if time >= end:
                return
            if following >= start or not packet.duration:
                with suppress(av.FFmpegError):
                    for frame in packet.decode():
                        yield time, frame
                        time += frame.samples / frame.sample_rate
                    following = max(following, time)
