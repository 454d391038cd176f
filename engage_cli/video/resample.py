"""A recording at a constant rate, with an account of what that changed."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from av.video.frame import VideoFrame

from engage_cli.formats.masks import pack_mask
from engage_cli.formats.schema.origin import Resampling
from engage_cli.formats.schema.settings import Settings
from engage_cli.runtime.arrays import Indices
from engage_cli.runtime.errors import InputError
from engage_cli.runtime.wording import clock
from engage_cli.video import clips
from engage_cli.video.painter import Painter
from engage_cli.video.picture import View, fit
from engage_cli.video.recording import Recording
from engage_cli.video.repeats import runs
from engage_cli.video.timeline import LEAST_FRAMES

_NTSC_RATES = [Fraction(nominal * 1000, 1001) for nominal in (15, 24, 30, 60, 120)]
_LENGTH_DOUBT_SECONDS = 0.03
"""How well a recording's length is known, so a short one measures its rate less well."""
# As shares of the rate.
_LEAST_RATE_DOUBT = 0.002
_MOST_RATE_DOUBT = 0.02
_MOST_DENOMINATOR = 100

_LATE_SHARE = 0.45
"""A frame this share of an interval late still takes its own tick, or jitter would drop frames."""
_SAME_LENGTH_SECONDS = 0.02


def _standard_rate(rate: float, measured_seconds: float = math.inf) -> Fraction:
    """Take a rate to the whole or NTSC rate that it stands for, if it is near one."""
    standards = [Fraction(max(1, round(rate))), *_NTSC_RATES]
    nearest = min(standards, key=lambda standard: abs(standard - rate))
    doubt = min(_MOST_RATE_DOUBT, max(_LEAST_RATE_DOUBT, _LENGTH_DOUBT_SECONDS / measured_seconds))
    if abs(nearest / rate - 1) < doubt:
        return nearest
    return Fraction(rate).limit_denominator(_MOST_DENOMINATOR)


