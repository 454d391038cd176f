"""What the architectures that read pixels share: the choice of backbone, and running it."""

import os
from collections.abc import Set
from typing import NamedTuple

import torch
from torch import Tensor

from engage_cli.backbones.augment import augment
from engage_cli.backbones.description import describe
from engage_cli.backbones.trainable import Backbone
from engage_cli.models.base import PICTURES, Batch, Pixels
from engage_cli.models.recipe import Recipe
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.weights import lasting_name, weights_of

PICTURE_SETTINGS: Recipe = {
    "model": None,
    "size": 224,
    "frames": 10,
    "freeze": False,
    "crop": "person",
    "backbone": None,
}


class Frames(NamedTuple):
    """The embeddings of B clips, padded to F frames."""

    embeddings: Tensor
    """(B, F, D)"""
    is_real: Tensor
    """(B, F), false for padding."""


def picture_input(found: Set[str]) -> list[str]:
    """Choose the one kind of picture to read.

    Args:
        found: The kinds of input that the user gave.

    Returns:
        The first of `PICTURES` that is among them, or else crops, in a list.
    """
    for kind in PICTURES:
        if kind in found:
            return [kind]
    return ["crops"]


def with_backbone(choices: Recipe, defaults: Recipe) -> Recipe:
    """Record what builds the backbone, so that a model file needs nothing beside it.

    Args:
        choices: The settings that the user gave.
        defaults: For those of `PICTURE_SETTINGS` that the user left out.

    Returns:
        The choices with all of `PICTURE_SETTINGS`.

    Raises:
        EngageError: The model is no image or video model, or its weights cannot be had.
    """
    recipe: Recipe = {**defaults, **choices}
    model = lasting_name(os.fspath(model_name(recipe)))
    return {
        **choices,
        "model": model,
        "size": recipe["size"],
        "frames": recipe["frames"],
        "freeze": recipe["freeze"],
        "crop": recipe["crop"],
        "backbone": describe(weights_of(model)),
    }


def model_name(recipe: Recipe) -> str:
    """Give the name of the pretrained backbone, where one is needed.

    Args:
        recipe: Of an architecture that reads pixels.

    Returns:
        Its `model`.

    Raises:
        UsageError: That is None.
    """
    if recipe["model"] is None:
        raise UsageError("Reading pixels needs a backbone. Name one by --model.")
    return recipe["model"]


def make_backbone(recipe: Recipe) -> Backbone:
    """Build the backbone that a recipe describes.

    Args:
        recipe: With the choices of `with_backbone`.

    Returns:
        The network, with random weights until `load_pretrained`.
    """
    assert recipe["backbone"] is not None, "with_backbone describes it"
    return Backbone(recipe["backbone"], recipe["size"])


def pixels_of(choices: Recipe) -> Pixels | None:
    """Say how pictures are to be read.

    Args:
        choices: As `Architecture.complete` gave them.

    Returns:
        None if they describe no backbone, and so no pictures are read.
    """
    if not choices.get("backbone"):
        return None
    return Pixels(model_name(choices), choices["size"], choices["frames"], choices["freeze"])


def real_frames(batch: Batch, name: str) -> Tensor:
    """Mark the frames that are no padding.

    Args:
        batch: Of pictures, or of their embeddings.
        name: The array that holds them: "pixels" or "embedding".

    Returns:
        A mask, (B, F).
    """
    frame_numbers = torch.arange(batch.arrays[name].shape[1], device=batch.steps.device)
    return frame_numbers < batch.arrays["count"][:, None]


def embed_frames(backbone: Backbone, batch: Batch, style: str | None) -> Frames:
    """Run the backbone on a batch's pixels.

    Args:
        backbone: An image or video network.
        batch: With the array `pixels`.
        style: How to augment the pictures in training, if at all.

    Returns:
        An embedding for each frame. A video network gives one for the whole clip, so F is 1.
    """
    pixels = batch.arrays["pixels"].float() / 255
    if backbone.training and style:
        pixels = augment(pixels, style)
    if backbone.video:
        return Frames(backbone(pixels)[:, None], pixels.new_ones(len(pixels), 1, dtype=torch.bool))
    is_real = real_frames(batch, "pixels")
    embeddings = backbone(pixels[is_real])
    padded = embeddings.new_zeros(*is_real.shape, embeddings.shape[1])
    return Frames(padded.index_put((is_real,), embeddings), is_real)


def frame_mean(values: Tensor, is_real: Tensor) -> Tensor:
    """Average over each clip's frames, leaving out the padding.

    Args:
        values: (B, F, D).
        is_real: (B, F).

    Returns:
        (B, D).
    """
    return (values * is_real[..., None]).sum(1) / is_real.sum(1, keepdim=True)
