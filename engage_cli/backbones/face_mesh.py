"""MediaPipe's face landmarker, following one face from frame to frame."""

import math
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np
from scipy.special import expit

from engage_cli.backbones.face_finder import AnchorLayer, FaceFinder
from engage_cli.backbones.litert import Lite, Person, Region
from engage_cli.runtime.arrays import Floats
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.weights import KNOWN

_DETECTOR_PIXELS = 128
_DETECTOR_LAYERS = (AnchorLayer(8, 2), AnchorLayer(16, 6))
_DETECTOR_LEAST_SCORE = 0.4
_HEAD_SCALE = 1.1
"""The side of the square at the top of a box, in the box's shorter side."""
_HEAD_DEPTH = 0.4
"""From the top of the box to the middle of that square, in the square's side."""
_WHOLE_SCALE = 1.2
"""The side of the square around the whole box, in the box's longer side."""
COARSE = [[33, 133], [362, 263], [1, 1], [13, 14], [234, 234], [454, 454]]
"""The landmarks between which the detector's six points lie."""

_PIXELS = 256
"""The side of the landmark model's input."""
_LANDMARKS_OUTPUT, _PRESENCE_OUTPUT = 0, 1
_WIDE, _TIGHT = 1.5, 1.25
"""A region's side in the face's. The first is MediaPipe's."""
_SHARP_LOGIT = 4.0
"""A face whose presence is less sure than this is taken to be blurred."""
_EYE_CORNERS = [33, 263]

_BLENDSHAPES_OUTPUT = 0
_BLENDSHAPE_LANDMARKS = np.array(
    """0 1 4 5 6 7 8 10 13 14 17 21 33 37 39 40 46 52 53 54 55 58 61 63 65 66 67 70 78 80 81 82 84
    87 88 91 93 95 103 105 107 109 127 132 133 136 144 145 146 148 149 150 152 153 154 155 157 158
    159 160 161 162 163 168 172 173 176 178 181 185 191 195 197 234 246 249 251 263 267 269 270 276
    282 283 284 285 288 291 293 295 296 297 300 308 310 311 312 314 317 318 321 323 324 332 334 336
    338 356 361 362 365 373 374 375 377 378 379 380 381 382 384 385 386 387 388 389 390 397 398 400
    402 405 409 415 454 466 468 469 470 471 472 473 474 475 476 477""".split(),  # noqa: SIM905
    int,
)
"""The landmarks that the blendshape model reads."""
BLENDSHAPES = """
    browDownLeft browDownRight browInnerUp browOuterUpLeft browOuterUpRight cheekPuff
    cheekSquintLeft cheekSquintRight eyeBlinkLeft eyeBlinkRight eyeLookDownLeft eyeLookDownRight
    eyeLookInLeft eyeLookInRight eyeLookOutLeft eyeLookOutRight eyeLookUpLeft eyeLookUpRight
    eyeSquintLeft eyeSquintRight eyeWideLeft eyeWideRight jawForward jawLeft jawOpen jawRight
    mouthClose mouthDimpleLeft mouthDimpleRight mouthFrownLeft mouthFrownRight mouthFunnel
    mouthLeft mouthLowerDownLeft mouthLowerDownRight mouthPressLeft mouthPressRight mouthPucker
    mouthRight mouthRollLower mouthRollUpper mouthShrugLower mouthShrugUpper mouthSmileLeft
    mouthSmileRight mouthStretchLeft mouthStretchRight mouthUpperUpLeft mouthUpperUpRight
    noseSneerLeft noseSneerRight
""".split()  # noqa: SIM905
"""The blendshape model's outputs, after the first, which stands for a neutral face."""

# The numbers of fields in MediaPipe's GeometryPipelineMetadata and the messages inside it.
_CANONICAL_MESH_FIELD = 1
_VERTEX_BUFFER_FIELD = 3
_RIGID_LANDMARK_FIELD = 2
_LANDMARK_ID_FIELD = 1
_VERTEX_WIDTH = 5
"""x, y and z, and a place in the texture."""
_TO_CAMERA_MM = (10.0, -10.0, -10.0)
"""From centimetres with y up and z towards the camera."""


class Face(NamedTuple):
    """A face in one frame.

    In profile or when very small, only the detector's six points are known, and `confidence` is 0.
    """

    points: Floats
    """(478, 3) or (6, 3): x and y in the frame, and depth at the same scale."""
    blendshapes: Floats
    """From 0 to 1, in the order of `BLENDSHAPES`."""
    confidence: float


class FollowedFace(NamedTuple):
    """A face, and how to follow it."""

    face: Face
    next_region: Region | None
    """Where to look in the next frame. None if the face must be detected anew."""


class CoarseFace(NamedTuple):
    """What the detector alone knows."""

    points: Floats
    """(6, 2): the eyes, nose, mouth and ears, in the frame."""
    region: Region
    """For the landmark model."""


class _Mesh(NamedTuple):
    points: Floats
    confidence: float
    next_region: Region


