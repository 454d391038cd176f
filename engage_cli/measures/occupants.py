"""Which places are seats, and which seat each track belongs to at each moment."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from engage_cli.measures.places import Place, Span, TrackKey, View
from engage_cli.runtime.arrays import Mask
from engage_cli.tracking.boxes import overlaps

NEAR_SEAT_OVERLAP = 0.25
"""A box that overlaps a seat by so much may be that of its student."""

_SEAT_SECONDS = 20.0
_SEAT_SHARE = 0.2
"""A seat is kept for so long, or in a short recording for this share of it."""
_HOME_SHARE = 0.2
"""A track's home is the first place at which it spends this share of its time in a view."""
_MOST_SHARED_TIME = 0.2
"""Two places that are both taken for this share of the lesser's time are two people's."""
_SAME_HEAD_DISTANCE = 0.3
"""In sides of the smaller box."""
_MS_PER_SECOND = 1000
"""Times are added up in whole milliseconds, so that equal ones compare as equal."""


@dataclass(frozen=True)
class Seat:
    """A place that is somebody's for a good part of the recording."""

    place: Place


Occupant = Seat | TrackKey
"""Who a track is: the student of a seat, or failing that only itself."""


def find_seats(spans: Sequence[Span]) -> dict[Place, Seat]:
    """Decide which places are seats. One where a track only stops by is none.

    Args:
        spans: A recording's, in order of time.

    Returns:
        The seat of each place that is one, the longest kept first. Two places may be one seat.
    """
    recording_seconds = sum(span.seconds for span in spans)
    least_ms = _MS_PER_SECOND * min(_SEAT_SECONDS, _SEAT_SHARE * recording_seconds)
    places = [place for place, ms in _time_as_home(spans).most_common() if ms >= least_ms]
    seats = {place: Seat(place) for place in places}

    # The detector may box someone now with the desk and now without, but seldom both at once.
    taken_in = _spans_by_place(spans)
    for main, lesser in combinations(places, 2):
        already_merged = seats[main].place != main or seats[lesser].place != lesser
        if already_merged or main.view is not lesser.view:
            continue
        both_taken = taken_in[main] & taken_in[lesser]
        seldom_both = len(both_taken) < _MOST_SHARED_TIME * len(taken_in[lesser])
        if seldom_both and _share_a_head(main, lesser):
            seats[lesser] = seats[main]
    return seats


def _time_as_home(spans: Sequence[Span]) -> Counter[Place]:
    """Give the milliseconds that each place is kept by tracks whose home it is."""
    stays: dict[tuple[TrackKey, View], Counter[Place | None]] = defaultdict(Counter)
    for span in spans:
        for track, place in zip(span.tracks, span.places, strict=True):
            stays[track, span.view][place] += round(_MS_PER_SECOND * span.seconds)

    time_as_home: Counter[Place] = Counter()
    for ms_by_place in stays.values():
        least_ms = _HOME_SHARE * ms_by_place.total()
        for place, ms in ms_by_place.items():  # In the order of their first visits.
            if place is not None and ms >= least_ms:
                time_as_home[place] += ms
                break
    return time_as_home


def _spans_by_place(spans: Sequence[Span]) -> dict[Place, set[int]]:
    """Give the numbers of the spans in which each place is taken."""
    numbers = defaultdict(set)
    for span_number, span in enumerate(spans):
        for place in span.places:
            if place is not None:
                numbers[place].add(span_number)
    return numbers


def _share_a_head(first: Place, second: Place) -> bool:
    """Say whether the middles of the two boxes' top edges are close together."""
    boxes = np.stack([first.box, second.box])
    x1, y1, x2, _ = boxes.T
    heads = np.c_[(x1 + x2) / 2, y1]
    smaller_sides = (boxes[:, 2:] - boxes[:, :2]).min(0)
    return bool((np.ptp(heads, axis=0) < _SAME_HEAD_DISTANCE * smaller_sides).all())


class _Sitting(NamedTuple):
    span_number: int
    seat: Seat


class _Claim(NamedTuple):
    """That a track of a span, known by its index there, may be a seat's student."""

    track_index: int
    seat: Seat


def find_occupants(spans: Sequence[Span], seats: Mapping[Place, Seat]) -> list[list[Occupant]]:
    """Say who each track is. Whoever is in a seat is its student, and stays so after leaving it.

    Args:
        spans: A recording's, in order of time.
        seats: From `find_seats`.

    Returns:
        For each span, the occupant of each of its tracks. Two tracks are the same seat's only if
        they are never seen at the same step.
    """
    sittings: dict[TrackKey, list[_Sitting]] = defaultdict(list)
    for span_number, span in enumerate(spans):
        for track, place in zip(span.tracks, span.places, strict=True):
            if place is not None and place in seats:
                sittings[track].append(_Sitting(span_number, seats[place]))
    return [
        _grant(span, _claims(span, span_number, seats, sittings))
        for span_number, span in enumerate(spans)
    ]


def _claims(
    span: Span,
    span_number: int,
    seats: Mapping[Place, Seat],
    sittings: Mapping[TrackKey, list[_Sitting]],
) -> Iterator[_Claim]:
    """Yield the seats that a span's tracks may belong to, the surest claims first."""
    # The seat that a track is in.
    unseated = []
    for index, place in enumerate(span.places):
        if place is not None and place in seats:
            yield _Claim(index, seats[place])
        else:
            unseated.append(index)

    # The seat that it was last in, or before its first sitting the one that it will be in.
    for index in unseated:
        if history := sittings.get(span.tracks[index]):
            earlier = bisect_left(history, span_number, key=lambda sitting: sitting.span_number)
            yield _Claim(index, history[max(earlier - 1, 0)].seat)

    # The seat next to which it stays.
    in_view = [place for place in seats if place.view is span.view]
    seat_boxes = span.view.place_boxes[[place.number for place in in_view]]
    for index in unseated:
        place = span.places[index]
        if place is not None and in_view:
            overlap = overlaps(place.box[None], seat_boxes)[0]
            if overlap.max() >= NEAR_SEAT_OVERLAP:
                yield _Claim(index, seats[in_view[overlap.argmax()]])


def _grant(span: Span, claims: Iterator[_Claim]) -> list[Occupant]:
    """Grant each track its first claim to a seat whose student is not in view as another track."""
    granted: dict[int, Seat] = {}
    steps_taken: dict[Seat, Mask] = {}
    for index, seat in claims:
        if index in granted:
            continue
        present = span.present[index]
        if seat not in steps_taken:
            steps_taken[seat] = present
        elif (steps_taken[seat] & present).any():
            continue
        else:
            steps_taken[seat] = steps_taken[seat] | present
        granted[index] = seat
    return [granted.get(index, track) for index, track in enumerate(span.tracks)]
