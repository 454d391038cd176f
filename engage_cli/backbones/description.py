"""What a model file records of its backbone, so that it can be built without the checkpoint."""

import json
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from engage_cli.backbones.pixel_statistics import IMAGENET
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.weights import Weights

_UNUSED_CONFIG_KEYS = ("id2", "label2", "_", "auto_")
"""Prefixes of the classifier's labels, of the path it was saved at, and of code on the hub."""


class BackboneDescription(TypedDict):
    """All that `trainable.Backbone` needs besides the weights."""

    family: str
    """`timm`, `transformers`, `vggface2`, or the name of a video network."""
    name: NotRequired[str]
    """timm's name for the architecture."""
    config: NotRequired[dict[str, Any]]
    """The `config.json` of a transformers model."""
    statistics: NotRequired[list[list[float]]]
    """The means, then the deviations, of red, green and blue. Video networks have their own."""
    video: bool
    weights: str
    """A hash of the pretrained weights."""


def describe(weights: Weights) -> BackboneDescription:
    """Describe a pretrained image or video network.

    Args:
        weights: They are downloaded if they are not here.

    Returns:
        What builds the network, with the hash of these weights.

    Raises:
        EngageError: The weights cannot be had, or are of no image or video network.
    """
    path = weights.fetch()
    if weights.video or weights.family == "vggface2":
        return {"family": weights.family, "video": weights.video, "weights": weights.digest()}
    if weights.file:
        raise EngageError(f"{weights.name} is no image model. `engage models` lists the models.")
    config = json.loads((path / "config.json").read_bytes())
    if "architecture" in config:
        return {
            "family": "timm",
            "name": config["architecture"],
            "statistics": [config["pretrained_cfg"]["mean"], config["pretrained_cfg"]["std"]],
            "video": False,
            "weights": weights.digest(),
        }
    return {
        "family": "transformers",
        "config": {key: config[key] for key in config if not key.startswith(_UNUSED_CONFIG_KEYS)},
        "statistics": _processor_statistics(path / "preprocessor_config.json"),
        "video": False,
        "weights": weights.digest(),
    }


def _processor_statistics(file: Path) -> list[list[float]]:
    processor = json.loads(file.read_bytes()) if file.exists() else {}
    return [
        processor.get("image_mean", list(IMAGENET.mean)),
        processor.get("image_std", list(IMAGENET.std)),
    ]
