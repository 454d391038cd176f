"""The order in which windows are offered for labelling."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence, Set

import numpy as np

from engage_cli.evaluation.folds import inner_folds
from engage_cli.formats.schema.header import Header
from engage_cli.labels.votes import RANDOM, UNCERTAIN
from engage_cli.learning.linear import Blocks, fit_linear
from engage_cli.runtime.arrays import Floats, Rows

_FOLDS = 3
"""Of the validation that weighs the linear model's candidates."""


def stacked(summaries: Sequence[Blocks]) -> Blocks:
    """Put the summaries of several examples together.

    Args:
        summaries: For each example, (features,) by block.

    Returns:
        (examples, features) by block.
    """
    return {name: np.stack([summary[name] for summary in summaries]) for name in summaries[0]}


class Order:
    """A seeded random sample, and then what a linear model on the labels so far doubts most.

    Args:
        headers: What can be labelled, by key.
        sample: The size of the random sample.
        seed: Of the sample and of the model's validation.
        blocks: The summaries, with a row for each header. Without them the order stays random.
    """

    def __init__(
        self, headers: Mapping[str, Header], sample: int, seed: int, blocks: Blocks | None = None
    ) -> None:
        self.seed = seed
        self.blocks = blocks
        self.shuffled = sorted(headers, key=self._lot_of)
        self.sample = self.shuffled[:sample]
        self._row_of = {key: row for row, key in enumerate(headers)}
        recordings = [header["recording"] for header in headers.values()]
        _, self._groups = np.unique(recordings, return_inverse=True)

    def _lot_of(self, key: str) -> bytes:
        """Draw by a hash, so that a window more or less does not reshuffle the others."""
        return hashlib.sha256(ascii((self.seed, key)).encode()).digest()

    def next(
        self, done: Set[str], labels: Mapping[str, str], by_others: Set[str] = frozenset()
    ) -> tuple[str, str] | None:
        """Choose what to offer next.

        Args:
            done: The keys that this rater has dealt with.
            labels: The classes so far, by key.
            by_others: What other raters have coded. Every rater codes the sample, and after it
                these are passed over.

        Returns:
            A key, and `RANDOM` or `UNCERTAIN` as the reason for it. None at the end.
        """
        for key in self.sample:
            if key not in done:
                return key, RANDOM
        unlabelled = [key for key in self.shuffled if key not in done and key not in by_others]
        if not unlabelled:
            return None
        if self.blocks is None or len(set(labels.values())) < 2:
            return unlabelled[0], RANDOM
        *_, runner_up, likeliest = np.sort(self.logits(labels, unlabelled)).T
        return unlabelled[int(np.argmin(likeliest - runner_up))], UNCERTAIN

    def logits(self, labels: Mapping[str, str], keys: Iterable[str]) -> Floats:
        """Fit a linear model to the labels so far, and ask it.

        Args:
            labels: At least two different classes, by key.
            keys: What to ask about.

        Returns:
            (keys, classes), with the labels' classes in sorted order.
        """
        assert self.blocks is not None
        labelled = sorted(labels)
        rows = self._rows(labelled)
        classes, class_numbers = np.unique([labels[key] for key in labelled], return_inverse=True)
        targets = np.zeros_like(self._groups)
        targets[rows] = class_numbers
        folds = inner_folds(rows, targets, self._groups, _FOLDS, self.seed)
        model, _ = fit_linear(self.blocks, rows, targets, len(classes), folds)
        return model(self.blocks, self._rows(keys))

    def _rows(self, keys: Iterable[str]) -> Rows:
        return np.array([self._row_of[key] for key in keys])
