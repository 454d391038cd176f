"""Boxes: where a track's is at any moment, and how far two overlap."""

import numpy as np
from numpy.typing import NDArray

from engage_cli.formats.common import Json
from engage_cli.runtime.arrays import Floats

_SLACK = 1e-3


def times_of(line: Json) -> list[float]:
    """Give the times of the frames that the detector saw."""
    return list(line.get("times") or sorted({t for track in line["tracks"] for t in track["t"]}))


def boxes_at(track: Json, times: list[float], moments: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Give a track's box at each moment, and whether it is there.

    It is there at its own frames, and between two of them that the detector saw in a row.
    """
    own = np.array(track["t"], float)
    boxes = np.stack([np.interp(moments, own, side) for side in np.array(track["boxes"]).T], 1)
    known = set(track["t"])
    frames = sorted(known.union(times))
    has = np.array([t in known for t in frames])
    before = (np.searchsorted(frames, moments + _SLACK, "right") - 1).clip(0)
    after = np.searchsorted(frames, moments - _SLACK).clip(max=len(frames) - 1)
    return boxes, has[before] & has[after]


def everyone_at(line: Json, moments: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Give `boxes_at` of all the line's tracks, as (tracks, moments, 4) and (tracks, moments)."""
    times = times_of(line)
    placed = [boxes_at(track, times, moments) for track in line["tracks"]]
    boxes = np.array([boxes for boxes, _ in placed]).reshape(-1, len(moments), 4)
    return boxes, np.array([present for _, present in placed], bool).reshape(boxes.shape[:2])


def overlaps(a: Floats, b: Floats) -> Floats:
    """Give the intersection over union of every pair of boxes."""
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    np.maximum(sides, 0, out=sides)
    both = sides[..., 0] * sides[..., 1]
    area_a, area_b = ((x[:, 2] - x[:, 0]) * (x[:, 3] - x[:, 1]) for x in (a, b))
    return np.asarray(both / (area_a[:, None] + area_b - both))
