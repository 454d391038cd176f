"""A window of any recording as a small MP4 with sound, which every browser plays."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from io import BytesIO

import numpy as np
from av.video.frame import VideoFrame

from engage_cli.formats.common import Json
from engage_cli.runtime.arrays import Floats, Indices
from engage_cli.runtime.errors import InputError, clock
from engage_cli.video.clips import PAPER_SECONDS, shown_at
from engage_cli.video.container import blaming
from engage_cli.video.encode import write_mp4
from engage_cli.video.picture import Painter, View, fit
from engage_cli.video.recording import Recording
from engage_cli.video.sound import read_sound

Boxes = Callable[[Floats], Floats]
"""Gives a box in frame sides for each time in the window, with NaN where there is none."""

_LARGEST, _SMALLEST = (1280, 720), (640, 640)
_FASTEST = 30
_BLACK, _WHITE = 16, 235


def make_preview(
    recording: Recording, header: Json, heard: Recording | None, boxes: Boxes | None = None
) -> tuple[bytes, bool]:
    """Give the MP4 of a window, and whether it has sound. That comes from the file `heard`."""
    start, seconds, cut = header["start"], header["seconds"], 0.0
    if "first_shown" in (recording.found.origin or {}):  # The paper preset kept the centre only.
        cut, seconds = max(0.0, recording.seconds - PAPER_SECONDS) / 2, min(seconds, PAPER_SECONDS)
    rate = min(_FASTEST, max(1, round(recording.rate)))
    moments = np.arange(max(1, round(seconds * rate))) / rate
    shown = shown_at(recording.timeline.times, start + moments + 0.25 / rate)
    view = _view(recording, header)
    frames = _frames(recording, shown, view, header["clip"])
    if boxes:
        frames = map(_highlight, frames, boxes(moments + cut) * np.tile(view.size, 2))
    sound, file = None, BytesIO()  # In memory, so that no copy of the footage is left behind.
    if heard:
        sound = read_sound(heard.path, start + cut, seconds, heard.timeline.stamps is not None)
    with blaming(recording.path):
        for _ in write_mp4(file, frames, view.size, Fraction(rate), sound):
            pass
    return file.getvalue(), sound is not None


def _view(recording: Recording, header: Json) -> View:
    """Take the header's shape, in which the boxes are, even if that has the paper's bars."""
    side = max(*recording.size, *_SMALLEST)
    width, height = fit(header["size"], (min(side, _LARGEST[0]), min(side, _LARGEST[1])))
    bars = abs(width / height * recording.size[1] / recording.size[0] - 1) > 0.02
    return View((width + width % 2, height + height % 2), "yuv420p", bars)


def _frames(recording: Recording, shown: Indices, view: View, clip: str) -> Iterator[VideoFrame]:
    painter = Painter(recording.timeline.geometry)
    repeats = dict(zip(*(a.tolist() for a in np.unique(shown, return_counts=True)), strict=True))
    for index, frame in recording.read(range(shown[0], shown[-1] + 1), repeats.keys()):
        if frame is None:
            at = clock(recording.timeline.times[index])
            raise InputError(recording.path, f"is damaged at {at}, so clip {clip} is left out")
        yield from [painter.paint(frame, view)] * repeats[index]


def _highlight(frame: VideoFrame, box: Floats) -> VideoFrame:
    """Dim all but the box, and draw around it, so that nothing of the student is covered."""
    planes = frame.to_ndarray().copy()
    light = planes[: frame.height]
    own = light.copy()
    light[:] = light // 2 + light // 8 + 3 * _BLACK // 8
    if np.isfinite(box).all():
        for margin, fill in ((6, _BLACK), (4, _WHITE), (0, None)):
            x1, y1, x2, y2 = np.rint(box + np.array([-1, -1, 1, 1]) * margin).astype(int).clip(0)
            light[y1:y2, x1:x2] = own[y1:y2, x1:x2] if fill is None else fill
    return VideoFrame.from_ndarray(planes, "yuv420p")
