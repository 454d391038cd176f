"""The views of a recording, and how the camera moves within one.

Each view has its own people, so that after a cut nobody inherits the number of whoever was at that
place in the picture before.
"""

from dataclasses import dataclass, field

import numpy as np

from engage_cli.runtime.arrays import Floats, Indices, Mask
from engage_cli.tracking.boxes import best_pairs
from engage_cli.tracking.person import Person
from engage_cli.tracking.sightings import Sightings, head_distances, size_misfits

_LEAST_ANCHORS = 4
"""Fewer heads may happen to move together."""
_LATELY_SECONDS = 2.0
_SAME_HEAD_REACH = 0.8
"""In sides of a face."""
_SAME_HEAD_MISFIT = 0.35
_LEAST_DRIFT = 0.15
"""In sides of a face. Less than this is people swaying."""


@dataclass(eq=False)
class View:
    """What one position of the camera shows."""

    first_window: int
    people: list[Person] = field(default_factory=list)
    backdrop: Floats | None = None
    """Of its latest frame with anybody in it."""

    def share_in_place(self, sightings: Sightings) -> float:
        """Tell how well a frame's people fit this view's.

        Args:
            sightings: The frame's. There must be one.

        Returns:
            The share of the detections that are where somebody was lately.
        """
        return len(_pairs(self._anchors(), sightings.heads)[0]) / len(sightings)

    def on_students(self, sightings: Sightings, time: float) -> Mask:
        """Find the detections that may be a part of a known student, such as a hand or their hair.

        Args:
            sightings: A frame's.
            time: The frame's, in seconds.

        Returns:
            Those whose head lies in the box of a student who sits there.
        """
        boxes = [
            person.box
            for person in self.people
            if person.number is not None
            and person.is_settled
            and time - person.last_seen <= _LATELY_SECONDS
        ]
        corners = np.reshape(boxes, (-1, 1, 4))
        middles = sightings.heads[:, :2]
        is_inside = (corners[..., :2] <= middles) & (middles <= corners[..., 2:])
        return np.asarray(is_inside.all(2).any(0))

    def move(self, zoom: float, shift: Floats) -> None:
        """Follow the camera, which takes a point p to zoom * p + shift.

        Args:
            zoom: 1 for none.
            shift: x and y.
        """
        if shift.any():
            for person in self.people:
                person.move(zoom, shift)

    def correct_drift(self, sightings: Sightings) -> None:
        """Move everyone by the slow pan or zoom that the heads of those who sit still agree on.

        Args:
            sightings: The new frame's.
        """
        known = self._anchors()
        rows, columns = _pairs(known, sightings.heads)
        if len(rows) < max(_LEAST_ANCHORS, len(known) / 2):
            return
        before = known[rows, :2]
        after = sightings.heads[columns, :2]
        zoom = _zoom_between(before, after)
        shift = np.median(after - zoom * before, 0)
        drift = np.linalg.norm(zoom * before + shift - before, axis=1) / known[rows, 2]
        if np.median(drift) >= _LEAST_DRIFT:
            self.move(zoom, shift)

    def _anchors(self) -> Floats:
        """Give (N, 3): the spots of those who were in view when anybody last was."""
        since = max((person.last_seen for person in self.people), default=0.0) - _LATELY_SECONDS
        spots = [person.spot.head for person in self.people if person.last_seen >= since]
        return np.reshape(spots, (-1, 3))


def _pairs(known: Floats, heads: Floats) -> tuple[Indices, Indices]:
    alike = size_misfits(known, heads) < _SAME_HEAD_MISFIT
    return best_pairs(head_distances(known, heads) - _SAME_HEAD_REACH, alike)


def _zoom_between(before: Floats, after: Floats) -> float:
    """Compare how far the heads lie from their middle, which one stray head does not upset."""
    spread_before = np.linalg.norm(before - before.mean(0), axis=1)
    spread_after = np.linalg.norm(after - after.mean(0), axis=1)
    outer = spread_before >= max(np.median(spread_before), 1)
    return float(np.median(spread_after[outer] / spread_before[outer])) if outer.any() else 1.0
