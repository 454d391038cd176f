"""The camera's own motion at each step, from the flow where nobody is. Needs no torch."""

import math
from typing import NamedTuple

import numpy as np

from engage_cli.formats.masks import unpack_mask
from engage_cli.formats.schema.header import CameraStep, ClipAttributes, frame_size
from engage_cli.formats.schema.values import Box
from engage_cli.runtime.arrays import Floats, Mask

CELL = 4
"""Flow vectors along a side of a cell of the texture mask. One vector stands for each cell."""
_LEAST_CELLS = 20
"""Fewer cells of background say nothing of the camera."""
_LEAST_PEOPLE = 3
"""So many can stand in for a background without texture."""
_BOX_MARGIN = 0.15
"""Around a box, in its own sides: hands stray outside it, and flow bleeds a little."""
_STILL_SPEED = 0.0008
"""In frame sides a second. A fixed camera's background stays below this."""
_SLOW_QUANTILE = 0.15
"""A camera moves all of the background, even its slowest part. People move only some of it."""
_FIT_ROUNDS = 6
_RIDGE = np.diag([1e-3, 1e-3, 0])
"""Texture along one line leaves zoom and roll open. This keeps them near zero then."""


class _CameraMotion(NamedTuple):
    matrices: Floats
    """(steps, 3, 2): takes x, y and 1 to the camera's velocity there, in pixels a second."""
    unexplained: Floats
    """(steps,): the background's median speed that is left over, in pixels a second."""


