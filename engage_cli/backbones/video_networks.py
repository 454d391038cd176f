"""The networks that see a clip's frames together: torchvision's 3D ResNets, and I3D."""

from typing import NamedTuple

from torch import nn

from engage_cli.backbones import i3d
from engage_cli.backbones.checkpoints import load_checkpoint, without_classifier
from engage_cli.backbones.pixel_statistics import IMAGENET, KINETICS, PYTORCHVIDEO, PixelStatistics
from engage_cli.runtime.weights import Weights


class VideoNetwork(NamedTuple):
    """A network without its classifier."""

    model: nn.Module
    """From (B, 3, T, H, W) to (B, width)."""
    width: int
    statistics: PixelStatistics


def video_network(family: str) -> VideoNetwork:
    """Build a video network.

    Args:
        family: "r3d-18", "r2plus1d-18", "i3d" or "i3d-inflated".

    Returns:
        The network, with random weights.
    """
    from torchvision.models import video

    if family in ("r3d-18", "r2plus1d-18"):
        model = video.r3d_18() if family == "r3d-18" else video.r2plus1d_18()
        width = model.fc.in_features
        model.fc = nn.Identity()
        return VideoNetwork(model, width, KINETICS)
    statistics = IMAGENET if family == "i3d-inflated" else PYTORCHVIDEO
    return VideoNetwork(i3d.ResNet(), i3d.WIDTH, statistics)


def load_video_network(model: nn.Module, weights: Weights) -> None:
    """Give a video network its pretrained weights.

    Args:
        model: From `video_network`.
        weights: Of the same family.

    Raises:
        EngageError: They cannot be had, or do not fit.
    """
    if not isinstance(model, i3d.ResNet):
        load_checkpoint(model, weights, without_classifier)
    elif weights.name == "i3d-inflated":
        load_checkpoint(model, weights, model.from_imagenet)
    else:
        load_checkpoint(model, weights, model.from_kinetics)
