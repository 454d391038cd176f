"""The camera's own motion at each step, from the flow where nobody is. Needs no torch."""

import numpy as np
from numpy.typing import NDArray

from engage_cli.formats.common import Json
from engage_cli.runtime.arrays import Floats

CELL = 4
"""Flow vectors along a side of a cell of the texture mask."""
_LEAST_CELLS = 20
_LEAST_PEOPLE = 3
_MARGIN = 0.15
"""Around a box, in its own sides: hands stray outside it, and flow bleeds a little."""
_STILL = 0.0008
"""In frame sides a second. A fixed camera's background stays below this."""
_ROUNDS = 6


def field_points(attrs: Json, height: int, width: int) -> Floats:
    """Give (height, width, 3): each vector's place in the frame as x, y and 1."""
    x1, y1, x2, y2 = attrs["region"]
    x = x1 + (np.arange(width) + 0.5) * (x2 - x1) / width
    y = y1 + (np.arange(height) + 0.5) * (y2 - y1) / height
    return np.stack([*np.meshgrid(x, y), np.ones((height, width))], 2)


def camera_motion(
    velocity: Floats, points: Floats, textured: NDArray[np.bool_], boxes: Floats, side: float
) -> tuple[Floats, Floats]:
    """Fit an affine motion to the background. Flat walls say nothing, so only texture counts.

    Takes velocity (steps, 2, h, w), a mask (steps, h/CELL, w/CELL) and boxes (people, steps, 4).
    Gives (steps, 3, 2), by which `points` are multiplied, and the median speed that is left over.
    """
    steps, rows, columns = textured.shape
    down, across = (slice(CELL // 2, n * CELL, CELL) for n in (rows, columns))
    where = points[down, across].reshape(-1, 3)
    seen = velocity[:, :, down, across].reshape(steps, 2, -1).swapaxes(1, 2).astype(np.float64)
    reach = _MARGIN * (boxes[..., 2:] - boxes[..., :2]) + np.ptp(points[:CELL, :CELL, 0])
    low, high = boxes[..., :2] - reach, boxes[..., 2:] + reach
    x, y = points[0, across, 0], points[down, 0, 1]
    in_x, in_y = ((low[..., n, None] < v) & (v < high[..., n, None]) for n, v in enumerate((x, y)))
    covered = in_y.transpose(1, 2, 0).astype("f") @ in_x.transpose(1, 0, 2).astype("f") > 0
    usable = _if_widespread((textured & ~covered).reshape(steps, -1), where[:, 0])
    if len(boxes) >= _LEAST_PEOPLE:
        # Before a plain wall only the people tell. No class moves as one rigid picture.
        plain = ~usable.any(1)
        usable[plain] = _if_widespread(textured.reshape(steps, -1)[plain], where[:, 0])
    speed, motion, left = np.linalg.norm(seen, axis=2), np.zeros((steps, 3, 2)), np.zeros(steps)
    # A camera moves all of the background, and people only some.
    moves = _quantile(speed, usable, 0.15) > _STILL * side
    if moves.any():
        units = np.array([side, side, 1.0])
        fitted, left[moves] = _fit(where / units, seen[moves], usable[moves], _STILL * side)
        motion[moves] = fitted / units[:, None]
        motion[left > _quantile(speed, usable) / 2] = 0  # It explains too little to be the cause.
    return motion, left


def _if_widespread(cells: NDArray[np.bool_], x: Floats) -> NDArray[np.bool_]:
    """Clear the steps whose cells are few or close together, such as a hand outside its box."""
    spans = np.where(cells, x, x.min()).max(1) - np.where(cells, x, x.max()).min(1)
    return np.asarray(cells & ((cells.sum(1) >= _LEAST_CELLS) & (spans >= np.ptp(x) / 2))[:, None])


def _quantile(values: Floats, usable: NDArray[np.bool_], share: float = 0.5) -> Floats:
    """Of each row's usable entries, or 0 where there are none."""
    ordered, number = np.sort(np.where(usable, values, np.inf), 1), usable.sum(1)
    return np.where(number > 0, ordered[np.arange(len(values)), (number * share).astype(int)], 0.0)


def _fit(
    where: Floats, seen: Floats, usable: NDArray[np.bool_], noise: float
) -> tuple[Floats, Floats]:
    """Reweighted least squares from the median shift, so that an undetected walker is outvoted."""
    motion = np.zeros((len(seen), 3, 2))
    motion[:, 2] = np.stack([_quantile(seen[..., axis], usable) for axis in (0, 1)], 1)
    for _ in range(_ROUNDS):
        error = np.linalg.norm(seen - where @ motion, axis=2)
        scale = _quantile(error, usable)[:, None] + noise / 4
        weighted = (usable / (1 + (error / scale) ** 2) ** 2)[..., None] * where
        # Texture along one line leaves zoom and roll open, and then they stay near zero.
        normal = weighted.swapaxes(1, 2) @ where + np.diag([1e-3, 1e-3, 0])
        motion = np.linalg.solve(normal, weighted.swapaxes(1, 2) @ seen)
    return motion, _quantile(np.linalg.norm(seen - where @ motion, axis=2), usable)
