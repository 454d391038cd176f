"""Ways around what PyTorch lacks, or gets wrong, on Apple's MPS."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm


def pool_by_area(pictures: Tensor, size: tuple[int, int]) -> Tensor:
    """`F.interpolate(mode="area")`, which MPS has only where one size divides the other.

    Args:
        pictures: (B, C, H, W).
        size: The height and width to pool to.

    Returns:
        (B, C, *size), the mean of the pixels under each cell.
    """
    if pictures.device.type == "mps":
        return pool_by_products(pictures, size)
    return F.interpolate(pictures, size, mode="area")


def pool_by_products(pictures: Tensor, size: tuple[int, int]) -> Tensor:
    """Pool the rows and the columns by a matrix each, of every pixel's share in every cell.

    Args:
        pictures: (B, C, H, W).
        size: The height and width to pool to.

    Returns:
        What `pool_by_area` gives, up to rounding.
    """
    height, width = pictures.shape[-2:]
    rows, columns = size
    row_shares = F.adaptive_avg_pool1d(torch.eye(height), rows).to(pictures)
    column_shares = F.adaptive_avg_pool1d(torch.eye(width), columns).to(pictures)
    return row_shares.T @ pictures @ column_shares


def keep_inputs_contiguous(network: nn.Module) -> None:
    """Ready a network for training on MPS.

    Before its fixes of 2026, PyTorch silently gave wrong gradients there for a batch norm or an
    LSTM whose input was channels-last or otherwise strided (pytorch/pytorch#175189). A convolution
    would hand that layout on to the layers after it.

    Args:
        network: Those layers of it get a hook that makes their input contiguous.
    """
    for module in network.modules():
        if isinstance(module, _BatchNorm | nn.LSTM | nn.Conv2d | nn.Conv3d):
            module.register_forward_pre_hook(_contiguous)


def _contiguous(_: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(item.contiguous() if isinstance(item, Tensor) else item for item in inputs)
