"""Each track's face: landmarks, head pose, eye gaze and blendshapes."""

from functools import cached_property

import numpy as np

from engage_cli.backbones.face_mesh import BLENDSHAPES, COARSE, FaceMesh
from engage_cli.backbones.litert import Person, Region
from engage_cli.formats import cues
from engage_cli.formats.schema.header import ClipAttributes, start_attributes
from engage_cli.formats.schema.settings import TrackStepSettings
from engage_cli.formats.store import Entry
from engage_cli.measures.head_pose import eye_gaze, solve_pnp
from engage_cli.runtime.arrays import Floats, Mask
from engage_cli.steps.track_step import Look, TrackStep, with_mediapipe
from engage_cli.video.clips import Clip
from engage_cli.video.picture import Size

# The mesh's points that are nearest to the usual 68 landmarks.
_JAW = [162, 234, 93, 58, 172, 136, 149, 148, 152, 377, 378, 365, 397, 288, 323, 454, 389]
_BROWS = [71, 63, 105, 66, 107, 336, 296, 334, 293, 301]
_NOSE = [168, 197, 5, 4, 75, 97, 2, 326, 305]
_EYES = [33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380]
_OUTER_LIPS = [61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181]
_INNER_LIPS = [78, 82, 13, 312, 308, 317, 14, 87]
_LANDMARKS = [*_JAW, *_BROWS, *_NOSE, *_EYES, *_OUTER_LIPS, *_INNER_LIPS]

_FACE_CHANNELS = [
    *cues.GAZE,
    *cues.HEAD,
    *BLENDSHAPES,
    *(f"x_{number}" for number in range(len(_LANDMARKS))),
    *(f"y_{number}" for number in range(len(_LANDMARKS))),
    cues.CONFIDENCE,
]
CHANNELS = [*_FACE_CHANNELS, *cues.LAST]

# The parts of the flat row in which `look` hands a face on.
_MESH_POINTS = 478
_ROW_POINTS = slice(0, 3 * _MESH_POINTS)
_ROW_BLENDSHAPES = slice(_ROW_POINTS.stop, _ROW_POINTS.stop + len(BLENDSHAPES))
_ROW_CONFIDENCE = _ROW_BLENDSHAPES.stop


class FaceStep(TrackStep):
    """Describes each student's face. Its result is an `Entry` of (students, steps, channels).

    Args:
        settings: The step's own.
        device: Has no effect, since MediaPipe's models run on the CPU.

    Raises:
        EngageError: The extra `pose` or the weights cannot be had.
    """

    name = "face"
    blank = np.zeros(_ROW_CONFIDENCE + 1, np.float32)

    def __init__(self, settings: TrackStepSettings, device: str | None = None) -> None:
        super().__init__(with_mediapipe(settings, "face-landmarker"), device)

    @cached_property
    def network(self) -> FaceMesh:
        """The face landmarker, loaded on first use."""
        return FaceMesh()

    def look(self, person: Person, region: Region | None) -> Look | None:
        found = self.network(person, region)
        if not found:
            return None
        face, next_region = found
        row = self.blank.copy()
        # A face without a mesh has only the detector's few points.
        row[_ROW_POINTS][: face.points.size] = face.points.ravel()
        row[_ROW_BLENDSHAPES] = face.blendshapes
        row[_ROW_CONFIDENCE] = face.confidence
        return row, next_region

    def describe(self, rows: Floats, size: Size) -> Floats:
        """Work out the head's pose and the gaze, and pick the landmarks.

        Args:
            rows: (faces, len(blank)): what `look` found.
            size: The frame's width and height.

        Returns:
            (faces, channels): all of `CHANNELS` before `cues.LAST`. A face without a mesh has
            only the head's pose.
        """
        mesh = self.network
        points = rows[:, _ROW_POINTS].reshape(-1, _MESH_POINTS, 3)
        blendshapes = rows[:, _ROW_BLENDSHAPES]
        confidence = rows[:, _ROW_CONFIDENCE]
        has_mesh = confidence > 0

        gaze = np.zeros((len(rows), len(cues.GAZE)))
        head = np.zeros((len(rows), len(cues.HEAD)))
        if has_mesh.any():
            rigid_points = points[has_mesh][:, mesh.rigid]
            rotation, position = solve_pnp(rigid_points, mesh.canonical[mesh.rigid], size)
            by_name = dict(zip(BLENDSHAPES, blendshapes[has_mesh].T, strict=True))
            gaze[has_mesh] = eye_gaze(rotation, by_name)
            head[has_mesh] = np.c_[position, rotation.as_euler("XYZ")]
        if not has_mesh.all():
            coarse_model = mesh.canonical[COARSE].mean(1)
            coarse_points = points[~has_mesh, : len(coarse_model)]
            rotation, position = solve_pnp(coarse_points, coarse_model, size)
            head[~has_mesh] = np.c_[position, rotation.as_euler("XYZ")]

        landmarks = points[:, _LANDMARKS] * has_mesh[:, None, None]
        x, y, _ = np.moveaxis(landmarks, -1, 0)
        return np.asarray(np.c_[gaze, head, blendshapes, x, y, confidence])

    def finish(self, clip: Clip, found: Floats, boxes: Floats, present: Mask) -> Entry:
        has_face = found.any(2)
        values = np.zeros((*present.shape, len(_FACE_CHANNELS)), np.float32)
        values[has_face] = self.describe(found[has_face], clip.size)
        attributes: ClipAttributes = {
            **start_attributes(clip.header),
            "axes": ["student", "step", "channel"],
            "units": "radians, mm from the camera, blendshapes from 0 to 1, frame pixels",
            "channels": CHANNELS,
            "cues": cues.cue_spans(len(BLENDSHAPES)),
        }
        return Entry(attributes, np.dstack([values, has_face, present]))
