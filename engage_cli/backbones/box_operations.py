"""torchvision's operations on boxes, for a whole batch at once and without waiting for the device.

Boxes are x1, y1, x2, y2 in pixels.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_ROUNDS_BETWEEN_CHECKS = 8
"""Seeing whether suppression has settled waits for the device, so it is done seldom."""

BINS = 7
"""Along each side of a pooled box."""
_SAMPLES = 2
"""Along each side of a bin."""
# The feature pyramid. Level k has a cell for every 2**k pixels.
FINEST_LEVEL = 2
COARSEST_POOLED_LEVEL = 5
# A box of this side, in pixels, is pooled from this level (equation 1 of the FPN paper).
_CANONICAL_SIDE = 224
_CANONICAL_LEVEL = 4
_EPSILON = 1e-6


def decode(coder: Any, changes: Tensor, boxes: Tensor, limits: Tensor) -> Tensor:
    """Move and scale boxes as a network asks, and clip them to the picture.

    Args:
        coder: torchvision's `BoxCoder`, which has the units of the changes.
        changes: (B, N, 4).
        boxes: (B, N, 4).
        limits: (4,): the picture's width and height, twice.

    Returns:
        (B, N, 4).
    """
    shift_unit, _, growth_unit, _ = coder.weights
    sides = boxes[..., 2:] - boxes[..., :2]
    centres = boxes[..., :2] + sides * (0.5 + changes[..., :2].float() / shift_unit)
    growth = (changes[..., 2:].float() / growth_unit).clamp_max(coder.bbox_xform_clip).exp()
    half_sides = sides / 2 * growth
    moved = torch.cat([centres - half_sides, centres + half_sides], 2)
    return torch.minimum(moved.clamp_min(0), limits)


def suppress(boxes: Tensor, is_candidate: Tensor, most_iou: float) -> Tensor:
    """Do greedy non-maximum suppression in each of S sets of boxes.

    Args:
        boxes: (S, N, 4), each set sorted by falling score.
        is_candidate: (S, N). The other boxes neither stay nor suppress.
        most_iou: A box goes if it overlaps a better one that stays by more than this.

    Returns:
        (S, N), true for the boxes that stay.
    """
    x1, y1, x2, y2 = boxes.unbind(2)
    # The IoU is above t where the intersection is above t / (1 + t) times the sum of the areas.
    area_shares = (x2 - x1) * (y2 - y1) * (most_iou / (1 + most_iou))
    overlaps = (
        _shared_lengths(x1, x2).mul_(_shared_lengths(y1, y2)).sub_(area_shares[:, :, None])
        > area_shares[:, None]
    )
    # (S, N, N), as numbers for a matrix product: 1 where the row's box would suppress the column's.
    beats = overlaps.triu_(1).to(torch.float16 if boxes.is_cuda else torch.float32)

    # Each round lets only the survivors of the last one suppress, until nothing changes.
    kept = is_candidate
    while True:
        for _ in range(_ROUNDS_BETWEEN_CHECKS):
            kept_before = kept
            times_beaten = (kept[:, None].to(beats.dtype) @ beats)[:, 0]
            kept = is_candidate & (times_beaten == 0)
        if torch.equal(kept_before, kept):
            return kept


def _shared_lengths(starts: Tensor, ends: Tensor) -> Tensor:
    """Give (S, N, N): how far each pair of the intervals (S, N) overlaps."""
    earlier_ends = torch.minimum(ends[:, :, None], ends[:, None])
    return earlier_ends.sub_(torch.maximum(starts[:, :, None], starts[:, None])).clamp_min_(0)


def roi_align(levels: list[Tensor], level_sizes: Tensor, boxes: Tensor) -> Tensor:
    """Do multi-scale RoIAlign, as weighted sums of the rows of one table of all cells.

    Args:
        levels: The pyramid's four pooled levels, each (B, C, height, width), finest first.
        level_sizes: (4, 2), their widths and heights in cells, on the device.
        boxes: (B, N, 4).

    Returns:
        (B x N, 7 x 7 x C), with the channels last.
    """
    pictures, boxes_per_picture = boxes.shape[:2]

    # Choose each box's level, and find the row of the table at which that level starts.
    sides = (boxes[..., 2:] - boxes[..., :2]).clamp_min(_EPSILON)
    ideal_level = _CANONICAL_LEVEL + (sides.prod(2).sqrt() / _CANONICAL_SIDE).log2() + _EPSILON
    level = ideal_level.floor().clamp(FINEST_LEVEL, COARSEST_POOLED_LEVEL).long() - FINEST_LEVEL
    cell_counts = level_sizes.prod(1)
    picture_starts = cell_counts.sum() * torch.arange(pictures, device=boxes.device)
    level_starts = (cell_counts.cumsum(0) - cell_counts)[level] + picture_starts[:, None]

    # Place the samples along x and along y, in cells: (B, N, 2, bins x samples).
    cells_per_pixel = 2.0**-FINEST_LEVEL / 2 ** level[..., None]
    size = level_sizes[level][..., None]
    fractions = (torch.arange(BINS * _SAMPLES, device=boxes.device) + 0.5) / (BINS * _SAMPLES)
    corners = (boxes[..., :2] * cells_per_pixel)[..., None]
    places = corners + (sides * cells_per_pixel).clamp_min(1)[..., None] * fractions
    is_inside = places <= size
    places = torch.minimum(places, size - 1)

    # Along each axis a bin has two samples, each between two cells: (B, N, bins, 4).
    by_axis_and_bin = (pictures, boxes_per_picture, 2, BINS, 2 * _SAMPLES)
    cell_before = places.long()
    cell_after = torch.minimum(cell_before + 1, size - 1)
    x, y = torch.stack([cell_before, cell_after], 4).view(by_axis_and_bin).int().unbind(2)
    share_after = places.frac()
    shares = torch.stack([1 - share_after, share_after], 4) * is_inside[..., None] / _SAMPLES
    x_shares, y_shares = shares.view(by_axis_and_bin).to(levels[0].dtype).unbind(2)

    # Pair each y with each x, which gives a bin 16 rows of the table and their weights.
    level_width = size[:, :, :1]
    line_starts = (level_starts[..., None, None] + y * level_width).int()
    rows = (line_starts[:, :, :, None, :, None] + x[:, :, None, :, None]).flatten(4).flatten(0, 3)
    weights = (y_shares[:, :, :, None, :, None] * x_shares[:, :, None, :, None]).view(rows.shape)
    cells_by_level = [features.permute(0, 2, 3, 1).flatten(1, 2) for features in levels]
    table = torch.cat(cells_by_level, 1).flatten(0, 1)
    pooled = F.embedding_bag(rows, table, per_sample_weights=weights, mode="sum")
    return pooled.view(pictures * boxes_per_picture, -1)
