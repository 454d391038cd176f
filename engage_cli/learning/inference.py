"""Running a network over a dataset, in pieces that fit in memory."""

from dataclasses import dataclass, field

import numpy as np
import torch

from engage_cli.learning.dataset import Dataset
from engage_cli.models.base import Network
from engage_cli.runtime.arrays import Floats, Rows
from engage_cli.runtime.device import Batcher

_TRAINING_OVER_INFERENCE = 8
"""A picture takes about so many times more memory in training than without gradients."""
_CPU_BUDGETS = 8
"""Pictures may take so many of a CPU's cache-sized budgets, or batch norm would see single ones."""


@dataclass
class Inference:
    """A network's `Output`, with an array for each row. A field that it lacks is empty."""

    logits: list[Floats] = field(default_factory=list)
    hidden: list[Floats] = field(default_factory=list)
    attention: list[Floats] = field(default_factory=list)
    """Each may be longer than the row has students, by zeros."""
    gate: list[Floats] = field(default_factory=list)


def pieces_that_fit(network: Network, data: Dataset, rows: Rows, budget: float) -> list[Rows]:
    """Split rows by the memory that the network needs for them.

    Args:
        network: It needs more while it is in training mode.
        data: The dataset.
        rows: Which of its examples, in the order that is kept.
        budget: In bytes.

    Returns:
        The rows of each piece.
    """
    token_bytes, clip_bytes = network.working_bytes()
    if not network.training:
        clip_bytes *= data.most_frames / _TRAINING_OVER_INFERENCE
    elif data.device.type == "cpu":
        clip_bytes /= _CPU_BUDGETS
    return list(data.pieces(rows, budget / token_bytes, budget / clip_bytes))


def infer(network: Network, data: Dataset, rows: Rows) -> Inference:
    """Run a network without training it.

    Args:
        network: It is left in evaluation mode.
        data: The dataset.
        rows: Which of its examples.

    Returns:
        The outputs, in the order of `rows`.

    Raises:
        EngageError: The device's memory is too small even for one example.
    """
    batcher = Batcher(data.device)

    def run_all(sorted_rows: Rows) -> Inference:
        outputs = Inference()
        for batch in data.batches(pieces_that_fit(network, data, sorted_rows, batcher.budget)):
            output = network(batch)
            outputs.logits += _by_row(output.logits)
            outputs.hidden += _by_row(output.hidden)
            outputs.attention += _by_row(output.attention)
            outputs.gate += _by_row(output.gate)
        return outputs

    network.eval()
    # Alike clips together, so that one crowded clip does not pad all the others.
    order = np.lexsort((data.steps[rows], data.counts[rows]))
    with torch.no_grad():
        outputs = batcher.retry(run_all, rows[order])
    places = np.argsort(order)

    def unsorted(arrays: list[Floats]) -> list[Floats]:
        return [arrays[place] for place in places] if arrays else []

    return Inference(
        logits=unsorted(outputs.logits),
        hidden=unsorted(outputs.hidden),
        attention=unsorted(outputs.attention),
        gate=unsorted(outputs.gate),
    )


def _by_row(values: torch.Tensor | None) -> list[Floats]:
    return [] if values is None else list(values.float().cpu().numpy())
