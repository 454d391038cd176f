"""Which detection is whose. A person may claim one by staying put, or by having walked there.

Costs are in sides of a face. The cheapest claims win, all at once, so a neighbour who is seen
keeps their own head, and someone in their seat comes before a passer-by.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from engage_cli.formats.schema.settings import TrackSettings
from engage_cli.runtime.arrays import Floats, Mask
from engage_cli.tracking.boxes import best_pairs, overlaps
from engage_cli.tracking.deep_sort import LiveTrack
from engage_cli.tracking.gallery import least_distances
from engage_cli.tracking.person import Person
from engage_cli.tracking.sightings import Sightings, head_distances, size_misfits

_MOST_COST = 3.0
_MOST_WEAK_COST = 1.75
"""A weak detection may be a hand or a bag, so it counts only just where somebody is expected."""
_SIZE_COST = 2.0
_GUESSED_SIZE_COST = 0.5
_COLOUR_COST = 0.75
"""For colours as far apart as `max_cosine`."""
_UNPROVEN_WEIGHT = 0.7
"""So that something that flickered once does not take a student's head."""
_LEAST_STEADY_WEIGHT = 0.5
"""Whoever is found there in every frame comes before someone who is found now and then."""
_BOX_COST = 2.0
"""For no overlap. It stands in for the distance where a head is only guessed."""
_LEAST_OVERLAP = 0.3

_OTHER_COLOURS = 2.0
"""In `max_cosine`. Whoever differs by more is somebody else, even in the same place."""
SAME_COLOURS = 0.5
"""In `max_cosine`. Someone who has been out of sight is known again only within this."""
_LEAST_WITNESSES = 4
"""So many detections tell a change of light from a change of people."""

_JUST_SEEN_SECONDS = 2.6
WALKING_SPEED = 8.0
"""In sides of a face a second."""
_TRAIL_COST = 0.6
_WALK_COST = 1.2
_GETTING_UP_COST = 0.3
_FIRST_STEP_REACH = 7.0
_TAKEN_REACH = 1.0
_TAKEN_OVERLAP = 0.5


def settle_claims(
    people: Sequence[Person],
    sightings: Sightings,
    trails: Sequence[LiveTrack | None],
    time: float,
    strong: Mask,
    settings: TrackSettings,
) -> dict[int, Person]:
    """Match people with a frame's detections.

    Args:
        people: Everyone who may be in this view.
        sightings: The frame's.
        trails: For each detection, the track that Deep SORT gave it.
        time: The frame's, in seconds.
        strong: The detections that could start a track. Nobody walks off with a weaker one.
        settings: The `track` step's.

    Returns:
        By the row of each detection that is somebody's, that person.
    """
    # Someone who walked out of sight is not brought back by a place alone: see `rejoining.py`.
    people = [
        person
        for person in people
        if person.is_settled or time - person.last_seen <= settings["max_age"]
    ]
    if not people or not len(sightings):
        return {}
    unseen_seconds = time - np.array([person.last_seen for person in people])
    just_seen = unseen_seconds <= _JUST_SEEN_SECONDS
    colours = _colour_misfits(people, sightings, settings["max_cosine"])
    both_faces = np.array([person.has_face for person in people])[:, None] & sightings.has_face
    size_costs = np.where(both_faces, _SIZE_COST, _GUESSED_SIZE_COST)

    staying = _staying_costs(people, sightings, both_faces, size_costs)
    # Other colours in a picture that has changed at a stroke are another person in the same place.
    is_usurper = (colours > SAME_COLOURS) & both_faces & sightings.replaced
    is_usurper &= (staying < _MOST_COST) & np.array([[person.is_settled] for person in people])
    for person in compress(people, is_usurper.any(1)):
        person.is_displaced = True
    # Someone on the move is found where the picture has changed, and not in what was there before.
    is_moving = [
        person.evidence.has_walked and person.may_have_gone and not person.is_settled
        for person in people
    ]
    staying[np.outer(is_moving, ~sightings.stirred) & (staying > _MOST_WEAK_COST)] = np.inf
    walking = _walking_costs(people, sightings, trails, unseen_seconds, size_costs)
    walking[:, ~(strong & sightings.stirred)] = np.inf
    # Someone who is merely missed must not walk off with another's detection.
    walking[[not person.may_have_gone for person in people]] = np.inf

    costs = np.minimum(staying, walking) + _COLOUR_COST * colours
    allowed = costs < np.where(strong, _MOST_COST, _MOST_WEAK_COST)
    # Someone who was lost on the move may have gone anywhere, so their colours must agree better.
    is_expected = just_seen | [person.is_settled and not person.may_have_gone for person in people]
    is_expected &= [not person.is_displaced for person in people]
    allowed &= colours <= np.where(is_expected, _OTHER_COLOURS, SAME_COLOURS)[:, None]
    # By the square, one close match outweighs a row of people who each take their neighbour's head.
    gains = np.square(_MOST_COST - costs.clip(max=_MOST_COST)) * sightings.scores
    rows, columns = best_pairs(-gains * [[_weight_of(person)] for person in people], allowed)
    return {
        column: people[row] for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
    }


