"""What the trainer and an architecture know of each other."""

from abc import abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from engage_cli.formats.common import Json


class Batch(NamedTuple):
    """B clips, padded with zeros to N students and T steps. A missing input has width 0."""

    motion: Tensor
    """(B, N, T, C)"""
    present: Tensor
    """(B, N, T), true where the student is seen."""
    steps: Tensor
    """(B,), each clip's own T."""
    looks: Tensor
    """(B, N, L), the scene features under each student's box."""
    scene: Tensor
    """(B, D)"""


class Output(NamedTuple):
    logits: Tensor
    """(B, classes)"""
    attention: Tensor
    """(B, N), summing to 1 over the students who are seen."""
    gate: Tensor
    """(B, 2), the weights of motion and scene."""


class Architecture(nn.Module):
    """Built from a recipe and from `shapes`: classes, steps, and the widths of a `Batch`."""

    def __init__(self, recipe: Json, shapes: dict[str, int]) -> None:
        super().__init__()
        self.recipe = recipe

    @staticmethod
    @abstractmethod
    def inputs(choices: Json) -> tuple[str, ...]:
        """Name the kinds of store that it takes, of which any may be missing."""

    @staticmethod
    @abstractmethod
    def recipes(preset: str, clips: int, choices: Json) -> list[Json]:
        """Give the recipes to try, smallest first. `choices` are the user's."""

    def adapt(self, sample: Batch) -> None:
        """Take statistics from training clips, before training."""

    @abstractmethod
    def forward(self, batch: Batch) -> Output: ...
