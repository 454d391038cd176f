"""A window of any recording as a small MP4 with sound, which every browser plays."""

from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from io import BytesIO
from itertools import repeat

import numpy as np
from av.video.frame import VideoFrame

from engage_cli.formats.schema.header import Header, frame_size
from engage_cli.runtime.arrays import Floats, Indices
from engage_cli.runtime.errors import InputError
from engage_cli.runtime.wording import clock
from engage_cli.video.clips import PAPER_SECONDS, shown_at
from engage_cli.video.container import blaming
from engage_cli.video.encode import write_mp4
from engage_cli.video.painter import Painter
from engage_cli.video.picture import View, fit
from engage_cli.video.recording import Recording
from engage_cli.video.sound import read_sound

Boxes = Callable[[Floats], Floats]
"""Gives a box in frame sides for each time in the window, with NaN where there is none."""

# In pixels.
_MOST_WIDTH = 1280
_MOST_HEIGHT = 720
_LEAST_SIDE = 640
_BLACK_RIM = 6
_WHITE_RIM = 4

_MOST_FPS = 30
_PICTURE_FPS = 5
"""The page takes a label only once its video has moved on from the first frame."""
_LATE_SHARE = 0.25
"""A frame that comes this share of an interval late still takes its own place."""
_SAME_SHAPE = 0.02
"""Aspect ratios that differ by less than this share differ only by rounding."""

# Brightness, in video's limited range.
_BLACK = 16
_WHITE = 235


def make_preview(
    recording: Recording, header: Header, heard: Recording | None, boxes: Boxes | None = None
) -> tuple[bytes, bool]:
    """Encode one window, in memory, so that no copy of the footage is left behind.

    Args:
        recording: Gives the pictures.
        header: Says which window.
        heard: Gives the sound, if any: the same recording, or the original of a normalised one.
        boxes: The student to highlight, if any.

    Returns:
        The MP4, and whether it has sound.

    Raises:
        InputError: The window is damaged, or a file cannot be read.
    """
    start = header["start"]
    seconds = header["seconds"]
    skipped_seconds = 0.0
    origin = recording.source.origin
    if origin and "first_shown" in origin:  # The paper preset kept the centre only.
        skipped_seconds = max(0.0, recording.seconds - PAPER_SECONDS) / 2
        seconds = min(seconds, PAPER_SECONDS)

    rate = _PICTURE_FPS if recording.is_picture else min(_MOST_FPS, max(1, round(recording.rate)))
    moments = np.arange(max(1, round(seconds * rate))) / rate
    shown = shown_at(recording.timeline.times, start + moments + _LATE_SHARE / rate)
    view = _view(recording, header)
    frames = _frames(recording, shown, view, header["clip"])
    if boxes:
        pixel_boxes = boxes(moments + skipped_seconds) * np.tile(view.size, 2)
        frames = map(_highlight, frames, pixel_boxes)

    sound = None
    if heard:
        can_seek = heard.timeline.stamps is not None
        sound = read_sound(heard.path, start + skipped_seconds, seconds, can_seek)
    file = BytesIO()
    with blaming(recording.path):
        for _ in write_mp4(file, frames, view.size, Fraction(rate), sound):
            pass
    return file.getvalue(), sound is not None


def _view(recording: Recording, header: Header) -> View:
    """Take the header's shape, in which the boxes are, even if that has the paper's bars."""
    side = max(*recording.size, _LEAST_SIDE)
    room = (min(side, _MOST_WIDTH), min(side, _MOST_HEIGHT))
    header_width, header_height = frame_size(header)
    width, height = fit((header_width, header_height), room)
    recorded_width, recorded_height = recording.size
    has_bars = abs(width / height * recorded_height / recorded_width - 1) > _SAME_SHAPE
    even_size = (width + width % 2, height + height % 2)
    return View(even_size, "yuv420p", letterbox=has_bars)


def _frames(recording: Recording, shown: Indices, view: View, clip: str) -> Iterator[VideoFrame]:
    painter = Painter(recording.timeline.geometry)
    showings = Counter(shown.tolist())
    for index, frame in recording.read(range(shown[0], shown[-1] + 1), showings.keys()):
        if frame is None:
            at = clock(recording.timeline.times[index])
            raise InputError(recording.path, f"is damaged at {at}, so clip {clip} is left out")
        yield from repeat(painter.paint(frame, view), showings[index])


def _highlight(frame: VideoFrame, box: Floats) -> VideoFrame:
    """Dim all but the box, and draw around it, so that nothing of the student is covered."""
    planes = frame.to_ndarray().copy()
    brightness = planes[: frame.height]
    undimmed = brightness.copy()
    # Five eighths of the way from black, in steps that stay within a byte.
    brightness[:] = brightness // 2 + brightness // 8 + 3 * _BLACK // 8
    if np.isfinite(box).all():
        brightness[_area(box, _BLACK_RIM)] = _BLACK
        brightness[_area(box, _WHITE_RIM)] = _WHITE
        inside = _area(box, 0)
        brightness[inside] = undimmed[inside]
    return VideoFrame.from_ndarray(planes, "yuv420p")


def _area(box: Floats, margin: int) -> tuple[slice, slice]:
    """Give the rows and columns of a box that is grown by `margin` pixels."""
    grown = box + np.array([-margin, -margin, margin, margin])
    x1, y1, x2, y2 = np.rint(grown).astype(int).clip(0)
    return slice(y1, y2), slice(x1, x2)
