"""Boxes: where a track's is at any moment, and how far two overlap.

A box is x1, y1, x2, y2, from its top left corner to its bottom right.
"""

import numpy as np

from engage_cli.formats.schema.lines import Track, TracksLine
from engage_cli.runtime.arrays import Floats, Mask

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
    top_left = np.maximum(first[:, None, :2], second[:, :2])
    bottom_right = np.minimum(first[:, None, 2:], second[:, 2:])
    sides = bottom_right - top_left
    np.maximum(sides, 0, out=sides)
    shared = sides[..., 0] * sides[..., 1]
    return np.asarray(shared / (_areas(first)[:, None] + _areas(second) - shared))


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
