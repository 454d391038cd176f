"""Pretrained image and video networks as the body of a classifier, built from a description."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from engage_cli.backbones import vggface2
from engage_cli.backbones.description import BackboneDescription
from engage_cli.backbones.hub import load_hub_model, with_backbone_config
from engage_cli.backbones.pixel_statistics import VGGFACE2, PixelStatistics
from engage_cli.backbones.video_networks import load_video_network, video_network
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.weights import weights_of

_BYTES_PER_PIXEL = 3000.0
"""The memory of training an image network. A video network takes half of it for each frame."""
_WITH_LEARNT_POSITIONS = ("vit", "deit", "beit")
"""The transformers that must be told to fit their positions to another size of picture."""


class Backbone(nn.Module):
    """A network from pixels to an embedding. It has random weights until `load_pretrained`.

    Args:
        description: From `description.describe`, or from a model file.
        size: The side of the pictures that it will see, in pixels.
    """

    model: Any
    """Of timm, transformers or torchvision."""
    width: int
    """Of the embedding."""
    statistics: PixelStatistics

    def __init__(self, description: BackboneDescription, size: int) -> None:
        super().__init__()
        self.description = description
        self.size = size
        self.video = description["video"]
        self.family = description["family"]
        if self.video:
            self.model, self.width, self.statistics = video_network(self.family)
        elif self.family == "vggface2":
            self.model = vggface2.build()
            self.width = vggface2.WIDTH
            self.statistics = VGGFACE2
        elif self.family == "timm":
            self.model = self._timm_model()
            self.width = self.model.head_hidden_size
            self.statistics = PixelStatistics(*description["statistics"])
        else:
            self.model, self.width = self._transformers_model()
            self.statistics = PixelStatistics(*description["statistics"])

    def _timm_model(self, **options: Any) -> Any:
        import timm

        name = self.description["name"]
        if ":" in name:  # timm would take it for an address.
            raise ValueError(name)
        if timm.get_pretrained_cfg_value(name, "fixed_input_size"):
            options["img_size"] = self.size
        return timm.create_model(name, num_classes=0, **options)

    def _transformers_model(self) -> tuple[Any, int]:
        """Give the network and the width of its embedding."""
        from transformers import AutoConfig, AutoModel

        config = AutoConfig.for_model(**with_backbone_config(self.description["config"]))
        model = _without_pooler(AutoModel.from_config(config, dtype=torch.float32))
        if config.model_type == "swin":
            _keep_windows(model, self.size)
        return model, getattr(model.config, "hidden_size", None) or config.hidden_sizes[-1]

    def load_pretrained(self, name: str) -> None:
        """Take the pretrained weights that the description was made of.

        Args:
            name: Of the model, as `weights_of` takes it.

        Raises:
            EngageError: They cannot be had, or those of that name here are others.
        """
        weights = weights_of(name)
        if weights.digest() != self.description["weights"]:
            raise EngageError(
                f"The weights of {name} here ({weights.fetch()}) are not those that the model was "
                "trained with. Put those in $ENGAGE_MODELS, or train again."
            )
        if self.video:
            load_video_network(self.model, weights)
        elif self.family == "vggface2":
            vggface2.load(self.model, weights)
        elif self.family == "timm":
            source = {"file": str(weights.fetch() / "model.safetensors"), "custom_load": False}
            pretrained = self._timm_model(pretrained=True, pretrained_cfg_overlay=source)
            self.model.load_state_dict(pretrained.state_dict())
        else:
            pretrained = _without_pooler(load_hub_model(weights, "AutoModel").model)
            self.model.load_state_dict(pretrained.state_dict())

    def working_bytes(self, frames: int) -> float:
        """Estimate the memory of training.

        Args:
            frames: Of a clip. Only a video network's estimate depends on it.

        Returns:
            The bytes for one picture, or with a video network for one clip.
        """
        per_picture = _BYTES_PER_PIXEL * self.size**2
        return per_picture * frames / 2 if self.video else per_picture

    def forward(self, pixels: Tensor) -> Tensor:
        """Embed pictures or clips.

        Args:
            pixels: From 0 to 1: (B, H, W, 3), or for a video network (B, T, H, W, 3).

        Returns:
            (B, `width`).
        """
        mean, std = pixels.new_tensor(self.statistics)
        if self.family == "vggface2":
            pixels = pixels.flip(-1)  # Blue, green, red.
        pixels = ((pixels - mean) / std).movedim(-1, 1)
        if self.family == "transformers":
            return self._embed_by_transformers(pixels)
        embedding: Tensor = self.model(pixels)
        return embedding

    def _embed_by_transformers(self, pixels: Tensor) -> Tensor:
        if self.model.config.model_type in _WITH_LEARNT_POSITIONS:
            outputs = self.model(pixel_values=pixels, interpolate_pos_encoding=True)
        else:
            outputs = self.model(pixel_values=pixels)
        pooled: Tensor | None = getattr(outputs, "pooler_output", None)
        if pooled is not None:
            return pooled.flatten(1)
        class_token: Tensor = outputs.last_hidden_state[:, 0]
        return class_token


def _without_pooler(model: Any) -> Any:
    """Keep a model's vision part, less a pooler for which a classifier's checkpoint has nothing."""
    model = getattr(model, "vision_model", model)
    if any(name.startswith("pooler.dense") for name, _ in model.named_parameters()):
        model.pooler = None
    return model


def _keep_windows(swin: Any, size: int) -> None:
    """Pad a stage that is smaller than a window. transformers would shrink the window and fail."""
    for stage_number, stage in enumerate(swin.encoder.layers):
        patch_pixels = swin.config.patch_size * 2**stage_number
        if math.ceil(size / patch_pixels) < swin.config.window_size:
            for block in stage.blocks:
                block.shift_size = 0
                block.set_shift_and_window_size = lambda _resolution: None
