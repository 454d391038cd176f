"""MediaPipe's detectors: BlazeFace, and BlazePose's, which also finds people by their face."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from engage_cli.backbones.litert import Lite, Person, Region
from engage_cli.runtime.arrays import Floats

_OFFSETS_OUTPUT, _LOGITS_OUTPUT = 0, 1
_SIZE_PAIR = 1
"""A detection is pairs of numbers: its centre, its width and height, and then its keypoints."""
_USUAL_FACE_PLACE = (0.5, 0.25)
"""In a person's box, as shares of its width and height."""
_MERIT_BASE = 2
"""More than any distance within a box, so that every face in the box has a merit above 0."""


class AnchorLayer(NamedTuple):
    """A grid of the places from which a detector measures."""

    stride: int
    """In pixels of its input."""
    anchors_per_cell: int


class FoundFace(NamedTuple):
    """A detection, in frame pixels."""

    centre: Floats
    """(2,)"""
    keypoints: Floats
    """(K, 2). What they mark depends on the detector."""
    side: float


@dataclass(frozen=True)
class FaceFinder:
    """Finds the face that belongs to a person's box."""

    model: Lite
    pixels: int
    """The side of the model's input."""
    layers: tuple[AnchorLayer, ...]
    least_score: float

    @cached_property
    def _anchors(self) -> Floats:
        """(anchors, 2): x and y in the input, in the order of the model's outputs."""
        anchors = []
        for stride, anchors_per_cell in self.layers:
            rows, columns = np.indices((self.pixels // stride, self.pixels // stride))
            cells = np.c_[columns.ravel(), rows.ravel()]
            anchors.append((cells.repeat(anchors_per_cell, 0) + 0.5) * stride)
        return np.concatenate(anchors)

    def __call__(self, person: Person, region: Region) -> FoundFace | None:
        """Look for the person's face.

        Args:
            person: Whose face is wanted.
            region: Where to look.

        Returns:
            The face, or None if there is none in their box.
        """
        # Decode the detections that score well enough.
        pixels = person.pixels(region, self.pixels) * 2 - 1
        offsets, logits = self.model(pixels, _OFFSETS_OUTPUT, _LOGITS_OUTPUT)
        all_scores = expit(logits.ravel())
        kept = np.flatnonzero(all_scores > self.least_score)
        scores = all_scores[kept]
        pairs = offsets[0, kept].reshape(len(kept), offsets.shape[2] // 2, 2)
        sides = pairs[:, _SIZE_PAIR].mean(1) * region.side / self.pixels
        in_crop = np.delete(pairs, _SIZE_PAIR, 1) + self._anchors[kept, None]
        points = region.place(in_crop, self.pixels)
        centres = points[:, 0]

        # Of several faces, the box's is the one nearest the middle of its top.
        misplacement = (centres - person.box[:2]) / person.sides - _USUAL_FACE_PLACE
        is_in_box = [person.holds(centre, margin=0) for centre in centres]
        merit = np.where(is_in_box, scores - np.linalg.norm(misplacement, axis=1) + _MERIT_BASE, 0)
        if not merit.any():
            return None
        best = merit.argmax()

        # Several anchors see the same face. Average them by their scores.
        is_same_face = np.linalg.norm(centres - centres[best], axis=1) < sides[best] / 2
        if not is_same_face.any():
            return None
        weights = scores * is_same_face
        mean_points = np.average(points, 0, weights)
        return FoundFace(mean_points[0], mean_points[1:], float(np.average(sides, weights=weights)))
