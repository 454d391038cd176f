"""Writing constant-rate H.264 that any player opens."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from io import BytesIO
from pathlib import Path

import av
from av.audio.frame import AudioFrame
from av.container import OutputContainer
from av.video.frame import PictureType, VideoFrame

from engage_cli.video.picture import Size
from engage_cli.video.sound import SOUND_RATE, Sound

_BT709 = _LIMITED_RANGE = 1


def pixel_format(size: Size) -> str:
    """4:2:0 cannot hold odd sides, and a changed size would move every box."""
    return "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"


def _add_sound(container: OutputContainer, sound: Sound) -> None:
    stream = container.add_stream("aac", SOUND_RATE, layout="stereo")
    frame = AudioFrame.from_ndarray(sound, "fltp", "stereo")
    frame.pts, frame.sample_rate = 0, SOUND_RATE
    container.mux([*stream.encode(frame), *stream.encode(None)])


def write_mp4(
    path: Path | BytesIO,
    frames: Iterable[VideoFrame],
    size: Size,
    rate: Fraction,
    sound: Sound | None = None,
) -> Iterator[None]:
    """Encode frames of `pixel_format(size)` in BT.709, yielding after each."""
    with av.open(
        path if isinstance(path, BytesIO) else f"file:{path}", "w", format="mp4"
    ) as container:
        stream = container.add_stream("libx264", rate, {"crf": "18", "preset": "veryfast"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = *size, pixel_format(size)
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.color_range = _LIMITED_RANGE
        codec.thread_type = "FRAME"
        # A keyframe a second keeps random access quick.
        codec.gop_size = max(1, round(rate))
        if sound is not None:
            _add_sound(container, sound)
        for number, frame in enumerate(frames):
            # A new frame, since the encoder would write a decoded one's rotation, captions
            # and frame type into the stream.
            clean = VideoFrame.from_ndarray(frame.to_ndarray(), frame.format.name)
            clean.pts, clean.time_base, clean.pict_type = number, 1 / rate, PictureType.NONE
            container.mux(stream.encode(clean))
            yield
        container.mux(stream.encode(None))
