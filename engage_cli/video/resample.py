"""A recording at a constant rate, with an account of what that changed."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from av.video.frame import VideoFrame

from engage_cli.formats.common import Json
from engage_cli.formats.masks import pack_mask
from engage_cli.runtime.arrays import Indices
from engage_cli.runtime.errors import InputError, clock
from engage_cli.video import clips
from engage_cli.video.picture import Painter, View, fit
from engage_cli.video.recording import Recording

_NTSC = [Fraction(n * 1000, 1001) for n in (15, 24, 30, 60, 120)]


def standard_rate(rate: float, seconds: float) -> Fraction:
    """Take a measured rate to the whole or NTSC rate that it stands for."""
    nearest = min([Fraction(max(1, round(rate))), *_NTSC], key=lambda known: abs(known - rate))
    doubt = min(0.02, max(0.002, 0.03 / seconds))  # A short clip measures it less well.
    return nearest if abs(nearest / rate - 1) < doubt else Fraction(rate).limit_denominator(100)


class Resampled:
    def __init__(self, recording: Recording, settings: Json) -> None:
        own = settings["normalize"]
        self.recording = recording
        self.paper = settings["preset"] == "paper"
        self.rate = standard_rate(
            own["rate"] or recording.rate, 1e9 if own["rate"] else recording.seconds
        )
        side = own["size"] or max(recording.size)
        self.size = (side, side) if self.paper else fit(recording.size, (side, side))
        self.fitted = self.paper and clips.is_one_clip(recording)
        self.shown = self._choose()
        """The recording's frame behind each new one."""
        self._damaged = np.zeros(len(recording.timeline.times), bool)

    def _choose(self) -> Indices:
        recording = self.recording
        if self.fitted:
            (clip,) = clips.cut(recording, "paper", 0)
            if isinstance(clip, InputError):
                raise clip
            ticks = np.arange(round(clips.PAPER_SECONDS * self.rate)) / float(self.rate)
            return clip.frames[clips.shown_at(clip.times, ticks)]
        ticks = np.arange(max(2, round(recording.seconds * self.rate))) / float(self.rate)
        # A frame that comes a little late still takes its own tick, or jitter would drop frames.
        late = 0.45 / max(float(self.rate), recording.rate)
        times = recording.timeline.times[recording.distinct]
        return recording.distinct[clips.shown_at(times, ticks + late)]

    def frames(self, format: str) -> Iterator[VideoFrame]:
        """Yield the new frames. Damaged ones are black, so that nothing is invented."""
        painter = Painter(self.recording.timeline.geometry)
        view = View(self.size, format, letterbox=self.paper)
        black = VideoFrame.from_ndarray(np.zeros((*self.size[::-1], 3), np.uint8), "rgb24")
        black = black.reformat(format=format)
        wanted = set(self.shown.tolist())
        decoded = self.recording.read(range(min(wanted), max(wanted) + 1), wanted)
        looped = bool((np.diff(self.shown) < 0).any())
        held: dict[int, VideoFrame] = {}
        for needed in self.shown.tolist():
            while needed not in held:
                index, frame = next(decoded)
                self._damaged[index] = frame is None
                if index in wanted:
                    held = held if looped else {}
                    held[index] = black if frame is None else painter.paint(frame, view)
            yield held[needed]
        whole = clips.is_one_clip(self.recording)
        if self._damaged.any() and (whole or self._damaged[self.shown].all()):
            at = clock(self.recording.timeline.times[self._damaged.argmax()])
            raise InputError(self.recording.path, f"is damaged at {at}, so it is left out")

    def origin(self) -> Json:
        """Describe the result, once its frames have been read."""
        recording, shown = self.recording, self.shown
        _, first, which = np.unique(shown, return_index=True, return_inverse=True)
        original = {
            "seconds": recording.seconds,
            "rate": recording.rate,
            "size": list(recording.original_size),
            "codec": recording.codec,
        }
        return {
            **recording.header,
            "size": list(self.size),
            "rate": float(self.rate),
            "frames": len(shown),
            "original": original,
            "changed": self._changes(),
            "distinct": pack_mask(np.r_[True, np.diff(shown) != 0]),
            "damaged": pack_mask(self._damaged[shown]),
            # So that later steps work on each frame of a loop once.
            **({"first_shown": first[which].tolist()} if self.fitted else {}),
        }

    def _changes(self) -> Json:
        recording, shown = self.recording, self.shown
        shape, times = recording.timeline.geometry, recording.timeline.times
        ends = np.r_[times, recording.seconds].round(3)
        gaps = np.flatnonzero(np.diff(times) > clips.SEVERE_GAP)
        damage = np.flatnonzero(np.diff(np.r_[False, self._damaged, False])).reshape(-1, 2)
        changes = {
            "turned_upright": shape.transpose or shape.hflip or shape.vflip or bool(shape.tilt),
            "square_pixels": shape.pixel_aspect != 1,
            "deinterlaced": shape.interlaced,
            "tone_mapped": shape.hdr,
            "resized": self.size != recording.size,
            "letterboxed": fit(recording.size, self.size) != self.size and self.paper,
            "looped": self.fitted and recording.seconds < clips.PAPER_SECONDS - 0.02,
            "centre_cut": self.fitted and recording.seconds > clips.PAPER_SECONDS + 0.02,
            "repeated_frames": int((np.diff(shown) == 0).sum()),
            "dropped_frames": len(recording.distinct) - len(np.unique(shown)),
            "gaps": [ends[[i, i + 1]].tolist() for i in gaps],
            "damaged": ends[damage].tolist(),
            "truncated": recording.timeline.promised is not None,
        }
        return {name: value for name, value in changes.items() if value}
