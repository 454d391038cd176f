"""Square pictures of each track's person or face, for training from pixels."""

from functools import cached_property

import numpy as np

from engage_cli.backbones.face_mesh import FaceMesh
from engage_cli.backbones.litert import Person, Region
from engage_cli.formats.common import Json
from engage_cli.formats.store import Entry
from engage_cli.runtime.arrays import Floats
from engage_cli.steps.track_step import Look, TrackStep, with_mediapipe
from engage_cli.video.clips import Clip


class CropsStep(TrackStep):
    name = "crops"
    least_frames = 2

    def __init__(self, settings: Json, device: str | None = None) -> None:
        self.faces = settings["of"] == "face"
        super().__init__(
            with_mediapipe(settings, "face-landmarker") if self.faces else settings, device
        )
        self.blank = np.zeros((settings["size"], settings["size"], 3), np.uint8)

    @cached_property
    def network(self) -> FaceMesh | None:
        return FaceMesh() if self.faces else None

    def look(self, person: Person, region: Region | None) -> Look | None:
        face = self.network.find(person) if self.network else (None, person.square(1.1))
        # A face is not turned upright, since its tilt is a cue.
        return (person.crop(face[1]._replace(angle=0.0), len(self.blank)), None) if face else None

    def finish(self, clip: Clip, found: Floats, boxes: Floats, present: Floats) -> Entry:
        attrs = {
            "axes": ["student", "frame", "y", "x", "rgb"],
            "units": "8-bit colour; black where `found` is false",
            "found": found.any((2, 3, 4)).tolist(),
        }
        return Entry(attrs, found)
