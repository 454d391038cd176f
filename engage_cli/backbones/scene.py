"""Frozen scene encoders. Each gives (B, tokens, D): the whole picture's token, then a grid's."""

import math
from typing import Any, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from engage_cli.backbones import i3d, loading
from engage_cli.runtime.device import half_precision
from engage_cli.runtime.weights import Weights

CELL = 28
"""The side of a grid cell in pixels: two by two of DINOv2's patches."""
_KINETICS = ((0.43216, 0.394666, 0.37645), (0.22803, 0.22145, 0.216989))
_PYTORCHVIDEO = ((0.45, 0.45, 0.45), (0.225, 0.225, 0.225))


class SceneEncoder(Protocol):
    def working_bytes(self, shape: tuple[int, ...]) -> float: ...

    def __call__(self, pictures: Tensor) -> Tensor: ...


class ImageEncoder:
    """A Hugging Face image model. Takes uint8 (B, H, W, 3) with sides that `CELL` divides."""

    def __init__(self, weights: Weights, device: torch.device) -> None:
        model, processor = loading.load_hub_model(weights, "AutoModel")
        self.name = weights.name
        self.statistics = loading.statistics_of(processor)
        self.model = loading.for_inference(getattr(model, "vision_model", model), device)
        config: Any = self.model.config
        # DINOv2 is trained for any size. The others get the whole picture at their one size.
        self.side = None if "dinov2" in config.model_type else getattr(config, "image_size", 224)

    def working_bytes(self, shape: tuple[int, ...]) -> float:
        return 200.0 * math.prod(shape)

    def __call__(self, pictures: Tensor) -> Tensor:
        height, width = pictures.shape[1:3]
        pixels = loading.normalise(pictures, self.statistics)
        if self.side:
            pixels = F.interpolate(pixels, self.side, mode="bilinear")
        with half_precision(pixels.device):
            hidden = self.model(pixel_values=pixels).last_hidden_state.float()
        if hidden.dim() == 4:
            whole, patches = hidden.mean((2, 3)), hidden
        else:
            if self.side:
                rows = columns = math.isqrt(hidden.shape[1])
            else:
                rows, columns = (n // self.model.config.patch_size for n in (height, width))
            whole = hidden[:, 0] if hidden.shape[1] > rows * columns else hidden.mean(1)
            patches = hidden[:, -rows * columns :].mT.unflatten(2, (rows, columns))
        grid = F.interpolate(patches, (height // CELL, width // CELL), mode="bilinear")
        return torch.cat([whole[:, None], grid.flatten(2).mT], 1)


def video_network(family: str) -> tuple[Any, int, Any]:
    """Give a network without its classifier, its width, and the statistics of its input."""
    from torchvision.models import video

    if family in ("r3d-18", "r2plus1d-18"):
        model = getattr(video, family.replace("-", "_"))()
        model.fc = torch.nn.Identity()
        return model, 512, _KINETICS
    return i3d.ResNet(), 2048, loading.IMAGENET if family == "i3d-inflated" else _PYTORCHVIDEO


def load_video_network(model: Any, weights: Weights) -> None:
    def headless(state: loading.State) -> loading.State:
        return {key: value for key, value in state.items() if not key.startswith("fc.")}

    convert = headless
    if isinstance(model, i3d.ResNet):
        convert = model.from_imagenet if weights.name == "i3d-inflated" else model.from_kinetics
    loading.load_checkpoint(model, weights, convert)


class VideoEncoder:
    """A video network up to its global average. Takes uint8 (B, T, H, W, 3), and gives no grid."""

    def __init__(self, weights: Weights, device: torch.device) -> None:
        model, _, self.statistics = video_network(weights.name.partition(":")[0])
        load_video_network(model, weights)
        self.model = loading.for_inference(model, device)

    def working_bytes(self, shape: tuple[int, ...]) -> float:
        return 70.0 * math.prod(shape)

    def __call__(self, pictures: Tensor) -> Tensor:
        with half_precision(pictures.device):
            embedding: Tensor = self.model(loading.normalise(pictures, self.statistics))
        return embedding.float()[:, None]
