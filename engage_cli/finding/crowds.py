"""When the detector of bodies needs a larger picture."""

from engage_cli.runtime.arrays import Floats

_SMALL_SHARE = 0.08
"""DETR at 640 px misses people whose height is under this share of the frame's longer side."""
_SMALL_PEOPLE_OF_A_CROWD = 2
_PEOPLE_OF_A_CROWD = 12
"""It also misses people among so many."""


def is_crowd(boxes: Floats, picture_side: int) -> bool:
    """Say whether a picture has many people, or small ones.

    Args:
        boxes: (people, 4), of those who are known so far.
        picture_side: The picture's longer side, in the same pixels.

    Returns:
        Whether a larger picture would show more.
    """
    small = boxes[:, 3] - boxes[:, 1] < _SMALL_SHARE * picture_side
    return bool(small.sum() >= _SMALL_PEOPLE_OF_A_CROWD or len(boxes) >= _PEOPLE_OF_A_CROWD)
