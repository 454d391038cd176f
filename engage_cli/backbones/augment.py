"""Random changes to a batch of pictures on its device. A clip's frames all get the same one."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

# The least share of the area that a crop keeps, the most degrees, and the most change of colour.
_STYLES = {"focus": (0.7, 15.0, 0.2), "crop": (0.7, 0.0, 0.0)}
_YIQ = ((0.299, 0.587, 0.114), (0.596, -0.274, -0.322), (0.211, -0.523, 0.312))
_FROM_YIQ = torch.tensor(_YIQ).inverse().tolist()


def augment(pixels: Tensor, style: str) -> Tensor:
    """Take and give (B, F, H, W, 3) from 0 to 1: a resized crop, a flip, a turn and jitter."""
    least, degrees, jitter = _STYLES[style]
    draws = torch.rand(10, len(pixels), device=pixels.device) * 2 - 1
    area = least + (1 - least) * draws[0].abs()
    aspect = (draws[1] * math.log(4 / 3)).exp()
    width, height = (area * aspect).sqrt().clamp_max(1), (area / aspect).sqrt().clamp_max(1)
    angle, flip = draws[2] * math.radians(degrees), draws[3].sign()
    cos, sin = angle.cos(), angle.sin()
    rows = (
        (cos * width * flip, -sin * height, draws[4] * (1 - width)),
        (sin * width * flip, cos * height, draws[5] * (1 - height)),
    )
    with torch.autocast(pixels.device.type, enabled=False):
        planes = pixels.movedim(4, 2).flatten(1, 2)
        matrices = torch.stack([torch.stack(row, 1) for row in rows], 1)
        grid = F.affine_grid(matrices, list(planes.shape), align_corners=False)
        planes = F.grid_sample(planes, grid, align_corners=False)
        pixels = planes.unflatten(1, (-1, 3)).movedim(2, 4)
        return _jittered(pixels, draws[6:, :, None, None, None] * jitter) if jitter else pixels


def _jittered(pixels: Tensor, changes: Tensor) -> Tensor:
    """Brightness, contrast, saturation and hue, which in YIQ are each a product."""
    brightness, contrast, saturation, hue = changes
    to_yiq = pixels.new_tensor(_YIQ)
    y, i, q = (pixels @ to_yiq.T * (1 + brightness)[..., None]).unbind(4)
    mean, scale = y.mean((1, 2, 3), keepdim=True), (1 + contrast) * (1 + saturation)
    cos, sin = (math.pi / 2 * hue).cos() * scale, (math.pi / 2 * hue).sin() * scale
    yiq = torch.stack([mean + (y - mean) * (1 + contrast), cos * i - sin * q, sin * i + cos * q], 4)
    return (yiq @ pixels.new_tensor(_FROM_YIQ).T).clamp(0, 1)
