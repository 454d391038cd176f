"""Each track's face: landmarks, head pose, eye gaze and blendshapes."""

from functools import cached_property

import numpy as np

from engage_cli.backbones.face_mesh import BLENDSHAPES, COARSE, FaceMesh
from engage_cli.backbones.litert import Person, Region
from engage_cli.formats import cues
from engage_cli.formats.common import Json
from engage_cli.formats.store import Entry
from engage_cli.measures.head_pose import eye_gaze, solve_pnp
from engage_cli.runtime.arrays import Floats
from engage_cli.steps.track_step import Look, TrackStep, with_mediapipe
from engage_cli.video.clips import Clip

# The mesh's points that are nearest to the usual 68: jaw, brows, nose, eyes, outer and inner lips.
LANDMARKS = [
    *(162, 234, 93, 58, 172, 136, 149, 148, 152, 377, 378, 365, 397, 288, 323, 454, 389),
    *(71, 63, 105, 66, 107, 336, 296, 334, 293, 301, 168, 197, 5, 4, 75, 97, 2, 326, 305),
    *(33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380),
    *(61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87),
]
_POINTS = 478
CHANNELS = [
    *cues.GAZE,
    *cues.HEAD,
    *BLENDSHAPES,
    *(f"{axis}_{n}" for axis in "xy" for n in range(len(LANDMARKS))),
    "confidence",
    *cues.LAST,
]


class FaceStep(TrackStep):
    name = "face"
    blank = np.zeros(3 * _POINTS + len(BLENDSHAPES) + 1, np.float32)

    def __init__(self, settings: Json, device: str | None = None) -> None:
        super().__init__(with_mediapipe(settings, "face-landmarker"), device)

    @cached_property
    def network(self) -> FaceMesh:
        return FaceMesh()

    def look(self, person: Person, region: Region | None) -> Look | None:
        if not (found := self.network(person, region)):
            return None
        (face, region), row = found, self.blank.copy()
        row[: face.points.size], row[3 * _POINTS :] = (
            face.points.ravel(),
            (*face.blendshapes, face.confidence),
        )
        return row, region

    def describe(self, rows: Floats, size: tuple[int, int]) -> Floats:
        """Turn what `look` found into the channels before `cues.LAST`."""
        mesh, fine = self.network, rows[:, -1] > 0
        points, shapes = rows[:, : 3 * _POINTS].reshape(-1, _POINTS, 3), rows[:, 3 * _POINTS : -1]
        gaze, head = np.zeros((len(rows), len(cues.GAZE))), np.zeros((len(rows), len(cues.HEAD)))
        if fine.any():
            model = mesh.canonical[mesh.rigid]
            turn, place = solve_pnp(points[fine][:, mesh.rigid], model, size)
            gaze[fine] = eye_gaze(turn, dict(zip(BLENDSHAPES, shapes[fine].T, strict=True)))
            head[fine] = np.c_[place, turn.as_euler("XYZ")]
        if not fine.all():
            model = mesh.canonical[COARSE].mean(1)
            turn, place = solve_pnp(points[~fine, : len(model)], model, size)
            head[~fine] = np.c_[place, turn.as_euler("XYZ")]
        x, y = (points[:, LANDMARKS, axis] * fine[:, None] for axis in (0, 1))
        return np.asarray(np.c_[gaze, head, shapes, x, y, rows[:, -1]])

    def finish(self, clip: Clip, found: Floats, boxes: Floats, present: Floats) -> Entry:
        data, seen = np.zeros((*present.shape, len(CHANNELS)), np.float32), found.any(2)
        data[seen, :-2] = self.describe(found[seen], clip.size)
        data[..., -2], data[..., -1] = seen, present
        attrs = {
            "axes": ["student", "step", "channel"],
            "units": "radians, mm from the camera, blendshapes from 0 to 1, frame pixels",
            "channels": CHANNELS,
            "cues": cues.cue_spans(len(BLENDSHAPES)),
        }
        return Entry(attrs, data)
