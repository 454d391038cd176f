"""Head rotation and position by PnP, and eye gaze, in OpenFace's axes: x right, y down, z ahead."""

import numpy as np
from scipy.spatial.transform import Rotation

from engage_cli.runtime.arrays import Floats

_ROUNDS, _STEP = 10, 0.4
_EYE_REACH = np.radians([35.0, 25.0])
"""How far an eye turns sideways and vertically at a blendshape of 1."""


def focal_length(size: tuple[int, int]) -> float:
    """OpenFace's guess for a camera of which nothing is known: about 60 degrees across."""
    return (500 * size[0] / 640 + 500 * size[1] / 480) / 2


def solve_pnp(points: Floats, model: Floats, size: tuple[int, int]) -> tuple[Rotation, Floats]:
    """Fit `model` (K, 3) to each face's points (F, K, 3), by Gauss-Newton on the reprojection.

    The points' own depths are fitted too, unless all are 0. A small face leaves pitch nearly open
    without them.
    """
    focal, centre = focal_length(size), model.mean(0)
    weights = np.tile([1.0, 1.0, float(points[..., 2].any())], len(model))[:, None]
    seen, model = (points - np.r_[np.divide(size, 2), 0]) / focal, model - centre
    middle = seen.mean(1, keepdims=True)
    left, singular, right = np.linalg.svd((seen - middle).swapaxes(1, 2) @ model)
    left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
    turn = Rotation.from_matrix(left @ right)
    depth = (model**2).sum() / singular.sum(1, keepdims=True)
    if not points[..., 2].any():  # Start from a face that looks ahead.
        turn = Rotation.identity(len(points))
        depth = np.ptp(model[:, 0]) / np.ptp(seen[..., 0], axis=1, keepdims=True)
    place = np.c_[middle[:, 0, :2] * depth, depth]
    for _ in range(_ROUNDS):
        turned = model @ turn.as_matrix().swapaxes(1, 2)
        x, y, z = np.moveaxis(turned + place[:, None], 2, 0)
        # Depth is along the line of sight, as the landmark model saw the face in its crop.
        sight = place[:, None] / np.linalg.norm(place, axis=1)[:, None, None]
        along = (turned * sight).sum(2) / z
        error = np.stack(
            [seen[..., 0] - x / z, seen[..., 1] - y / z, (seen - middle)[..., 2] - along], 2
        )
        zero = np.zeros_like(z)
        rows = [np.stack(row, 2) for row in ((1 / z, zero, -x / z**2), (zero, 1 / z, -y / z**2))]
        slope = np.stack([*rows, sight / z[..., None]], 2)
        by_turn = np.cross(turned[:, :, None], slope)
        slope[:, :, 2] = 0
        jacobian = np.concatenate([by_turn, slope], 3).reshape(len(points), -1, 6)
        errors = error.reshape(len(points), -1, 1) * weights
        change = (np.linalg.pinv(jacobian * weights) @ errors)[..., 0]
        change *= _STEP / np.linalg.norm(change[:, :3], axis=1, keepdims=True).clip(_STEP)
        turn, place = Rotation.from_rotvec(change[:, :3]) * turn, place + change[:, 3:]
    return turn, place


def head_direction(angles: Floats) -> Floats:
    """Give where the nose points, from pose_Rx and pose_Ry in the last axis."""
    pitch, yaw = angles[..., 0], angles[..., 1]
    return np.stack([-np.sin(yaw), np.sin(pitch) * np.cos(yaw), -np.cos(pitch) * np.cos(yaw)], -1)


def gaze_angles(vectors: Floats) -> Floats:
    """Take both eyes' vectors (F, 6), and give gaze_angle_x and gaze_angle_y."""
    x, y, z = (vectors[:, :3] + vectors[:, 3:]).T
    return np.asarray(np.c_[np.arctan2(x, -z), np.arctan2(y, -z)])


def eye_gaze(turn: Rotation, shapes: dict[str, Floats]) -> Floats:
    """Give OpenFace's eight gaze columns. The first eye is the one on the picture's left."""
    eyes = []
    for side, inwards in (("Right", 1), ("Left", -1)):
        look = {way: shapes[f"eyeLook{way}{side}"] for way in ("In", "Out", "Up", "Down")}
        across = inwards * (look["In"] - look["Out"]) * _EYE_REACH[0]
        down = (look["Down"] - look["Up"]) * _EYE_REACH[1]
        eyes.append(turn.apply(head_direction(np.c_[down, -across])))
    return np.asarray(np.c_[*eyes, gaze_angles(np.c_[*eyes])])
