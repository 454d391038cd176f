"""Writing constant-rate H.264 that any player opens."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from io import BytesIO
from pathlib import Path

import av
from av.audio.frame import AudioFrame
from av.container import OutputContainer
from av.video.frame import PictureType, VideoFrame
from av.video.stream import VideoStream

from engage_cli.video.picture import Size
from engage_cli.video.sound import SOUND_RATE, Sound

# FFmpeg's numbers for these colour tags.
_BT709 = 1
_LIMITED_RANGE = 1

_QUALITY = {"crf": "18", "preset": "veryfast"}


def pixel_format(size: Size) -> str:
    """Choose the pixel format in which frames of a size are written.

    Args:
        size: Width and height.

    Returns:
        4:2:0, or 4:4:4 if a side is odd. 4:2:0 cannot hold that, and another size would move
        every box.
    """
    width, height = size
    return "yuv444p" if width % 2 or height % 2 else "yuv420p"


def write_mp4(
    path: Path | BytesIO,
    frames: Iterable[VideoFrame],
    size: Size,
    rate: Fraction,
    sound: Sound | None = None,
) -> Iterator[None]:
    """Encode an MP4 as it is iterated. The file is whole once the iteration ends.

    Args:
        path: The file or buffer to write.
        frames: In `pixel_format(size)` and BT.709.
        size: Their width and height.
        rate: Frames a second.
        sound: What goes with them, if anything.

    Yields:
        Once after each frame, so that the caller can show progress.
    """
    target = path if isinstance(path, BytesIO) else f"file:{path}"
    with av.open(target, "w", format="mp4") as container:
        stream = _add_video(container, size, rate)
        if sound is not None:
            _add_sound(container, sound)
        for number, frame in enumerate(frames):
            # A new frame, since the encoder would write a decoded one's rotation, captions
            # and frame type into the stream.
            clean = VideoFrame.from_ndarray(frame.to_ndarray(), frame.format.name)
            clean.pts = number
            clean.time_base = 1 / rate
            clean.pict_type = PictureType.NONE
            container.mux(stream.encode(clean))
            yield
        container.mux(stream.encode(None))


def _add_video(container: OutputContainer, size: Size, rate: Fraction) -> VideoStream:
    stream = container.add_stream("libx264", rate, dict(_QUALITY))
    codec = stream.codec_context
    codec.width, codec.height = size
    codec.pix_fmt = pixel_format(size)
    codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
    codec.color_range = _LIMITED_RANGE
    codec.thread_type = "FRAME"
    # A keyframe a second keeps random access quick.
    codec.gop_size = max(1, round(rate))
    return stream


def _add_sound(container: OutputContainer, sound: Sound) -> None:
    stream = container.add_stream("aac", SOUND_RATE, layout="stereo")
    frame = AudioFrame.from_ndarray(sound, "fltp", "stereo")
    frame.pts = 0
    frame.sample_rate = SOUND_RATE
    container.mux([*stream.encode(frame), *stream.encode(None)])
