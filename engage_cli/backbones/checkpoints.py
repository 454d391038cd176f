"""Filling a network from a checkpoint file. Every weight must be there."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.weights import Weights

State = dict[str, Tensor]
Reader = Callable[[Path], Any]


def load_checkpoint(
    model: nn.Module,
    weights: Weights,
    convert: Callable[[State], State] | None = None,
    readers: Mapping[str, Reader] | None = None,
) -> State:
    """Fill a network wholly from its checkpoint. No code in the file is run.

    Args:
        model: The network to fill.
        weights: They are downloaded if they are not here.
        convert: Turns the checkpoint's names and tensors into the network's.
        readers: By suffix, for files that are neither torch's nor safetensors.

    Returns:
        The tensors of the checkpoint, before `convert`.

    Raises:
        EngageError: The file cannot be had or read, or does not fit the network.
    """
    path = weights.fetch()
    if path.is_dir():
        path = path / "model.safetensors"
    reader_of_suffix: dict[str, Reader] = {".safetensors": load_file, **(readers or {})}
    read = reader_of_suffix.get(path.suffix, _read_torch_file)
    try:
        checkpoint = read(path)
        state: State = checkpoint.get("model_state", checkpoint)  # PyTorchVideo nests it.
        model.load_state_dict(convert(state) if convert else state)
    except Exception as error:  # Each file format has its own kinds.
        raise EngageError(
            f"{path} does not hold the weights of {weights.name}. Replace it, or delete it."
        ) from error
    return state


def _read_torch_file(path: Path) -> Any:
    return torch.load(path, map_location="cpu", weights_only=True)


def load_coco_checkpoint(model: nn.Module, weights: Weights) -> None:
    """Fill one of torchvision's detection networks that was built without pretrained weights.

    Args:
        model: The network to fill.
        weights: They are downloaded if they are not here.

    Raises:
        EngageError: The file cannot be had or read, or does not fit the network.
    """
    state = load_checkpoint(model, weights)
    has_frozen_norms = not any(key.endswith("num_batches_tracked") for key in state)
    if has_frozen_norms:  # The COCO checkpoints do, and torchvision runs those without epsilon.
        for module in model.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eps = 0.0


def without_classifier(state: State) -> State:
    """Leave out the last layer of a torchvision classifier.

    Args:
        state: Its checkpoint.

    Returns:
        The other weights.
    """
    return {key: value for key, value in state.items() if not key.startswith("fc.")}