class FaceMesh:
    """The detector, the landmark model and the blendshape model. Any thread may call it.

    Raises:
        EngageError: LiteRT or the model file cannot be had.
    """

    def __init__(self) -> None:
        path = KNOWN["face-landmarker"].fetch()
        try:
            with ZipFile(path) as bundle:
                detector = Lite(bundle.read("face_detector.tflite"), path)
                self._landmark_model = Lite(bundle.read("face_landmarks_detector.tflite"), path)
                self._blendshape_model = Lite(bundle.read("face_blendshapes.tflite"), path)
                geometry = bundle.read("geometry_pipeline_metadata_landmarks.binarypb")
        except (BadZipFile, KeyError) as error:
            raise EngageError(f"{path} is damaged. Replace it, or delete it.") from error
        self._finder = FaceFinder(
            detector, _DETECTOR_PIXELS, _DETECTOR_LAYERS, _DETECTOR_LEAST_SCORE
        )
        self.canonical = _canonical_face(geometry)
        """An average face in mm that looks at the camera, with y down and z away from it."""
        rigid_landmarks = _fields(geometry, _RIGID_LANDMARK_FIELD)
        self.rigid = np.array([_fields(entry, _LANDMARK_ID_FIELD)[0] for entry in rigid_landmarks])
        """The landmarks that expressions move least."""

    def find(self, person: Person) -> CoarseFace | None:
        """Detect a person's face. That needs a large one, so the top of the box is tried first.

        Args:
            person: In this frame.

        Returns:
            The face, or None if there is none in their box.
        """
        whole = person.square(_WHOLE_SCALE)
        head_side = _HEAD_SCALE * float(person.sides.min())
        head = Region(whole.x, person.box[1] + _HEAD_DEPTH * head_side, head_side)
        for region in (head, whole):
            face = self._finder(person, region)
            if face is not None:
                upright = _upright(face.centre, _WIDE * face.side, eyes=face.keypoints[:2])
                return CoarseFace(face.keypoints, upright)
        return None

    def __call__(self, person: Person, region: Region | None) -> FollowedFace | None:
        """Find a person's landmarks and expression.

        Args:
            person: In this frame.
            region: The `next_region` of their previous frame, if there is one.

        Returns:
            The face, or None if there is none in their box.
        """
        mesh = None if region is None else self._mesh_in(person, region)
        if mesh is None:
            coarse = self.find(person)
            if coarse is None:
                return None
            mesh = self._first_mesh(person, coarse.region)
            if mesh is None:
                flat_points = np.c_[coarse.points, np.zeros(len(coarse.points))]
                return FollowedFace(Face(flat_points, np.zeros(len(BLENDSHAPES)), 0.0), None)
        landmarks = mesh.points[_BLENDSHAPE_LANDMARKS, :2].astype(np.float32)
        (blendshapes,) = self._blendshape_model(landmarks, _BLENDSHAPES_OUTPUT)
        return FollowedFace(Face(mesh.points, blendshapes[1:], mesh.confidence), mesh.next_region)

    def _first_mesh(self, person: Person, region: Region) -> _Mesh | None:
        """Start from the detector's region."""
        # A blurred face is only taken for one where it fills more of the picture.
        tight = region._replace(side=region.side * _TIGHT / _WIDE)
        rough = self._mesh_in(person, region) or self._mesh_in(person, tight)
        if rough is None:
            return None
        # Twice, since the detector's region is not the one that later frames get.
        return self._mesh_in(person, rough.next_region) or rough

    def _mesh_in(self, person: Person, region: Region) -> _Mesh | None:
        landmarks, presence = self._landmark_model(
            person.pixels(region, _PIXELS), _LANDMARKS_OUTPUT, _PRESENCE_OUTPUT
        )
        presence_logit = presence.item()
        landmarks = landmarks.reshape(-1, 3)
        in_crop, depth = landmarks[:, :2], landmarks[:, 2]
        low, high = in_crop.min(0), in_crop.max(0)
        centre = region.place((low + high) / 2, _PIXELS)
        if presence_logit < 0 or not person.holds(centre):
            return None

        points = region.place(in_crop, _PIXELS)
        crop_to_frame = region.side / _PIXELS
        face_side = (high - low).max() * crop_to_frame
        next_side = face_side * (_WIDE if presence_logit > _SHARP_LOGIT else _TIGHT)
        return _Mesh(
            points=np.c_[points, depth * crop_to_frame],
            confidence=float(expit(presence_logit)),
            next_region=_upright(centre, next_side, eyes=points[_EYE_CORNERS]),
        )


def _upright(centre: Floats, side: float, eyes: Floats) -> Region:
    """Give the square that is turned so that the two eyes are level in it."""
    dx, dy = (eyes[1] - eyes[0]).tolist()
    return Region(centre[0], centre[1], side, math.atan2(dy, dx))


def _canonical_face(geometry: bytes) -> Floats:
    mesh = _fields(geometry, _CANONICAL_MESH_FIELD)[0]
    # Without the message's definition, a float is read as the integer with the same bits.
    vertices = np.array(_fields(mesh, _VERTEX_BUFFER_FIELD), np.uint32).view(np.float32)
    return vertices.reshape(-1, _VERTEX_WIDTH)[:, :3] * _TO_CAMERA_MM


def _fields(message: bytes, number: int) -> list[Any]:
    """Give each value of one field of a protocol buffer, whose definition is not at hand."""
    from google.protobuf import empty_pb2, unknown_fields

    fields = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
    return [field.data for field in fields if field.field_number == number]
