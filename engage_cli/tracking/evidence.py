"""When something that is detected counts as a person.

A number lasts for the whole recording, so a false one is never undone. The bar is therefore higher
for a weak detection, for one without a face, for one that appears in a known room without having
walked in, and highest for one that lies on a known student.
"""

from dataclasses import dataclass, field

import numpy as np

from engage_cli.formats.schema.settings import TrackSettings
from engage_cli.runtime.arrays import Floats
from engage_cli.tracking.boxes import SLACK_SECONDS
from engage_cli.tracking.sightings import Sightings

_SURE = 0.9
"""A score at which a detection is hardly ever false."""
_MOSTLY = 0.5

_LEAST_SHARE = 0.4
"""Of the frames since the start of its first window, in which something must be strong."""
_WEAK_SHARE = 0.7
"""The same, for what is never sure, or is seldom sure and has no face."""
_LASTING_WINDOWS = 3
_LASTING_SHARE = 0.2
"""Someone half hidden is seen seldom, but again and again."""
_LEAST_UNBROKEN = 4
_WALK_SIDES = 3.0
"""Someone whose head has come so many of its sides from where it was first seen has walked."""

_LIFELESS_SHARE = 0.5
"""Of the windows. A student who holds quite still does so only now and then."""
_LIVE_WINDOWS = 2
"""Whoever has stirred in so many, while that was the rule, is a person even once they sleep."""


@dataclass(eq=False)
class Evidence:
    """The strong detections of one person, or of something that may be one."""

    first_seen: float
    first_head: Floats
    frames_before: int
    """How many frames the tracker had had before the window of the first detection."""
    last_seen: float = 0.0
    count: int = 0
    with_face: int = 0
    sure: int = 0
    stirred: int = 0
    in_the_open: int = 0
    unbroken: int = 0
    """In how many of the latest frames in a row it was detected."""
    longest_run: int = 0
    has_walked: bool = False
    has_lived: bool = False
    windows: set[int] = field(default_factory=set)
    lifeless_windows: set[int] = field(default_factory=set)

    def add(
        self, sightings: Sightings, row: int, time: float, window: int, in_the_open: bool
    ) -> None:
        """Count a detection.

        Args:
            sightings: A frame's.
            row: Which of them.
            time: The frame's, in seconds.
            window: The number of the frame's window.
            in_the_open: It is clear of the students who are known.
        """
        self.last_seen = time
        self.count += 1
        self.in_the_open += in_the_open
        self.with_face += sightings.has_face[row]
        self.sure += sightings.scores[row] >= _SURE
        self.stirred += sightings.stirred[row]
        x, y, side = sightings.heads[row]
        has_come_far = np.hypot(*((x, y) - self.first_head[:2])) > _WALK_SIDES * side
        self.has_walked |= has_come_far and self.stirred > _MOSTLY * self.count
        if window not in self.windows:
            live_windows = len(self.windows - self.lifeless_windows)
            self.has_lived |= live_windows >= _LIVE_WINDOWS and not self.is_likeness
        self.windows.add(window)
        if sightings.lifeless[row]:
            self.lifeless_windows.add(window)

    @property
    def is_likeness(self) -> bool:
        """Whether it is only the picture of a person."""
        is_mostly_lifeless = len(self.lifeless_windows) > _LIFELESS_SHARE * len(self.windows)
        return is_mostly_lifeless and not self.has_lived

    def is_present(self, window: int, frames: int) -> bool:
        """Say whether the weak detections of a window are enough to report someone with a number.

        Args:
            window: Its number.
            frames: How many the tracker has had in all.

        Returns:
            True if the window has a strong one too, or if they usually have.
        """
        usual_share = self.count / max(frames - self.frames_before, 1)
        return not self.is_likeness and (window in self.windows or usual_share >= _LEAST_SHARE)

    def proves_a_person(self, frames: int, is_new_view: bool, settings: TrackSettings) -> bool:
        """Say at the end of a window whether it has earned a number.

        Args:
            frames: How many the tracker has had in all.
            is_new_view: This window is the first in which its part of the room is seen.
            settings: The `track` step's.

        Returns:
            Whether it is taken as a person from now on.
        """
        if self.is_likeness:
            return False
        if frames == 1:  # A picture has no more to give.
            return True
        wait = settings["confirm_after"]
        has_lasted = wait is not None and self.last_seen - self.first_seen >= wait - SLACK_SECONDS
        is_sure = self.sure > _MOSTLY * self.count
        if self.count < min(settings["n_init"], frames) and not (has_lasted and is_sure):
            return False
        share = self.count / (frames - self.frames_before)
        has_face = self.with_face >= _MOSTLY * self.count
        is_lasting = len(self.windows) >= _LASTING_WINDOWS
        if self.in_the_open <= _MOSTLY * self.count:
            return is_lasting and (has_face or is_sure) and share >= _LEAST_SHARE

        if is_sure and (self.has_walked or self.unbroken >= _LEAST_UNBROKEN):
            return True
        if is_sure and is_new_view and self.longest_run >= min(settings["n_init"], frames):
            return True
        if is_lasting:
            return share >= _LASTING_SHARE
        if not (is_new_view or len(self.windows) > 1):
            return False
        is_credible = is_sure or (has_face and self.sure > 0)
        return share >= (_LEAST_SHARE if is_credible else _WEAK_SHARE)
