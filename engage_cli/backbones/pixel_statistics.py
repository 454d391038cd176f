"""The colour statistics by which pretrained networks want their input scaled."""

from collections.abc import Sequence
from typing import NamedTuple


class PixelStatistics(NamedTuple):
    """For each colour channel, on a scale from 0 to 1."""

    mean: Sequence[float]
    std: Sequence[float]


UNSCALED = PixelStatistics(mean=(0.0, 0.0, 0.0), std=(1.0, 1.0, 1.0))
IMAGENET = PixelStatistics(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
KINETICS = PixelStatistics(mean=(0.43216, 0.394666, 0.37645), std=(0.22803, 0.22145, 0.216989))
PYTORCHVIDEO = PixelStatistics(mean=(0.45, 0.45, 0.45), std=(0.225, 0.225, 0.225))
RAFT = PixelStatistics(mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))
VGGFACE2 = PixelStatistics(
    mean=(91.4953 / 255, 103.8827 / 255, 131.0912 / 255), std=(1 / 255, 1 / 255, 1 / 255)
)
"""Its networks take blue, green and red from 0 to 255, less their means."""
