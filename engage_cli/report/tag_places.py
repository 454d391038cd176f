"""Where a student's tag goes in a crowd. Above their box is the face of whoever sits behind."""

import numpy as np

from engage_cli.runtime.arrays import Floats

# A head is taken to be at the top of its box, in the middle.
_HEAD_WIDTH = 0.7
"""In widths of the box."""
_HEAD_HEIGHT = 0.7
"""In widths of the box, but no more than `_LONGEST_HEAD`."""
_LONGEST_HEAD = 0.6
"""In heights of the box."""

_SHARES = np.linspace(0, 1, 9)
_WITHIN = np.stack(np.meshgrid(_SHARES, _SHARES), 2).reshape(-1, 2)
"""The places in a box that are tried, as shares of its width and height."""

# Beside these, a tag that lies wholly on a head costs 1.
_ON_TAG_COST = 4.0
_DISTANCE_COST = 0.3
"""For each side of the box between the tag and the chin, where it is plain whose it is."""
_ABOVE_DISTANCE = 0.2
"""Just above the head it is nearly as plain, so that counts as this far from the chin."""


def place_tags(boxes: Floats, tag_sizes: Floats) -> Floats:
    """Put each tag near its student's chin, and as far as can be off all heads and other tags.

    Args:
        boxes: (students, 4), in pixels.
        tag_sizes: (students, 2): each tag's width and height, in pixels.

    Returns:
        (students, 2): each tag's centre, as shares of its box's width and height.
    """
    sides = np.maximum(boxes[:, 2:] - boxes[:, :2], 1)
    heads = _heads(boxes, sides)
    places = np.zeros((len(boxes), 2))
    placed = np.empty((0, 4))
    for row in np.argsort(sides.prod(1), kind="stable"):  # The small have the least choice.
        just_above = (0.5, -tag_sizes[row, 1] / 2 / sides[row, 1])  # Free in the back row.
        candidates = np.vstack([_WITHIN, just_above])
        centres = boxes[row, :2] + candidates * sides[row]
        tags = np.c_[centres - tag_sizes[row] / 2, centres + tag_sizes[row] / 2]
        chin = (0.5, (heads[row, 3] - boxes[row, 1]) / sides[row, 1])
        cost = _covered(tags, heads) + _ON_TAG_COST * _covered(tags, placed)
        cost += _DISTANCE_COST * np.r_[np.linalg.norm(_WITHIN - chin, axis=1), _ABOVE_DISTANCE]
        places[row] = candidates[cost.argmin()]
        placed = np.vstack([placed, tags[cost.argmin()]])
    return places


def _heads(boxes: Floats, sides: Floats) -> Floats:
    widths, heights = sides.T
    x1, y1, x2, _ = boxes.T
    margin = widths * (1 - _HEAD_WIDTH) / 2
    head_heights = np.minimum(_HEAD_HEIGHT * widths, _LONGEST_HEAD * heights)
    return np.column_stack([x1 + margin, y1, x2 - margin, y1 + head_heights])


def _covered(tags: Floats, others: Floats) -> Floats:
    """Give the share of each tag that lies on the other boxes, summed over those."""
    top_left = np.maximum(tags[:, None, :2], others[:, :2])
    bottom_right = np.minimum(tags[:, None, 2:], others[:, 2:])
    shared = (bottom_right - top_left).clip(0).prod(2).sum(1)
    return np.asarray(shared / (tags[:, 2:] - tags[:, :2]).prod(1))
