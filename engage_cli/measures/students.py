"""A window by student. Its arrays have a row for each track, and a student may be several."""

from functools import cached_property

import numpy as np

from engage_cli.measures.seating import Seating
from engage_cli.measures.windows import Window
from engage_cli.runtime.arrays import Floats, Mask


class Students:
    """The students who are counted in one window, in order of id.

    Args:
        window: The window.
        seating: Who its tracks are.
        counted: The (tracks, steps) that are in view and not excluded.

    Attributes:
        ids: Each student's.
        in_view: (students, steps).
    """

    def __init__(self, window: Window, seating: Seating, counted: Mask) -> None:
        self.window = window
        self.seating = seating
        ids = np.unique(seating.students[counted])
        self.ids: list[int] = ids.tolist()
        self._is_track = counted & (seating.students == ids[:, None, None])
        """(students, tracks, steps). A student is at most one track at a time."""
        self.in_view: Mask = np.asarray(self._is_track.any(1))
        if self.ids:
            self._track_rows = self._is_track.argmax(1)
        else:
            self._track_rows = np.zeros(self.in_view.shape, int)

    def gather(self, by_track: Floats) -> Floats:
        """Take each student's values from whichever track they are at each step.

        Args:
            by_track: (tracks, steps, ...).

        Returns:
            (students, steps, ...), with NaN where a student is not in view.
        """
        steps = np.arange(self.in_view.shape[1])
        by_student: Floats = by_track[self._track_rows, steps].astype(float)
        by_student[~self.in_view] = np.nan
        return by_student

    @cached_property
    def track_ids(self) -> list[list[int]]:
        """The tracks that each student is in this window."""
        return [
            [self.window.track_ids[row] for row in np.flatnonzero(is_track)]
            for is_track in self._is_track.any(2)
        ]

    @cached_property
    def usual_boxes(self) -> Floats:
        """(students, 4): each student's median box, in pixels."""
        if not self.ids:
            return np.empty((0, 4))
        return np.asarray(np.nanmedian(self.gather(self.window.boxes), 1))
