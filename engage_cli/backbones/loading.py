"""Loading pretrained weights strictly, and readying a network for inference."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from engage_cli.formats.common import Json
from engage_cli.runtime.errors import EngageError, some
from engage_cli.runtime.weights import Weights, weights_of

State = dict[str, Tensor]

IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
# In these, child convN always feeds child bnN.
_RESNET_PARTS = {"BasicBlock", "Bottleneck", "FeatureListNet", "IntermediateLayerGetter", "ResNet"}
# Given a timm backbone's name and nothing more, these know its settings without asking the hub.
_WITH_TIMM_DEFAULTS = {
    "conditional_detr",
    "dab-detr",
    "deformable_detr",
    "detr",
    "omdet-turbo",
    "table-transformer",
}


def load_checkpoint(
    model: nn.Module,
    weights: Weights,
    convert: Callable[[State], State] = lambda state: state,
    readers: Mapping[str, Callable[[Path], Any]] | None = None,
) -> State:
    """Fill a network wholly from its checkpoint, and return that. `readers` are by suffix."""
    path = weights.fetch()
    path = path / "model.safetensors" if path.is_dir() else path
    try:
        if read := {".safetensors": load_file, **(readers or {})}.get(path.suffix):
            state: State = read(path)
        else:
            state = torch.load(path, map_location="cpu", weights_only=True)
        model.load_state_dict(convert(state.get("model_state", state)))  # type: ignore[arg-type]
    except Exception as error:  # Each file format has its own kinds.
        raise EngageError(
            f"{path} does not hold the weights of {weights.name}. Replace it, or delete it."
        ) from error
    return state


def load_coco_checkpoint(model: nn.Module, weights: Weights) -> None:
    if not any(key.endswith("num_batches_tracked") for key in load_checkpoint(model, weights)):
        # The COCO checkpoints have frozen batch norms, which torchvision runs without epsilon.
        for module in model.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eps = 0.0


def with_backbone_config(config: Json) -> Json:
    """Spell out a backbone that a model's config only names.

    transformers would ask the hub what the name stands for, despite `local_files_only`.
    """
    name = config.get("backbone")
    if not name or config.get("backbone_config"):
        return config
    arguments = config.get("backbone_kwargs") or {}
    if "/" in name and not config.get("use_timm_backbone"):
        folder = weights_of(name).find()
        if folder is None:
            raise EngageError(
                f"This model's config.json refers to {name}, which is not on this machine. "
                f"Run `engage models --download {name}`."
            )
        backbone = json.loads((folder / "config.json").read_bytes())
    elif (
        config["model_type"] in _WITH_TIMM_DEFAULTS
        and config.get("use_timm_backbone", True)
        and not arguments
    ):
        return config
    else:
        backbone = {"model_type": "timm_backbone", "backbone": name}
    spelt_out = {**backbone, **arguments, "use_pretrained_backbone": False}
    rest = {
        key: value for key, value in config.items() if key not in ("backbone", "backbone_kwargs")
    }
    return {**rest, "backbone_config": spelt_out}


def load_hub_model(weights: Weights, auto_class: str) -> tuple[Any, Any]:
    """Give a Hugging Face model and its image processor. No code from the hub is run."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    path = weights.fetch()
    local: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    try:
        saved = json.loads((path / "config.json").read_bytes())
        if (config := with_backbone_config(saved)) != saved:
            local["config"] = transformers.AutoConfig.for_model(**config)
        model, report = getattr(transformers, auto_class).from_pretrained(
            path, use_safetensors=True, output_loading_info=True, dtype=torch.float32, **local
        )
        processor = transformers.AutoImageProcessor.from_pretrained(path, **local)
    except EngageError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise EngageError(
            f"{weights.name} in {path} cannot be loaded for this step ({cause}). "
            "Choose another model, or download it again."
        ) from error
    # A classifier's checkpoint has no pooler, which is not used.
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise EngageError(
            f"{weights.name} in {path} has no trained weights for {some(missing, 2)}. "
            "Choose another model, or download it again."
        )
    return model, processor


def statistics_of(processor: Any) -> tuple[Sequence[float], Sequence[float]]:
    if getattr(processor, "do_normalize", False):
        return processor.image_mean, processor.image_std
    if hasattr(processor, "data_config"):  # timm's models
        return processor.data_config["mean"], processor.data_config["std"]
    return (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)


def normalise(pictures: Tensor, statistics: tuple[Sequence[float], Sequence[float]]) -> Tensor:
    """Turn uint8 (B, ..., 3) into float (B, 3, ...), keeping the channels last in memory."""
    mean, std = torch.tensor(statistics, device=pictures.device) * 255
    return pictures.float().sub_(mean).div_(std).movedim(-1, 1)


def for_inference(model: nn.Module, device: torch.device) -> Any:
    """Freeze the network, fold its batch norms into their convolutions and move it."""
    model.eval().requires_grad_(False)
    for parent in list(model.modules()):
        children = dict(parent.named_children())
        if isinstance(parent, nn.Sequential):
            pairs = list(pairwise(children))
        elif type(parent).__name__ in _RESNET_PARTS:
            pairs = [(n, "bn" + n[4:]) for n in children if re.fullmatch(r"conv\d", n)]
        else:
            continue
        for first, second in pairs:
            conv, norm = children[first], children.get(second)
            plain = re.fullmatch(r"(Detr)?(Frozen)?BatchNorm[23]d", type(norm).__name__)
            if isinstance(conv, nn.Conv2d | nn.Conv3d) and plain:
                _fold(conv, norm)
                setattr(parent, second, nn.Identity())
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
    if device.type == "cuda" and torch.backends.cudnn.is_available():
        for module in model.modules():
            if type(module).__name__ == "Bottleneck" and _is_plain(module):
                module.forward = partial(_fused_bottleneck, module.half())
    return model.to(device)


def _is_plain(block: Any) -> bool:
    """torchvision's or timm's block, with its norms folded and none of timm's additions."""
    others = {
        type(own) for name, own in block.named_children() if not name.startswith(("conv", "down"))
    }
    return isinstance(block.conv1, nn.Conv2d) and others <= {nn.Identity, nn.ReLU}


def _fused_bottleneck(block: Any, x: Tensor) -> Tensor:
    """cuDNN adds bias and shortcut and rectifies as it convolves, which saves memory traffic."""

    def shape(conv: Any) -> tuple[Any, ...]:
        return conv.bias, conv.stride, conv.padding, conv.dilation, conv.groups

    inner = x = x.half().contiguous(memory_format=torch.channels_last)
    for conv in (block.conv1, block.conv2):
        inner = torch.cudnn_convolution_relu(inner, conv.weight, *shape(conv))
    shortcut = x if block.downsample is None else block.downsample(x)
    return torch.cudnn_convolution_add_relu(
        inner, block.conv3.weight, shortcut, 1, *shape(block.conv3)
    )


def _fold(conv: nn.Conv2d | nn.Conv3d, norm: Any) -> None:
    # DETR's frozen batch norm has its epsilon of 1e-5 in the code.
    scale = norm.weight * (norm.running_var + getattr(norm, "eps", 1e-5)).rsqrt()
    bias = norm.bias + scale * ((0 if conv.bias is None else conv.bias) - norm.running_mean)
    weight = conv.weight * scale.view(-1, *[1] * (conv.weight.dim() - 1))
    conv.weight, conv.bias = nn.Parameter(weight, False), nn.Parameter(bias, False)
