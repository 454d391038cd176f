"""Dense pyramidal Lucas-Kanade flow, batched in torch. It has no weights.

Each pass warps the second frame by the flow so far, then solves every window's 2x2 system for
the whole flow. Windows lie on every second pixel, so the result has half the frame's size.
Planes are (batch, channels, height, width).
"""

import torch
import torch.nn.functional as F
from torch import Tensor

_PASSES = (3, 3, 3, 4)
"""For each pyramid level, finest first."""
_SMOOTHNESS = 0.3
"""The pull towards the neighbours' flow, which decides where there is no texture."""
_OUTLIER = 1.5
"""Pixels that mismatch by more grey levels count less: they belong to another surface."""
_SHADING = 0.85
"""The share of local brightness that is removed, so that shadows do not read as motion."""
_BYTES_PER_PIXEL = 600.0
"""Five times the real need: it is bound by memory traffic, and small batches stay in cache."""


class LucasKanade:
    """Optical flow between pairs of grey frames."""

    def working_bytes(self, height: int, width: int) -> float:
        """Estimate the memory that one pair takes.

        Args:
            height: At which flow is computed, in pixels.
            width: Likewise.

        Returns:
            The bytes, by which batches are sized.
        """
        return _BYTES_PER_PIXEL * height * width

    def __call__(self, pictures: Tensor, pairs: Tensor, size: tuple[int, int]) -> Tensor:
        """Compute the flow of each pair.

        Args:
            pictures: Grey uint8 (F, H, W).
            pairs: (P, 2), the numbers of each pair's first and second picture.
            size: The even height h and width w to which the pictures are scaled.

        Returns:
            (P, 2, h/2, w/2): the motion along x and y, in pixels of `size`.
        """
        pyramid = _pyramid(pictures, size)
        coarsest = len(pyramid) - 1
        rows, columns = pyramid[coarsest].shape[2:]
        flow = pyramid[coarsest].new_zeros(len(pairs), 2, rows // 2, columns // 2)
        for level in range(coarsest, -1, -1):
            frames = pyramid[level]
            if level > 0:
                frames = _blur(frames)
            frames = _without_shading(frames)
            if level < coarsest:
                flow = _double(flow).mul_(2)
            flow = _refine(frames[pairs[:, 0]], frames[pairs[:, 1]], flow, level)
        height, width = size
        return flow[..., : height // 2, : width // 2]


def _pyramid(pictures: Tensor, size: tuple[int, int]) -> list[Tensor]:
    """Give the levels, finest first, padded so that each can be halved."""
    frames = pictures[:, None].float()
    if frames.shape[2:] != size:
        frames = F.interpolate(frames, size, mode="bilinear", antialias=True)
    height, width = size
    multiple = 2 ** len(_PASSES)
    levels = [F.pad(frames, (0, -width % multiple, 0, -height % multiple), mode="replicate")]
    while len(levels) < len(_PASSES):
        levels.append(_halve(_blur(levels[-1])))
    return levels


def _without_shading(frames: Tensor) -> Tensor:
    local_brightness = _double(_blur(_halve(frames)))
    return torch.sub(frames, local_brightness, alpha=_SHADING)


def _refine(first: Tensor, second: Tensor, flow: Tensor, level: int) -> Tensor:
    """Take frames (P, 1, H, W) and improve flow (P, 2, H/2, W/2), which is in their pixels."""
    height, width = first.shape[2:]
    columns = torch.arange(width, device=first.device) + 0.5
    rows = torch.arange(height, device=first.device) + 0.5
    centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy"))
    # grid_sample takes places from -1 to 1.
    pixel_size = torch.tensor([2 / width, 2 / height], device=first.device).view(2, 1, 1)
    outermost = 1 - pixel_size / 2
    for _ in range(_PASSES[level]):
        pixel_flow = _double(flow)
        # Clamped here, since MPS has no border padding in grid_sample.
        grid = ((centres + pixel_flow) * pixel_size - 1).clamp(-outermost, outermost)
        warped = F.grid_sample(second, grid.permute(0, 2, 3, 1), align_corners=False)
        sums = _window_sums(first, warped, pixel_flow, is_finest=level == 0)
        flow = _median(_solve(sums, flow))
    return flow


def _window_sums(first: Tensor, warped: Tensor, pixel_flow: Tensor, is_finest: bool) -> Tensor:
    """Give each window's normal equations, (P, 5, H/2, W/2): xx, yy, xy, and the right side."""
    # The mean of the two frames' slopes, from differences that span two pixels.
    slope = _differences(first + warped).mul_(0.25)
    mismatch = first - warped
    # At coarse levels a large mismatch is the motion that is being looked for.
    weighted_slope = slope
    if is_finest:
        weighted_slope = slope * (mismatch / _OUTLIER).square_().add_(1).rsqrt_()
    target = (slope * pixel_flow).sum(1, keepdim=True).add_(mismatch)
    squares = weighted_slope * slope
    cross_term = weighted_slope[:, :1] * slope[:, 1:]
    right_side = weighted_slope * target
    sums = _blur(torch.cat([_halve(squares), _halve(cross_term), _halve(right_side)], 1))
    return _blur(sums) if is_finest else sums


def _solve(sums: Tensor, flow: Tensor) -> Tensor:
    """Solve each window's equations by Cramer's rule, pulled towards the flow around it."""
    xx = sums[:, 0] + _SMOOTHNESS
    yy = sums[:, 1] + _SMOOTHNESS
    xy = sums[:, 2]
    right_x, right_y = torch.add(sums[:, 3:], _blur(flow), alpha=_SMOOTHNESS).unbind(1)
    numerators = torch.stack([yy * right_x - xy * right_y, xx * right_y - xy * right_x], 1)
    determinant = (xx * yy - xy * xy).clamp_min(_SMOOTHNESS**2)
    return numerators / determinant[:, None]


def _edge_padded(planes: Tensor) -> Tensor:
    return F.pad(planes, (1, 1, 1, 1), mode="replicate")


def _blur(planes: Tensor) -> Tensor:
    """Filter each axis by 1, 2, 1."""
    # Sums of slices are several times faster on a CPU than one-channel convolutions.
    planes = _edge_padded(planes)
    planes = torch.add(planes[..., :-2] + planes[..., 2:], planes[..., 1:-1], alpha=2)
    planes = torch.add(planes[..., :-2, :] + planes[..., 2:, :], planes[..., 1:-1, :], alpha=2)
    return planes.mul_(1 / 16)


def _halve(planes: Tensor) -> Tensor:
    """Average each square of four pixels."""
    planes = planes[..., ::2, :] + planes[..., 1::2, :]
    return (planes[..., ::2] + planes[..., 1::2]).mul_(0.25)


def _double(planes: Tensor) -> Tensor:
    return F.interpolate(planes, scale_factor=2, mode="bilinear")


def _differences(planes: Tensor) -> Tensor:
    """Give two channels: the right neighbour less the left, and the lower less the upper."""
    planes = _edge_padded(planes)
    along_x = planes[..., 1:-1, 2:] - planes[..., 1:-1, :-2]
    along_y = planes[..., 2:, 1:-1] - planes[..., :-2, 1:-1]
    return torch.cat([along_x, along_y], 1)


def _median(planes: Tensor) -> Tensor:
    """Take the median of three along each axis in turn."""
    planes = _edge_padded(planes)
    planes = _middle_of(planes[..., :-2], planes[..., 1:-1], planes[..., 2:])
    return _middle_of(planes[..., :-2, :], planes[..., 1:-1, :], planes[..., 2:, :])


def _middle_of(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return torch.maximum(torch.minimum(a, b), torch.minimum(torch.maximum(a, b), c))
