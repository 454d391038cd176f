"""Random changes to a batch of pictures on its device. A clip's frames all get the same one."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


class _Style(NamedTuple):
    least_area: float
    """The smallest share of the picture that a crop keeps."""
    most_degrees: float
    most_jitter: float
    """The largest change of colour, as a share."""


_STYLES = {
    "focus": _Style(least_area=0.7, most_degrees=15.0, most_jitter=0.2),
    "crop": _Style(least_area=0.7, most_degrees=0.0, most_jitter=0.0),
}
_MOST_ASPECT = 4 / 3
"""A crop's longer side over its shorter one."""
_GEOMETRY_DRAWS = 6
_COLOUR_DRAWS = 4
_TO_YIQ = ((0.299, 0.587, 0.114), (0.596, -0.274, -0.322), (0.211, -0.523, 0.312))
_FROM_YIQ = torch.tensor(_TO_YIQ).inverse().tolist()


def augment(pixels: Tensor, style: str) -> Tensor:
    """Crop, flip and turn each clip at random, and jitter its colours.

    Args:
        pixels: (B, F, H, W, 3), from 0 to 1.
        style: "focus" does it all. "crop" only crops and flips.

    Returns:
        Pixels of the same shape and range.
    """
    limits = _STYLES[style]
    draws = torch.rand(_GEOMETRY_DRAWS + _COLOUR_DRAWS, len(pixels), device=pixels.device) * 2 - 1
    matrices = _affine_matrices(draws[:_GEOMETRY_DRAWS], limits)
    with torch.autocast(pixels.device.type, enabled=False):
        planes = pixels.movedim(4, 2).flatten(1, 2)  # (B, F x 3, H, W)
        grid = F.affine_grid(matrices, list(planes.shape), align_corners=False)
        planes = F.grid_sample(planes, grid, align_corners=False)
        pixels = planes.unflatten(1, (-1, 3)).movedim(2, 4)
        if limits.most_jitter:
            changes = draws[_GEOMETRY_DRAWS:, :, None, None, None] * limits.most_jitter
            pixels = _jittered(pixels, changes)
    return pixels


def _affine_matrices(draws: Tensor, limits: _Style) -> Tensor:
    """Turn draws from -1 to 1, (6, B), into the matrices of `affine_grid`, (B, 2, 3)."""
    area_draw, aspect_draw, angle_draw, flip_draw, x_draw, y_draw = draws
    area = limits.least_area + (1 - limits.least_area) * area_draw.abs()
    aspect = (aspect_draw * math.log(_MOST_ASPECT)).exp()
    width = (area * aspect).sqrt().clamp_max(1)
    height = (area / aspect).sqrt().clamp_max(1)
    angle = angle_draw * math.radians(limits.most_degrees)
    cos, sin = angle.cos(), angle.sin()
    flip = flip_draw.sign()
    x_row = torch.stack([cos * width * flip, -sin * height, x_draw * (1 - width)], 1)
    y_row = torch.stack([sin * width * flip, cos * height, y_draw * (1 - height)], 1)
    return torch.stack([x_row, y_row], 1)


def _jittered(pixels: Tensor, changes: Tensor) -> Tensor:
    """Change brightness, contrast, saturation and hue, which in YIQ are each a product."""
    brightness, contrast, saturation, hue = changes
    yiq = pixels @ pixels.new_tensor(_TO_YIQ).T * (1 + brightness)[..., None]
    luma, chroma_i, chroma_q = yiq.unbind(4)

    mean_luma = luma.mean((1, 2, 3), keepdim=True)
    luma = mean_luma + (luma - mean_luma) * (1 + contrast)

    chroma_scale = (1 + contrast) * (1 + saturation)
    hue_angle = math.pi / 2 * hue
    cos, sin = hue_angle.cos() * chroma_scale, hue_angle.sin() * chroma_scale
    yiq = torch.stack([luma, cos * chroma_i - sin * chroma_q, sin * chroma_i + cos * chroma_q], 4)
    return (yiq @ pixels.new_tensor(_FROM_YIQ).T).clamp(0, 1)
