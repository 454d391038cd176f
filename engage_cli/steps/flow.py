"""Dense optical flow: a field for each of a clip's evenly spaced time steps."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from engage_cli.backbones.lucas_kanade import LucasKanade
from engage_cli.formats.masks import pack_mask
from engage_cli.formats.schema.header import ClipAttributes, start_attributes
from engage_cli.formats.schema.settings import FlowSettings, GivenSettings
from engage_cli.formats.store import Entry
from engage_cli.motion.camera import CELL
from engage_cli.motion.time_steps import FlowSteps, frame_pairs, plan_steps
from engage_cli.runner.runner import Runner
from engage_cli.runtime.arrays import Floats, Indices, Mask, Picture
from engage_cli.runtime.device import Batcher, choose_device, to_device
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.files import Paths, StrPath, as_paths
from engage_cli.runtime.mps import pool_by_area
from engage_cli.runtime.weights import weights_of
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import with_weights
from engage_cli.steps.step import Later
from engage_cli.video.clips import PAPER_SIDE, Clip
from engage_cli.video.picture import Size, View
from engage_cli.video.sample import Frames, Sample

_LONG_STEP = 1.4
"""Pictures so many steps apart are recorded, since the measures need closer ones."""
_LEAST_TEXTURE = 1.0
"""In squared grey levels a pixel, well above sensor noise once the picture is scaled down."""
_GREEN = 1
"""The channel that stands for brightness in a colour picture."""
_FLOAT16_MAX = float(np.finfo(np.float16).max)


class Estimator(Protocol):
    """A method of optical flow."""

    def working_bytes(self, height: int, width: int) -> float:
        """Estimate the device memory that one pair takes.

        Args:
            height: In pixels.
            width: In pixels.

        Returns:
            Bytes.
        """

    def __call__(self, pictures: Tensor, pairs: Tensor, size: tuple[int, int]) -> Tensor:
        """Estimate how the first picture of each pair moves to the second.

        Args:
            pictures: uint8 (pictures, height, width), with a last axis of 3 if they have colour.
            pairs: (pairs, 2), into `pictures`.
            size: The height and width to work at.

        Returns:
            (pairs, 2, rows, columns): u and v, in pixels of `size`.
        """


class _Needs(NamedTuple):
    """What a method needs of its pictures."""

    format: str
    side_multiple: int
    least_side: int


_RAFT_NEEDS = _Needs("rgb24", side_multiple=8, least_side=128)
_LUCAS_KANADE_NEEDS = _Needs("gray", side_multiple=2, least_side=4)
"""Its field is half as large, and needs two rows to have a slope."""


class _Field(NamedTuple):
    """The flow between one pair of pictures."""

    displacement: Floats
    """(2, rows, columns), in pixels of the working size."""
    textured: Mask
    """For each cell of the field, whether either picture has texture there."""


class FlowStep:
    """Estimates each clip's flow. Its result is an `Entry` of float16 (steps, 2, rows, columns).

    Args:
        settings: The step's own.
        device: Where it runs. By default that is the best there is.

    Raises:
        UsageError: The size is too small for RAFT.
        EngageError: The device or RAFT's weights cannot be had.
    """

    name = "flow"

    def __init__(self, settings: FlowSettings, device: str | None = None) -> None:
        self._is_raft = settings["method"] != "lucas-kanade"
        self._needs = _RAFT_NEEDS if self._is_raft else _LUCAS_KANADE_NEEDS
        if self._is_raft and settings["size"] < self._needs.least_side:
            raise UsageError(f"RAFT needs a flow size of at least {self._needs.least_side}.")
        self.batcher = Batcher(choose_device(device))
        self.settings = with_weights(settings, settings["method"]) if self._is_raft else settings

    @cached_property
    def network(self) -> Estimator:
        """The method, loaded on first use."""
        if not self._is_raft:
            return LucasKanade()
        from engage_cli.backbones.raft import Raft

        return Raft(weights_of(self.settings["method"]), self.batcher.device)

    def sample(self, clip: Clip) -> Sample:
        """Ask for the two frames of each time step.

        Args:
            clip: The clip that is about to be decoded.

        Returns:
            A sample whose positions are (steps, 2).
        """
        side = self.settings["size"]
        if clip.paper:  # The paper scales its own frames down for the flow.
            side = max(side, PAPER_SIDE)
        view = clip.view(side, self._needs.side_multiple, self._needs.format)
        return Sample(view, frame_pairs(clip, self.settings["rate"]))

    def compute(self, batch: Sequence[Frames]) -> list[Later]:
        """Estimate the flow of every distinct pair of pictures, in batches that span the clips.

        Args:
            batch: For each clip, the frames that `sample` asked for.

        Returns:
            For each clip, a function that gives its `Entry`.
        """
        plans = [plan_steps(frames, self.settings["rate"]) for frames in batch]
        pictures: list[Picture] = []
        pairs: list[Indices] = []
        for plan in plans:
            pairs.extend(plan.pairs + len(pictures))
            pictures.extend(plan.pictures)

        size = self._working_size(batch[0].view)
        width, height = size
        bytes_each = self.network.working_bytes(height, width)
        fields = iter(self.batcher.map(partial(self._estimate, pictures, size), pairs, bytes_each))

        results = []
        for frames, plan in zip(batch, plans, strict=True):
            clip_fields = list(islice(fields, len(plan.pairs)))
            results.append(partial(self._entry, frames, plan, clip_fields, size))
        return results

    def _working_size(self, view: View) -> Size:
        if view.letterbox:
            multiple = self._needs.side_multiple
            side = round(self.settings["size"] / multiple) * multiple
            return side, side
        width, height = view.size
        return max(self._needs.least_side, width), max(self._needs.least_side, height)

    def _estimate(
        self, pictures: Sequence[Picture], size: Size, pairs: Sequence[Indices]
    ) -> list[_Field]:
        # A picture ends one pair and begins the next, and goes to the device once.
        used, renumbered = np.unique(pairs, return_inverse=True)
        device_pictures = to_device([pictures[number] for number in used], self.batcher.device)
        device_pairs = torch.from_numpy(renumbered.reshape(-1, 2)).to(self.batcher.device)
        width, height = size
        displacements = self.network(device_pictures, device_pairs, (height, width))
        rows, columns = displacements.shape[2:]
        textured = _textured(device_pictures, rows, columns)[device_pairs].any(1)
        return list(map(_Field, displacements.cpu().numpy(), textured.cpu().numpy()))

    def _entry(self, frames: Frames, plan: FlowSteps, fields: list[_Field], size: Size) -> Entry:
        """Give each step its pair's field, in the units of the preset."""
        clip = frames.clip
        rate = self.settings["rate"]
        motion = np.stack([fields[pair].displacement for pair in plan.pair_of_step])
        textured = np.stack([fields[pair].textured for pair in plan.pair_of_step])
        if plan.frozen_part is not None:
            # Digits that change match nothing, and the coarse levels spread that far around them.
            motion[:, :, _on_grid(plan.frozen_part, *motion.shape[2:])] = 0

        region = frames.view.region(clip.size)
        to_frame_pixels = (np.array(region[2:]) - region[:2]) / size
        if clip.paper:
            units = "flow pixels a step"
            to_pixels_a_second = to_frame_pixels * rate
        else:
            units = "frame pixels a second"
            to_pixels_a_second = np.ones(2)
            to_velocity = (to_frame_pixels / plan.seconds[:, None]).astype(np.float32)
            motion *= to_velocity[:, :, None, None]
        motion[plan.gaps] = 0

        attributes: ClipAttributes = {
            **start_attributes(clip.header),
            "axes": ["step", "uv", "y", "x"],
            "units": units,
            "rate": rate,
            "region": region,
            "to_pixels_a_second": to_pixels_a_second.tolist(),
            "gaps": np.flatnonzero(plan.gaps).tolist(),
            "textured": pack_mask(textured),
        }
        if plan.spans.max() > _LONG_STEP / rate:
            attributes["spans"] = plan.spans.round(3).tolist()
        finite = torch.from_numpy(motion).clamp_(-_FLOAT16_MAX, _FLOAT16_MAX)
        return Entry(attributes, finite.half().numpy())


