"""What the architectures that read pixels share: the choice of backbone, and running it."""

from collections.abc import Set

import torch
from torch import Tensor

from engage_cli.backbones.augment import augment
from engage_cli.backbones.trainable import Backbone, describe
from engage_cli.formats.common import Json
from engage_cli.models.base import PICTURES, Batch, Pixels
from engage_cli.runtime.weights import lasting_name, weights_of

PICTURE_SETTINGS: Json = {
    "model": None,
    "size": 224,
    "frames": 10,
    "freeze": False,
    "crop": "person",
    "backbone": None,
}


def picture_input(found: Set[str]) -> list[str]:
    return [next((kind for kind in PICTURES if kind in found), "crops")]


def with_backbone(choices: Json, defaults: Json) -> Json:
    """Record what builds the backbone, so that a model file needs nothing beside it."""
    own: Json = {key: choices.get(key, defaults[key]) for key in PICTURE_SETTINGS}
    own["model"] = lasting_name(own["model"])
    return {**choices, **own, "backbone": describe(weights_of(own["model"]))}


def pixels_of(choices: Json) -> Pixels | None:
    if not choices.get("backbone"):
        return None
    return Pixels(choices["model"], choices["size"], choices["frames"], choices["freeze"])


def own_frames(batch: Batch, name: str) -> Tensor:
    """Mark the (B, F) frames that are no padding."""
    frames = batch.arrays[name].shape[1]
    return torch.arange(frames, device=batch.steps.device) < batch.arrays["count"][:, None]


def embed_frames(backbone: Backbone, batch: Batch, style: str | None) -> tuple[Tensor, Tensor]:
    """Give (B, F, D) and the mask of real frames. A video network gives one for the whole clip."""
    pixels = batch.arrays["pixels"].float() / 255
    if backbone.training and style:
        pixels = augment(pixels, style)
    if backbone.video:
        return backbone(pixels)[:, None], pixels.new_ones(len(pixels), 1, dtype=torch.bool)
    own = own_frames(batch, "pixels")
    found = backbone(pixels[own])
    return found.new_zeros(*own.shape, found.shape[1]).index_put((own,), found), own


def frame_mean(values: Tensor, own: Tensor) -> Tensor:
    return (values * own[..., None]).sum(1) / own.sum(1, keepdim=True)
