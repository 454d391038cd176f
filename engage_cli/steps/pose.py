"""Upper-body keypoints for each track."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from engage_cli.backbones.blazepose import BlazePose
from engage_cli.backbones.litert import Person, Region
from engage_cli.formats import cues
from engage_cli.formats.schema.header import ClipAttributes, start_attributes
from engage_cli.formats.schema.settings import PoseSettings
from engage_cli.formats.store import Entry
from engage_cli.runtime.arrays import Floats, Mask
from engage_cli.steps.settings import with_weights
from engage_cli.steps.track_step import Look, TrackStep, with_mediapipe
from engage_cli.video.clips import Clip

# It needs torch, which BlazePose does not.
if TYPE_CHECKING:
    from engage_cli.steps.pose_from_crops import PoseFromCrops


class PoseStep(TrackStep):
    """Finds each student's joints. Its result is an `Entry` of (students, steps, channels).

    BlazePose runs on each person as the frames are decoded. For Keypoint R-CNN only a crop is
    kept then, and the network runs on a clip's crops in batches.

    Args:
        settings: The step's own.
        device: Where Keypoint R-CNN runs.

    Raises:
        EngageError: Its extra or its weights cannot be had.
    """

    name = "pose"

    def __init__(self, settings: PoseSettings, device: str | None = None) -> None:
        model = settings["model"]
        self._is_blazepose = model == "blazepose"
        if self._is_blazepose:
            super().__init__(with_mediapipe(settings, model), device)
            self.blank = np.zeros((len(cues.JOINTS), 3), np.float32)
        else:
            from engage_cli.backbones.keypoint_rcnn import PIXELS

            super().__init__(with_weights(settings, model), device)
            self.blank = np.zeros((PIXELS, PIXELS, 3), np.uint8)

    @cached_property
    def network(self) -> "BlazePose | PoseFromCrops":
        """The model, loaded on first use."""
        if self._is_blazepose:
            return BlazePose()
        from engage_cli.steps.pose_from_crops import PoseFromCrops

        return PoseFromCrops(self.device)

    def look(self, person: Person, region: Region | None) -> Look | None:
        if isinstance(self.network, BlazePose):
            return self.network(person, region)
        return self.network.crop(person), None

    def finish(self, clip: Clip, found: Floats, boxes: Floats, present: Mask) -> Entry:
        if isinstance(self.network, BlazePose):
            keypoints = found
        else:
            keypoints = self.network.keypoints(found, boxes, present)
        values = keypoints.reshape(*present.shape, len(cues.POSE))
        has_pose = values.any(2)
        attributes: ClipAttributes = {
            **start_attributes(clip.header),
            "axes": ["student", "step", "channel"],
            "units": "frame pixels, and confidences from 0 to 1",
            "channels": [*cues.POSE, *cues.LAST],
        }
        return Entry(attributes, np.dstack([values, has_pose, present]).astype(np.float32))
