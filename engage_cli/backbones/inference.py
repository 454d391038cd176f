"""Readying a network and its input for fast inference."""

import re
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from engage_cli.backbones.pixel_statistics import PixelStatistics

_RESNET_PARTS = {"BasicBlock", "Bottleneck", "FeatureListNet", "IntermediateLayerGetter", "ResNet"}
"""The classes in which a child convN always feeds the child bnN."""
_PLAIN_BATCH_NORM = re.compile(r"(Detr)?(Frozen)?BatchNorm[23]d")
"""The classes that do nothing besides normalising."""
_DETR_EPSILON = 1e-5
"""DETR's frozen batch norm has it in its code, not as an attribute."""


def normalise(pictures: Tensor, statistics: PixelStatistics) -> Tensor:
    """Scale pictures for a network.

    Args:
        pictures: uint8 (B, ..., 3).
        statistics: Those that the network was trained with.

    Returns:
        float32 (B, 3, ...), with the channels still last in memory.
    """
    mean, std = torch.tensor(statistics, device=pictures.device) * 255
    return pictures.float().sub_(mean).div_(std).movedim(-1, 1)


def for_inference(model: nn.Module, device: torch.device) -> Any:
    """Freeze a network, fold its batch norms into their convolutions and move it.

    Args:
        model: With its weights loaded. It is changed in place, and cannot be trained afterwards.
        device: Where it will run.

    Returns:
        The same network. Callers reach into its parts, which no library gives types.
    """
    model.eval().requires_grad_(False)
    for parent in list(model.modules()):
        _fold_batch_norms(parent)
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
    if device.type == "cuda" and torch.backends.cudnn.is_available():
        for module in model.modules():
            if _is_plain_bottleneck(module):
                module.forward = partial(_fused_bottleneck, module.half())
    return model.to(device)


def _fold_batch_norms(parent: nn.Module) -> None:
    """Fold each child that is a batch norm into the convolution that is known to feed it."""
    children = dict(parent.named_children())
    if isinstance(parent, nn.Sequential):
        successors = dict(pairwise(children))
    elif type(parent).__name__ in _RESNET_PARTS:
        convolutions = [name for name in children if re.fullmatch(r"conv\d", name)]
        successors = {name: name.replace("conv", "bn") for name in convolutions}
    else:
        return
    for name, next_name in successors.items():
        layer = children[name]
        next_layer = children.get(next_name)
        is_convolution = isinstance(layer, nn.Conv2d | nn.Conv3d)
        if is_convolution and _PLAIN_BATCH_NORM.fullmatch(type(next_layer).__name__):
            _fold(layer, next_layer)
            setattr(parent, next_name, nn.Identity())


def _fold(conv: Any, norm: Any) -> None:
    """Change a convolution so that it gives what the batch norm would make of its output."""
    scale = norm.weight * (norm.running_var + getattr(norm, "eps", _DETR_EPSILON)).rsqrt()
    old_bias = 0 if conv.bias is None else conv.bias
    bias = norm.bias + scale * (old_bias - norm.running_mean)
    one_per_filter = (-1,) + (1,) * (conv.weight.dim() - 1)
    conv.weight = nn.Parameter(conv.weight * scale.view(one_per_filter), requires_grad=False)
    conv.bias = nn.Parameter(bias, requires_grad=False)


def _is_plain_bottleneck(block: nn.Module) -> bool:
    """Recognise torchvision's or timm's block, with its norms folded and no additions of timm's."""
    if type(block).__name__ != "Bottleneck" or not isinstance(block.conv1, nn.Conv2d):
        return False
    return all(
        name.startswith(("conv", "down")) or type(child) in (nn.Identity, nn.ReLU)
        for name, child in block.named_children()
    )


def _fused_bottleneck(block: Any, features: Tensor) -> Tensor:
    """cuDNN adds bias and shortcut and rectifies as it convolves, which saves memory traffic."""

    def arguments(conv: Any) -> tuple[Any, ...]:
        return conv.bias, conv.stride, conv.padding, conv.dilation, conv.groups

    features = features.half().contiguous(memory_format=torch.channels_last)
    inner = features
    for conv in (block.conv1, block.conv2):
        inner = torch.cudnn_convolution_relu(inner, conv.weight, *arguments(conv))
    shortcut = features if block.downsample is None else block.downsample(features)
    shortcut_factor = 1
    return torch.cudnn_convolution_add_relu(
        inner, block.conv3.weight, shortcut, shortcut_factor, *arguments(block.conv3)
    )
