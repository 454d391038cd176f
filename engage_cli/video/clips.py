"""Cutting a recording into clips, and the paper's treatment of a clip."""

from dataclasses import dataclass

import numpy as np

from engage_cli.formats.common import Json
from engage_cli.runtime.arrays import Floats, Indices
from engage_cli.runtime.errors import InputError, clock
from engage_cli.video.picture import Size, View, fit
from engage_cli.video.recording import Recording

ONE_CLIP_SECONDS = 15.0
PAPER_RATE = 30
PAPER_SECONDS = 10.0
PAPER_SIDE = 224
SEVERE_GAP = 2.0
"""Four frames at 2 fps, the lowest rate in the paper's data. The paper gives no figure."""

# Timestamps may be rounded to milliseconds.
_SLACK = 1e-3


@dataclass(frozen=True, eq=False)
class Clip:
    id: str
    recording: Recording
    start: float
    seconds: float
    frames: Indices
    """The recording's frames that the clip shows. In the paper preset they may repeat."""
    times: Floats
    """When each is shown, in seconds from the clip's start."""
    paper: bool

    @property
    def size(self) -> Size:
        return self.recording.size

    @property
    def length(self) -> float:
        """How long the clip plays, which in the paper preset is not its real length."""
        return PAPER_SECONDS if self.paper else self.seconds

    @property
    def header(self) -> Json:
        own = {"clip": self.id, "start": self.start, "seconds": self.seconds}
        return {**self.recording.header, **own}

    def view(self, side: int, multiple: int = 1, format: str = "rgb24") -> View:
        """Scale the longer side to `side`. The paper preset makes that a square, with bars."""
        inner = (side, side) if self.paper else fit(self.size, (side, side))
        width, height = (max(1, round(n / multiple)) * multiple for n in inner)
        return View((width, height), format, letterbox=self.paper)

    def nearest(self, times: Floats) -> Indices:
        """Give the positions in `frames` nearest to the times, the earlier of two as near."""
        return np.searchsorted((self.times[1:] + self.times[:-1]) / 2 + _SLACK, times)


def window_edges(seconds: float, window: int) -> list[float]:
    """A tail under half a window joins the window before it."""
    number = max(1, int(seconds / window + 0.5))
    return [float(window * i) for i in range(number)] + [seconds]


def window_id(recording: str, start: float) -> str:
    return f"{recording}@{int(start):06d}"


def is_one_clip(recording: Recording) -> bool:
    # A file cut short keeps the ids that the whole one would have.
    return max(recording.seconds, recording.timeline.promised or 0) <= ONE_CLIP_SECONDS


def shown_at(times: Floats, moments: Floats) -> Indices:
    """Give the position of the frame on screen at each moment."""
    return np.maximum(np.searchsorted(times, moments + _SLACK, "right") - 1, 0)


def paper_moments(seconds: float) -> Floats:
    """Give the times of the paper's 300 frames: the centre of a long clip, a short one looped."""
    ticks = np.arange(round(PAPER_SECONDS * PAPER_RATE))
    real = max(1, round(seconds * PAPER_RATE))
    return (ticks % real + max(0, real - len(ticks)) // 2) / PAPER_RATE


def severe_gap(recording: Recording, times: Floats) -> InputError | None:
    steps = np.diff(times)
    if steps.max() <= SEVERE_GAP:
        return None
    return InputError(
        recording.path,
        f"has no frame for {steps.max():.1f} s after {clock(times[steps.argmax()])}. "
        "The paper's quality control rejects such a clip; the default preset takes it",
    )


def cut(recording: Recording, preset: str, window: int) -> list[Clip | InputError]:
    """Give the recording's clips in order, with an error in the place of each unusable one."""
    all_times = recording.timeline.times
    times = all_times[recording.distinct]
    origin = recording.found.origin
    single = is_one_clip(recording)
    paper = preset == "paper"
    if len(all_times) == 1:
        return [
            Clip(recording.id, recording, 0.0, recording.seconds, recording.distinct, times, paper)
        ]
    if origin and "first_shown" in origin:  # Already looped or cut by the paper preset.
        if paper:
            frames = np.array(origin["first_shown"])
            return [Clip(recording.id, recording, 0.0, recording.seconds, frames, all_times, True)]
        seconds = min(recording.seconds, PAPER_SECONDS)
        frames = recording.distinct[times < seconds - _SLACK]
        return [Clip(recording.id, recording, 0.0, seconds, frames, all_times[frames], False)]
    edges = [0.0, recording.seconds] if single else window_edges(recording.seconds, window)
    bounds = [*np.searchsorted(times, np.array(edges[:-1]) - _SLACK), len(times)]
    clips: list[Clip | InputError] = []
    for start, end, first, stop in zip(edges, edges[1:], bounds, bounds[1:], strict=False):
        if stop - first < 2:
            place = f"from {clock(start)} to {clock(end)}"
            clips.append(InputError(recording.path, f"has a gap: under two frames {place}"))
            continue
        if paper and (gap := severe_gap(recording, np.r_[start, times[first:stop], end])):
            clips.append(gap)
            continue
        frames, local = recording.distinct[first:stop], np.maximum(times[first:stop] - start, 0)
        if paper:
            frames = frames[shown_at(local, paper_moments(end - start))]
            local = np.arange(len(frames)) / PAPER_RATE
        name = recording.id if single else window_id(recording.id, start)
        clips.append(Clip(name, recording, start, round(end - start, 3), frames, local, paper))
    return clips
