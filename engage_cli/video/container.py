"""Opening a video file, and only that file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from engage_cli.runtime import limits
from engage_cli.runtime.errors import InputError

# FFmpeg goes by content, not by name. Playlists (hls, dash, concat, sdp) point at other files
# and at hosts, so only containers that hold their own pictures are allowed.
_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "asf,avi,dhav,dv,flv,gif,h264,hevc,ivf,jpeg_pipe,m4v,matroska,mjpeg,mov,"
    "mpeg,mpegts,mpegvideo,mpjpeg,mxf,nut,ogg,rm,yuv4mpegpipe",
}
# PyAV 18 fails on a title that is not UTF-8 unless it is told otherwise. 19 has no such argument.
_ANY_TITLE: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    """Open the main video stream. Whatever FFmpeg refuses becomes an `InputError`."""
    if not path.is_file():
        raise InputError(path, "is a broken link or no regular file")
    try:
        container = av.open(f"file:{path}", container_options=_OPTIONS, **_ANY_TITLE)
    except (av.FFmpegError, UnicodeError) as error:
        raise InputError(path, _why_unreadable(path)) from error
    with container, blaming(path):
        yield container, _main_stream(container, path)


def is_video(path: Path) -> bool:
    """Say whether a file opens as video, whatever its name."""
    try:
        with open_video(path):
            return True
    except InputError:
        return False


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Take a failure to read or convert as this input's fault, so that the others go on."""
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error


def _main_stream(container: InputContainer, path: Path) -> VideoStream:
    moving = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not moving:
        raise InputError(path, "has no video stream")
    usable = [stream for stream in moving if stream.codec_context is not None]
    if not usable:
        raise InputError(path, "uses a video codec that cannot be decoded")
    best = container.streams.best("video")
    stream = next((s for s in usable if best is not None and s.index == best.index), usable[0])
    check_size(path, stream.codec_context.width, stream.codec_context.height)
    # Recordings are decoded side by side instead, and frame threads blur where an error was.
    stream.codec_context.thread_count = 1
    return stream


def check_size(path: Path, width: int, height: int) -> None:
    if max(width, height) > limits.FRAME_SIDE:
        raise InputError(
            path, f"its frames of {width}x{height} are over the limit of {limits.FRAME_SIDE} a side"
        )


def _why_unreadable(path: Path) -> str:
    try:
        with path.open("rb") as file:
            head = file.read(16)
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    if not head:
        return "is empty"
    if head[4:8] == b"ftyp":
        return "is an unfinished recording or copy: its index (moov atom) is missing or broken"
    if head.startswith((b"#EXTM3U", b"ffconcat")):
        return "is a playlist, not a video. Give the files that it lists"
    return "is not a video in a known container"