def remove_camera_motion(
    velocity: Floats, attrs: ClipAttributes, boxes: Floats
) -> list[CameraStep]:
    """Fit an affine motion to the background at each step, and subtract it from the flow in place.

    Args:
        velocity: (steps, 2, height, width), in the frame's pixels a second.
        attrs: The flow's. Flat walls say nothing, so only the cells in its `textured` count.
        boxes: (people, steps, 4), in the frame's pixels.

    Returns:
        The steps at which the background moves. A fixed camera has none.
    """
    steps, _, height, width = velocity.shape
    mask_shape = (steps, height // CELL, width // CELL)
    textured = unpack_mask(attrs["textured"], math.prod(mask_shape)).reshape(mask_shape)
    if not textured.any():
        return []

    points = _field_points(attrs["region"], height, width)
    matrices, unexplained = _camera_motion(
        velocity, points, textured, boxes, frame_side=max(frame_size(attrs))
    )
    moved = np.flatnonzero(matrices.any((1, 2)) | (unexplained > 0))
    velocity[moved] -= np.einsum("yxp,spc->scyx", points, matrices[moved], optimize=True)
    return [
        CameraStep(
            step=step, motion=matrices[step].round(5).tolist(), left=round(unexplained[step], 2)
        )
        for step in moved.tolist()
    ]


def _field_points(region: Box, height: int, width: int) -> Floats:
    """Give (height, width, 3): each vector's place in the frame as x, y and 1."""
    x1, y1, x2, y2 = region
    x = x1 + (np.arange(width) + 0.5) * (x2 - x1) / width
    y = y1 + (np.arange(height) + 0.5) * (y2 - y1) / height
    return np.stack([*np.meshgrid(x, y), np.ones((height, width))], 2)


def _camera_motion(
    velocity: Floats, points: Floats, textured: Mask, boxes: Floats, frame_side: float
) -> _CameraMotion:
    # Take the vector in the middle of each cell.
    steps, rows, columns = textured.shape
    down = slice(CELL // 2, rows * CELL, CELL)
    across = slice(CELL // 2, columns * CELL, CELL)
    cell_points = points[down, across].reshape(-1, 3)
    cell_velocity = velocity[:, :, down, across].reshape(steps, 2, -1)
    cell_velocity = cell_velocity.swapaxes(1, 2).astype(np.float64)

    # Choose the cells that show the background.
    cell_x = cell_points[:, 0]
    cell_width = np.ptp(points[:CELL, :CELL, 0])
    covered = _near_people(boxes, points[0, across, 0], points[down, 0, 1], cell_width)
    usable = _if_widespread((textured & ~covered).reshape(steps, -1), cell_x)
    if len(boxes) >= _LEAST_PEOPLE:
        # Before a plain wall only the people tell. No class moves as one rigid picture.
        plain_steps = ~usable.any(1)
        usable[plain_steps] = _if_widespread(textured.reshape(steps, -1)[plain_steps], cell_x)

    # Fit the steps at which all of it moves.
    matrices = np.zeros((steps, 3, 2))
    unexplained = np.zeros(steps)
    speed = np.linalg.norm(cell_velocity, axis=2)
    still_speed = _STILL_SPEED * frame_side
    moves = _quantile(speed, usable, _SLOW_QUANTILE) > still_speed
    if moves.any():
        units = np.array([frame_side, frame_side, 1.0])
        fit = _robust_fit(cell_points / units, cell_velocity[moves], usable[moves], still_speed)
        matrices[moves] = fit.matrices / units[:, None]
        unexplained[moves] = fit.unexplained
        # A motion that explains under half of the speed is not its cause.
        matrices[unexplained > _median(speed, usable) / 2] = 0
    return _CameraMotion(matrices, unexplained)


def _near_people(boxes: Floats, column_x: Floats, row_y: Floats, cell_width: float) -> Mask:
    """Mark the (steps, rows, columns) that lie in or just around anyone's box."""
    reach = _BOX_MARGIN * (boxes[..., 2:] - boxes[..., :2]) + cell_width
    low = boxes[..., :2] - reach
    high = boxes[..., 2:] + reach
    in_columns = (low[..., 0, None] < column_x) & (column_x < high[..., 0, None])
    in_rows = (low[..., 1, None] < row_y) & (row_y < high[..., 1, None])
    # The product counts the people over each cell, without an array of people by cells.
    rows_by_person = in_rows.transpose(1, 2, 0).astype(np.float32)
    columns_by_person = in_columns.transpose(1, 0, 2).astype(np.float32)
    return np.asarray(rows_by_person @ columns_by_person > 0)


def _if_widespread(cells: Mask, cell_x: Floats) -> Mask:
    """Clear the steps whose cells are few or close together, such as a hand outside its box."""
    rightmost = np.where(cells, cell_x, cell_x.min()).max(1)
    leftmost = np.where(cells, cell_x, cell_x.max()).min(1)
    spans_half = rightmost - leftmost >= np.ptp(cell_x) / 2
    enough = cells.sum(1) >= _LEAST_CELLS
    return np.asarray(cells & (enough & spans_half)[:, None])


def _quantile(values: Floats, usable: Mask, share: float) -> Floats:
    """Give a quantile of each row's usable entries, or 0 where there are none."""
    ordered = np.sort(np.where(usable, values, np.inf), 1)
    usable_counts = usable.sum(1)
    quantiles = ordered[np.arange(len(values)), (usable_counts * share).astype(int)]
    return np.where(usable_counts > 0, quantiles, 0.0)


def _median(values: Floats, usable: Mask) -> Floats:
    return _quantile(values, usable, 0.5)


def _robust_fit(points: Floats, velocity: Floats, usable: Mask, noise: float) -> _CameraMotion:
    """Reweighted least squares from the median shift, so that an undetected walker is outvoted.

    Takes points (cells, 3), their velocity (steps, cells, 2), and which are usable (steps, cells).
    """
    matrices = np.zeros((len(velocity), 3, 2))
    matrices[:, 2, 0] = _median(velocity[..., 0], usable)
    matrices[:, 2, 1] = _median(velocity[..., 1], usable)
    for _ in range(_FIT_ROUNDS):
        error = np.linalg.norm(velocity - points @ matrices, axis=2)
        usual_error = _median(error, usable)[:, None] + noise / 4
        weights = usable / (1 + (error / usual_error) ** 2) ** 2  # Geman and McClure's.
        weighted_points = (weights[..., None] * points).swapaxes(1, 2)
        matrices = np.linalg.solve(weighted_points @ points + _RIDGE, weighted_points @ velocity)
    error = np.linalg.norm(velocity - points @ matrices, axis=2)
    return _CameraMotion(matrices, _median(error, usable))
