"""Where each student sits and when they are up, for tracks whose ids are the students' numbers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engage_cli.formats.schema.header import frame_size
from engage_cli.measures.places import Span, View, find_places
from engage_cli.measures.seating import (
    Seating,
    SeatLocation,
    are_apart,
    blank_seatings,
    is_near_cut,
)
from engage_cli.measures.windows import Window
from engage_cli.runtime.arrays import Floats, Indices, Mask
from engage_cli.tracking.boxes import centres, overlaps
from engage_cli.tracking.heads import sides_of

_SEAT_SECONDS = 10.0
_SEAT_SHARE = 0.15
"""A first seat is kept for so long, or in a short recording for this share of it."""
_FURTHER_SEAT_SECONDS = 60.0
"""Someone who sits elsewhere for so long has moved there, and is not away."""
_MOST_PLACES_TRIED = 8
_MOST_CANDIDATES = 200
_SAME_PLACE_OVERLAP = 0.35
_STANDING_SHAPE = 2.2
"""Height over width. A seated person's box is lower, even with the legs."""
_CUT_OFF = 0.98

_LEAVING_SECONDS = 5.0
"""Someone who turns up elsewhere after a longer absence was not seen to leave."""
_LEAST_TRIP_SECONDS = 1.5
_LEAST_TRIP_SIDES = 1.25
"""In sides of the box, across the picture. Less is a stretch, or standing up at the desk."""
_PACE_SECONDS = 5.0
"""Someone without a seat walks if they go so far within this time."""
_ACROSS = np.array([1.0, 0.5])


class _Stay(NamedTuple):
    """One student in one span."""

    span: Span
    position: int
    """Among the span's tracks."""
    start: float
    """In seconds from the recording's start."""
    near_cut: bool


class _Path(NamedTuple):
    """The steps at which one student is in one view."""

    times: Floats
    boxes: Floats
    """(steps, 4), in the view's coordinates."""
    is_clear: Mask
    """False around a cut, where a box slides from one picture to the next."""
    addresses: Indices
    """(steps, 3): the window's number, and the row and the step in its arrays."""


def find_own_seats(windows: Sequence[Window]) -> list[Seating]:
    """Find each student's seat from the whole recording.

    Args:
        windows: A recording's, in order of time.

    Returns:
        A seating for each window, in which each track is the student of the same number.
    """
    spans = find_places(windows)
    recording_seconds = sum(span.seconds for span in spans)
    least_seconds = min(_SEAT_SECONDS, _SEAT_SHARE * recording_seconds)
    seatings = blank_seatings(windows, spans)
    for seating, window in zip(seatings, windows, strict=True):
        seating.students[:] = np.array(window.track_ids, int)[:, None]
    on_feet_by_window = [np.full_like(seating.away, np.nan) for seating in seatings]
    for (student, view), stays in _stays_by_student(windows, spans).items():
        _, frame_height = frame_size(windows[0].header)
        seats = _seats_of(stays, least_seconds, frame_height)
        path = _path_of(stays)
        away, on_feet = _whereabouts(path, seats, frame_height)
        numbers, starts = np.unique(path.addresses[:, 0], return_index=True)
        for number, steps in zip(numbers, np.split(np.arange(len(away)), starts[1:]), strict=True):
            seating = seatings[number]
            cells = tuple(path.addresses[steps, 1:].T)
            seating.away[cells] = away[steps]
            on_feet_by_window[number][cells] = on_feet[steps]
            if len(seats):
                seating.seats[student] = SeatLocation(view.number, seats[0].round(1).tolist())
    return [
        replace(seating, on_feet=on_feet)
        for seating, on_feet in zip(seatings, on_feet_by_window, strict=True)
    ]


def _stays_by_student(
    windows: Sequence[Window], spans: Sequence[Span]
) -> dict[tuple[int, View], list[_Stay]]:
    stays = defaultdict(list)
    for span_number, span in enumerate(spans):
        window = windows[span.window_number]
        start = window.header["start"] + span.steps.start / window.rate
        near_cut = is_near_cut(spans, span_number)
        for index, track in enumerate(span.tracks):
            stays[track.id, span.view].append(_Stay(span, index, start, near_cut))
    return stays


