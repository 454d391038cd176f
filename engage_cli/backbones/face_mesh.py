"""MediaPipe's face landmarker, following one face from frame to frame."""

import math
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np
from scipy.special import expit

from engage_cli.backbones.litert import FaceFinder, Lite, Person, Region
from engage_cli.runtime.arrays import Floats
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.weights import KNOWN

_PIXELS = 256
_WIDE, _TIGHT = 1.5, 1.25
"""A region's side in the face's. The first is MediaPipe's."""
_SHARP = 4.0
COARSE = [[33, 133], [362, 263], [1, 1], [13, 14], [234, 234], [454, 454]]
"""The landmarks between which the detector's six points lie."""
_EYE_CORNERS = [33, 263]
# The landmarks that the blendshape model reads, and the order of its outputs after the neutral one.
_SUBSET = np.array(
    """0 1 4 5 6 7 8 10 13 14 17 21 33 37 39 40 46 52 53 54 55 58 61 63 65 66 67 70 78 80 81 82 84
    87 88 91 93 95 103 105 107 109 127 132 133 136 144 145 146 148 149 150 152 153 154 155 157 158
    159 160 161 162 163 168 172 173 176 178 181 185 191 195 197 234 246 249 251 263 267 269 270 276
    282 283 284 285 288 291 293 295 296 297 300 308 310 311 312 314 317 318 321 323 324 332 334 336
    338 356 361 362 365 373 374 375 377 378 379 380 381 382 384 385 386 387 388 389 390 397 398 400
    402 405 409 415 454 466 468 469 470 471 472 473 474 475 476 477""".split(),  # noqa: SIM905
    int,
)
BLENDSHAPES = [
    name.replace("*", side)
    for name in """browDown* browInnerUp browOuterUp* cheekPuff cheekSquint* eyeBlink* eyeLookDown*
    eyeLookIn* eyeLookOut* eyeLookUp* eyeSquint* eyeWide* jawForward jawLeft jawOpen jawRight
    mouthClose mouthDimple* mouthFrown* mouthFunnel mouthLeft mouthLowerDown* mouthPress*
    mouthPucker mouthRight mouthRollLower mouthRollUpper mouthShrugLower mouthShrugUpper
    mouthSmile* mouthStretch* mouthUpperUp* noseSneer*""".split()  # noqa: SIM905
    for side in (("Left", "Right") if "*" in name else ("",))
]


class Face(NamedTuple):
    points: Floats
    """(478, 3): x and y in the frame, and depth at the same scale.

    In profile or when very small, only the detector's six are known, and `confidence` is 0.
    """
    blendshapes: Floats
    confidence: float


def _fields(message: bytes, number: int) -> list[Any]:
    from google.protobuf import empty_pb2, unknown_fields

    found = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
    return [field.data for field in found if field.field_number == number]


def _upright(centre: Floats, side: float, eyes: Floats) -> Region:
    dx, dy = (eyes[1] - eyes[0]).tolist()
    return Region(centre[0], centre[1], side, math.atan2(dy, dx))


class FaceMesh:
    def __init__(self) -> None:
        path = KNOWN["face-landmarker"].fetch()
        try:
            with ZipFile(path) as bundle:
                detector, self.model, self.shapes = (
                    Lite(bundle.read(f"face_{name}.tflite"), path)
                    for name in ("detector", "landmarks_detector", "blendshapes")
                )
                geometry = bundle.read("geometry_pipeline_metadata_landmarks.binarypb")
        except (BadZipFile, KeyError) as error:
            raise EngageError(f"{path} is damaged. Replace it, or delete it.") from error
        self.finder = FaceFinder(detector, 128, ((8, 2), (16, 6)), 0.4)
        vertices = np.array(_fields(_fields(geometry, 1)[0], 3), np.uint32).view(np.float32)
        self.canonical = vertices.reshape(-1, 5)[:, :3] * (10.0, -10.0, -10.0)
        """An average face in mm that looks at the camera, with y down and z away from it."""
        self.rigid = np.array([_fields(one, 1)[0] for one in _fields(geometry, 2)])
        """The landmarks that expressions move least."""

    def find(self, person: Person) -> tuple[Floats, Region] | None:
        """Give the eyes, nose, mouth and ears as (6, 2), and the region for the landmark model.

        The detector needs a large face, so it looks at the top of the box first.
        """
        whole, side = person.square(1.2), 1.1 * float(person.sides.min())
        for region in (Region(whole.x, person.box[1] + 0.4 * side, side), whole):
            if face := self.finder(person, region):
                return face[0][1:], _upright(face[0][0], _WIDE * face[1], face[0][1:3])
        return None

    def __call__(self, person: Person, region: Region | None) -> tuple[Face, Region | None] | None:
        """Give the face, and where to look in the next frame."""
        found = self._landmarks(person, region) if region else None
        if not found:
            if not (coarse := self.find(person)):
                return None
            points, region = coarse
            # A blurred face is only taken for one where it fills more of the picture.
            tight = region._replace(side=region.side * _TIGHT / _WIDE)
            found = self._landmarks(person, region) or self._landmarks(person, tight)
            if not found:
                return Face(np.c_[points, np.zeros(6)], np.zeros(len(BLENDSHAPES)), 0.0), None
            # Twice, since the detector's region is not the one that later frames get.
            found = self._landmarks(person, found[2]) or found
        points, confidence, region = found
        (shapes,) = self.shapes(points[_SUBSET, :2].astype(np.float32), 0)
        return Face(points, shapes[1:], confidence), region

    def _landmarks(self, person: Person, region: Region) -> tuple[Floats, float, Region] | None:
        rows, there = self.model(person.pixels(region, _PIXELS), 0, 1)
        rows = rows.reshape(-1, 3)
        points = region.place(rows[:, :2], _PIXELS)
        low, high = rows[:, :2].min(0), rows[:, :2].max(0)
        centre, scale = region.place((low + high) / 2, _PIXELS), region.side / _PIXELS
        if there.item() < 0 or not person.holds(centre):
            return None
        side = (high - low).max() * scale * (_WIDE if there.item() > _SHARP else _TIGHT)
        following = _upright(centre, side, points[_EYE_CORNERS])
        return np.c_[points, rows[:, 2] * scale], float(expit(there.item())), following
