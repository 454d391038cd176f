"""A layer that scales its input by the statistics of the training clips, and is saved with them."""

import torch
from torch import Tensor, nn

_LEAST_SCALE = 1e-3
"""Keeps a constant feature from being divided by zero."""
_LEAST_SHARE_OF_MEAN_SCALE = 0.2
_MOST_DEVIATIONS = 1e3
"""Keeps an outlier within the range of half precision."""


class Standardise(nn.Module):
    """Subtracts each feature's mean and divides by its deviation. Until `fit`, they are 0 and 1.

    Args:
        width: The number of features.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, rows: Tensor, alike: bool = True) -> None:
        """Take the statistics of a sample. Fewer than two rows change nothing.

        Args:
            rows: (samples, width).
            alike: The features share a unit, so the quiet ones are not blown up to the others.
        """
        samples, width = rows.shape
        if samples < 2 or width == 0:
            return
        deviation = rows.std(0)
        self.mean = rows.mean(0)
        if alike:
            least = _LEAST_SHARE_OF_MEAN_SCALE * deviation.mean() + _LEAST_SCALE
            self.scale = deviation.clamp_min(least)
        else:
            self.scale = deviation.clamp_min(_LEAST_SCALE)

    def forward(self, features: Tensor) -> Tensor:
        """Take and give (..., width)."""
        return ((features - self.mean) / self.scale).clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