def _weight_of(person: Person) -> float:
    weight = _LEAST_STEADY_WEIGHT + (1 - _LEAST_STEADY_WEIGHT) * person.steadiness
    return weight * _UNPROVEN_WEIGHT if person.number is None else weight


def _colour_misfits(people: Sequence[Person], sightings: Sightings, max_cosine: float) -> Floats:
    """Give (people, detections) in `max_cosine`, without what the light has done to everyone."""
    if not max_cosine:
        return np.zeros((len(people), len(sightings)))
    galleries = [person.gallery for person in people]
    distances, _ = least_distances(galleries, sightings.colours, len(sightings))
    if len(sightings) >= _LEAST_WITNESSES:
        distances = np.maximum(distances - np.median(distances.min(0)), 0)
    return distances / max_cosine


def _staying_costs(
    people: Sequence[Person], sightings: Sightings, both_faces: Mask, size_costs: Floats
) -> Floats:
    """Give (people, detections): how far each is from the person's spot, or from their seat."""
    spots = np.array([person.spot.head for person in people])
    seats = np.array([(person.seat or person.spot).head for person in people])
    latest = np.array([person.head for person in people])
    heads = sightings.heads
    # Halfway between where they usually are and where they just were.
    at_spot = (head_distances(spots, heads) + head_distances(latest, heads)) / 2
    overlap = overlaps(np.array([person.box for person in people]), sightings.boxes)
    by_box = np.where(~both_faces & (overlap > _LEAST_OVERLAP), _BOX_COST * (1 - overlap), np.inf)
    return np.asarray(
        np.minimum(
            np.minimum(at_spot, by_box) + size_costs * size_misfits(spots, heads),
            head_distances(seats, heads) + size_costs * size_misfits(seats, heads),
        )
    )


def _walking_costs(
    people: Sequence[Person],
    sightings: Sightings,
    trails: Sequence[LiveTrack | None],
    unseen_seconds: Floats,
    size_costs: Floats,
) -> Floats:
    """Give (people, detections): how unlikely it is that the person has walked there."""
    latest = np.array([person.head for person in people])
    distances = head_distances(latest, sightings.heads)
    reach = WALKING_SPEED * np.maximum(unseen_seconds, 1 / WALKING_SPEED)[:, None]
    may_have_walked = (distances < reach) & (unseen_seconds <= _JUST_SEEN_SECONDS)[:, None]
    costs = np.where(may_have_walked, _WALK_COST + distances / reach, np.inf)
    column_of_trail = {trail: column for column, trail in enumerate(trails) if trail}
    for row, person in enumerate(people):
        if person.trail in column_of_trail:
            costs[row, column_of_trail[person.trail]] = _TRAIL_COST
    costs += size_costs * size_misfits(latest, sightings.heads)

    # Nobody gets from their place to somebody else's in one step, nor has theirs taken at once.
    # Such a leap is a neighbour's detection, or the tiles of a video call that have shifted.
    is_settled = np.array([person.is_settled for person in people])
    spots = np.array([person.spot.head for person in people])
    at_settled_spot = (head_distances(spots, sightings.heads) < _TAKEN_REACH) & is_settled[:, None]
    overlap = overlaps(np.array([person.box for person in people]), sightings.boxes)
    is_theirs = at_settled_spot | ((overlap > _TAKEN_OVERLAP) & is_settled[:, None])
    is_anothers = is_theirs.sum(0) > is_theirs
    costs[is_settled] += _GETTING_UP_COST
    costs[is_settled[:, None] & (distances > _FIRST_STEP_REACH)] = np.inf
    costs[is_settled[:, None] & is_anothers] = np.inf
    costs[at_settled_spot.any(1)] = np.inf
    return costs
