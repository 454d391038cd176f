"""I3D: a ResNet-50 whose first convolution in some blocks also spans time.

The layout is that of PyTorchVideo's i3d_r50, so its Kinetics checkpoint loads. Without one, the
ImageNet weights of ResNet-50 are inflated: repeated over time, and divided by the repeats.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from torch import Tensor, nn


class _Stage(NamedTuple):
    blocks: int
    width: int
    spans: tuple[int, ...]
    """Extents in time, repeated over the blocks."""
    stride: int
    """Of the first block."""


EXPANSION = 4
"""A block's output channels, over its inner ones."""
_STEM_WIDTH = 64
_STAGES = {
    "layer1": _Stage(blocks=3, width=64, spans=(3,), stride=1),
    "layer2": _Stage(blocks=4, width=128, spans=(3, 1), stride=2),
    "layer3": _Stage(blocks=6, width=256, spans=(3, 1), stride=2),
    "layer4": _Stage(blocks=3, width=512, spans=(1, 3), stride=2),
}
WIDTH = EXPANSION * _STAGES["layer4"].width
"""Of the network's output."""

_FROM_PYTORCHVIDEO = {
    r"^blocks\.0\.conv": "conv1",
    r"^blocks\.0\.norm": "bn1",
    r"^blocks\.1\.res_blocks": "layer1",
    r"^blocks\.3\.res_blocks": "layer2",
    r"^blocks\.4\.res_blocks": "layer3",
    r"^blocks\.5\.res_blocks": "layer4",
    r"branch1_conv": "downsample.0",
    r"branch1_norm": "downsample.1",
    r"branch2\.conv_a": "conv1",
    r"branch2\.conv_b": "conv2",
    r"branch2\.conv_c": "conv3",
    r"branch2\.norm_a": "bn1",
    r"branch2\.norm_b": "bn2",
    r"branch2\.norm_c": "bn3",
}
_PYTORCHVIDEO_CLASSIFIER = "blocks.6."


def _conv(inputs: int, outputs: int, span: int = 1, side: int = 1, stride: int = 1) -> nn.Conv3d:
    """Make a convolution over `span` frames that keeps the length in time."""
    padding = (span // 2, side // 2, side // 2)
    return nn.Conv3d(inputs, outputs, (span, side, side), (1, stride, stride), padding, bias=False)


class Bottleneck(nn.Module):
    """A residual block on (B, channels, T, H, W).

    Args:
        inputs: The channels that it takes.
        width: Its inner channels. It gives `EXPANSION` times as many.
        span: The frames that its first convolution covers.
        stride: By which it shrinks height and width.
    """

    def __init__(self, inputs: int, width: int, span: int, stride: int) -> None:
        super().__init__()
        outputs = EXPANSION * width
        self.conv1 = _conv(inputs, width, span=span)
        self.bn1 = nn.BatchNorm3d(width)
        self.conv2 = _conv(width, width, side=3, stride=stride)
        self.bn2 = nn.BatchNorm3d(width)
        self.conv3 = _conv(width, outputs)
        self.bn3 = nn.BatchNorm3d(outputs)
        self.downsample = nn.Sequential()
        if inputs != outputs:
            self.downsample.extend([_conv(inputs, outputs, stride=stride), nn.BatchNorm3d(outputs)])

    def forward(self, features: Tensor) -> Tensor:
        inner = self.bn1(self.conv1(features)).relu_()
        inner = self.bn2(self.conv2(inner)).relu_()
        summed: Tensor = self.bn3(self.conv3(inner)) + self.downsample(features)
        return summed.relu_()


class ResNet(nn.Module):
    """Takes (B, 3, T, H, W) and gives the global average, (B, 2048)."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = _conv(3, _STEM_WIDTH, span=5, side=7, stride=2)
        self.bn1 = nn.BatchNorm3d(_STEM_WIDTH)
        channels = _STEM_WIDTH
        for name, stage in _STAGES.items():
            blocks = nn.Sequential()
            for number in range(stage.blocks):
                span = stage.spans[number % len(stage.spans)]
                stride = stage.stride if number == 0 else 1
                blocks.append(Bottleneck(channels, stage.width, span, stride))
                channels = EXPANSION * stage.width
            self.add_module(name, blocks)

    def forward(self, clips: Tensor) -> Tensor:
        features: Tensor = self.bn1(self.conv1(clips)).relu_()
        features = nn.functional.max_pool3d(
            features, kernel_size=(1, 3, 3), stride=(1, 2, 2), padding=(0, 1, 1)
        )
        for name in _STAGES:
            features = self.get_submodule(name)(features)
            if name == "layer1":  # Halve the frames, unless there is only one.
                features = nn.functional.max_pool3d(features, (min(2, features.shape[2]), 1, 1))
        return features.mean((2, 3, 4))

    def from_kinetics(self, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Rename PyTorchVideo's weights, and leave out its classifier.

        Args:
            state: The checkpoint of its i3d_r50.

        Returns:
            This network's state.
        """
        renamed = {}
        for key, tensor in state.items():
            if key.startswith(_PYTORCHVIDEO_CLASSIFIER):
                continue
            for pattern, name in _FROM_PYTORCHVIDEO.items():
                key = re.sub(pattern, name, key)
            renamed[key] = tensor
        return renamed

    def from_imagenet(self, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Inflate the weights of an image network, so that a still video gives what it gave.

        Args:
            state: The checkpoint of a ResNet-50.

        Returns:
            This network's state.
        """
        inflated = {}
        for key, wanted in self.state_dict().items():
            is_kernel = wanted.dim() == 5
            if is_kernel:
                span = wanted.shape[2]
                inflated[key] = state[key][:, :, None].expand_as(wanted) / span
            else:
                inflated[key] = state[key]
        return inflated