def _on_grid(mask: Mask, rows: int, columns: int) -> Mask:
    """Take a mask to another grid over the same picture."""
    source_rows = np.arange(rows) * mask.shape[0] // rows
    source_columns = np.arange(columns) * mask.shape[1] // columns
    return np.asarray(mask[np.ix_(source_rows, source_columns)])


def _textured(pictures: Tensor, rows: int, columns: int) -> Tensor:
    """Mark the cells of the flow field that have slopes in two directions, which fix a motion."""
    grey = pictures[..., _GREEN] if pictures.dim() == 4 else pictures
    grey = pool_by_area(grey[:, None].float(), (rows, columns))
    dy, dx = torch.gradient(grey, dim=(2, 3))
    # Each cell's structure tensor, whose smaller eigenvalue is the slope in the weaker direction.
    products = F.pad(torch.cat([dx * dx, dy * dy, dx * dy], 1), (0, CELL, 0, CELL))
    xx, yy, xy = F.avg_pool2d(products, CELL)[..., :-1, :-1].unbind(1)
    smaller_eigenvalue = (xx + yy) / 2 - torch.hypot((xx - yy) / 2, xy)
    return smaller_eigenvalue > _LEAST_TEXTURE


def flow(
    inputs: Paths,
    output: StrPath,
    settings: GivenSettings | None = None,
    options: RunOptions | None = None,
) -> None:
    """Write each clip's optical flow to a store, skipping the clips that it already has.

    Args:
        inputs: One path or many: video files, folders of them, or frames stores.
        output: The store, such as flow.zarr.
        settings: What differs from the preset, as in `{"flow": {"rate": 10}}`.
        options: How the job runs. Its reporter gets the inputs that are rejected.

    Raises:
        UsageError: An input does not exist, or a setting is out of range.
        EngageError: An input holds no video, or the output was made with other settings.
    """
    runner = Runner("flow", as_paths(inputs), options or RunOptions())
    resolved = runner.settings(settings, "flow")
    runner.store(FlowStep(resolved["flow"], runner.options.device), resolved, output)
