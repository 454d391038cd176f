"""Weighted sums of a table's rows, which is most of RoIAlign."""

import shutil
from importlib.util import find_spec

import torch.nn.functional as F
from torch import Tensor

# Triton comes with torch on Linux, and builds its launcher with the machine's C compiler.
_HAS_TRITON = bool(find_spec("triton") and (shutil.which("gcc") or shutil.which("clang")))


def weighted_rows(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """Take a table (R, C), and rows and weights (N, K). Give (N, C). K and C are powers of two."""
    if table.is_cuda and _HAS_TRITON:
        from engage_cli.backbones.gather_kernel import launch

        return launch(table, rows.contiguous(), weights.contiguous())
    return F.embedding_bag(rows, table, per_sample_weights=weights, mode="sum")
