"""How likely each face is to be a person's, judged among the other faces of its picture.

A lowered or distant face scores no more than a hand or the back of a chair. What tells them apart
is where they are: neighbours have heads of one size, and nobody has a face on their chest.
"""

import numpy as np

from engage_cli.finding.found import Found
from engage_cli.runtime.arrays import Floats
from engage_cli.tracking.boxes import best_pairs, centres, overlaps
from engage_cli.tracking.heads import sides_of

SURE_FACE = 0.6
"""The detector's score above which a face hardly ever is anything else."""

_TO_PERSON_SCORE = 0.3
"""Added to the detector's score. A face of 0.4 is a person as often as a body of 0.7 is."""
_DOUBT = 0.1
"""Taken off for each thing that speaks against a face."""

_SAME_FACE_OVERLAP = 0.3
_MISSED_SCORE = 0.2
"""Stands for the score of a face that one look has not given."""

_NEIGHBOURS = 5
_LEAST_NEIGHBOURS = 3
_ALONG_A_ROW = np.array([0.5, 1.0])
"""Heads change in size from row to row more than along one, so a sideways step counts half."""
_ODD_SIZES = (1.5, 2.25)
"""Each of these ratios to its neighbours' size that a face exceeds is one doubt."""
_DISTANT_SHARE = 0.015
"""Of the picture's longer side. Faces this small score less than near ones, by `_DISTANT_BONUS`."""
_DISTANT_BONUS = 0.05

# In sides of a better face, from its centre.
_HEAD_REACH = 0.9
_CHEST_REACH = 2.0


def weigh_faces(faces: Found, picture_side: int) -> Found:
    """Give each face the score of a person.

    Args:
        faces: As the face detector gives them.
        picture_side: The picture's longer side, in pixels.

    Returns:
        The same boxes. A score may be over 1.
    """
    scores = faces.scores + _TO_PERSON_SCORE - _DOUBT * _doubts_by_place(faces)
    if (faces.scores > SURE_FACE).sum() >= _LEAST_NEIGHBOURS:
        usual_sides = _neighbours_sides(faces)
        misfit = np.abs(np.log(sides_of(faces.boxes) / usual_sides))
        doubts = (misfit[:, None] > np.log(_ODD_SIZES)).sum(1)
        is_distant = (doubts == 0) & (usual_sides < _DISTANT_SHARE * picture_side)
        scores += _DISTANT_BONUS * is_distant - _DOUBT * doubts
    return Found(faces.boxes, scores)


def with_mirror_image(faces: Found, mirrored: Found, width: int) -> Found:
    """Average two looks at a picture.

    Args:
        faces: From the picture.
        mirrored: From its mirror image.
        width: The picture's, in pixels.

    Returns:
        Each face once, with the mean of its two scores.
    """
    x1, y1, x2, y2 = mirrored.boxes.T
    second = Found(np.c_[width - x2, y1, width - x1, y2], mirrored.scores)
    overlap = overlaps(faces.boxes, second.boxes)
    rows, columns = best_pairs(-overlap, overlap > _SAME_FACE_OVERLAP)
    other_scores = np.full(len(faces), _MISSED_SCORE)
    other_scores[rows] = second.scores[columns]
    new = second[~(overlap > _SAME_FACE_OVERLAP).any(0)]
    return Found.joined(
        [
            Found(faces.boxes, (faces.scores + other_scores) / 2),
            Found(new.boxes, (new.scores + _MISSED_SCORE) / 2),
        ]
    )


def _neighbours_sides(faces: Found) -> Floats:
    """Give for each face the median side of the nearest sure ones."""
    sure = np.flatnonzero(faces.scores > SURE_FACE)
    places = centres(faces.boxes) * _ALONG_A_ROW
    distances = np.linalg.norm(places[:, None] - places[sure], axis=2)
    distances[sure, np.arange(len(sure))] = np.inf
    nearest = np.argsort(distances, 1)[:, :_NEIGHBOURS]
    return np.asarray(np.median(sides_of(faces.boxes[sure])[nearest], 1))


def _doubts_by_place(faces: Found) -> Floats:
    """Count one doubt for lying on a better face's chest, and two for lying on its head."""
    middles = centres(faces.boxes)
    offsets = (middles[:, None] - middles) / sides_of(faces.boxes)[:, None]
    across = np.abs(offsets[..., 0])
    down = offsets[..., 1]
    in_line = (
        (faces.scores > faces.scores[:, None]) & (across < _HEAD_REACH) & (down > -_HEAD_REACH)
    )
    on_head = (in_line & (down < _HEAD_REACH)).any(1)
    on_head_or_chest = (in_line & (down < _CHEST_REACH)).any(1)
    return np.asarray(on_head.astype(float) + on_head_or_chest)
