"""PoseConv3D on the upper body: a 3D CNN over volumes of joint heat maps (the paper's section 3.2).

docs/histogram-of-actions.md lists the departures.
"""

from collections.abc import Set
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from engage_cli.backbones.i3d import Bottleneck
from engage_cli.formats import cues
from engage_cli.formats.common import Json
from engage_cli.formats.model_file import read_model
from engage_cli.formats.store import Entries
from engage_cli.measures.posture import body_frame
from engage_cli.models.base import TRAINING, Arrays, Batch, Network, Output, make_head
from engage_cli.runtime.errors import EngageError

_PAPER: Json = {
    **TRAINING,
    "optimiser": "sgd",
    "lr": 0.0025,
    "weight_decay": 3e-4,
    "schedule": "cosine",
    "batch_size": 8,
    "epochs": 140,
    "patience": 140,
    "frames": 48,
    "size": 56,
    "width": 32,
    "blocks": [4, 6, 3],
    "init": None,
}
_SMALL: Json = {
    "optimiser": "adamw",
    "lr": 3e-3,
    "weight_decay": 0.05,
    "epochs": 60,
    "patience": 60,
    "frames": 8,
    "size": 28,
    "width": 8,
    "blocks": [1, 1, 1],
}
_SHAPE = ("frames", "size", "width", "blocks")
_REACH = 1.5
"""From the middle of a map to its edge, in shoulder widths."""
_MIRRORED = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9]


def heat_maps(points: Tensor, size: int, sigma: float) -> Tensor:
    """Equation 1. Take (B, T, K, 3) with x and y from -1 to 1. Give (B, K, T, size, size)."""
    places = (points[..., :2, None].transpose(1, 2) + 1) * size / 2 - 0.5
    near = (-((torch.arange(size, device=points.device) - places) ** 2) / (2 * sigma**2)).exp()
    # The tails would be subnormal numbers, on which a CPU is many times slower.
    x, y = (near * (near > 1e-7)).unbind(3)
    return (y * points[..., 2:].transpose(1, 2))[..., None] * x[..., None, :]


def _jittered(points: Tensor) -> Tensor:
    """Mirror half of the clips, and scale and shift each a little."""
    mirror, scale, shift = torch.rand(len(points), 1, 1, 4, device=points.device).split(
        [1, 1, 2], 3
    )
    mirrored = points[:, :, _MIRRORED] * points.new_tensor([-1, 1, 1])
    points = points.where(mirror < 0.5, mirrored)
    return torch.cat(
        [points[..., :2] * (0.85 + 0.3 * scale) + 0.16 * (shift - 0.5), points[..., 2:]], 3
    )


class PoseC3d(Network):
    defaults: ClassVar[Json] = _PAPER
    slides = True

    def __init__(self, recipe: Json, shapes: Json) -> None:
        super().__init__(recipe, shapes)
        inputs = width = recipe["width"]
        stem = nn.Conv3d(len(cues.JOINTS), width, (1, 7, 7), 1, (0, 3, 3), bias=False)
        self.stages = nn.Sequential(nn.Sequential(stem, nn.BatchNorm3d(width), nn.ReLU()))
        for number, depth in enumerate(recipe["blocks"]):
            self.stages.append(stage := nn.Sequential())
            for n in range(depth):
                stage.append(Bottleneck(inputs, width << number, 3 if number else 1, 1 if n else 2))
                inputs = 4 * width << number
        self.dropout = nn.Dropout(0.5)
        self.head = make_head(inputs, recipe, shapes)

    @classmethod
    def inputs(cls, choices: Json, found: Set[str]) -> list[str]:
        return ["pose"]

    @classmethod
    def complete(cls, choices: Json, settings: Json, inputs: list[str]) -> Json:
        if not choices.get("init"):
            return choices
        description, _ = read_model(Path(choices["init"]))
        if description["arch"] != "posec3d":
            raise EngageError(f"{choices['init']} is no posec3d model. Give one of those.")
        return {**choices, **{key: description["recipe"][key] for key in _SHAPE}}

    @classmethod
    def recipes(cls, preset: str, clips: int, choices: Json) -> list[Json]:
        few = {"inner_folds": 3} if clips < 500 else {}
        return [{**_PAPER, **({} if preset == "paper" else {**_SMALL, **few}), **choices}]

    @classmethod
    def arrays(cls, entries: Entries, choices: Json) -> Arrays:
        """Give 48 even steps of the time that the student is seen, about their usual neck."""
        points = cues.keypoints(entries["pose"])[:, cues.is_found(entries["pose"])[0]]
        if not points.shape[1]:
            return {"keypoints": np.zeros((_PAPER["frames"], len(cues.JOINTS), 3), np.float32)}
        body = (body_frame(points, steady=True)[0] - (0, 0.2)) * (1, -1) / _REACH
        steps = np.arange(_PAPER["frames"]) * len(body) // _PAPER["frames"]
        return {"keypoints": np.dstack([body, points[0, ..., 2]])[steps].astype(np.float32)}

    def prepare(self, sample: Batch) -> None:
        if self.recipe["init"]:
            arrays, prefix = read_model(Path(self.recipe["init"]))[1], "network0/stages."
            own = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
            self.stages.load_state_dict({name: torch.from_numpy(v) for name, v in own.items()})
            self.stages[:2].requires_grad_(False)

    def working_bytes(self) -> tuple[float, float]:
        own = self.recipe
        return 1.0, 15.0 * own["frames"] * own["size"] ** 2 * own["width"] * sum(own["blocks"])

    def forward(self, batch: Batch) -> Output:
        points, frames, size = batch.arrays["keypoints"], self.recipe["frames"], self.recipe["size"]
        # In training each step is drawn from its own stretch of the clip.
        offsets = torch.rand(frames) if self.training else 0.5
        points = points[:, ((torch.arange(frames) + offsets) * points.shape[1] / frames).long()]
        if self.recipe["init"]:  # Frozen stages keep their batch statistics too.
            self.stages[:2].eval()
        volume = heat_maps(_jittered(points) if self.training else points, size, 0.6)
        hidden = self.stages(volume).mean((2, 3, 4))
        return Output(self.head(self.dropout(hidden)).float(), hidden)
