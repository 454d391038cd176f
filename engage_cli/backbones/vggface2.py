"""The ResNet-50 that was trained on VGGFace2 in Caffe, whose weights come as a pickle of arrays."""

import pickle
from pathlib import Path
from typing import Any

import torch
from torch import nn

from engage_cli.backbones.checkpoints import State, load_checkpoint, without_classifier
from engage_cli.runtime.weights import Weights

WIDTH = 2048
"""Of the network's output."""

# All that a pickled dictionary of arrays refers to.
_ARRAY_PACKAGES = {"numpy", "collections", "_codecs"}
_ARRAY_NAMES = {"_reconstruct", "ndarray", "dtype", "OrderedDict", "encode"}


def build() -> nn.Module:
    """Build ResNet-50 as Caffe has it, with the stride in each block's first convolution.

    Returns:
        The network without its classifier, with random weights.
    """
    from torchvision.models import resnet50

    model = resnet50()
    model.fc = nn.Identity()
    model.maxpool = nn.MaxPool2d(3, stride=2, ceil_mode=True)
    for block in (model.layer2[0], model.layer3[0], model.layer4[0]):
        block.conv1.stride = (2, 2)
        block.conv2.stride = (1, 1)
    network: nn.Module = model
    return network


def load(model: nn.Module, weights: Weights) -> None:
    """Give the network its pretrained weights. No code in the file is run.

    Args:
        model: From `build`.
        weights: The user's file.

    Raises:
        EngageError: It is missing, or holds something else.
    """
    load_checkpoint(model, weights, _as_tensors, readers={".pkl": _read_pickle})


def _as_tensors(state: State) -> State:
    return {key: torch.as_tensor(array) for key, array in without_classifier(state).items()}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if package not in _ARRAY_PACKAGES or name not in _ARRAY_NAMES:
            raise pickle.UnpicklingError(f"{module}.{name} is no array")
        return super().find_class(module, name)


def _read_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        return _ArraysOnly(file, encoding="latin1").load()  # Python 2 wrote it.
