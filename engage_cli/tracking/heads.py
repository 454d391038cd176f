"""The proportions of a person: from a face to the upper body, and from a body to its head."""

import numpy as np

from engage_cli.runtime.arrays import Floats
from engage_cli.tracking.boxes import centres

# An upper body, in sides of its face.
_HALF_WIDTH = 1.3
_HAIR = 0.25
_BELOW_BROW = 2.8

_TO_BUST = np.array([-0.2, 0.0, 0.2, -0.6])

_FACE_OF_WIDTH = 1 / (2 * _HALF_WIDTH)
_FACE_OF_HEIGHT = 1 / (_HAIR + _BELOW_BROW)


def sides_of(boxes: Floats) -> Floats:
    """Give the side of the square that is as large as each box.

    Args:
        boxes: (..., 4).

    Returns:
        (...).
    """
    return np.asarray(np.sqrt((boxes[..., 2:] - boxes[..., :2]).prod(-1)))


def upper_bodies(faces: Floats) -> Floats:
    """Give the box of a seated person's head and trunk, from the face alone.

    Args:
        faces: (N, 4).

    Returns:
        (N, 4), which may reach beyond the picture.
    """
    sides = sides_of(faces)
    middle = centres(faces)[:, 0]
    brow = faces[:, 1]
    boxes: Floats = np.c_[
        middle - _HALF_WIDTH * sides,
        brow - _HAIR * sides,
        middle + _HALF_WIDTH * sides,
        brow + _BELOW_BROW * sides,
    ]
    return boxes


def busts(faces: Floats) -> Floats:
    """Give a box around the head and shoulders, of which the middle half has their colours.

    Args:
        faces: (N, 4).

    Returns:
        (N, 4). It ends above the desk, and in a video call within the tile.
    """
    sides = sides_of(faces)[:, None]
    return np.asarray(upper_bodies(faces) + sides * _TO_BUST)


def likely_faces(bodies: Floats) -> Floats:
    """Guess where the face of each body is. This undoes `upper_bodies`.

    Args:
        bodies: (N, 4).

    Returns:
        (N, 4), square.
    """
    widths, heights = (bodies[:, 2:] - bodies[:, :2]).T
    sides = np.minimum(_FACE_OF_WIDTH * widths, _FACE_OF_HEIGHT * heights)
    middle = centres(bodies)[:, 0]
    brow = bodies[:, 1] + _HAIR * sides
    boxes: Floats = np.c_[middle - sides / 2, brow, middle + sides / 2, brow + sides]
    return boxes
