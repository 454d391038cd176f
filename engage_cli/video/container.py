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
_PYAV_MAJOR = int(av.__version__.split(".")[0])
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "ignore"} if _PYAV_MAJOR < 19 else {}

_SIGNATURE_BYTES = 16
_MP4_FIRST_BOX = slice(4, 8)
"""Where an MP4 or MOV has the type of its first box."""


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    """Open a video file for the length of a `with` block.

    Args:
        path: A local file, whatever its extension.

    Yields:
        The container and its main video stream.

    Raises:
        InputError: It holds no usable video, or FFmpeg fails within the block.
    """
    if not path.is_file():
        raise InputError(path, "is a broken link or no regular file")
    try:
        container = av.open(f"file:{path}", container_options=_OPTIONS, **_ANY_TITLE)
    except (av.FFmpegError, UnicodeError) as error:
        raise InputError(path, _why_unreadable(path)) from error
    with container, blaming(path):
        yield container, _main_stream(container, path)


def is_video(path: Path) -> bool:
    """Try to open a file as video.

    Args:
        path: A local file, whatever its extension.

    Returns:
        Whether it opens.
    """
    try:
        with open_video(path):
            return True
    except InputError:
        return False


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Take a failure to read or convert as one input's fault, so that the others go on.

    Args:
        path: The input that the block reads.

    Raises:
        InputError: In place of an error of FFmpeg or of the system.
    """
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error


def check_size(path: Path, width: int, height: int) -> None:
    """Refuse frames that are too large.

    Args:
        path: The file to name.
        width: In pixels.
        height: In pixels.

    Raises:
        InputError: A side is over the limit.
    """
    if max(width, height) > limits.FRAME_SIDE:
        raise InputError(
            path, f"its frames of {width}x{height} are over the limit of {limits.FRAME_SIDE} a side"
        )


def _main_stream(container: InputContainer, path: Path) -> VideoStream:
    """Take the stream that FFmpeg prefers, unless that is cover art or cannot be decoded."""
    moving = [
        stream
        for stream in container.streams.video
        if not stream.disposition & Disposition.attached_pic
    ]
    if not moving:
        raise InputError(path, "has no video stream")
    decodable = {stream.index: stream for stream in moving if stream.codec_context is not None}
    if not decodable:
        raise InputError(path, "uses a video codec that cannot be decoded")
    best = container.streams.best("video")
    if best is not None and best.index in decodable:
        main = decodable[best.index]
    else:
        main = next(iter(decodable.values()))
    check_size(path, main.codec_context.width, main.codec_context.height)
    # Recordings are decoded side by side instead, and frame threads blur where an error was.
    main.codec_context.thread_count = 1
    return main


def _why_unreadable(path: Path) -> str:
    try:
        with path.open("rb") as file:
            signature = file.read(_SIGNATURE_BYTES)
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    if not signature:
        return "is empty"
    if signature[_MP4_FIRST_BOX] == b"ftyp":
        return "is an unfinished recording or copy: its index (moov atom) is missing or broken"
    if signature.startswith((b"#EXTM3U", b"ffconcat")):
        return "is a playlist, not a video. Give the files that it lists"
    return "is not a video in a known container"
