"""Finding, at the end of a window, the newcomers who are really a known student again."""

from collections.abc import Mapping, Sequence

import numpy as np

from engage_cli.tracking.claims import SAME_COLOURS, WALKING_SPEED
from engage_cli.tracking.person import Person
from engage_cli.tracking.presence import Visit
from engage_cli.tracking.sightings import head_distances

_LEAN_SIDES = 3.0
"""Someone who bends or stretches far may be lost and found again within this reach."""
_LEAN_SECONDS = 3.0
_HIDDEN_SECONDS = 4.0


def same_student(
    student: Person,
    people: Sequence[Person],
    visits: Mapping[Person, Sequence[Visit]],
    max_cosine: float,
) -> Person | None:
    """Find someone who has been followed as a stranger, but is this student.

    Args:
        student: Someone with a number.
        people: Everyone of the view.
        visits: Each person's detections in this window, after the last one before it.
        max_cosine: The usual limit of the distance between one person's colours.

    Returns:
        Someone where the student would be, who is never seen together with them, and wears the same
        colours. None if there is nobody like that.
    """
    times = {visit.moment.time for visit in visits.get(student, [])}
    for other in people:
        if other.evidence.first_seen <= student.evidence.first_seen:
            continue
        if other.number is not None and other.evidence.first_seen <= student.last_seen:
            continue
        is_same = any(test(student, other, max_cosine) for test in _WAYS_TO_BE_LOST)
        if is_same and times.isdisjoint(visit.moment.time for visit in visits.get(other, [])):
            return other
    return None


def _has_returned(student: Person, other: Person, max_cosine: float) -> bool:
    """Someone who comes back to the room has a new track until they sit down."""
    seat = student.seat
    if seat is None or not other.is_settled or not seat.holds(other.spot.head):
        return False
    before, now = seat.colours, other.spot.colours
    if before is None or now is None or before.shape != now.shape:
        return True
    distance = 1 - before @ now / np.linalg.norm(before) / np.linalg.norm(now)
    return bool(distance <= SAME_COLOURS * max_cosine)


def _has_leant(student: Person, other: Person, max_cosine: float) -> bool:
    """A lean changes both where a head is and the colours around it, but not in every frame."""
    if other.number is not None or other.evidence.has_walked or not student.is_settled:
        return False
    x, y, side = student.spot.head
    if np.hypot(*(other.spot.head[:2] - (x, y))) > _LEAN_SIDES * side:
        return False
    # After an absence, or where another was seen in their place, it may well be somebody else.
    is_at_once = other.evidence.first_seen - student.last_seen <= _LEAN_SECONDS
    share = 1.0 if is_at_once and not student.is_displaced else SAME_COLOURS
    return _least_distance(student, other) <= share * max_cosine


def _has_walked_on(student: Person, other: Person, max_cosine: float) -> bool:
    """Someone who walks behind others, or bends to sit down, is lost for a few frames."""
    if other.number is not None or student.is_settled or not student.evidence.has_walked:
        return False
    gap = other.evidence.first_seen - student.last_seen
    way = head_distances(student.head[None], other.evidence.first_head[None]).item()
    if not (0 < gap <= _HIDDEN_SECONDS and way <= WALKING_SPEED * gap):
        return False
    return _least_distance(student, other) <= max_cosine


_WAYS_TO_BE_LOST = (_has_returned, _has_leant, _has_walked_on)


def _least_distance(student: Person, other: Person) -> float:
    """Compare the latest colours of two people. Without any, nothing speaks against them."""
    before, now = student.gallery, other.gallery
    if before is None or now is None or before.shape[1] != now.shape[1]:
        return 0.0
    return float(1 - (before @ now.T).max())
