"""Students from the tracks of Deep SORT, which break whenever somebody is hidden for long.

The pieces are joined by seat, never by looks. The default tracker's ids need no joining.
"""

from collections.abc import Collection, Sequence

import numpy as np

from engage_cli.measures.occupants import (
    NEAR_SEAT_OVERLAP,
    Occupant,
    Seat,
    find_occupants,
    find_seats,
)
from engage_cli.measures.places import Span, TrackKey, View, find_places
from engage_cli.measures.seating import (
    Seating,
    SeatLocation,
    are_apart,
    blank_seatings,
    is_near_cut,
)
from engage_cli.measures.windows import Window
from engage_cli.runtime.arrays import Floats
from engage_cli.tracking.boxes import overlaps


def join_by_seat(windows: Sequence[Window]) -> list[Seating]:
    """Join a recording's tracks into students, by where they sit.

    Args:
        windows: A recording's, in order of time.

    Returns:
        A seating for each window. A student's id is that of their first track, unless another
        student has that one already.
    """
    spans = find_places(windows)
    seats = find_seats(spans)
    occupants_by_span = find_occupants(spans, seats)

    all_seats = set(seats.values())
    numbering = _Numbering(windows)
    seatings = blank_seatings(windows, spans)
    for span_number, (span, occupants) in enumerate(zip(spans, occupants_by_span, strict=True)):
        seating = seatings[span.window_number]
        _record_students(seating, span, occupants, numbering.student_ids(span.tracks, occupants))
        if not is_near_cut(spans, span_number):
            seating.away[span.rows, span.steps] = _away(span, occupants, all_seats)
    return seatings


class _Numbering:
    """Gives each occupant a student's id when it is first met. It takes the spans in order."""

    def __init__(self, windows: Sequence[Window]) -> None:
        self._id_of_occupant: dict[Occupant, int] = {}
        self._latest_id_of_track: dict[TrackKey, int] = {}
        self._seated_views: dict[int, set[View]] = {}
        """For every id that is in use, the views in which that student has a seat."""
        self._highest_id = max((max(window.track_ids, default=0) for window in windows), default=0)

    def student_ids(self, tracks: list[TrackKey], occupants: list[Occupant]) -> list[int]:
        """Give the student of each track of the next span."""
        ids = self._id_of_occupant
        in_view = {ids[occupant] for occupant in occupants if occupant in ids}
        for track, occupant in zip(tracks, occupants, strict=True):
            if occupant not in ids:
                ids[occupant] = self._new_id(track, occupant, in_view)
                in_view.add(ids[occupant])
            self._latest_id_of_track[track] = ids[occupant]
        return [ids[occupant] for occupant in occupants]

    def _new_id(self, track: TrackKey, occupant: Occupant, in_view: set[int]) -> int:
        """Take the id that the track has had, unless that is somebody else's."""
        student_id = self._latest_id_of_track.get(track, track.id)
        if student_id in self._seated_views:
            # A track takes its student along to a seat, if they have none in that view yet.
            is_same_student = (
                track in self._latest_id_of_track
                and isinstance(occupant, Seat)
                and occupant.place.view not in self._seated_views[student_id]
            )
            if student_id in in_view or not is_same_student:
                self._highest_id += 1
                student_id = self._highest_id

        views = self._seated_views.setdefault(student_id, set())
        if isinstance(occupant, Seat):
            views.add(occupant.place.view)
        return student_id


def _record_students(
    seating: Seating, span: Span, occupants: list[Occupant], student_ids: list[int]
) -> None:
    for row, occupant, student_id in zip(span.rows, occupants, student_ids, strict=True):
        seating.students[row, span.steps] = student_id
        if isinstance(occupant, Seat):
            place = occupant.place
            seating.seats[student_id] = SeatLocation(place.view.number, place.box.round(1).tolist())


def _away(span: Span, occupants: list[Occupant], seats: Collection[Seat]) -> Floats:
    """Give (tracks, steps): 1 out of the seat, 0 in it, and NaN where that is unknown."""
    seated_indices = []
    seat_numbers = []
    for index, occupant in enumerate(occupants):
        if isinstance(occupant, Seat) and occupant.place.view is span.view:
            seated_indices.append(index)
            seat_numbers.append(occupant.place.number)
    boxes = span.boxes[seated_indices]
    seat_boxes = span.view.place_boxes[seat_numbers, None]

    has_left = are_apart(boxes, seat_boxes)

    # At a seat that is otherwise empty it is unknown: the track may have leapt to its student.
    empty_seats = set(seats).difference(occupants)
    empty_numbers = [seat.place.number for seat in empty_seats if seat.place.view is span.view]
    overlap_with_empty = overlaps(boxes[has_left], span.view.place_boxes[empty_numbers])
    seated_away = np.zeros(has_left.shape)
    seated_away[has_left] = np.where((overlap_with_empty >= NEAR_SEAT_OVERLAP).any(1), np.nan, 1)

    away = np.full(span.present.shape, np.nan)
    away[seated_indices] = seated_away
    return away
