"""The places at which people stay, in coordinates that hold while the camera pans.

A recording is cut into spans of about two seconds. Whoever stays put for a span is at a place, and
a place belongs to one view of the camera. `occupants.py` decides which places are seats.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from engage_cli.formats.schema.header import is_next_window
from engage_cli.measures.windows import Window, is_cut_between
from engage_cli.runtime.arrays import Floats, Indices, Mask
from engage_cli.tracking.boxes import overlaps

_SPAN_SECONDS = 2.0

# Least overlaps, as intersection over union.
_STAYS_OVERLAP = 0.5
"""Of a track's first and last box in a span."""
_SAME_PLACE_OVERLAP = 0.35
_SAME_VIEW_OVERLAP = 0.5

_LEAST_ANCHORS = 3
"""So many people at known places tell how far the camera's estimate has drifted."""


@dataclass(eq=False)
class View:
    """What one position of the camera shows. A cut leads to another, or back to an earlier one.

    Its coordinates are the frame's pixels when it was first seen.
    """

    number: int
    from_frame: Floats = field(default_factory=lambda: np.eye(3))
    """Takes (x, y, 1) in the latest frame to this view's coordinates."""
    place_boxes: Floats = field(default_factory=lambda: np.empty((0, 4)))
    """(places, 4): the mean box of each place's visits."""
    visits: Floats = field(default_factory=lambda: np.empty(0))

    def count_at_places(self, frame_boxes: Floats) -> int:
        """Count the people who would be at known places, if the camera were back at this view.

        Args:
            frame_boxes: (people, 4), in the frame's pixels.

        Returns:
            How many of them match a place, one to one.
        """
        boxes = _transformed(frame_boxes[:, None], self.from_frame[None])[:, 0]
        rows, _ = self._match(boxes, _SAME_VIEW_OVERLAP)
        return len(rows)

    def visit(self, boxes: Floats, correct_drift: bool) -> list["Place"]:
        """Record that people stay at these boxes. One that is at no known place makes a new one.

        Args:
            boxes: (people, 4), in this view's coordinates.
            correct_drift: The camera has moved, so let the known places correct its estimate.

        Returns:
            Each box's place.
        """
        rows, known = self._match(boxes, _SAME_PLACE_OVERLAP)
        if correct_drift and len(rows) >= _LEAST_ANCHORS:
            corner_shifts = (self.place_boxes[known] - boxes[rows]).reshape(-1, 2, 2)
            drift = np.median(corner_shifts.mean(1), 0)
            self.from_frame[2, :2] += drift
            boxes = boxes + np.tile(drift, 2)

        # Known places move to the mean of their visits.
        self.visits[known] += 1
        self.place_boxes[known] += (boxes[rows] - self.place_boxes[known]) / self.visits[
            known, None
        ]
        numbers = np.empty(len(boxes), int)
        numbers[rows] = known

        is_new = np.ones(len(boxes), bool)
        is_new[rows] = False
        numbers[is_new] = len(self.place_boxes) + np.arange(is_new.sum())
        self.place_boxes = np.concatenate([self.place_boxes, boxes[is_new]])
        self.visits = np.concatenate([self.visits, np.ones(is_new.sum())])
        return [Place(self, number) for number in numbers.tolist()]

    def _match(self, boxes: Floats, least_overlap: float) -> tuple[Indices, Indices]:
        """Pair boxes with places, one to one. Give the rows of those boxes, and their places."""
        overlap = overlaps(boxes, self.place_boxes)
        rows, places = linear_sum_assignment(np.where(overlap < least_overlap, 0.0, -overlap))
        close_enough = overlap[rows, places] >= least_overlap
        return rows[close_enough], places[close_enough]


@dataclass(frozen=True)
class Place:
    """Somewhere that someone has stayed for at least a span."""

    view: View
    number: int

    @property
    def box(self) -> Floats:
        """The mean box of its visits so far, in its view's coordinates."""
        box: Floats = self.view.place_boxes[self.number]
        return box


@dataclass(frozen=True)
class TrackKey:
    """One track of a recording. An id alone is not enough, since a new tracker reuses them."""

    tracker_run: int
    """How often the tracker has started afresh before it."""
    id: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Span:
    """A few steps of a window, and the tracks that are seen in them."""

    window_number: int
    steps: slice
    seconds: float
    view: View
    cut: bool
    """Whether there is a cut at its start or within it."""
    tracks: list[TrackKey]
    rows: Indices
    """Each track's row in the window's arrays."""
    present: Mask
    """(tracks, steps)."""
    boxes: Floats
    """(tracks, steps, 4), in the view's coordinates."""
    places: list[Place | None]
    """For each track. None for whoever is on the move."""


