"""Students who last a lesson: broken tracks are rejoined by seat, never by looks."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from engage_cli.measures.places import Room, Span, find_places
from engage_cli.measures.windows import Window
from engage_cli.runtime.arrays import Floats
from engage_cli.tracking.boxes import overlaps

_SEAT_SECONDS, _SEAT_SHARE = 20.0, 0.2
"""A seat is kept for so long, or in a short recording for this share of it."""
_HOME_SHARE = 0.2
"""A track's seat is the first place at which it spends this share of its time."""
_NEAR_SEAT = 0.25

_Track = tuple[int, int]
"""A run of the tracker, and an id in it."""
_Place = tuple[Room, int]


@dataclass(frozen=True)
class Seating:
    """For one window, each (tracks, steps)."""

    students: Floats
    away: Floats
    """1 out of the seat, 0 in it, NaN without one, around a cut or in a neighbour's."""
    seats: dict[int, tuple[int, list[float]]]
    """By student: the number of the camera's view, and the seat's box in it."""
    cut: bool


def _tracks(span: Span, windows: Sequence[Window]) -> list[_Track]:
    return [(span.run, windows[span.window].ids[row]) for row in span.rows]


def _find_seats(spans: list[Span], windows: Sequence[Window]) -> dict[_Place, _Place]:
    """Give the seat of each place that is one. Where a track only stops by is none."""
    stays: dict[tuple[_Track, Room], Counter[int]] = defaultdict(Counter)
    times: dict[_Place, set[int]] = defaultdict(set)
    for number, span in enumerate(spans):
        for track, place in zip(_tracks(span, windows), span.places.tolist(), strict=True):
            stays[track, span.room][place] += round(1000 * span.seconds)
            times[span.room, place].add(number)
    kept: Counter[_Place] = Counter()
    for (_, room), own in stays.items():
        homes = [p for p, time in own.items() if p >= 0 and time >= _HOME_SHARE * own.total()]
        if homes:
            kept[room, homes[0]] += own[homes[0]]
    least = 1000 * min(_SEAT_SECONDS, _SEAT_SHARE * sum(span.seconds for span in spans))
    seats = {place: place for place, time in kept.most_common() if time >= least}
    # The detector may box someone now with the desk and now without, but seldom both at once.
    for a, b in combinations(seats, 2):
        apart = a[0] is b[0] and len(times[a] & times[b]) < 0.2 * len(times[b])
        if apart and seats[a] == a and seats[b] == b and _share_a_head(a[0].places[[a[1], b[1]]]):
            seats[b] = a
    return seats


def _share_a_head(boxes: Floats) -> bool:
    heads = np.c_[boxes[:, ::2].mean(1), boxes[:, 1]]
    return bool((np.ptp(heads, axis=0) < 0.3 * (boxes[:, 2:] - boxes[:, :2]).min(0)).all())


def _occupants(
    spans: list[Span], windows: Sequence[Window], seats: dict[_Place, _Place]
) -> Iterator[list[_Place | _Track]]:
    """Whoever is in a seat is its student. Out of it, a track is the student whom it was last."""
    seated: dict[_Track, list[tuple[int, _Place]]] = defaultdict(list)
    for number, span in enumerate(spans):
        for track, place in zip(_tracks(span, windows), span.places.tolist(), strict=True):
            if seat := seats.get((span.room, place)):
                seated[track].append((number, seat))

    def wishes(number: int, tracks: list[_Track]) -> Iterator[tuple[int, _Place | None]]:
        """Yield rows with a seat that they may be, the surest first."""
        span = spans[number]
        for row, place in enumerate(span.places.tolist()):
            yield row, seats.get((span.room, place))
        others = [row for row, p in enumerate(span.places.tolist()) if (span.room, p) not in seats]
        for row in others:
            if own := seated.get(tracks[row]):
                before = bisect_left(own, number, key=lambda visit: visit[0]) - 1
                yield row, own[max(before, 0)][1]
        here = [place for place in seats if place[0] is span.room]
        for row in (row for row in others if span.places[row] >= 0 and here):
            places = span.room.places
            near = overlaps(places[[span.places[row]]], places[[place for _, place in here]])[0]
            yield row, seats[here[near.argmax()]] if near.max() >= _NEAR_SEAT else None

    for number, span in enumerate(spans):
        tracks, found = _tracks(span, windows), dict[int, _Place | _Track]()
        present, taken = windows[span.window].present[span.rows, span.steps], dict[_Place, Floats]()
        for row, seat in wishes(number, tracks):
            if seat and row not in found and not (seat in taken and taken[seat] @ present[row]):
                found[row], taken[seat] = seat, taken.get(seat, False) | present[row]
        yield [found.get(row, track) for row, track in enumerate(tracks)]


def seat_students(windows: Sequence[Window]) -> list[Seating]:
    """Take a recording's windows in order. A student's id is that of their first track."""
    spans = list(find_places(windows))
    cuts = {span.window for span in spans if span.cut}
    found = [
        Seating(np.zeros(w.present.shape, int), np.full(w.present.shape, np.nan), {}, n in cuts)
        for n, w in enumerate(windows)
    ]
    ids: dict[_Place | _Track, int] = {}
    rooms: dict[int, set[object]] = defaultdict(set)
    latest: dict[_Track, int] = {}
    spare = max((id for window in windows for id in window.ids), default=0)
    seats = _find_seats(spans, windows)
    occupants = _occupants(spans, windows, seats)
    for number, (span, own) in enumerate(zip(spans, occupants, strict=True)):
        seating = found[span.window]
        # A track's box slides from one side of a cut to the other between two detections.
        steady = not any(near.cut for near in spans[max(number - 1, 0) : number + 2])
        present = {ids.get(who) for who in own}
        empty = [n for room, n in set(seats.values()).difference(own) if room is span.room]
        homes: dict[int, int] = {}
        for row, (who, track) in enumerate(zip(own, _tracks(span, windows), strict=True)):
            if who not in ids:
                # A track that goes on into another view takes its student along.
                id = latest.get(track, track[1])
                known = track in latest and isinstance(who[0], Room) and who[0] not in rooms[id]
                if id in present or (rooms[id] and not known):
                    id = spare = spare + 1
                ids[who] = id
                rooms[id].add(who[0])
                present.add(id)
            latest[track] = seating.students[span.rows[row], span.steps] = ids[who]
            if isinstance(room := who[0], Room):
                seat = room.places[who[1]]
                seating.seats[ids[who]] = room.number, seat.round(1).tolist()
                if steady and room is span.room:
                    homes[row] = who[1]
        rows, places = list(homes), span.room.places
        away = _is_away(span.boxes[rows], places[list(homes.values()), None], places[empty])
        seating.away[span.rows[rows], span.steps] = away
    return found


def _is_away(boxes: Floats, seats: Floats, empty: Floats) -> Floats:
    """Neither box holds the other's centre, as one would that took in a passer-by.

    At a seat that is `empty` otherwise it is unknown: the track may have leapt to its student.
    """

    def outside(box: Floats, other: Floats) -> Floats:
        centre = (box[..., :2] + box[..., 2:]) / 2
        return np.asarray(((centre < other[..., :2]) | (centre > other[..., 2:])).any(-1))

    away = outside(boxes, seats) & outside(seats, boxes)
    found = away.astype(float)
    found[away] = np.where((overlaps(boxes[away], empty) >= _NEAR_SEAT).any(1), np.nan, 1)
    return np.asarray(found)
