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
from engage_cli.runtime.arrays import Indices
from engage_cli.runtime.device import Batcher, choose_device, to_device
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.files import StrPath
from engage_cli.runtime.weights import weights_of
from engage_cli.steps.camera import CELL
from engage_cli.steps.options import RunOptions
from engage_cli.steps.runner import Runner
from engage_cli.steps.settings import with_weights
from engage_cli.steps.step import Later
from engage_cli.video.clips import PAPER_SIDE, SEVERE_GAP, Clip
from engage_cli.video.sample import Frames, Sample

_RAFT_LEAST_SIDE = 128
_TEXTURE = 1.0
"""In squared grey levels a pixel, well above sensor noise once the picture is scaled down."""


class Estimator(Protocol):
    def working_bytes(self, height: int, width: int) -> float: ...

    def __call__(self, pictures: Tensor, pairs: Tensor, size: tuple[int, int]) -> Tensor: ...


def frame_pairs(clip: Clip, rate: float) -> Indices:
    """Give (steps, 2) positions in the clip. Step k covers the time from k/rate to (k+1)/rate."""
    steps = int(clip.times[-1] * rate + 1e-6) if clip.paper else round(clip.length * rate)
    edges = np.arange(max(1, steps) + 1) / rate
    if not clip.paper:
        edges[-1] = clip.times[-1]
    ends = clip.nearest(edges)
    pairs = np.stack([ends[:-1], ends[1:]], 1)
    # Where frames are rarer than steps, a step takes the two frames around it.
    middles = (edges[:-1] + edges[1:]) / 2
    after = np.searchsorted(clip.times, middles).clip(1, len(clip.times) - 1)
    same = pairs[:, 0] >= pairs[:, 1]
    pairs[same] = np.stack([after - 1, after], 1)[same]
    return pairs


def _textured(pictures: Tensor, field: Sequence[int]) -> Tensor:
    """Mark the cells of the flow field that have slopes in two directions, which fix a motion."""
    grey = (pictures[..., 1] if pictures.dim() == 4 else pictures)[:, None].float()
    grey = F.interpolate(grey, tuple(field), mode="area")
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
        # Looped clips and slow cameras repeat pairs, and each is computed once.
        distinct = [np.unique(frames.which, axis=0, return_inverse=True) for frames in batch]
        pictures = [picture for frames in batch for picture in frames.pictures]
        offsets = np.cumsum([0] + [len(frames.pictures) for frames in batch])
        pairs = np.concatenate([own + n for (own, _), n in zip(distinct, offsets, strict=False)])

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
            partial(self._entry, frames, list(islice(fields, len(own))), which, (width, height))
            for frames, (own, which) in zip(batch, distinct, strict=True)
        ]

    def _entry(
        self, frames: Frames, found: list[Any], which: Indices, size: tuple[int, int]
    ) -> Entry:
        """Take each distinct pair's displacements (2, h, w) in pixels of `size`, and texture."""
        moved, textured = (np.stack([part[i] for i in which]) for part in zip(*found, strict=True))
        clip, rate = frames.clip, self.settings["rate"]
        region = frames.view.region(clip.size)
        pixel = (np.array(region[2:]) - region[:2]) / size
        began, ended = clip.times[frames.positions].T
        seconds = ended - began
        # Nothing is known of the motion across a gap, or before and after a clip's frames.
        steps = np.arange(len(moved)) / rate
        gaps = (seconds > 1 / rate + SEVERE_GAP) | (began - steps > SEVERE_GAP / 2)
        gaps |= steps - ended > SEVERE_GAP / 2
        if clip.paper:
            units, scale = "flow pixels a step", pixel * rate
        else:
            units, scale = "frame pixels a second", np.ones(2)
            moved *= (pixel / seconds[:, None]).astype(np.float32)[:, :, None, None]
        moved[gaps] = 0
        most = float(np.finfo(np.float16).max)
        attrs = {
            **clip.header,
            "axes": ["step", "uv", "y", "x"],
            "units": units,
            "rate": rate,
            "region": region,
            "to_pixels_a_second": scale.tolist(),
            "gaps": np.flatnonzero(gaps).tolist(),
            "textured": pack_mask(textured),
        }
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
