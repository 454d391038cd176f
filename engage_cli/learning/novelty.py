"""Marking clips that are unlike anything in training.

A clip's distance is how far its summary lies from the training mean, in training spreads, for the
block that lies farthest. Only means and spreads are kept, so no training clip is in the model.
"""

from dataclasses import dataclass

import numpy as np

from engage_cli.evaluation.folds import Fold
from engage_cli.learning.linear import Blocks, moments
from engage_cli.runtime.arrays import Floats, Rows

UNFAMILIAR = 1
"""A clip with more novelty than this is marked."""
NOVELTY_DECIMALS = 3
_FARTHEST = 0.98
"""The quantile of the held-out clips' distances that counts as the usual largest."""
_MARGIN = 1.1
"""So many times that distance is still familiar."""
_LEAST_LIMIT = 1.0
"""In spreads. The training clips themselves lie about this far out."""


def _distance(block: Floats, mean: Floats, spread: Floats) -> Floats:
    return np.asarray(np.sqrt((np.nan_to_num((block - mean) / spread) ** 2).mean(1)))


@dataclass(frozen=True)
class Novelty:
    """Where the training clips lie."""

    blocks: dict[str, Floats]
    """For each block (2, features): the mean, and the spread times the usual largest distance."""

    def __call__(self, blocks: Blocks, rows: Rows) -> Floats:
        """Measure how far out examples lie.

        Args:
            blocks: The summaries.
            rows: Which of them to measure.

        Returns:
            (rows,). It is 1 as far out as the farthest held-out clips in training, with a margin.
        """
        novelty = np.zeros(len(rows))
        for name, (mean, spread) in self.blocks.items():
            novelty = np.maximum(novelty, _distance(blocks[name][rows], mean, spread))
        return novelty


def fit_novelty(blocks: Blocks, rows: Rows, folds: list[Fold]) -> Novelty:
    """Learn how far from the training clips new ones of the same kind lie.

    Args:
        blocks: The summaries of the whole dataset.
        rows: Those that are trained on.
        folds: A split of `rows`, whose held-out clips stand for new ones.

    Returns:
        What measures a clip's novelty.
    """
    fitted = {}
    for name, block in blocks.items():
        distances = [_distance(block[fold.test], *moments(block[fold.train])) for fold in folds]
        usual_largest = float(np.quantile(np.concatenate(distances), _FARTHEST))
        limit = max(_MARGIN * usual_largest, _LEAST_LIMIT)
        mean, spread = moments(block[rows])
        fitted[name] = np.stack([mean, spread * limit])
    return Novelty(fitted)
