"""Running a detector on pictures, or on parts of them, at a chosen size."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from engage_cli.backbones.detections import Detections
from engage_cli.backbones.detectors import Detector
from engage_cli.finding.found import Found
from engage_cli.runtime.arrays import Floats, Picture
from engage_cli.runtime.device import Batcher, to_device
from engage_cli.video.picture import Size, fit

Region = tuple[int, int, int, int]
"""x1, y1, x2, y2, in a picture's pixels."""


class Look(NamedTuple):
    """One picture for a detector."""

    picture: Picture
    side: int
    """The longer side that the detector gets."""
    region: Region | None = None
    """The part to look at, of about the picture's shape. None is all of it."""

    @property
    def size(self) -> Size:
        """The width and height that the detector gets."""
        return fit(size_of(self.picture), (self.side, self.side))

    @property
    def corners(self) -> Region:
        """The region, also where that is the whole picture."""
        return self.region or (0, 0, *size_of(self.picture))


class Seen(NamedTuple):
    """What a look has found, in the whole picture's pixels."""

    found: Found
    screens: Floats
    """(M, 4)."""


def size_of(picture: Picture) -> Size:
    """Give a picture's width and height.

    Args:
        picture: (height, width, 3).

    Returns:
        Both, in pixels.
    """
    return picture.shape[1], picture.shape[0]


def look_at(looks: Sequence[Look], detector: Detector, batcher: Batcher) -> list[Seen]:
    """Run a detector, on batches of the looks that have one size.

    Args:
        looks: Of any pictures.
        detector: Of faces or of bodies.
        batcher: Has the detector's device.

    Returns:
        What each look has found.

    Raises:
        EngageError: The device is out of memory.
    """
    numbers_by_size = defaultdict(list)
    for number, look in enumerate(looks):
        numbers_by_size[look.size].append(number)
    seen: dict[int, Seen] = {}
    for (width, height), numbers in numbers_by_size.items():
        alike = [looks[number] for number in numbers]
        run = partial(_run, detector, batcher.device)
        results = batcher.map(run, alike, detector.working_bytes(height, width))
        seen.update(zip(numbers, map(_in_picture, results, alike), strict=True))
    return [seen[number] for number in range(len(looks))]


def _run(detector: Detector, device: torch.device, looks: Sequence[Look]) -> list[Detections]:
    pictures = []
    for look in looks:
        x1, y1, x2, y2 = look.corners
        pictures.append(resized(to_device([look.picture[y1:y2, x1:x2]], device), look.size))
    return detector(torch.cat(pictures))


def resized(pictures: Tensor, size: Size) -> Tensor:
    """Scale pictures up or down, without aliasing.

    Args:
        pictures: uint8 (B, H, W, 3).
        size: The new width and height.

    Returns:
        uint8 (B, height, width, 3), on the same device.
    """
    if pictures.shape[1:3] == size[::-1]:
        return pictures
    pixels = pictures.movedim(-1, 1)
    if pixels.is_cpu:  # Only the CPU scales bytes, and there it is much the quickest way.
        return F.interpolate(pixels, size[::-1], mode="bilinear", antialias=True).movedim(1, -1)
    scaled = F.interpolate(pixels.float(), size[::-1], mode="bilinear", antialias=True)
    return scaled.round_().byte().movedim(1, -1)


def _in_picture(detections: Detections, look: Look) -> Seen:
    corners = np.array(look.corners)
    scale = np.tile((corners[2:] - corners[:2]) / look.size, 2)
    offset = np.tile(corners[:2], 2)
    boxes = detections.boxes.numpy().astype(float) * scale + offset
    has_area = (boxes[:, 2:] > boxes[:, :2]).all(1)
    found = Found(boxes, detections.scores.numpy().astype(float))[has_area]
    if detections.screens is None:
        return Seen(found, np.empty((0, 4)))
    return Seen(found, detections.screens.numpy() * scale + offset)