def find_places(windows: Sequence[Window]) -> list[Span]:
    """Follow the camera through a recording, and find where people stay.

    Args:
        windows: A recording's, in order of time.

    Returns:
        Its spans, in order of time.
    """
    finder = _PlaceFinder()
    spans = []
    tracker_run = 0
    for window_number, window in enumerate(windows):
        cut_at_border = False
        if window_number > 0:
            before = windows[window_number - 1]
            cut_at_border = is_cut_between(before, window)
            if not is_next_window(before.header, window.header):
                tracker_run += 1
        for steps in _span_steps(window):
            cut_before = cut_at_border and steps.start == 0
            spans.append(finder.next_span(window, window_number, steps, tracker_run, cut_before))
    return spans


def _span_steps(window: Window) -> Iterator[slice]:
    """Cut a window's steps into spans of nearly equal length."""
    step_count = len(window.shown)
    span_count = min(max(1, round(step_count / window.rate / _SPAN_SECONDS)), step_count)
    edges = np.linspace(0, step_count, span_count + 1).round().astype(int).tolist()
    for start, stop in pairwise(edges):
        yield slice(start, stop)


class _PlaceFinder:
    """The views so far, and which of them the camera has. It takes the spans in order."""

    def __init__(self) -> None:
        self._view = View(0)
        self._views = [self._view]
        self._view_in_doubt = False

    def next_span(
        self, window: Window, window_number: int, steps: slice, tracker_run: int, cut_before: bool
    ) -> Span:
        rows = np.flatnonzero(window.present[:, steps].any(1))
        present = window.present[rows, steps]
        frame_boxes = window.boxes[rows, steps]
        lost = bool(window.lost[steps].any())

        # After a cut, the view stays in doubt until there is a steady picture with people in it.
        if lost or cut_before:
            self._view_in_doubt = True
        if self._view_in_doubt and not lost and len(rows):
            self._view = self._recognise_view(_last_boxes(frame_boxes, present))
            self._view_in_doubt = False

        places: list[Place | None]
        if lost:  # Nothing is known of the camera, and so nothing of where anybody is.
            boxes = _transformed(frame_boxes, self._view.from_frame[None])
            places = [None] * len(rows)
        else:
            moving = window.moving[steps]
            boxes = self._follow_camera(frame_boxes, window.camera[steps], moving)
            places = self._visit(boxes, present, camera_moved=bool(moving.any()))

        return Span(
            window_number=window_number,
            steps=steps,
            seconds=present.shape[1] / window.rate,
            view=self._view,
            cut=lost or cut_before,
            tracks=[TrackKey(tracker_run, window.track_ids[row]) for row in rows],
            rows=rows,
            present=present,
            boxes=boxes,
            places=places,
        )

    def _recognise_view(self, frame_boxes: Floats) -> View:
        """A view is known again by most people being at its places. Otherwise this is a new one."""
        # In a tie the current view wins, and then the latest.
        candidates = [self._view, *reversed(self._views)]
        best = max(candidates, key=lambda view: view.count_at_places(frame_boxes))
        recognised = best.count_at_places(frame_boxes) > len(frame_boxes) / 2
        if recognised or not len(self._view.place_boxes):
            return best
        self._views.append(View(len(self._views)))
        return self._views[-1]

    def _follow_camera(self, frame_boxes: Floats, camera: Floats, moving: Mask) -> Floats:
        """Move the view along with the camera, and give the boxes in its coordinates."""
        from_frame = np.tile(self._view.from_frame, (len(camera), 1, 1))
        for step in np.flatnonzero(moving):
            self._view.from_frame = np.linalg.pinv(camera[step]) @ self._view.from_frame
            from_frame[step + 1 :] = self._view.from_frame
        return _transformed(frame_boxes, from_frame)

    def _visit(self, boxes: Floats, present: Mask, camera_moved: bool) -> list[Place | None]:
        """Give a place to each track that ends the span about where it began."""
        first = _first_boxes(boxes, present)
        last = _last_boxes(boxes, present)
        staying = np.flatnonzero(overlaps(first, last).diagonal() >= _STAYS_OVERLAP)
        visited = self._view.visit((first + last)[staying] / 2, correct_drift=camera_moved)
        place_by_row = dict(zip(staying.tolist(), visited, strict=True))
        return [place_by_row.get(row) for row in range(len(boxes))]


def _transformed(boxes: Floats, matrices: Floats) -> Floats:
    """Move boxes (tracks, steps, 4) by affine matrices (steps, 3, 3), or by one for all steps."""
    corners = boxes.reshape(*boxes.shape[:2], 2, 2)
    corners = corners @ matrices[:, :2, :2] + matrices[:, None, 2, :2]
    return np.asarray(np.sort(corners, 2).reshape(boxes.shape))


def _first_boxes(boxes: Floats, present: Mask) -> Floats:
    return np.asarray(boxes[np.arange(len(boxes)), present.argmax(1)])


def _last_boxes(boxes: Floats, present: Mask) -> Floats:
    return _first_boxes(boxes[:, ::-1], present[:, ::-1])
