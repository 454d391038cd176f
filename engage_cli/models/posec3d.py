"""PoseConv3D on the upper body: a 3D CNN over volumes of joint heat maps (the paper's section 3.2).

docs/histogram-of-actions.md lists the departures. Points are (B, T, K, 3) for K joints: x and y
from -1 to 1 across a map, and a confidence.
"""

from collections.abc import Set
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from engage_cli.backbones.i3d import EXPANSION, Bottleneck
from engage_cli.formats import cues
from engage_cli.formats.model_file import read_model
from engage_cli.formats.schema.settings import Settings
from engage_cli.formats.store import Entries
from engage_cli.measures.posture import body_frame
from engage_cli.models.base import TRAINING, Arrays, Batch, Network, Output, WorkingBytes, make_head
from engage_cli.models.recipe import Recipe, Shapes
from engage_cli.runtime.errors import EngageError

_STEPS = 48
"""Of every example. A recipe with fewer `frames` takes some of them."""
_PAPER: Recipe = {
    **TRAINING,
    "optimiser": "sgd",
    "lr": 0.0025,
    "weight_decay": 3e-4,
    "schedule": "cosine",
    "batch_size": 8,
    "epochs": 140,
    "patience": 140,
    "frames": _STEPS,
    "size": 56,
    "width": 32,
    "blocks": [4, 6, 3],
    "init": None,
}
_DEFAULT: Recipe = {
    **_PAPER,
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
_MANY_CLIPS = 500
"""With fewer, an ensemble is trained."""
_DROPOUT = 0.5
_FROZEN_STAGES = 2
"""When training starts from another model: the stem and the stage after it."""
_BYTES_PER_UNIT = 15.0
"""The memory of training, for one cell of the volume in one channel of one block."""

_MAP_MIDDLE = (0, 0.2)
"""In shoulder widths from the neck, with y upwards."""
_REACH = 1.5
"""From the middle of a map to its edge, in shoulder widths."""
_SIGMA = 0.6
"""Of a joint's Gaussian, in cells of the map."""
_LEAST_HEAT = 1e-7
"""Lower tails are cut. They would be subnormal numbers, on which a CPU is many times slower."""

_MIRRORED_JOINTS = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9]
"""`cues.JOINTS` with left and right swapped."""
_LEAST_SCALE = 0.85
_SCALE_RANGE = 0.3
_SHIFT_RANGE = 0.16


def heat_maps(points: Tensor, size: int, sigma: float) -> Tensor:
    """Draw each joint as a Gaussian whose height is its confidence (equation 1).

    Args:
        points: (B, T, K, 3).
        size: The side of a map, in cells.
        sigma: The Gaussian's deviation, in cells.

    Returns:
        (B, K, T, size, size).
    """
    places, confidence = points.transpose(1, 2).split([2, 1], 3)
    centres = (places[..., None] + 1) * size / 2 - 0.5
    cells = torch.arange(size, device=points.device)
    # The Gaussian is the product of one along each axis.
    profiles = (-((cells - centres) ** 2) / (2 * sigma**2)).exp()
    along_x, along_y = (profiles * (profiles > _LEAST_HEAT)).unbind(3)
    maps: Tensor = (along_y * confidence)[..., None] * along_x[..., None, :]
    return maps


def _jittered(points: Tensor) -> Tensor:
    """Mirror half of the clips, and scale and shift each a little."""
    draws = torch.rand(len(points), 1, 1, 4, device=points.device)
    mirror_draw, scale_draw, shift_draw = draws.split([1, 1, 2], 3)
    mirrored = points[:, :, _MIRRORED_JOINTS] * points.new_tensor([-1, 1, 1])
    places, confidence = points.where(mirror_draw < 0.5, mirrored).split([2, 1], 3)
    scale = _LEAST_SCALE + _SCALE_RANGE * scale_draw
    shift = _SHIFT_RANGE * (shift_draw - 0.5)
    return torch.cat([places * scale + shift, confidence], 3)


