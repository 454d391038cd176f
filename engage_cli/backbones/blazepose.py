"""MediaPipe's BlazePose, following one person from frame to frame."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from engage_cli.backbones.face_finder import AnchorLayer, FaceFinder
from engage_cli.backbones.litert import Lite, Person, Region
from engage_cli.runtime.arrays import Floats
from engage_cli.runtime.weights import KNOWN

_DETECTOR_PIXELS = 224
_DETECTOR_LAYERS = (AnchorLayer(8, 2), AnchorLayer(16, 2), AnchorLayer(32, 6))
_DETECTOR_LEAST_SCORE = 0.3
_DETECTOR_SCALE = 1.3
"""The side of the square that the detector sees, in the box's longer side."""

_PIXELS = 256
"""The side of the landmark model's input."""
_LANDMARKS_OUTPUT, _PRESENCE_OUTPUT, _HEAT_OUTPUT = 0, 1, 3
# A landmark has x, y, z, and the logits of being unoccluded and of being in the crop.
_LANDMARK_WIDTH = 5
_XY = slice(0, 2)
_LOGITS = slice(3, 5)
_UPPER_BODY = [0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16]
"""Its landmarks for COCO's first eleven keypoints. The first is the nose."""
_HIPS, _REACH = 33, 34
"""Two further landmarks: the middle of the body, and a point on the circle around it."""
_REGION_RADII = 2.5
"""A region's side in radii of that circle: MediaPipe's margin of a quarter."""

_LEAST_PRESENCE = 0.5
_NOSE_MARGIN = 0.05
"""How far outside the box the nose may be, in the box's sides."""
_MOST_SIDEWAYS = 0.65
"""From the middle of the box, in its widths. A joint that is further out is a neighbour's."""
_NEARBY_CELLS = np.arange(-3, 4)
"""Of a heat map, along each axis."""
_LEAST_HEAT = 0.5
_LEAST_MASS = 1e-9
"""Keeps a division finite."""

# A guess at the region from the box alone.
_STANDING_ASPECT = 2
"""A box that is so many times as high as wide shows a whole body."""
_SEATED_HIP_DEPTH = 1.2
"""From the top of the box, in its widths."""
_GUESSED_REGION_RADII = 2.6


class Pose(NamedTuple):
    """A person's joints in one frame."""

    joints: Floats
    """(11, 3): x and y in the frame, and a confidence."""
    next_region: Region
    """Where to look in the next frame."""


class BlazePose:
    """The detector and the landmark model. Any thread may call it.

    Raises:
        EngageError: LiteRT or a model file cannot be had.
    """

    def __init__(self) -> None:
        detector_path = KNOWN["blazepose-detector"].fetch()
        model_path = KNOWN["blazepose"].fetch()
        detector = Lite(detector_path.read_bytes(), detector_path)
        self._finder = FaceFinder(
            detector, _DETECTOR_PIXELS, _DETECTOR_LAYERS, _DETECTOR_LEAST_SCORE
        )
        self._model = Lite(model_path.read_bytes(), model_path)

    def __call__(self, person: Person, region: Region | None) -> Pose | None:
        """Find a person's joints.

        Args:
            person: In this frame.
            region: The `next_region` of their previous frame, if there is one.

        Returns:
            The pose, or None if the model sees nobody in the box.
        """
        if region is not None:
            followed = self._pose_in(person, region)
            if followed is not None:
                return followed
        rough = self._pose_in(person, self._first_region(person))
        if rough is None:
            return None
        return self._pose_in(person, rough.next_region) or rough

    def _first_region(self, person: Person) -> Region:
        face = self._finder(person, person.square(_DETECTOR_SCALE))
        if face is not None:
            return _body_region(hips=face.keypoints[0], reach=face.keypoints[1])
        # Seen from behind, or with the head on the desk.
        width, height = person.sides.tolist()
        if height > _STANDING_ASPECT * width:
            hip_depth = height / 2
        else:
            hip_depth = min(height, _SEATED_HIP_DEPTH * width)
        top = person.box[1]
        return Region(person.square().x, top + hip_depth, _GUESSED_REGION_RADII * hip_depth)

    def _pose_in(self, person: Person, region: Region) -> Pose | None:
        landmarks, presence, heat = self._model(
            person.pixels(region, _PIXELS), _LANDMARKS_OUTPUT, _PRESENCE_OUTPUT, _HEAT_OUTPUT
        )
        landmarks = landmarks.reshape(-1, _LANDMARK_WIDTH)
        points = region.place(_refined(landmarks[_UPPER_BODY, _XY], heat[0]), _PIXELS)
        nose = points[0]
        if presence.item() < _LEAST_PRESENCE or not person.holds(nose, _NOSE_MARGIN):
            return None
        confidence = expit(landmarks[_UPPER_BODY, _LOGITS]).min(1)
        is_theirs = np.abs(points[:, 0] - person.square().x) < _MOST_SIDEWAYS * person.sides[0]
        confidence[~is_theirs] = 0
        hips, reach = region.place(landmarks[[_HIPS, _REACH], _XY], _PIXELS)
        return Pose(np.c_[points, confidence], _body_region(hips, reach))


def _body_region(hips: Floats, reach: Floats) -> Region:
    """Give the square about the hips that is turned so that `reach` is above them."""
    dx, dy = (reach - hips).tolist()
    return Region(hips[0], hips[1], _REGION_RADII * math.hypot(dx, dy), math.atan2(dx, -dy))


def _refined(points: Floats, heat: Floats) -> Floats:
    """Move each joint to the centre of its heat map's mass nearby, where that is sure.

    The points are (11, 2) in the crop, and the heat is logits, (side, side, landmarks).
    """
    side = len(heat)
    cell_pixels = _PIXELS / side
    cells = (points / cell_pixels).astype(int)
    columns = cells[:, :1] + _NEARBY_CELLS  # (11, 7)
    rows = cells[:, 1:] + _NEARBY_CELLS

    # Each joint's window of its map, (11, 7, 7), with no mass beyond the map's edge.
    row_exists = (rows >= 0) & (rows < side)
    column_exists = (columns >= 0) & (columns < side)
    logits = heat[
        rows.clip(0, side - 1)[:, :, None],
        columns.clip(0, side - 1)[:, None],
        np.array(_UPPER_BODY)[:, None, None],
    ]
    mass = expit(logits) * (row_exists[:, :, None] & column_exists[:, None])

    moments = np.c_[(mass.sum(1) * columns).sum(1), (mass.sum(2) * rows).sum(1)] * cell_pixels
    centres = moments / np.maximum(mass.sum((1, 2)), _LEAST_MASS)[:, None]
    is_sure = mass.max((1, 2)) >= _LEAST_HEAT
    return np.where(is_sure[:, None], centres, points)
