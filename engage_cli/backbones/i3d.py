"""I3D: a ResNet-50 whose first convolution in some blocks also spans time.

The layout is that of PyTorchVideo's i3d_r50, so its Kinetics checkpoint loads. Without one, the
ImageNet weights of ResNet-50 are inflated: repeated over time, and divided by the repeats.
"""

import re
from collections.abc import Mapping

from torch import Tensor, nn

_DEPTHS = (3, 4, 6, 3)
_SPANS = ((3,), (3, 1), (3, 1), (1, 3))
"""Each stage's extents in time, repeated over its blocks."""
_PYTORCHVIDEO = {
    r"^blocks\.0\.conv": "conv1",
    r"^blocks\.0\.norm": "bn1",
    r"^blocks\.1\.res_blocks": "layer1",
    r"^blocks\.3\.res_blocks": "layer2",
    r"^blocks\.4\.res_blocks": "layer3",
    r"^blocks\.5\.res_blocks": "layer4",
    r"branch1_conv": "downsample.0",
    r"branch1_norm": "downsample.1",
    **{rf"branch2\.conv_{letter}": f"conv{n}" for n, letter in enumerate("abc", 1)},
    **{rf"branch2\.norm_{letter}": f"bn{n}" for n, letter in enumerate("abc", 1)},
}


def _conv(inputs: int, outputs: int, span: int, side: int, stride: int = 1) -> nn.Conv3d:
    padding = (span // 2, side // 2, side // 2)
    return nn.Conv3d(inputs, outputs, (span, side, side), (1, stride, stride), padding, bias=False)


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, span: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv(inputs, width, span, 1), nn.BatchNorm3d(width)
        self.conv2, self.bn2 = _conv(width, width, 1, 3, stride), nn.BatchNorm3d(width)
        self.conv3, self.bn3 = _conv(width, 4 * width, 1, 1), nn.BatchNorm3d(4 * width)
        self.downsample = nn.Sequential()
        if inputs != 4 * width:
            self.downsample.extend(
                [_conv(inputs, 4 * width, 1, 1, stride), nn.BatchNorm3d(4 * width)]
            )

    def forward(self, x: Tensor) -> Tensor:
        inner = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())).relu_()
        summed: Tensor = self.bn3(self.conv3(inner)) + self.downsample(x)
        return summed.relu_()


class ResNet(nn.Module):
    """Takes (B, 3, T, H, W) and gives the global average, (B, 2048)."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv(3, 64, 5, 7, 2), nn.BatchNorm3d(64)
        inputs = 64
        for stage, (depth, spans) in enumerate(zip(_DEPTHS, _SPANS, strict=True)):
            blocks, width = nn.Sequential(), 64 << stage
            for n in range(depth):
                blocks.append(
                    Bottleneck(inputs, width, spans[n % len(spans)], 2 if stage and not n else 1)
                )
                inputs = 4 * width
            self.add_module(f"layer{stage + 1}", blocks)

    def forward(self, x: Tensor) -> Tensor:
        x = nn.functional.max_pool3d(
            self.bn1(self.conv1(x)).relu_(), (1, 3, 3), (1, 2, 2), (0, 1, 1)
        )
        for stage in range(1, 5):
            x = self.get_submodule(f"layer{stage}")(x)
            x = nn.functional.max_pool3d(x, (min(2, x.shape[2]), 1, 1)) if stage == 1 else x
        return x.mean((2, 3, 4))

    def from_kinetics(self, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        renamed = {}
        for key, value in state.items():
            for pattern, name in _PYTORCHVIDEO.items():
                key = re.sub(pattern, name, key)
            if not key.startswith("blocks.6."):  # The classifier.
                renamed[key] = value
        return renamed

    def from_imagenet(self, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {
            key: state[key][:, :, None].expand_as(own) / own.shape[2]
            if own.dim() == 5
            else state[key]
            for key, own in self.state_dict().items()
        }
