"""Raised hands and lowered heads, by rules on keypoints."""

import numpy as np

from engage_cli.formats.cues import EARS, EYES, NOSE, SHOULDERS, WRISTS
from engage_cli.runtime.arrays import Floats

SURE = 0.5


def body_frame(points: Floats, steady: bool = False) -> Floats:
    """Take (students, steps, joints, 3). Give x and y from the neck, y up, in shoulder widths.

    If `steady`, those are the clip's medians, so that the body's own movement stays.
    """
    neck = points[:, :, SHOULDERS, :2].mean(2, keepdims=True)
    shoulders, ears = (
        np.linalg.norm(np.diff(points[:, :, j, :2], axis=2), axis=3) for j in (SHOULDERS, EARS)
    )
    # From the side the shoulders overlap, and then the head's height above them gives the scale.
    head = np.linalg.norm(points[:, :, EYES, :2].mean(2, keepdims=True) - neck, axis=3)
    width = np.maximum(np.maximum(shoulders, head), np.maximum(1.8 * ears, 1e-6))
    if steady:
        neck, width = (np.median(own, 1, keepdims=True) for own in (neck, width))
    return np.asarray((points[..., :2] - neck) * (1, -1) / width[..., None])


def _known(points: Floats, values: Floats) -> Floats:
    return np.where(points[:, :, SHOULDERS, 2].max(2) > SURE, values, np.nan)


def hand_up(points: Floats) -> Floats:
    """A wrist above the shoulders and clear of the face, or above the head."""
    body = body_frame(points)
    wrists, nose = body[:, :, WRISTS], body[:, :, [NOSE]]
    beside = (np.abs(wrists[..., 0] - nose[..., 0]) > 0.5) & (wrists[..., 1] > 0.2)
    above = wrists[..., 1] > np.maximum(nose[..., 1], 0.3) + 0.4
    return _known(points, ((beside | above) & (points[:, :, WRISTS, 2] > SURE)).any(2))


def head_sunk(points: Floats) -> Floats:
    """The nose is down at the shoulders, where no face model finds a face any more."""
    return _known(points, body_frame(points)[:, :, NOSE, 1] < 0.15)
