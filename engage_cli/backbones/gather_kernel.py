"""`weighted_rows` in Triton, which reads each row in one piece."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


def _sum_rows(
    table: Any, rows: Any, weights: Any, out: Any, K: tl.constexpr, C: tl.constexpr
) -> None:
    bag, columns = tl.program_id(0).to(tl.int64), tl.arange(0, C)
    total = tl.zeros((C,), tl.float32)
    for k in tl.static_range(K):
        row = tl.load(rows + bag * K + k).to(tl.int64)
        total += tl.load(weights + bag * K + k).to(tl.float32) * tl.load(table + row * C + columns)
    tl.store(out + bag * C + columns, total)


_KERNEL = triton.jit(_sum_rows)


def launch(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    out = table.new_empty(len(rows), table.shape[1])
    with torch.cuda.device(table.device):
        _KERNEL[(len(rows),)](table, rows, weights, out, rows.shape[1], table.shape[1], num_warps=1)
    return out
