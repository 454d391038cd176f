"""Dense pyramidal Lucas-Kanade flow, batched in torch. It has no weights.

Each pass warps the second frame by the flow so far, then solves every window's 2x2 system for
the whole flow. Windows lie on every second pixel, so the result has half the frame's size.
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


def _edge_padded(x: Tensor) -> Tensor:
    return F.pad(x, (1, 1, 1, 1), mode="replicate")


def _blur(x: Tensor) -> Tensor:
    # Sums of slices are several times faster on a CPU than one-channel convolutions.
    x = _edge_padded(x)
    x = torch.add(x[..., :-2] + x[..., 2:], x[..., 1:-1], alpha=2)
    return torch.add(x[..., :-2, :] + x[..., 2:, :], x[..., 1:-1, :], alpha=2).mul_(1 / 16)


def _halve(x: Tensor) -> Tensor:
    x = x[..., ::2, :] + x[..., 1::2, :]
    return (x[..., ::2] + x[..., 1::2]).mul_(0.25)


def _double(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="bilinear")


def _gradient(x: Tensor) -> Tensor:
    x = _edge_padded(x)
    return torch.cat(
        [x[..., 1:-1, 2:] - x[..., 1:-1, :-2], x[..., 2:, 1:-1] - x[..., :-2, 1:-1]], 1
    )


def _median(x: Tensor) -> Tensor:
    """The median of three along each axis in turn."""

    def middle(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        return torch.maximum(torch.minimum(a, b), torch.minimum(torch.maximum(a, b), c))

    x = _edge_padded(x)
    x = middle(x[..., :-2], x[..., 1:-1], x[..., 2:])
    return middle(x[..., :-2, :], x[..., 1:-1, :], x[..., 2:, :])


def _refine(first: Tensor, second: Tensor, flow: Tensor, level: int) -> Tensor:
    """Take frames (P, 1, H, W) and improve flow (P, 2, H/2, W/2), which is in their pixels."""
    height, width = first.shape[2:]
    columns, rows = (torch.arange(n, device=first.device) + 0.5 for n in (width, height))
    centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy"))
    to_unit = torch.tensor([2 / width, 2 / height], device=first.device).view(2, 1, 1)
    for _ in range(_PASSES[level]):
        dense = _double(flow)
        # Clamped here, since MPS has no border padding in grid_sample.
        limit = 1 - to_unit / 2
        grid = ((centres + dense) * to_unit - 1).clamp(-limit, limit)
        warped = F.grid_sample(second, grid.permute(0, 2, 3, 1), align_corners=False)
        slope = _gradient(first + warped).mul_(0.25)
        error = first - warped
        # At coarse levels a large mismatch is the motion that is being looked for.
        weighted = slope if level else slope * (error / _OUTLIER).square_().add_(1).rsqrt_()
        target = (slope * dense).sum(1, keepdim=True).add_(error)
        terms = (weighted * slope, weighted[:, :1] * slope[:, 1:], weighted * target)
        sums = _blur(torch.cat([_halve(term) for term in terms], 1))
        sums = _blur(sums) if level == 0 else sums
        xx, yy, xy = sums[:, 0] + _SMOOTHNESS, sums[:, 1] + _SMOOTHNESS, sums[:, 2]
        x, y = torch.add(sums[:, 3:], _blur(flow), alpha=_SMOOTHNESS).unbind(1)
        solved = torch.stack([yy * x - xy * y, xx * y - xy * x], 1)
        flow = _median(solved / (xx * yy - xy * xy).clamp_min(_SMOOTHNESS**2)[:, None])
    return flow


class LucasKanade:
    def working_bytes(self, height: int, width: int) -> float:
        # Five times the real need: it is bound by memory traffic, and small batches stay in cache.
        return 600.0 * height * width

    def __call__(self, pictures: Tensor, pairs: Tensor, size: tuple[int, int]) -> Tensor:
        """Take grey uint8 (F, H, W) and (P, 2) indices.

        Give (P, 2, h/2, w/2) in pixels of `size`, whose sides h and w are even.
        """
        level = pictures[:, None].float()
        if level.shape[2:] != size:
            level = F.interpolate(level, size, mode="bilinear", antialias=True)
        height, width = size
        multiple = 2 ** len(_PASSES)
        pyramid = [F.pad(level, (0, -width % multiple, 0, -height % multiple), mode="replicate")]
        for _ in _PASSES[1:]:
            pyramid.append(_halve(_blur(pyramid[-1])))
        flow = None
        for number, level in reversed(list(enumerate(pyramid))):
            level = _blur(level) if number else level
            level = torch.sub(level, _double(_blur(_halve(level))), alpha=_SHADING)
            if flow is None:
                flow = level.new_zeros(len(pairs), 2, level.shape[2] // 2, level.shape[3] // 2)
            else:
                flow = _double(flow).mul_(2)
            flow = _refine(level[pairs[:, 0]], level[pairs[:, 1]], flow, number)
        assert flow is not None
        return flow[..., : height // 2, : width // 2]
