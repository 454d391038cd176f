"""Loading a Hugging Face model from this machine, with all of its weights and none of its code."""

import json
from typing import Any, NamedTuple

import torch

from engage_cli.backbones.pixel_statistics import UNSCALED, PixelStatistics
from engage_cli.formats.schema.values import Json
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.weights import Weights, weights_of
from engage_cli.runtime.wording import some

_WITH_TIMM_DEFAULTS = {
    "conditional_detr",
    "dab-detr",
    "deformable_detr",
    "detr",
    "omdet-turbo",
    "table-transformer",
}
"""Given a timm backbone's name and nothing more, these know its settings without asking the hub."""
_MOST_CAUSE_CHARACTERS = 200


class HubModel(NamedTuple):
    """Objects of transformers, whose classes depend on the model."""

    model: Any
    processor: Any


def load_hub_model(weights: Weights, auto_class: str) -> HubModel:
    """Load a model in float32, on the CPU.

    Args:
        weights: They are downloaded if they are not here.
        auto_class: The class of transformers that picks the network, such as "AutoModel".

    Returns:
        The model and its image processor.

    Raises:
        EngageError: It cannot be had, is not of this class, or lacks some weights.
    """
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    path = weights.fetch()
    options: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    try:
        saved_config = json.loads((path / "config.json").read_bytes())
        config = with_backbone_config(saved_config)
        if config != saved_config:
            options["config"] = transformers.AutoConfig.for_model(**config)
        model, report = getattr(transformers, auto_class).from_pretrained(
            path, use_safetensors=True, output_loading_info=True, dtype=torch.float32, **options
        )
        processor = transformers.AutoImageProcessor.from_pretrained(path, **options)
    except EngageError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:_MOST_CAUSE_CHARACTERS]
        raise EngageError(
            f"{weights.name} in {path} cannot be loaded for this step ({cause}). "
            "Choose another model, or download it again."
        ) from error
    # A classifier's checkpoint has no pooler, which is not used.
    missing = sorted(key for key in report["missing_keys"] if "pooler" not in key)
    if missing:
        raise EngageError(
            f"{weights.name} in {path} has no trained weights for {some(missing, 2)}. "
            "Choose another model, or download it again."
        )
    return HubModel(model, processor)


def with_backbone_config(config: Json) -> Json:
    """Spell out a backbone that a model's config only names.

    transformers would ask the hub what the name stands for, despite `local_files_only`.

    Args:
        config: A model's `config.json`.

    Returns:
        The same, or a copy with `backbone_config` in place of the name.

    Raises:
        EngageError: The backbone is another model of the hub, which is not on this machine.
    """
    name = config.get("backbone")
    if not name or config.get("backbone_config"):
        return config
    arguments = config.get("backbone_kwargs") or {}
    if "/" in name and not config.get("use_timm_backbone"):
        backbone = _local_config(name)
    elif (
        config["model_type"] in _WITH_TIMM_DEFAULTS
        and config.get("use_timm_backbone", True)
        and not arguments
    ):
        return config
    else:
        backbone = {"model_type": "timm_backbone", "backbone": name}
    spelt_out = {key: config[key] for key in config if key not in ("backbone", "backbone_kwargs")}
    spelt_out["backbone_config"] = {**backbone, **arguments, "use_pretrained_backbone": False}
    return spelt_out


def _local_config(name: str) -> Json:
    folder = weights_of(name).find()
    if folder is None:
        raise EngageError(
            f"This model's config.json refers to {name}, which is not on this machine. "
            f"Run `engage models --download {name}`."
        )
    config: Json = json.loads((folder / "config.json").read_bytes())
    return config


def statistics_of(processor: Any) -> PixelStatistics:
    """Find out how an image processor scales colours.

    Args:
        processor: From `load_hub_model`.

    Returns:
        The statistics with which `inference.normalise` does the same.
    """
    if getattr(processor, "do_normalize", False):
        return PixelStatistics(processor.image_mean, processor.image_std)
    if hasattr(processor, "data_config"):  # timm's models
        return PixelStatistics(processor.data_config["mean"], processor.data_config["std"])
    return UNSCALED
