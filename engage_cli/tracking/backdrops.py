"""What two frames' backdrops tell: whether they are one view, and whether a place has changed."""

import numpy as np

from engage_cli.formats.schema.values import Box
from engage_cli.runtime.arrays import Floats

_SAME_VIEW_CORRELATION = 0.7
_SAME_VIEW_SHARE = 0.45
_SAME_LEVELS = 6
_CHANGED_LEVELS = 18
"""The mean difference in a box, of 255. A lowered head makes less, and an emptied seat more."""
_FLAT = 1e-6


def correlation(first: Floats | None, second: Floats | None) -> float:
    """Compare two backdrops, whatever their light.

    Args:
        first: (rows, columns). None is a frame that has none.
        second: The same.

    Returns:
        Their correlation, or 1 if either is missing.
    """
    if first is None or second is None:
        return 1.0
    covariance = ((first - first.mean()) * (second - second.mean())).mean()
    return float((covariance + _FLAT) / (first.std() * second.std() + _FLAT))


def is_same_view(first: Floats | None, second: Floats | None) -> bool:
    """Say whether two frames show the room from one place.

    Args:
        first: A backdrop, or None.
        second: The same.

    Returns:
        False only if both are there, and unlike.
    """
    if first is None or second is None or correlation(first, second) >= _SAME_VIEW_CORRELATION:
        return True
    # Someone near the camera who moves spoils the correlation, but leaves the rest as it was.
    return bool((np.abs(first - second) <= _SAME_LEVELS).mean() >= _SAME_VIEW_SHARE)


def is_unchanged(box: Box, frame_size: Floats, first: Floats | None, second: Floats | None) -> bool:
    """Say whether a place looks the same in two frames.

    Args:
        box: The place, in the frame's pixels.
        frame_size: The frame's width and height.
        first: A backdrop, or None.
        second: The same.

    Returns:
        False if either is missing, since nothing then says that someone is still there.
    """
    if first is None or second is None:
        return False
    cells = np.array(first.shape[::-1])
    corners = np.reshape(box, (2, 2)) * cells / frame_size
    x1, y1 = np.round(corners[0]).clip(0, cells - 1).astype(int)
    x2, y2 = np.round(corners[1]).clip((x1 + 1, y1 + 1), cells).astype(int)
    difference = second - first
    difference -= np.median(difference)
    return bool(np.abs(difference[y1:y2, x1:x2]).mean() < _CHANGED_LEVELS)
