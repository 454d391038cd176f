"""Head rotation and position by PnP, and eye gaze, in OpenFace's axes: x right, y down, z ahead."""

import numpy as np
from scipy.spatial.transform import Rotation

from engage_cli.runtime.arrays import Floats

_FIT_ROUNDS = 10
_LARGEST_TURN = 0.4
"""In radians a round. Longer steps can overshoot into the mirrored solution."""
_EYE_REACH_ACROSS = np.radians(35.0)
_EYE_REACH_DOWN = np.radians(25.0)
"""How far an eye turns at a blendshape of 1."""


def focal_length(size: tuple[int, int]) -> float:
    """Give OpenFace's guess for a camera of which nothing is known: about 60 degrees across.

    Args:
        size: The frame's width and height.

    Returns:
        The focal length in pixels: 500 for a frame of 640 by 480, and in proportion for others.
    """
    width, height = size
    return (500 * width / 640 + 500 * height / 480) / 2


def solve_pnp(points: Floats, model: Floats, size: tuple[int, int]) -> tuple[Rotation, Floats]:
    """Fit a rigid model of a face to each face's landmarks, by Gauss-Newton on the reprojection.

    The landmarks' depths are fitted too, unless all are 0. A small face leaves pitch nearly open
    without them.

    Args:
        points: (faces, landmarks, 3): x, y and depth, in the frame's pixels.
        model: (landmarks, 3): the same landmarks on a face that looks at the camera.
        size: The frame's width and height.

    Returns:
        Each face's rotation, and its position (faces, 3) from the camera in the model's units.
    """
    has_depth = bool(points[..., 2].any())
    observed = (points - np.r_[np.divide(size, 2), 0]) / focal_length(size)
    model = model - model.mean(0)
    weights = np.tile([1.0, 1.0, float(has_depth)], len(model))[:, None]

    rotation, position = _first_guess(observed, model, has_depth)
    for _ in range(_FIT_ROUNDS):
        errors, jacobian = _linearised(observed, model, rotation, position)
        change = (np.linalg.pinv(jacobian * weights) @ (errors * weights))[..., 0]
        turn_size = np.linalg.norm(change[:, :3], axis=1, keepdims=True)
        change *= _LARGEST_TURN / turn_size.clip(_LARGEST_TURN)
        rotation = Rotation.from_rotvec(change[:, :3]) * rotation
        position = position + change[:, 3:]
    return rotation, position


def _first_guess(observed: Floats, model: Floats, has_depth: bool) -> tuple[Rotation, Floats]:
    """Align the model as if there were no perspective. Without depths, the face looks ahead."""
    middle = observed.mean(1, keepdims=True)
    if has_depth:  # Kabsch's method.
        left, singular, right = np.linalg.svd((observed - middle).swapaxes(1, 2) @ model)
        left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
        rotation = Rotation.from_matrix(left @ right)
        distance = (model**2).sum() / singular.sum(1, keepdims=True)
    else:
        rotation = Rotation.identity(len(observed))
        distance = np.ptp(model[:, 0]) / np.ptp(observed[..., 0], axis=1, keepdims=True)
    return rotation, np.c_[middle[:, 0, :2] * distance, distance]


def _linearised(
    observed: Floats, model: Floats, rotation: Rotation, position: Floats
) -> tuple[Floats, Floats]:
    """Give the errors (faces, 3K, 1), and their slopes (faces, 3K, 6) by a turn and a shift."""
    turned = model @ rotation.as_matrix().swapaxes(1, 2)
    x, y, z = np.moveaxis(turned + position[:, None], 2, 0)
    # Depth is along the line of sight, as the landmark model saw the face in its crop.
    sight = position[:, None] / np.linalg.norm(position, axis=1)[:, None, None]
    depth = (turned * sight).sum(2) / z
    observed_depth = (observed - observed.mean(1, keepdims=True))[..., 2]
    errors = np.stack(
        [observed[..., 0] - x / z, observed[..., 1] - y / z, observed_depth - depth], 2
    )

    zero = np.zeros_like(z)
    x_slope = np.stack([1 / z, zero, -x / z**2], 2)
    y_slope = np.stack([zero, 1 / z, -y / z**2], 2)
    by_shift = np.stack([x_slope, y_slope, sight / z[..., None]], 2)
    by_turn = np.cross(turned[:, :, None], by_shift)
    by_shift[:, :, 2] = 0  # Depths are from the face's middle, which shifts along.
    jacobian = np.concatenate([by_turn, by_shift], 3)
    return errors.reshape(len(observed), -1, 1), jacobian.reshape(len(observed), -1, 6)


def head_direction(angles: Floats) -> Floats:
    """Give where the nose points.

    Args:
        angles: (..., 2): pitch and yaw in radians. A roll may follow, which changes nothing.

    Returns:
        (..., 3): unit vectors.
    """
    pitch, yaw = angles[..., 0], angles[..., 1]
    return np.stack([-np.sin(yaw), np.sin(pitch) * np.cos(yaw), -np.cos(pitch) * np.cos(yaw)], -1)


def gaze_angles(vectors: Floats) -> Floats:
    """Give where both eyes point on average.

    Args:
        vectors: (faces, 6): one eye's direction, and then the other's.

    Returns:
        (faces, 2): OpenFace's gaze_angle_x and gaze_angle_y, in radians.
    """
    x, y, z = (vectors[:, :3] + vectors[:, 3:]).T
    return np.asarray(np.c_[np.arctan2(x, -z), np.arctan2(y, -z)])


def eye_gaze(turn: Rotation, shapes: dict[str, Floats]) -> Floats:
    """Give OpenFace's eight gaze columns. The first eye is the one on the picture's left.

    Args:
        turn: Each head's rotation.
        shapes: MediaPipe's blendshapes by name, each (faces,).

    Returns:
        (faces, 8): each eye's direction, and then `gaze_angles`.
    """
    directions = []
    for side, inwards in (("Right", 1), ("Left", -1)):
        across = inwards * (shapes[f"eyeLookIn{side}"] - shapes[f"eyeLookOut{side}"])
        down = shapes[f"eyeLookDown{side}"] - shapes[f"eyeLookUp{side}"]
        angles = np.c_[down * _EYE_REACH_DOWN, -(across * _EYE_REACH_ACROSS)]
        directions.append(turn.apply(head_direction(angles)))
    vectors = np.hstack(directions)
    return np.hstack([vectors, gaze_angles(vectors)])
