"""Cutting a recording into clips, and the paper's treatment of a clip."""

from dataclasses import dataclass

import numpy as np

from engage_cli.formats.schema.header import Header
from engage_cli.runtime.arrays import Floats, Indices
from engage_cli.runtime.errors import InputError
from engage_cli.runtime.wording import clock
from engage_cli.video.picture import Size, View, fit
from engage_cli.video.recording import Recording
from engage_cli.video.timeline import LEAST_FRAMES

ONE_CLIP_SECONDS = 15.0
"""A recording up to this long is one clip. A longer one is cut into windows."""
PAPER_RATE = 30
"""Frames a second."""
PAPER_SECONDS = 10.0
PAPER_SIDE = 224
"""In pixels."""
SEVERE_GAP = 2.0
"""In seconds: four frames at 2 fps, the lowest rate in the paper's data. It gives no figure."""

_SLACK = 1e-3
"""In seconds. Timestamps may be rounded to milliseconds."""


@dataclass(frozen=True, eq=False)
class Clip:
    """A short recording, or one window of a long one. It holds no pictures."""

    id: str
    recording: Recording
    start: float
    """In seconds from the recording's start."""
    seconds: float
    frames: Indices
    """The recording's frames that the clip shows. In the paper preset they may repeat."""
    times: Floats
    """When each is shown, in seconds from the clip's start."""
    paper: bool

    @property
    def size(self) -> Size:
        """The upright frame's width and height."""
        return self.recording.size

    @property
    def length(self) -> float:
        """How long the clip plays, which in the paper preset is not its real length."""
        return PAPER_SECONDS if self.paper else self.seconds

    @property
    def header(self) -> Header:
        """The fields with which a line or an array names this clip."""
        header = self.recording.header
        header["clip"] = self.id
        header["start"] = self.start
        header["seconds"] = self.seconds
        return header

    def view(self, side: int, multiple: int = 1, format: str = "rgb24") -> View:
        """Describe the frame scaled to a longer side.

        Args:
            side: The longer side, in pixels.
            multiple: Both sides are rounded to a multiple of this.
            format: FFmpeg's name of the pixel format.

        Returns:
            A view of the frame's shape, or in the paper preset a square with bars.
        """
        square = (side, side)
        unrounded = square if self.paper else fit(self.size, square)
        width, height = (max(1, round(pixels / multiple)) * multiple for pixels in unrounded)
        return View((width, height), format, letterbox=self.paper)

    def nearest(self, times: Floats) -> Indices:
        """Find the frame nearest to each time, or the earlier of two that are as near.

        Args:
            times: Seconds from the clip's start.

        Returns:
            Positions in `frames`.
        """
        midpoints = (self.times[1:] + self.times[:-1]) / 2
        return np.searchsorted(midpoints + _SLACK, times)


def window_edges(seconds: float, window: int) -> list[float]:
    """Divide a recording into windows. A tail under half a window joins the one before it.

    Args:
        seconds: The recording's length.
        window: A window's length, in seconds.

    Returns:
        Each window's start, and then the recording's end.
    """
    windows = max(1, int(seconds / window + 0.5))
    return [float(window * number) for number in range(windows)] + [seconds]


def window_id(recording: str, start: float) -> str:
    """Name a window.

    Args:
        recording: The recording's id.
        start: The window's start, in seconds.

    Returns:
        An id such as "lesson@000120".
    """
    return f"{recording}@{int(start):06d}"


def is_one_clip(recording: Recording) -> bool:
    """Say whether a recording is too short to be cut into windows.

    Args:
        recording: If its file is cut short, it keeps the ids that the whole one would have.

    Returns:
        Whether it is one clip.
    """
    return max(recording.seconds, recording.timeline.promised_seconds or 0) <= ONE_CLIP_SECONDS


