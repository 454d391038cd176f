"""What the trainer and an architecture know of each other."""

from abc import abstractmethod
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from engage_cli.formats.common import Json
from engage_cli.formats.store import Entries

Arrays = dict[str, NDArray[Any]]

PICTURES = ("images", "crops", "video")
"""The kinds of input that hold pixels."""
TRAINING: Json = {
    "optimiser": "adamw",
    "lr": 1e-3,
    "momentum": 0.9,
    "backbone_lr": 1.0,
    "head_lr": 1.0,
    "warm_up": 0.0,
    "gradient_norm": None,
    "smoothing": 0.0,
    "weight_decay": 0.0,
    "schedule": "plateau",
    "balance": "weights",
    "batch_size": 32,
    "epochs": 100,
    "patience": 20,
    "inner_folds": 1,
    "linear": False,
    "regress": False,
}
"""What the trainer reads of every network's recipe.

`backbone_lr` and `head_lr` multiply `lr`, for pretrained weights and for all others. `warm_up` is a
share of the steps.
"""
_SHARPNESS = 8.0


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
    arrays: Mapping[str, Tensor] = {}
    """From `Architecture.arrays`. Pictures add `pixels`, uint8 (B, F, side, side, 3), or if frozen
    `embedding`, (B, F, D), and the `count` of each clip's own frames."""


class Output(NamedTuple):
    logits: Tensor
    """(B, classes)"""
    hidden: Tensor
    """(B, H), the input of the network's `head`."""
    attention: Tensor | None = None
    """(B, N), summing to 1 over the students who are seen."""
    gate: Tensor | None = None
    """(B, 2), the weights of motion and scene."""


@dataclass(frozen=True)
class Pixels:
    """How an architecture wants its pictures."""

    model: str
    size: int
    frames: int
    """The most of a clip. A video network always gets this many."""
    freeze: bool
    """The backbone runs once, and its embeddings are kept."""


class Architecture:
    """A method: what it reads, and its settings. `choices` are those that the user gave."""

    defaults: ClassVar[Json]
    """The recipe, which names every setting."""
    slides: ClassVar[bool] = False
    """Whether `predict` slides it along each track."""

    @classmethod
    @abstractmethod
    def inputs(cls, choices: Json, found: Set[str]) -> list[str]:
        """Name the kinds of input that it takes, given those that there are."""

    @classmethod
    def is_solo(cls, inputs: list[str]) -> bool:
        """Say whether it looks at one student at a time."""
        return True

    @classmethod
    def complete(cls, choices: Json, settings: Json, inputs: list[str]) -> Json:
        """Add the choices that follow from the features."""
        return choices

    @classmethod
    def recipes(cls, preset: str, clips: int, choices: Json) -> list[Json]:
        """Give the recipes to try, smallest first."""
        return [{**cls.defaults, **choices}]

    @classmethod
    def arrays(cls, entries: Entries, choices: Json) -> Arrays:
        """Turn one student's entries into arrays whose shapes are the same for everyone."""
        return {}


class Estimator(Architecture):
    """A scikit-learn classifier on the examples' summaries."""

    @staticmethod
    @abstractmethod
    def build(recipe: Json, seed: int) -> Any: ...


class Network(Architecture, nn.Module):
    """Built from a recipe and from `shapes`: classes, levels, steps and the widths of a `Batch`."""

    head: nn.Linear

    def __init__(self, recipe: Json, shapes: Json) -> None:
        nn.Module.__init__(self)
        self.recipe = recipe

    def prepare(self, sample: Batch) -> None:
        """Before training: take pretrained weights, and statistics from training clips."""

    def working_bytes(self) -> tuple[float, float]:
        """Estimate the memory of training, for one step of one student and for one clip."""
        return 1.0, 1e6

    @abstractmethod
    def forward(self, batch: Batch) -> Output: ...


class Regression(nn.Linear):
    """Gives one value, as the logits of the classes by their distance from it."""

    def __init__(self, width: int, levels: list[float]) -> None:
        super().__init__(width, 1)
        self.levels = levels

    def forward(self, input: Tensor) -> Tensor:
        value = super().forward(input).float() + 0.5
        return -_SHARPNESS * (value - value.new_tensor(self.levels)) ** 2


def value_of(logits: Any, levels: list[float]) -> Any:
    """Undo `Regression`, for a tensor or an array."""
    low, high = levels[0], levels[-1]
    return (logits[:, -1] - logits[:, 0]) / (2 * _SHARPNESS * (high - low)) + (low + high) / 2


def make_head(width: int, recipe: Json, shapes: Json) -> nn.Linear:
    if recipe["regress"]:
        return Regression(width, shapes["levels"])
    return nn.Linear(width, shapes["classes"])


class Standardise(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, rows: Tensor, alike: bool = True) -> None:
        """Features that are `alike` share a unit, so the quiet ones are not blown up."""
        if len(rows) > 1 and rows.shape[1]:
            spread = rows.std(0)
            self.mean, self.scale = (
                rows.mean(0),
                spread.clamp_min(0.2 * alike * spread.mean() + 1e-3),
            )

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) / self.scale).clamp(-1e3, 1e3)
