"""The tracker's appearance vector: the colours of a box's upper and lower half.

The paper does not say what it used. Colours tell neighbours apart for some seconds, work with any
detector, and unlike a re-identification network they cannot recognise a person on another day.
"""

import numpy as np
from numpy.typing import NDArray

from engage_cli.runtime.arrays import Floats, Picture

_HALVES = 2
_ROWS = (np.arange(24) + 0.5) / 24
"""Where a box is sampled, as shares of its height."""
_COLUMNS = 0.25 + 0.5 * (np.arange(10) + 0.5) / 10
"""As shares of its width. Only the middle half is used: the sides are mostly background."""

_LEVELS = 4
"""Bins along each of the three colour axes."""
_TINT_GAIN = 2.5
"""Spreads the colour differences over their bins, since clothes are mostly near grey."""
_DARK_FLOOR = 0.5
"""Added to the brightness that a tint is divided by, so that noise in the dark stays small."""
_LARGEST_VALUE = 99
"""Two digits keep a line of detections short."""


def colours_in(picture: Picture, boxes: Floats) -> NDArray[np.uint8]:
    """Sample the colours at a grid of points in each half of each box.

    Args:
        picture: (height, width, 3), RGB.
        boxes: (boxes, 4), in the picture's pixels.

    Returns:
        (boxes, 2, points, 3), the upper half first.
    """
    height, width = picture.shape[:2]
    x1, y1, x2, y2 = boxes.T[:, :, None]
    rows = (y1 + (y2 - y1) * _ROWS).astype(int).clip(0, height - 1)
    columns = (x1 + (x2 - x1) * _COLUMNS).astype(int).clip(0, width - 1)
    pixel_numbers = rows[:, :, None] * width + columns[:, None]
    colours: NDArray[np.uint8] = picture.reshape(-1, 3).take(pixel_numbers, 0)
    return colours.reshape(len(boxes), _HALVES, len(_ROWS) * len(_COLUMNS) // _HALVES, 3)


def appearance(colours: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Turn each box's colours into its appearance vector.

    Args:
        colours: (boxes, 2, points, 3), from `colours_in`.

    Returns:
        (boxes, 128), from 0 to 99: the square root of each half's colour histogram. The cosine of
        two such vectors is the Bhattacharyya coefficient.
    """
    box_count, _, points, _ = colours.shape

    # Place each point on three axes: brightness, red against green, and yellow against blue.
    red, green, blue = np.moveaxis(colours, -1, 0).astype(np.float32, order="C") / 255
    light = (red + green + blue) / 3
    differences = np.stack([red - green, (red + green) / 2 - blue])
    tint = _TINT_GAIN * differences / (light + _DARK_FLOOR) / 2 + 0.5
    positions = np.concatenate([np.sqrt(light)[None], tint.clip(0, 1)]) * (_LEVELS - 1)

    # Bins overlap, so that a small change of light makes a small change in the vector.
    levels = np.arange(_LEVELS, dtype=np.float32)[:, None]
    by_light, by_red, by_yellow = np.maximum(0, 1 - np.abs(positions[:, :, :, None] - levels))

    # A point's share in a bin is the product over the axes. The matrix product sums the points.
    by_light_and_red = by_light[:, :, :, None] * by_red[:, :, None]
    by_light_and_red = by_light_and_red.reshape(box_count, _HALVES, _LEVELS**2, points)
    counts = (by_light_and_red @ by_yellow.swapaxes(2, 3)).reshape(box_count, _HALVES * _LEVELS**3)
    return np.asarray(np.rint(_LARGEST_VALUE * np.sqrt(counts / points)), np.int64)
