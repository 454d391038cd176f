"""From a picture's faces and bodies to its people. Someone may have either, or both."""

import numpy as np

from engage_cli.finding.found import Found, People
from engage_cli.runtime.arrays import Floats, Mask
from engage_cli.tracking.boxes import best_pairs, centres, shares_inside
from engage_cli.tracking.heads import sides_of, upper_bodies

LIKELY = 0.7
"""The score from which a face or a body is more often a person than not."""

# Which face may be a body's. Lengths are in sides of the face.
_LEAST_INSIDE = 0.6
_MOST_DEPTH = 1.2
_MOST_DEPTH_SHARE = 0.45
"""Of the body's height, for someone whose raised hand is the top of their box."""
_MOST_WIDTH = 8.0

# Which face is the likeliest of those.
_USUAL_DEPTH = 0.3
_OFF_CENTRE_COST = 2.0
_WEAK_FACE_COST = 3.0
_LIKELY_FIRST = 10.0
"""More than any other cost: a patch of hair must not take a body from its face."""

_BODY_SUPPORT = 0.25
"""The share of its body's score that a face gains."""
_SURE_BODY = 0.8
_INSIDE_BODY_DOUBT = 0.1
"""Taken off a face that lies low in a sure body: it may be a hand, or a print on a shirt."""
_NEAR_SHARE = 0.03
_LACKS_BODY_DOUBT = 0.15
"""Taken off a face without a body, if it is so near that a body would hardly be missed."""


def pair_up(faces: Found, bodies: Found, picture_side: int, least_score: float) -> People:
    """Give each body its face, and each face that is left an upper body.

    Args:
        faces: From `weigh_faces`.
        bodies: From the detector of people.
        picture_side: The picture's longer side, in pixels.
        least_score: Those who score less are left out.

    Returns:
        The people, the surest first.
    """
    inside = shares_inside(faces.boxes, bodies.boxes) > _LEAST_INSIDE
    face_sides = sides_of(faces.boxes)[:, None]
    depths = (faces.boxes[:, 1, None] - bodies.boxes[:, 1]) / face_sides
    fits = inside & _is_in_proportion(depths, face_sides, bodies.boxes)
    is_likely = faces.scores[:, None] > LIKELY
    face_rows, body_rows = best_pairs(
        _costs(faces, bodies, depths) - _LIKELY_FIRST * is_likely, fits
    )

    # Everyone with a face.
    low_in_a_body = (inside & (depths > _MOST_DEPTH) & (bodies.scores > _SURE_BODY)).any(1)
    scores = faces.scores - _INSIDE_BODY_DOUBT * low_in_a_body
    lacks_body = face_sides[:, 0] > _NEAR_SHARE * picture_side
    lacks_body[face_rows] = False
    scores -= _LACKS_BODY_DOUBT * lacks_body
    boxes = upper_bodies(faces.boxes)
    body_scores = bodies.scores[body_rows]
    holds_likely_face = np.asarray((fits & is_likely).any(0))
    is_second_box = holds_likely_face[body_rows] & ~is_likely[face_rows, 0]
    alone = np.where(is_second_box, 0, body_scores)
    scores[face_rows] = np.maximum(scores[face_rows] + _BODY_SUPPORT * body_scores, alone)
    boxes[face_rows] = bodies.boxes[body_rows]

    # A body that is left although a likely face fits it is a second box around that person.
    is_faceless = ~holds_likely_face
    is_faceless[body_rows] = False
    everyone = Found.joined([Found(boxes, scores), bodies[is_faceless]])
    their_faces = np.r_[faces.boxes, np.full((is_faceless.sum(), 4), np.nan)]

    order = np.argsort(-everyone.scores, kind="stable")
    order = order[everyone.scores[order] >= least_score]
    return People(everyone.boxes[order], everyone.scores[order].clip(max=1), their_faces[order])


def _is_in_proportion(depths: Floats, face_sides: Floats, bodies: Floats) -> Mask:
    widths, heights = (bodies[:, 2:] - bodies[:, :2]).T
    most_depths = np.maximum(_MOST_DEPTH, _MOST_DEPTH_SHARE * heights / face_sides)
    return np.asarray((depths < most_depths) & (widths < _MOST_WIDTH * face_sides))


def _costs(faces: Found, bodies: Found, depths: Floats) -> Floats:
    """Give (faces, bodies). A body's own face is at the middle of its top edge."""
    widths = bodies.boxes[:, 2] - bodies.boxes[:, 0]
    off_centre = np.abs(centres(faces.boxes)[:, :1] - centres(bodies.boxes)[:, 0]) / widths
    return np.asarray(
        np.abs(depths - _USUAL_DEPTH)
        + _OFF_CENTRE_COST * off_centre
        - _WEAK_FACE_COST * faces.scores[:, None]
        - bodies.scores
    )