def shown_at(times: Floats, moments: Floats) -> Indices:
    """Find the frame that is on screen at each moment.

    Args:
        times: When each frame appears, in increasing seconds.
        moments: Seconds on the same clock. One before the first frame gets that frame.

    Returns:
        Positions in `times`.
    """
    return np.maximum(np.searchsorted(times, moments + _SLACK, "right") - 1, 0)


def paper_moments(seconds: float) -> Floats:
    """Time the paper's 300 frames: the centre of a long clip, or a short one looped.

    Args:
        seconds: The clip's real length.

    Returns:
        (300,), in seconds from the clip's start.
    """
    ticks = np.arange(round(PAPER_SECONDS * PAPER_RATE))
    real_ticks = max(1, round(seconds * PAPER_RATE))
    skipped_ticks = max(0, real_ticks - len(ticks)) // 2
    return (ticks % real_ticks + skipped_ticks) / PAPER_RATE


def cut(recording: Recording, preset: str, window: int) -> list[Clip | InputError]:
    """Cut a recording into clips.

    Args:
        recording: An opened recording.
        preset: With "paper", each clip is looped or cut to 300 frames.
        window: A window's length, in seconds.

    Returns:
        The clips in order, with an error in the place of each unusable one.
    """
    paper = preset == "paper"
    if len(recording.timeline.times) == 1:
        return [_whole(recording, recording.seconds, recording.distinct, paper)]
    origin = recording.source.origin
    if origin and "first_shown" in origin:
        return [_of_paper_copy(recording, origin["first_shown"], paper)]

    if is_one_clip(recording):
        edges = [0.0, recording.seconds]
    else:
        edges = window_edges(recording.seconds, window)
    times = recording.timeline.times[recording.distinct]
    later_starts = np.searchsorted(times, np.array(edges[1:-1]) - _SLACK)
    frames_by_window = np.split(recording.distinct, later_starts)
    return [
        _between(recording, start, end, frames, paper)
        for start, end, frames in zip(edges[:-1], edges[1:], frames_by_window, strict=True)
    ]


def _whole(recording: Recording, seconds: float, frames: Indices, paper: bool) -> Clip:
    """Make a recording's only clip of frames that keep their times."""
    times = recording.timeline.times[frames]
    return Clip(recording.id, recording, 0.0, seconds, frames, times, paper)


def _of_paper_copy(recording: Recording, first_shown: list[int], paper: bool) -> Clip:
    """Make the clip of a copy that `normalize` has already looped or cut as the paper does."""
    times = recording.timeline.times
    if paper:
        frames = np.array(first_shown)
        return Clip(recording.id, recording, 0.0, recording.seconds, frames, times, paper)
    seconds = min(recording.seconds, PAPER_SECONDS)
    before_loop = recording.distinct[times[recording.distinct] < seconds - _SLACK]
    return _whole(recording, seconds, before_loop, paper)


def _between(
    recording: Recording, start: float, end: float, frames: Indices, paper: bool
) -> Clip | InputError:
    """Make a clip of the frames that lie from `start` to `end`."""
    if len(frames) < LEAST_FRAMES:
        place = f"from {clock(start)} to {clock(end)}"
        return InputError(recording.path, f"has a gap: under two frames {place}")
    recording_times = recording.timeline.times[frames]
    times = np.maximum(recording_times - start, 0)
    if paper:
        if gap := _severe_gap(recording, np.r_[start, recording_times, end]):
            return gap
        frames = frames[shown_at(times, paper_moments(end - start))]
        times = np.arange(len(frames)) / PAPER_RATE
    name = recording.id if is_one_clip(recording) else window_id(recording.id, start)
    return Clip(name, recording, start, round(end - start, 3), frames, times, paper)


def _severe_gap(recording: Recording, times: Floats) -> InputError | None:
    intervals = np.diff(times)
    if intervals.max() <= SEVERE_GAP:
        return None
    return InputError(
        recording.path,
        f"has no frame for {intervals.max():.1f} s after {clock(times[intervals.argmax()])}. "
        "The paper's quality control rejects such a clip; the default preset takes it",
    )
