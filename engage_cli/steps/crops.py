"""Square pictures of each track's person or face, for training from pixels."""

from functools import cached_property

import numpy as np

from engage_cli.backbones.face_mesh import FaceMesh
from engage_cli.backbones.litert import Person, Region
from engage_cli.formats.schema.header import ClipAttributes, start_attributes
from engage_cli.formats.schema.settings import CropsSettings
from engage_cli.formats.store import Entry
from engage_cli.runtime.arrays import Floats, Mask
from engage_cli.steps.track_step import Look, TrackStep, with_mediapipe
from engage_cli.video.clips import Clip

_PERSON_SCALE = 1.1
"""A person's crop, in the longer side of their box."""


class CropsStep(TrackStep):
    """Cuts out each student, as an `Entry` of uint8 (students, frames, side, side, 3).

    Args:
        settings: The step's own.
        device: Has no effect, since faces are found on the CPU.

    Raises:
        EngageError: For faces, the extra `pose` or the weights cannot be had.
    """

    name = "crops"
    least_frames = 2

    def __init__(self, settings: CropsSettings, device: str | None = None) -> None:
        self._of_faces = settings["of"] == "face"
        if self._of_faces:
            settings = with_mediapipe(settings, "face-landmarker")
        super().__init__(settings, device)
        self._side = settings["size"]
        self.blank = np.zeros((self._side, self._side, 3), np.uint8)

    @cached_property
    def network(self) -> FaceMesh | None:
        """What finds the faces, if those are wanted. It is loaded on first use."""
        return FaceMesh() if self._of_faces else None

    def look(self, person: Person, region: Region | None) -> Look | None:
        if self.network is None:
            return person.crop(person.square(_PERSON_SCALE), self._side), None
        face = self.network.find(person)
        if face is None:
            return None
        _, face_region = face
        # A face is not turned upright, since its tilt is a cue.
        return person.crop(face_region._replace(angle=0.0), self._side), None

    def finish(self, clip: Clip, found: Floats, boxes: Floats, present: Mask) -> Entry:
        has_picture = np.asarray(found.any((2, 3, 4)))
        attributes: ClipAttributes = {
            **start_attributes(clip.header),
            "axes": ["student", "frame", "y", "x", "rgb"],
            "units": "8-bit colour; black where `found` is false",
            "found": has_picture.tolist(),
        }
        return Entry(attributes, found)
