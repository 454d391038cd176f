"""Whether a property of the files alone predicts the label."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from engage_cli.evaluation.folds import Fold
from engage_cli.evaluation.metrics import Evaluation, MetricSummary, Scorer
from engage_cli.formats.schema.header import ClipHeader
from engage_cli.runtime.arrays import Floats, Rows

_MARGIN = 0.05
"""By how much the balanced accuracy must surely exceed chance."""
_LEAVES_PER_CLASS = 4


class Shortcut(TypedDict):
    """How well one property of the files predicts the label."""

    balanced_accuracy: float | None
    interval: list[float | None] | None
    chance: float
    predicts: bool
    """Whether it does clearly better than chance."""


def shortcuts(
    headers: Sequence[ClipHeader], targets: Rows, groups: Rows, folds: list[Fold], seed: int
) -> dict[str, Shortcut]:
    """Score a small decision tree on each property of the files, out of fold.

    Args:
        headers: The clips, each with a fingerprint.
        targets: Each clip's class number.
        groups: Each clip's group, for the intervals.
        folds: The split to score by.
        seed: Seeds the trees and the resampling.

    Returns:
        The findings on "frame rate", "size", "length" and "codec".
    """
    classes = int(targets.max()) + 1
    chance = 1 / classes
    tested = np.concatenate([fold.test for fold in folds])
    fold_numbers = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
    findings = {}
    for name, values in _properties(headers).items():
        guesses = [_guess(values, targets, classes, fold, seed) for fold in folds]
        scorer = Scorer(targets[tested], np.eye(classes)[np.concatenate(guesses)])
        evaluation = Evaluation(scorer, fold_numbers, groups[tested], seed)
        score = evaluation.summary()["balanced_accuracy"]
        findings[name] = Shortcut(
            balanced_accuracy=score["pooled"],
            interval=score["interval"],
            chance=round(chance, 6),
            predicts=bool(np.ptp(values)) and _surely_exceeds(score, chance + _MARGIN),
        )
    return findings


def _properties(headers: Sequence[ClipHeader]) -> dict[str, Floats]:
    """Give each property as a number for each clip."""
    originals = [header["fingerprint"] for header in headers]
    return {
        "frame rate": np.array([round(original["rate"], 1) for original in originals]),
        "size": _numbered(["{}x{}".format(*original["size"]) for original in originals]),
        "length": np.array([round(header["seconds"], 1) for header in headers]),
        "codec": _numbered([original["codec"] for original in originals]),
    }


def _numbered(names: list[str]) -> Rows:
    return np.unique(names, return_inverse=True)[1]


def _guess(values: Floats, targets: Rows, classes: int, fold: Fold, seed: int) -> Rows:
    """Predict the class of each test row from its one value."""
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(
        max_leaf_nodes=_LEAVES_PER_CLASS * classes, class_weight="balanced", random_state=seed
    )
    tree.fit(values[fold.train, None], targets[fold.train])
    return np.asarray(tree.predict(values[fold.test, None]))


def _surely_exceeds(score: MetricSummary, threshold: float) -> bool:
    least = score["interval"][0] if score["interval"] else score["pooled"]
    return least is not None and least > threshold
