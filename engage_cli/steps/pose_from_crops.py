"""The pose step's way with Keypoint R-CNN: crop each person first, and run it in batches later."""

from collections.abc import Sequence

import numpy as np

from engage_cli.backbones.keypoint_rcnn import PIXELS, SCALE, KeypointRcnn
from engage_cli.backbones.litert import Person
from engage_cli.formats import cues
from engage_cli.runtime.arrays import Floats, Mask, Picture, Pictures
from engage_cli.runtime.device import Batcher, choose_device, to_device

_BYTES_A_CROP = 40e6
"""Of the device's memory."""


class PoseFromCrops:
    """Keypoint R-CNN, with the way from a frame to its crops and back.

    Args:
        device: Where it runs. By default that is the best there is.

    Raises:
        EngageError: The device or the weights cannot be had.
    """

    def __init__(self, device: str | None) -> None:
        self._batcher = Batcher(choose_device(device))
        self._network = KeypointRcnn(self._batcher.device)

    def crop(self, person: Person) -> Picture:
        """Cut out what the network is to see.

        Args:
            person: What is in and around a box.

        Returns:
            (PIXELS, PIXELS, 3), centred on the box.
        """
        return person.crop(person.square(SCALE), PIXELS)

    def keypoints(self, crops: Pictures, boxes: Floats, present: Mask) -> Floats:
        """Find the joints in a clip's crops.

        Args:
            crops: (students, steps, PIXELS, PIXELS, 3), as `crop` made them.
            boxes: (students, steps, 4), in frame pixels.
            present: (students, steps): whether the track is in view.

        Returns:
            (students, steps, joints, 3): x and y in frame pixels, and a confidence. All are 0
            where the track is not in view.
        """
        centres = (boxes[..., :2] + boxes[..., 2:]) / 2
        sides = boxes[..., 2:] - boxes[..., :2]
        to_frame_pixels = SCALE * sides.max(2, keepdims=True) / PIXELS
        corners = np.concatenate([-sides, sides], 2) / 2
        boxes_in_crops = (PIXELS / 2 + corners / to_frame_pixels).astype(np.float32)

        def run_network(places: Sequence[tuple[int, int]]) -> list[Floats]:
            device = self._batcher.device
            all_joints = self._network(
                to_device([crops[place] for place in places], device),
                to_device([boxes_in_crops[place] for place in places], device),
            )
            return list(all_joints[:, : len(cues.JOINTS)].cpu().numpy())

        points = np.zeros((*present.shape, len(cues.JOINTS), 3))
        in_view = [(student, step) for student, step in np.argwhere(present).tolist()]
        if in_view:
            points[present] = self._batcher.map(run_network, in_view, _BYTES_A_CROP)
        from_centre = points[..., :2] - PIXELS / 2
        points[..., :2] = from_centre * to_frame_pixels[:, :, None] + centres[:, :, None]
        return np.asarray(points * present[..., None, None])
