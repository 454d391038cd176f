"""Who the tracks of a window are, and whether they are in their seats."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from engage_cli.formats.schema.values import Box
from engage_cli.measures.places import Span
from engage_cli.measures.windows import Window
from engage_cli.runtime.arrays import Floats, Indices, Mask
from engage_cli.tracking.boxes import centres


class SeatLocation(NamedTuple):
    """A seat as a timeline gives it."""

    view: int
    """The number of the camera's view."""
    box: Box
    """In that view's coordinates."""


@dataclass(frozen=True, kw_only=True)
class Seating:
    """Who the tracks of one window are, and whether they are in their seats."""

    students: Indices
    """(tracks, steps): the id of the student whom each track is, wherever it is present."""
    away: Floats
    """(tracks, steps): 1 out of the seat, 0 in it. NaN without one, around a cut, or in a
    neighbour's."""
    on_feet: Floats | None = None
    """(tracks, steps): 1 for whoever is up and about, 0 in the seat, and otherwise NaN."""
    cut: bool
    """Whether the picture is cut in the window, or at its start."""
    seats: dict[int, SeatLocation] = field(default_factory=dict)
    """By student, for those who have one."""


def blank_seatings(windows: Sequence[Window], spans: Sequence[Span]) -> list[Seating]:
    """Begin a recording's seatings.

    Args:
        windows: Its windows, in order of time.
        spans: Their spans.

    Returns:
        One for each window, with every student 0 and nothing known of `away`.
    """
    windows_with_cut = {span.window_number for span in spans if span.cut}
    return [
        Seating(
            students=np.zeros(window.present.shape, int),
            away=np.full(window.present.shape, np.nan),
            cut=window_number in windows_with_cut,
        )
        for window_number, window in enumerate(windows)
    ]


def is_near_cut(spans: Sequence[Span], span_number: int) -> bool:
    """Say whether a span's boxes may slide from one side of a cut to the other.

    Args:
        spans: A recording's.
        span_number: One of them.

    Returns:
        Whether it or a neighbour has a cut.
    """
    return any(span.cut for span in spans[max(span_number - 1, 0) : span_number + 2])


def are_apart(boxes: Floats, seats: Floats) -> Mask:
    """Say whether boxes are out of their seats.

    Args:
        boxes: (..., 4).
        seats: (..., 4), of a shape that broadcasts with it.

    Returns:
        Where neither holds the other's centre, as a box would that took in a passer-by.
    """
    return _centre_outside(boxes, seats) & _centre_outside(seats, boxes)


def _centre_outside(boxes: Floats, others: Floats) -> Mask:
    centre = centres(boxes)
    return np.asarray(((centre < others[..., :2]) | (centre > others[..., 2:])).any(-1))
