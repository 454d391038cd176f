"""The boxes of one picture, on their way from the detectors to a line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from engage_cli.runtime.arrays import Floats, Indices, Mask, Picture
from engage_cli.tracking.heads import likely_faces


@dataclass(frozen=True)
class Found:
    """Faces or bodies, in the picture's pixels."""

    boxes: Floats
    """(N, 4)."""
    scores: Floats
    """(N,), from 0 to 1."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Mask | Indices | np.bool_) -> Self:
        return type(self)(self.boxes[rows], self.scores[rows])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Put several together.

        Args:
            parts: At least one.

        Returns:
            All their rows, in order.
        """
        boxes = np.concatenate([part.boxes for part in parts])
        return cls(boxes, np.concatenate([part.scores for part in parts]))


@dataclass(frozen=True)
class People:
    """The people of one picture, in its pixels."""

    boxes: Floats
    """(N, 4)."""
    scores: Floats
    """(N,), from 0 to 1."""
    faces: Floats | None = None
    """(N, 4), with NaN for someone whose face is not found. None if no faces were looked for."""
    changed: Floats | None = None
    """(N, 2): the share of each upper body that differs from the picture before, and after."""
    lifeless: Mask | None = None
    """(N,): those whose face stays the same throughout the clip, as on a poster."""
    shift: Floats | None = None
    """x and y: how far the camera has moved the picture since the one before."""
    backdrop: Picture | None = None

    @property
    def heads(self) -> Floats:
        """(N, 4): each person's face, or where none was found, a guess from their box."""
        guessed = likely_faces(self.boxes)
        return (
            guessed if self.faces is None else np.where(np.isnan(self.faces), guessed, self.faces)
        )