class Resampled:
    """The plan of a normalised copy. Nothing is decoded until `frames` is iterated.

    Args:
        recording: What to copy.
        settings: With `preset` and `normalize`.

    Attributes:
        rate: The copy's frames a second.
        size: The copy's width and height.
        shown: For each frame of the copy, the recording's frame that it shows.

    Raises:
        InputError: The paper's quality control rejects the recording.
    """

    def __init__(self, recording: Recording, settings: Settings) -> None:
        self.recording = recording
        self._paper = settings["preset"] == "paper"
        self._is_paper_clip = self._paper and clips.is_one_clip(recording)
        self._damaged = np.zeros(len(recording.timeline.times), bool)

        if given_rate := settings["normalize"]["rate"]:
            self.rate = _standard_rate(given_rate)
        else:
            self.rate = _standard_rate(recording.rate, recording.seconds)
        side = settings["normalize"]["size"] or max(recording.size)
        self.size = (side, side) if self._paper else fit(recording.size, (side, side))
        self.shown = self._looped_or_cut() if self._is_paper_clip else self._at_each_tick()

    def frames(self, format: str) -> Iterator[VideoFrame]:
        """Decode the recording, and make the copy's frames.

        Args:
            format: FFmpeg's name of the pixel format.

        Yields:
            Each frame. Damaged ones are black, so that nothing is invented.

        Raises:
            InputError: After the last frame, if damage leaves no clip that could be used.
        """
        painter = Painter(self.recording.timeline.geometry)
        view = View(self.size, format, letterbox=self._paper)
        black = self._black(format)
        wanted = set(self.shown.tolist())
        decoded = self.recording.read(range(min(wanted), max(wanted) + 1), wanted)
        is_looped = bool((np.diff(self.shown) < 0).any())
        painted: dict[int, VideoFrame] = {}
        for needed in self.shown.tolist():
            while needed not in painted:
                index, frame = next(decoded)
                self._damaged[index] = frame is None
                if index not in wanted:
                    continue
                if not is_looped:  # Only a loop comes back to earlier frames.
                    painted.clear()
                painted[index] = black if frame is None else painter.paint(frame, view)
            yield painted[needed]
        self._refuse_if_spoilt()

    def origin(self) -> Resampling:
        """Describe the copy. Its damage is known only once `frames` has been read to the end.

        Returns:
            What the copy is to remember of its original.
        """
        recording = self.recording
        origin: Resampling = {
            "clip": recording.id,
            "recording": recording.id,
            "source": recording.original_path,
            "footage": recording.footage,
            "start": 0.0,
            "seconds": recording.seconds,
            "size": list(self.size),
            "rate": float(self.rate),
            "frames": len(self.shown),
            "original": {
                "seconds": recording.seconds,
                "rate": recording.rate,
                "size": list(recording.original_size),
                "codec": recording.codec,
            },
            "changed": self._changes(),
            "distinct": pack_mask(np.r_[True, np.diff(self.shown) != 0]),
            "damaged": pack_mask(self._damaged[self.shown]),
        }
        if self._is_paper_clip:
            # So that later steps work on each frame of a loop once.
            _, first, which = np.unique(self.shown, return_index=True, return_inverse=True)
            origin["first_shown"] = first[which].tolist()
        return origin

    def _looped_or_cut(self) -> Indices:
        (clip,) = clips.cut(self.recording, "paper", window=0)
        if isinstance(clip, InputError):
            raise clip
        ticks = np.arange(round(clips.PAPER_SECONDS * self.rate)) / float(self.rate)
        return clip.frames[clips.shown_at(clip.times, ticks)]

    def _at_each_tick(self) -> Indices:
        recording = self.recording
        number = max(LEAST_FRAMES, round(recording.seconds * self.rate))
        ticks = np.arange(number) / float(self.rate)
        lateness = _LATE_SHARE / max(float(self.rate), recording.rate)
        times = recording.timeline.times[recording.distinct]
        return recording.distinct[clips.shown_at(times, ticks + lateness)]

    def _black(self, format: str) -> VideoFrame:
        width, height = self.size
        frame = VideoFrame.from_ndarray(np.zeros((height, width, 3), np.uint8), "rgb24")
        return frame.reformat(format=format)

    def _refuse_if_spoilt(self) -> None:
        """Any damage spoils a single clip. A longer recording keeps its sound windows."""
        if not self._damaged.any():
            return
        if clips.is_one_clip(self.recording) or self._damaged[self.shown].all():
            at = clock(self.recording.timeline.times[self._damaged.argmax()])
            raise InputError(self.recording.path, f"is damaged at {at}, so it is left out")

    def _changes(self) -> dict[str, object]:
        """List what was done or found wrong, leaving out whatever was not."""
        recording = self.recording
        geometry = recording.timeline.geometry
        is_mirrored = geometry.hflip or geometry.vflip
        is_short = recording.seconds < clips.PAPER_SECONDS - _SAME_LENGTH_SECONDS
        is_long = recording.seconds > clips.PAPER_SECONDS + _SAME_LENGTH_SECONDS
        frame_edges = np.r_[recording.timeline.times, recording.seconds].round(3).tolist()
        before_gaps = np.flatnonzero(np.diff(recording.timeline.times) > clips.SEVERE_GAP)
        changes = {
            "turned_upright": geometry.transpose or is_mirrored or bool(geometry.tilt),
            "square_pixels": geometry.pixel_aspect != 1,
            "deinterlaced": geometry.interlaced,
            "tone_mapped": geometry.hdr,
            "resized": self.size != recording.size,
            "letterboxed": self._paper and fit(recording.size, self.size) != self.size,
            "looped": self._is_paper_clip and is_short,
            "centre_cut": self._is_paper_clip and is_long,
            "repeated_frames": int((np.diff(self.shown) == 0).sum()),
            "dropped_frames": len(recording.distinct) - len(np.unique(self.shown)),
            "gaps": [[frame_edges[index], frame_edges[index + 1]] for index in before_gaps],
            "damaged": [
                [frame_edges[stretch.start], frame_edges[stretch.stop]]
                for stretch in runs(self._damaged)
            ],
            "truncated": recording.timeline.promised_seconds is not None,
        }
        return {name: value for name, value in changes.items() if value}
