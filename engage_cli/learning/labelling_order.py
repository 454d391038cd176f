"""The order in which windows are offered for labelling."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence, Set

import numpy as np

from engage_cli.evaluation.folds import inner_folds
from engage_cli.formats.common import Json
from engage_cli.labels.votes import RANDOM, UNCERTAIN
from engage_cli.learning.linear import Blocks, fit_linear
from engage_cli.runtime.arrays import Floats

_FOLDS = 3


def stacked(summaries: Sequence[Blocks]) -> Blocks:
    return {name: np.stack([one[name] for one in summaries]) for name in summaries[0]}


class Order:
    """A seeded random sample, and then what a linear model on the labels so far doubts most.

    `blocks` has a row for each header. Without it, the order stays random.
    """

    def __init__(
        self, headers: Mapping[str, Json], sample: int, seed: int, blocks: Blocks | None = None
    ) -> None:
        self.seed, self.blocks = seed, blocks
        self._row = {key: row for row, key in enumerate(headers)}
        self._groups = np.unique([h["recording"] for h in headers.values()], return_inverse=True)[1]
        # By a hash of each key, so that a window more or less does not reshuffle the others.
        self.shuffled = sorted(
            headers, key=lambda key: hashlib.sha256(ascii((seed, key)).encode()).digest()
        )
        self.sample = self.shuffled[:sample]

    def next(
        self, done: Set[str], labels: Mapping[str, str], by_others: Set[str] = frozenset()
    ) -> tuple[str, str] | None:
        """Give a key that is not in `done`, and the reason for it, or None at the end.

        Every rater codes the sample. After it, what others have coded is passed over.
        """
        if key := next((key for key in self.sample if key not in done), None):
            return key, RANDOM
        free = [key for key in self.shuffled if key not in done and key not in by_others]
        if not free:
            return None
        if self.blocks is None or len(set(labels.values())) < 2:
            return free[0], RANDOM
        ranked = np.sort(self.logits(labels, free))
        return free[int(np.argmin(ranked[:, -1] - ranked[:, -2]))], UNCERTAIN

    def logits(self, labels: Mapping[str, str], keys: Iterable[str]) -> Floats:
        """Fit to `labels`, and score `keys` for each of their classes in sorted order."""
        assert self.blocks is not None
        known = sorted(labels)
        classes, own = np.unique([labels[key] for key in known], return_inverse=True)
        rows, targets = np.array([self._row[key] for key in known]), np.zeros_like(self._groups)
        targets[rows] = own
        folds = inner_folds(rows, targets, self._groups, _FOLDS, self.seed)
        model, _ = fit_linear(self.blocks, rows, targets, len(classes), folds)
        return model(self.blocks, np.array([self._row[key] for key in keys]))
