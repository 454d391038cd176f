"""Boxes: where a track's is at any moment, and how far two overlap.

A box is x1, y1, x2, y2, from its top left corner to its bottom right.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from engage_cli.formats.schema.lines import Track, TracksLine
from engage_cli.runtime.arrays import Floats, Indices, Mask

SLACK_SECONDS = 1e-3
"""Times in lines are rounded, so two that are this close are the same."""


def boxes_at(track: Track, times: list[float], moments: Floats) -> tuple[Floats, Mask]:
    """Give a track's box at each moment, and whether it is there.

    It is there at its own frames, and between two of them that the detector saw in a row.

    Args:
        track: One track of a line.
        times: The frames that the detector saw, in seconds from the clip's start.
        moments: (moments,), in seconds from the clip's start.

    Returns:
        The interpolated boxes (moments, 4) in pixels, and where they count (moments,).
    """
    track_times = np.array(track["t"], float)
    sides = np.array(track["boxes"]).T
    boxes = np.stack([np.interp(moments, track_times, side) for side in sides], 1)

    times_with_box = set(track["t"])
    frames = sorted(times_with_box.union(times))
    has_box = np.array([time in times_with_box for time in frames])
    frame_before = (np.searchsorted(frames, moments + SLACK_SECONDS, "right") - 1).clip(0)
    frame_after = np.searchsorted(frames, moments - SLACK_SECONDS).clip(max=len(frames) - 1)
    return boxes, has_box[frame_before] & has_box[frame_after]


def everyone_at(line: TracksLine, moments: Floats) -> tuple[Floats, Mask]:
    """Give `boxes_at` for all the tracks of a line.

    Args:
        line: A clip's tracks.
        moments: (moments,), in seconds from the clip's start.

    Returns:
        The boxes (tracks, moments, 4) in pixels, and where they count (tracks, moments).
    """
    times = _detector_times(line)
    boxes = np.empty((len(line["tracks"]), len(moments), 4))
    present = np.empty(boxes.shape[:2], bool)
    for row, track in enumerate(line["tracks"]):
        boxes[row], present[row] = boxes_at(track, times, moments)
    return boxes, present


def _detector_times(line: TracksLine) -> list[float]:
    """Lines from other tools may lack `times`. Then every frame with a box stands in."""
    if line.get("times"):
        return line["times"]
    return sorted({time for track in line["tracks"] for time in track["t"]})


def overlaps(first: Floats, second: Floats) -> Floats:
    """Give the intersection over union of every pair of boxes.

    Args:
        first: (N, 4).
        second: (M, 4).

    Returns:
        (N, M), from 0 to 1.
    """
    shared = _shared_areas(first, second)
    return np.asarray(shared / (_areas(first)[:, None] + _areas(second) - shared))


def _shared_areas(first: Floats, second: Floats) -> Floats:
    top_left = np.maximum(first[:, None, :2], second[:, :2])
    bottom_right = np.minimum(first[:, None, 2:], second[:, 2:])
    sides = bottom_right - top_left
    np.maximum(sides, 0, out=sides)
    shared: Floats = sides[..., 0] * sides[..., 1]
    return shared


def _areas(boxes: Floats) -> Floats:
    areas: Floats = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    return areas


def centres(boxes: Floats) -> Floats:
    """Give the middle of each box.

    Args:
        boxes: (..., 4).

    Returns:
        (..., 2): x and y.
    """
    return np.asarray((boxes[..., :2] + boxes[..., 2:]) / 2)


def shares_inside(inner: Floats, outer: Floats) -> Floats:
    """Give the share of each box that lies inside each other box.

    Args:
        inner: (N, 4).
        outer: (M, 4).

    Returns:
        (N, M), from 0 to 1.
    """
    return np.asarray(_shared_areas(inner, outer) / _areas(inner)[:, None])


def best_pairs(costs: Floats, allowed: Mask) -> tuple[Indices, Indices]:
    """Pair rows with columns one to one, at the least cost. Only a negative cost is worth a pair.

    Args:
        costs: (N, M).
        allowed: (N, M): the pairs that may be made.

    Returns:
        The row and the column of each pair.
    """
    gains = np.where(allowed, np.minimum(costs, 0), 0)
    rows, columns = linear_sum_assignment(gains)
    is_pair = gains[rows, columns] < 0
    return rows[is_pair], columns[is_pair]
