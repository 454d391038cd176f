"""Raised hands and lowered heads, by rules on keypoints."""

import numpy as np

from engage_cli.formats.cues import EARS, EYES, NOSE, SHOULDERS, WRISTS
from engage_cli.runtime.arrays import Floats

SURE = 0.5
"""The confidence above which a joint counts as seen."""

_X, _Y, _CONFIDENCE = range(3)
_XY = slice(_X, _Y + 1)
_SHOULDERS_PER_EAR_SPAN = 1.8
_LEAST_WIDTH = 1e-6
"""In pixels. Without a pose, every joint lies at the same point."""

# In shoulder widths, with heights from the neck.
_CLEAR_OF_FACE = 0.5
_ABOVE_SHOULDERS = 0.2
_LOWEST_UPRIGHT_NOSE = 0.3
_NOSE_TO_CROWN = 0.4
_SUNK_NOSE = 0.15


def body_frame(points: Floats, steady: bool = False) -> Floats:
    """Give each joint's place on the body, whatever the body's place and size in the picture.

    Args:
        points: (students, steps, joints, 3), from `formats.cues.keypoints`.
        steady: Measure by the clip's median neck and width, so that the body's movement stays.

    Returns:
        (students, steps, joints, 2): x and y from the neck, with y up, in shoulder widths.
    """
    neck = points[:, :, SHOULDERS, _XY].mean(2, keepdims=True)
    eyes = points[:, :, EYES, _XY].mean(2, keepdims=True)
    # From the side the shoulders overlap, and then the head gives the scale.
    by_head_height = np.linalg.norm(eyes - neck, axis=3)
    by_ears = _SHOULDERS_PER_EAR_SPAN * _distance_between(points, EARS)
    width = np.maximum(_distance_between(points, SHOULDERS), by_head_height)
    width = np.maximum(width, np.maximum(by_ears, _LEAST_WIDTH))
    if steady:
        neck = np.median(neck, 1, keepdims=True)
        width = np.median(width, 1, keepdims=True)
    return np.asarray((points[..., _XY] - neck) * (1, -1) / width[..., None])


def _distance_between(points: Floats, pair: list[int]) -> Floats:
    return np.asarray(np.linalg.norm(np.diff(points[:, :, pair, _XY], axis=2), axis=3))


def hand_up(points: Floats) -> Floats:
    """Find a wrist that is above the shoulders and clear of the face, or above the head.

    Args:
        points: (students, steps, joints, 3), from `formats.cues.keypoints`.

    Returns:
        (students, steps): 1 or 0, and NaN where neither shoulder is seen.
    """
    body = body_frame(points)
    wrists = body[:, :, WRISTS]
    nose = body[:, :, [NOSE]]
    clear_of_face = np.abs(wrists[..., _X] - nose[..., _X]) > _CLEAR_OF_FACE
    beside_head = clear_of_face & (wrists[..., _Y] > _ABOVE_SHOULDERS)
    above_head = wrists[..., _Y] > np.maximum(nose[..., _Y], _LOWEST_UPRIGHT_NOSE) + _NOSE_TO_CROWN
    raised = (beside_head | above_head) & (points[:, :, WRISTS, _CONFIDENCE] > SURE)
    return _where_shoulders_seen(points, raised.any(2))


def head_sunk(points: Floats) -> Floats:
    """Find a nose that is down at the shoulders, where no face model finds a face any more.

    Args:
        points: (students, steps, joints, 3), from `formats.cues.keypoints`.

    Returns:
        (students, steps): 1 or 0, and NaN where neither shoulder is seen.
    """
    return _where_shoulders_seen(points, body_frame(points)[:, :, NOSE, _Y] < _SUNK_NOSE)


def _where_shoulders_seen(points: Floats, values: Floats) -> Floats:
    return np.where(points[:, :, SHOULDERS, _CONFIDENCE].max(2) > SURE, values, np.nan)
