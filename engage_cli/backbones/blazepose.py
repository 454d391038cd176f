"""MediaPipe's BlazePose, following one person from frame to frame."""

import math

import numpy as np
from scipy.special import expit

from engage_cli.backbones.litert import FaceFinder, Lite, Person, Region
from engage_cli.runtime.arrays import Floats
from engage_cli.runtime.weights import KNOWN

_PIXELS = 256
_UPPER_BODY = [0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16]
"""Its landmarks for COCO's first eleven keypoints."""
_HIPS, _REACH = 33, 34
_NEAR = np.arange(-3, 4)


def _body_region(hips: Floats, reach: Floats) -> Region:
    dx, dy = (reach - hips).tolist()
    return Region(hips[0], hips[1], 2.5 * math.hypot(dx, dy), math.atan2(dx, -dy))


def _refined(points: Floats, heat: Floats) -> Floats:
    """Move each point to the centre of its heat map's mass nearby, where that is sure."""
    scale = _PIXELS / len(heat)
    x, y = ((points[:, axis, None] / scale).astype(int) + _NEAR for axis in (0, 1))
    inside = ((y >= 0) & (y < len(heat)))[:, :, None] & ((x >= 0) & (x < len(heat)))[:, None]
    joints, last = np.array(_UPPER_BODY)[:, None, None], len(heat) - 1
    mass = expit(heat[y.clip(0, last)[:, :, None], x.clip(0, last)[:, None], joints]) * inside
    centres = np.c_[(mass.sum(1) * x).sum(1), (mass.sum(2) * y).sum(1)] * scale
    sure = mass.max((1, 2))[:, None] >= 0.5
    return np.where(sure, centres / np.maximum(mass.sum((1, 2)), 1e-9)[:, None], points)


class BlazePose:
    def __init__(self) -> None:
        paths = [KNOWN[name].fetch() for name in ("blazepose-detector", "blazepose")]
        detector, self.model = (Lite(path.read_bytes(), path) for path in paths)
        self.finder = FaceFinder(detector, 224, ((8, 2), (16, 2), (32, 6)), 0.3)

    def __call__(self, person: Person, region: Region | None) -> tuple[Floats, Region] | None:
        """Give (11, 3) of x, y and confidence, and where to look in the next frame."""
        if region and (found := self._landmarks(person, region)):
            return found
        if face := self.finder(person, person.square(1.3)):
            region = _body_region(face[0][1], face[0][2])
        else:  # Seen from behind, or with the head on the desk.
            width, height = person.sides.tolist()
            down = height / 2 if height > 2 * width else min(height, 1.2 * width)
            region = Region(person.square().x, person.box[1] + down, 2.6 * down)
        found = self._landmarks(person, region)
        # Twice, since a first region is rough.
        return found and (self._landmarks(person, found[1]) or found)

    def _landmarks(self, person: Person, region: Region) -> tuple[Floats, Region] | None:
        rows, there, heat = self.model(person.pixels(region, _PIXELS), 0, 1, 3)
        rows = rows.reshape(-1, 5)
        points = region.place(_refined(rows[_UPPER_BODY, :2], heat[0]), _PIXELS)
        if there.item() < 0.5 or not person.holds(points[0], 0.05):
            return None
        confidence = expit(rows[_UPPER_BODY, 3:]).min(1)
        # Beside the box, a joint is a neighbour's.
        confidence *= np.abs(points[:, 0] - person.square().x) < 0.65 * person.sides[0]
        return np.c_[points, confidence], _body_region(
            *region.place(rows[[_HIPS, _REACH], :2], _PIXELS)
        )