class PoseC3d(Network):
    """A stem, and then stages of residual blocks. Each stage halves the side of the maps."""

    defaults: ClassVar[Recipe] = _PAPER
    slides = True

    def __init__(self, recipe: Recipe, shapes: Shapes) -> None:
        super().__init__(recipe, shapes)
        channels = recipe["width"]
        stem = nn.Conv3d(len(cues.JOINTS), channels, (1, 7, 7), padding=(0, 3, 3), bias=False)
        self.stages = nn.Sequential(nn.Sequential(stem, nn.BatchNorm3d(channels), nn.ReLU()))
        for stage_number, depth in enumerate(recipe["blocks"]):
            width = recipe["width"] * 2**stage_number
            span = 1 if stage_number == 0 else 3
            stage = nn.Sequential()
            for block_number in range(depth):
                stride = 2 if block_number == 0 else 1
                stage.append(Bottleneck(channels, width, span, stride))
                channels = EXPANSION * width
            self.stages.append(stage)
        self.dropout = nn.Dropout(_DROPOUT)
        self.head = make_head(channels, recipe, shapes)

    @classmethod
    def inputs(cls, choices: Recipe, found: Set[str]) -> list[str]:
        return ["pose"]

    @classmethod
    def complete(cls, choices: Recipe, settings: Settings, inputs: list[str]) -> Recipe:
        """Take the size of the network from the model that training starts from, if any.

        Raises:
            EngageError: That model is of another architecture.
        """
        path = choices.get("init")
        if not path:
            return choices
        description, _ = read_model(Path(path))
        if description["arch"] != "posec3d":
            raise EngageError(f"{path} is no posec3d model. Give one of those.")
        trained = description["recipe"]
        return {
            **choices,
            "frames": trained["frames"],
            "size": trained["size"],
            "width": trained["width"],
            "blocks": trained["blocks"],
        }

    @classmethod
    def recipes(cls, preset: str, clips: int, choices: Recipe) -> list[Recipe]:
        if preset == "paper":
            return [{**_PAPER, **choices}]
        if clips < _MANY_CLIPS:
            return [{**_DEFAULT, "inner_folds": 3, **choices}]
        return [{**_DEFAULT, **choices}]

    @classmethod
    def arrays(cls, entries: Entries, choices: Recipe) -> Arrays:
        """Give `keypoints`, (48, K, 3): even steps of the time that the student is seen.

        The map stays where their neck usually is, so leaning shows as motion.
        """
        pose = entries["pose"]
        keypoints = cues.keypoints(pose)[:, cues.is_found(pose)[0]]
        seen_steps = keypoints.shape[1]
        if seen_steps == 0:
            return {"keypoints": np.zeros((_STEPS, len(cues.JOINTS), 3), np.float32)}
        y_downwards = (1, -1)
        places = (body_frame(keypoints, steady=True)[0] - _MAP_MIDDLE) * y_downwards / _REACH
        confidence = keypoints[0, ..., 2]
        steps = np.arange(_STEPS) * seen_steps // _STEPS
        return {"keypoints": np.dstack([places, confidence])[steps].astype(np.float32)}

    def prepare(self, sample: Batch) -> None:
        if not self.recipe["init"]:
            return
        _, arrays = read_model(Path(self.recipe["init"]))
        prefix = "network0/stages."
        state = {
            name.removeprefix(prefix): torch.from_numpy(array)
            for name, array in arrays.items()
            if name.startswith(prefix)
        }
        self.stages.load_state_dict(state)
        self.stages[:_FROZEN_STAGES].requires_grad_(False)

    def working_bytes(self) -> WorkingBytes:
        recipe = self.recipe
        units = recipe["frames"] * recipe["size"] ** 2 * recipe["width"] * sum(recipe["blocks"])
        return WorkingBytes(per_clip=_BYTES_PER_UNIT * units)

    def forward(self, batch: Batch) -> Output:
        points = self._take_frames(batch.arrays["keypoints"])
        if self.training:
            points = _jittered(points)
        if self.recipe["init"]:  # Frozen stages keep their batch statistics too.
            self.stages[:_FROZEN_STAGES].eval()
        volume = heat_maps(points, self.recipe["size"], _SIGMA)
        hidden = self.stages(volume).mean((2, 3, 4))
        return Output(self.head(self.dropout(hidden)).float(), hidden)

    def _take_frames(self, points: Tensor) -> Tensor:
        """Take a step of each of `frames` equal stretches: its middle, or in training any."""
        frames = self.recipe["frames"]
        offsets = torch.rand(frames) if self.training else 0.5
        steps = (torch.arange(frames) + offsets) * points.shape[1] / frames
        # An offset just below 1 can round up, and would then lie beyond the last step.
        return points[:, steps.long().clamp_max(points.shape[1] - 1)]
