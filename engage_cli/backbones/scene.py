"""Frozen scene encoders, of single frames or of whole clips."""

import math
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from engage_cli.backbones.hub import load_hub_model, statistics_of
from engage_cli.backbones.inference import for_inference, normalise
from engage_cli.backbones.video_networks import load_video_network, video_network
from engage_cli.runtime.device import half_precision
from engage_cli.runtime.weights import Weights

CELL = 28
"""The side of a grid cell in pixels: two by two of DINOv2's patches."""
_USUAL_SIDE = 224
"""In pixels, for a model whose config names no size."""
_IMAGE_BYTES_PER_VALUE = 200.0
_VIDEO_BYTES_PER_VALUE = 70.0


class SceneEncoder(Protocol):
    """Turns pictures into tokens."""

    def working_bytes(self, shape: tuple[int, ...]) -> float:
        """Estimate the memory that one input takes.

        Args:
            shape: Of a picture, or for a video network of a clip.

        Returns:
            The bytes, by which batches are sized.
        """

    def __call__(self, pictures: Tensor) -> Tensor:
        """Encode B pictures or clips.

        Args:
            pictures: uint8, on the encoder's device.

        Returns:
            (B, tokens, D): the token of the whole, and then those of a grid, row by row.
        """


class ImageEncoder:
    """A `SceneEncoder` of a model of the hub. Takes (B, H, W, 3) with sides that `CELL` divides."""

    def __init__(self, weights: Weights, device: torch.device) -> None:
        model, processor = load_hub_model(weights, "AutoModel")
        self.statistics = statistics_of(processor)
        self.model = for_inference(getattr(model, "vision_model", model), device)
        # DINOv2 is trained for any size. The others get the whole picture at their one size.
        self.fixed_side: int | None = None
        if "dinov2" not in self.model.config.model_type:
            self.fixed_side = getattr(self.model.config, "image_size", _USUAL_SIDE)

    def working_bytes(self, shape: tuple[int, ...]) -> float:
        return _IMAGE_BYTES_PER_VALUE * math.prod(shape)

    def __call__(self, pictures: Tensor) -> Tensor:
        height, width = pictures.shape[1:3]
        pixels = normalise(pictures, self.statistics)
        if self.fixed_side:
            pixels = F.interpolate(pixels, self.fixed_side, mode="bilinear")
        with half_precision(pixels.device):
            hidden = self.model(pixel_values=pixels).last_hidden_state.float()
        is_feature_map = hidden.dim() == 4
        if is_feature_map:
            whole, patches = hidden.mean((2, 3)), hidden
        else:
            whole, patches = self._split_tokens(hidden, height, width)
        grid = F.interpolate(patches, (height // CELL, width // CELL), mode="bilinear")
        return torch.cat([whole[:, None], grid.flatten(2).mT], 1)

    def _split_tokens(self, tokens: Tensor, height: int, width: int) -> tuple[Tensor, Tensor]:
        """Part a transformer's tokens into the whole, (B, D), and a map, (B, D, rows, columns)."""
        if self.fixed_side:
            rows = columns = math.isqrt(tokens.shape[1])
        else:
            rows = height // self.model.config.patch_size
            columns = width // self.model.config.patch_size
        has_class_token = tokens.shape[1] > rows * columns
        whole = tokens[:, 0] if has_class_token else tokens.mean(1)
        return whole, tokens[:, -rows * columns :].mT.unflatten(2, (rows, columns))


class VideoEncoder:
    """A `SceneEncoder` of a video network. Takes (B, T, H, W, 3), and gives no grid."""

    def __init__(self, weights: Weights, device: torch.device) -> None:
        network = video_network(weights.family)
        load_video_network(network.model, weights)
        self.statistics = network.statistics
        self.model = for_inference(network.model, device)

    def working_bytes(self, shape: tuple[int, ...]) -> float:
        return _VIDEO_BYTES_PER_VALUE * math.prod(shape)

    def __call__(self, pictures: Tensor) -> Tensor:
        with half_precision(pictures.device):
            embedding: Tensor = self.model(normalise(pictures, self.statistics))
        return embedding.float()[:, None]
