"""Dense optical flow: a field for each of a clip's evenly spaced time steps."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any, Protocol

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from engage_cli.backbones.lucas_kanade import LucasKanade
from engage_cli.formats.common import Json
from engage_cli.formats.masks import pack_mask
from engage_cli.formats.store import Entry
from engage_cli.motion.camera import CELL
from engage_cli.motion.time_steps import FlowSteps, frame_pairs, plan_steps
from engage_cli.runner.runner import Runner
from engage_cli.runtime.arrays import Indices
from engage_cli.runtime.device import Batcher, choose_device, to_device
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.files import StrPath
from engage_cli.runtime.mps import pool_by_area
from engage_cli.runtime.weights import weights_of
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import with_weights
from engage_cli.steps.step import Later
from engage_cli.video.clips import PAPER_SIDE, Clip
from engage_cli.video.sample import Frames, Sample

_RAFT_LEAST_SIDE = 128
_LONG_STEP = 1.4
"""Pictures so many steps apart are recorded, since the measures need closer ones."""
_TEXTURE = 1.0
"""In squared grey levels a pixel, well above sensor noise once the picture is scaled down."""


class Estimator(Protocol):
    def working_bytes(self, height: int, width: int) -> float: ...

    def __call__(self, pictures: Tensor, pairs: Tensor, size: tuple[int, int]) -> Tensor: ...


def _textured(pictures: Tensor, field: Sequence[int]) -> Tensor:
    """Mark the cells of the flow field that have slopes in two directions, which fix a motion."""
    grey = (pictures[..., 1] if pictures.dim() == 4 else pictures)[:, None].float()
    grey = pool_by_area(grey, (field[0], field[1]))
    dy, dx = torch.gradient(grey, dim=(2, 3))
    products = F.pad(torch.cat([dx * dx, dy * dy, dx * dy], 1), (0, CELL, 0, CELL))
    xx, yy, xy = F.avg_pool2d(products, CELL)[..., :-1, :-1].unbind(1)
    return (xx + yy) / 2 - torch.hypot((xx - yy) / 2, xy) > _TEXTURE


class FlowStep:
    name = "flow"

    def __init__(self, settings: Json, device: str | None = None) -> None:
        self.raft = settings["method"] != "lucas-kanade"
        if self.raft and settings["size"] < _RAFT_LEAST_SIDE:
            raise UsageError(f"RAFT needs a flow size of at least {_RAFT_LEAST_SIDE}.")
        self.batcher = Batcher(choose_device(device))
        self.settings = with_weights(settings, settings["method"]) if self.raft else settings

    @cached_property
    def network(self) -> Estimator:
        if not self.raft:
            return LucasKanade()
        from engage_cli.backbones.raft import Raft

        return Raft(weights_of(self.settings["method"]), self.batcher.device)

    def sample(self, clip: Clip) -> Sample:
        # The paper scales its 224 px frames down for the flow.
        side = max(self.settings["size"], PAPER_SIDE if clip.paper else 0)
        view = clip.view(side, *((8, "rgb24") if self.raft else (2, "gray")))
        return Sample(view, frame_pairs(clip, self.settings["rate"]))

    def compute(self, batch: Sequence[Frames]) -> list[Later]:
        multiple, least = (8, _RAFT_LEAST_SIDE) if self.raft else (2, 2)
        if batch[0].view.letterbox:
            width = height = round(self.settings["size"] / multiple) * multiple
        else:
            width, height = (max(least, side) for side in batch[0].view.size)
        plans = [plan_steps(frames, self.settings["rate"]) for frames in batch]
        pictures = [picture for plan in plans for picture in plan.pictures]
        offsets = np.cumsum([0] + [len(plan.pictures) for plan in plans[:-1]])
        pairs = np.concatenate([plan.pairs + n for plan, n in zip(plans, offsets, strict=True)])

        def estimate(part: Sequence[Indices]) -> list[tuple[NDArray[Any], NDArray[Any]]]:
            used, local = np.unique(part, return_inverse=True)
            device = self.batcher.device
            on_device = to_device([pictures[i] for i in used], device)
            indices = torch.from_numpy(local.reshape(-1, 2)).to(device)
            moved = self.network(on_device, indices, (height, width))
            textured = _textured(on_device, moved.shape[2:])[indices].any(1)
            return list(zip(moved.cpu().numpy(), textured.cpu().numpy(), strict=True))

        cost = self.network.working_bytes(height, width)
        fields = iter(self.batcher.map(estimate, list(pairs), cost))
        return [
            partial(
                self._entry, frames, plan, list(islice(fields, len(plan.pairs))), (width, height)
            )
            for frames, plan in zip(batch, plans, strict=True)
        ]

    def _entry(
        self, frames: Frames, plan: FlowSteps, found: list[Any], size: tuple[int, int]
    ) -> Entry:
        """Take each distinct pair's displacements (2, h, w) in pixels of `size`, and texture."""
        moved, textured = (
            np.stack([part[i] for i in plan.pair_of_step]) for part in zip(*found, strict=True)
        )
        clip, rate = frames.clip, self.settings["rate"]
        region = frames.view.region(clip.size)
        pixel = (np.array(region[2:]) - region[:2]) / size
        if clip.paper:
            units, scale = "flow pixels a step", pixel * rate
        else:
            units, scale = "frame pixels a second", np.ones(2)
            moved *= (pixel / plan.seconds[:, None]).astype(np.float32)[:, :, None, None]
        moved[plan.gaps] = 0
        most = float(np.finfo(np.float16).max)
        attrs = {
            **clip.header,
            "axes": ["step", "uv", "y", "x"],
            "units": units,
            "rate": rate,
            "region": region,
            "to_pixels_a_second": scale.tolist(),
            "gaps": np.flatnonzero(plan.gaps).tolist(),
            "textured": pack_mask(textured),
        }
        if plan.spans.max() > _LONG_STEP / rate:
            attrs["spans"] = plan.spans.round(3).tolist()
        return Entry(attrs, torch.from_numpy(moved).clamp_(-most, most).half().numpy())


def flow(
    inputs: Sequence[StrPath],
    output: StrPath,
    settings: Json | None = None,
    options: RunOptions | None = None,
) -> None:
    """Write each clip's flow to a store."""
    runner = Runner("flow", inputs, options or RunOptions())
    settings = runner.settings(settings, "flow")
    runner.store(FlowStep(settings["flow"], runner.options.device), settings, output)
