"""Upper-body keypoints for each track."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from engage_cli.backbones.blazepose import BlazePose
from engage_cli.backbones.litert import Person, Region
from engage_cli.formats import cues
from engage_cli.formats.common import Json
from engage_cli.formats.store import Entry
from engage_cli.runtime.arrays import Floats
from engage_cli.runtime.errors import UsageError
from engage_cli.steps.settings import with_weights
from engage_cli.steps.track_step import Look, TrackStep, with_mediapipe
from engage_cli.video.clips import Clip

_RCNN_BYTES = 40e6


class PoseStep(TrackStep):
    name = "pose"

    def __init__(self, settings: Json, device: str | None = None) -> None:
        if settings["model"] not in ("blazepose", "keypoint-rcnn"):
            raise UsageError(
                f"The pose model is blazepose or keypoint-rcnn, not {settings['model']}."
            )
        self.batched = settings["model"] == "keypoint-rcnn"
        recorded = with_weights if self.batched else with_mediapipe
        super().__init__(recorded(settings, settings["model"]), device)
        self.blank = np.zeros((len(cues.JOINTS), 3), np.float32)
        if self.batched:
            from engage_cli.backbones import keypoint_rcnn

            self._scale, pixels = keypoint_rcnn.SCALE, keypoint_rcnn.PIXELS
            self.blank = np.zeros((pixels, pixels, 3), np.uint8)

    @cached_property
    def network(self) -> Any:
        if not self.batched:
            return BlazePose()
        from engage_cli.backbones.keypoint_rcnn import KeypointRcnn
        from engage_cli.runtime.device import Batcher, choose_device

        self._batcher = Batcher(choose_device(self.device))
        return KeypointRcnn(self._batcher.device)

    def look(self, person: Person, region: Region | None) -> Look | None:
        if self.batched:
            return person.crop(person.square(self._scale), len(self.blank)), None
        found: Look | None = self.network(person, region)
        return found

    def finish(self, clip: Clip, found: Floats, boxes: Floats, present: Floats) -> Entry:
        points = self._from_crops(found, boxes, present) if self.batched else found
        values = points.reshape(*present.shape, len(cues.POSE))
        attrs = {
            "axes": ["student", "step", "channel"],
            "units": "frame pixels, and confidences from 0 to 1",
            "channels": [*cues.POSE, *cues.LAST],
        }
        return Entry(attrs, np.dstack([values, values.any(2), present]).astype(np.float32))

    def _from_crops(self, crops: Floats, boxes: Floats, present: Floats) -> Floats:
        from engage_cli.runtime.device import to_device

        pixels, device = len(self.blank), self._batcher.device
        centres, sides = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
        scale = self._scale * sides.max(2, keepdims=True) / pixels
        inner = (pixels / 2 + np.concatenate([-sides, sides], 2) / 2 / scale).astype(np.float32)

        def estimate(part: Sequence[tuple[int, int]]) -> list[Floats]:
            given = (to_device([array[at] for at in part], device) for array in (crops, inner))
            return list(self.network(*given)[:, : len(cues.JOINTS)].cpu().numpy())

        points = np.zeros((*present.shape, len(cues.JOINTS), 3))
        places = [(row, step) for row, step in np.argwhere(present).tolist()]
        if places:
            points[present] = self._batcher.map(estimate, places, _RCNN_BYTES)
        points[..., :2] = (points[..., :2] - pixels / 2) * scale[:, :, None] + centres[:, :, None]
        return np.asarray(points * present[..., None, None])
