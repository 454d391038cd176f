"""The tracker's appearance vector: the colours of a box's upper and lower half.

The paper does not say what it used. Colours tell neighbours apart for some seconds, work with any
detector, and unlike a re-identification network they cannot recognise a person on another day.
"""

import numpy as np
from numpy.typing import NDArray

_LEVELS = 4
_ROWS = (np.arange(24) + 0.5) / 24
# The middle of the box: its sides are mostly background.
_COLUMNS = 0.25 + 0.5 * (np.arange(10) + 0.5) / 10


def colours_in(picture: NDArray[np.uint8], boxes: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Give (N, 2, points, 3): the colours at a grid of points in each half of each box."""
    height, width = picture.shape[:2]
    x1, y1, x2, y2 = boxes.T[:, :, None]
    rows = (y1 + (y2 - y1) * _ROWS).astype(int).clip(0, height - 1)
    columns = (x1 + (x2 - x1) * _COLUMNS).astype(int).clip(0, width - 1)
    found: NDArray[np.uint8] = picture.reshape(-1, 3).take(
        rows[:, :, None] * width + columns[:, None], 0
    )
    return found.reshape(len(boxes), 2, len(_ROWS) * len(_COLUMNS) // 2, 3)


def appearance(colours: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Give (N, 128) root histograms from 0 to 99, whose cosine is the Bhattacharyya coefficient."""
    number, _, points, _ = colours.shape
    # Bins are on brightness and two colour differences, since clothes are mostly near grey. They
    # overlap, so that a small change of light makes a small change in the vector.
    red, green, blue = np.moveaxis(colours, -1, 0).astype(np.float32, order="C") / 255
    light = (red + green + blue) / 3
    tint = 2.5 * np.stack([red - green, (red + green) / 2 - blue]) / (light + 0.5) / 2 + 0.5
    places = np.concatenate([np.sqrt(light)[None], tint.clip(0, 1)]) * (_LEVELS - 1)
    levels = np.arange(_LEVELS, dtype=np.float32)[:, None]
    a, b, c = np.maximum(0, 1 - np.abs(places[:, :, :, None] - levels))
    pairs = (a[:, :, :, None] * b[:, :, None]).reshape(number, 2, _LEVELS**2, points)
    counts = (pairs @ c.swapaxes(2, 3)).reshape(number, 2 * _LEVELS**3)
    return np.asarray(np.rint(99 * np.sqrt(counts / points)), np.int64)