def _path_of(stays: Sequence[_Stay]) -> _Path:
    parts = []
    for span, index, start, near_cut in stays:
        steps = np.flatnonzero(span.present[index])
        addresses = np.empty((len(steps), 3), int)
        addresses[:, :2] = span.window_number, span.rows[index]
        addresses[:, 2] = span.steps.start + steps
        times = start + steps * span.seconds / span.present.shape[1]
        parts.append(
            (times, span.boxes[index, steps], np.full(len(steps), not near_cut), addresses)
        )
    return _Path(*map(np.concatenate, zip(*parts, strict=True)))


def _seats_of(stays: Sequence[_Stay], least_seconds: float, frame_height: int) -> Floats:
    """Give (seats, 4): the places at which a student sits for long, the longest kept first."""
    steady = [stay for stay in stays if stay.span.places[stay.position]]
    boxes = np.reshape(
        [span.boxes[index, span.present[index]].mean(0) for span, index, *_ in steady], (-1, 4)
    )
    seconds = np.array([stay.span.seconds for stay in steady])

    places = []
    first_visits = []
    durations = []
    left = np.arange(len(boxes))
    for _ in range(_MOST_PLACES_TRIED):
        if not len(left):
            break
        candidates = left[:: 1 + len(left) // _MOST_CANDIDATES]
        is_near = overlaps(boxes[candidates], boxes[left]) >= _SAME_PLACE_OVERLAP
        there = left[is_near[(is_near @ seconds[left]).argmax()]]
        place = np.median(boxes[there], 0)
        if seconds[there].sum() >= least_seconds and not _stands(place, frame_height):
            places.append(place)
            first_visits.append(there[0])
            durations.append(seconds[there].sum())
        left = np.setdiff1d(left[are_apart(boxes[left], place)], there)

    is_seat = [
        first == min(first_visits) or duration >= _FURTHER_SEAT_SECONDS
        for first, duration in zip(first_visits, durations, strict=True)
    ]
    return np.reshape(places, (-1, 4))[is_seat]


def _stands(boxes: Floats, frame_height: int) -> Mask:
    """The shape of a box that the picture cuts off says nothing."""
    width, height = np.moveaxis(boxes[..., 2:] - boxes[..., :2], -1, 0)
    is_whole = boxes[..., 3] < _CUT_OFF * frame_height
    return np.asarray(is_whole & (height >= _STANDING_SHAPE * width))


def _whereabouts(path: _Path, seats: Floats, frame_height: int) -> tuple[Floats, Floats]:
    """Give `away` and `on_feet` at each step of a path: 1, 0, or NaN for unknown."""
    in_seat = ~are_apart(path.boxes[:, None], seats).all(1)
    away = np.where(in_seat, 0.0, np.nan)
    on_feet = away.copy()

    # Take each trip: a run of steps out of the seat, or all of them for someone without a seat.
    edges = np.flatnonzero(np.diff(np.r_[True, in_seat, True]))
    for first, stop in edges.reshape(-1, 2):
        trip = slice(first, stop)
        clear_boxes = path.boxes[trip][path.is_clear[trip]]
        if not len(clear_boxes) or np.ptp(path.times[trip]) < _LEAST_TRIP_SECONDS:
            continue
        if len(seats):
            has_walked = _reach(clear_boxes, seats).min(1).max() >= _LEAST_TRIP_SIDES
        else:
            has_walked = _has_pace(clear_boxes, path.times[trip][path.is_clear[trip]])
        on_feet[trip] = (
            1 if has_walked else np.where(_stands(path.boxes[trip], frame_height), 1, np.nan)
        )
        left_from_seat = first > 0 and path.times[first] - path.times[first - 1] <= _LEAVING_SECONDS
        if has_walked and left_from_seat and path.is_clear[first]:
            away[trip] = 1
    away[~path.is_clear] = np.nan
    on_feet[~path.is_clear] = np.nan
    return away, on_feet


def _has_pace(boxes: Floats, times: Floats) -> bool:
    """Say whether someone ever covers ground. A half hidden student's box only creeps about."""
    later = np.searchsorted(times, times + _PACE_SECONDS) - 1
    offsets = (centres(boxes[later]) - centres(boxes)) * _ACROSS
    return bool((np.linalg.norm(offsets, axis=1) >= _LEAST_TRIP_SIDES * sides_of(boxes)).any())


def _reach(boxes: Floats, places: Floats) -> Floats:
    """Give (boxes, places): how far each box is from each place, in the place's sides."""
    offsets = (centres(boxes)[:, None] - centres(places)) * _ACROSS
    return np.asarray(np.linalg.norm(offsets, axis=2) / sides_of(places))
