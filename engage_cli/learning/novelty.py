"""Marking clips that are unlike anything in training.

A clip's distance is how far its summary lies from the training mean, in training spreads, for the
block that lies farthest. Only means and spreads are kept, so no training clip is in the model.
"""

from dataclasses import dataclass

import numpy as np

from engage_cli.evaluation.folds import Fold
from engage_cli.learning.linear import Blocks, moments
from engage_cli.runtime.arrays import Floats, Rows

_MARGIN = 1.1


def _distance(block: Floats, mean: Floats, spread: Floats) -> Floats:
    return np.asarray(np.sqrt((np.nan_to_num((block - mean) / spread) ** 2).mean(1)))


@dataclass(frozen=True)
class Novelty:
    blocks: dict[str, Floats]
    """For each block (2, features): the mean, and the spread times the usual largest distance."""

    def __call__(self, blocks: Blocks, rows: Rows) -> Floats:
        """Give 1 for a clip as far out as the farthest held-out ones in training, with a margin."""
        distances = [_distance(blocks[name][rows], *own) for name, own in self.blocks.items()]
        return np.asarray(np.max([np.zeros(len(rows)), *distances], 0))


def fit_novelty(blocks: Blocks, rows: Rows, folds: list[Fold]) -> Novelty:
    fitted = {}
    for name, block in blocks.items():
        held_out = [_distance(block[fold.test], *moments(block[fold.train])) for fold in folds]
        limit = max(_MARGIN * float(np.quantile(np.concatenate(held_out), 0.98)), 1.0)
        mean, spread = moments(block[rows])
        fitted[name] = np.stack([mean, spread * limit])
    return Novelty(fitted)
