"""Stratified folds that keep each group on one side."""

import warnings
from typing import NamedTuple

import numpy as np

from engage_cli.runtime.arrays import Rows
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.wording import count

_HOLDOUT_PARTS = 5
"""A single validation fold is one of this many parts."""


class Fold(NamedTuple):
    """The rows on each side of one split."""

    train: Rows
    test: Rows
    validation: Rows | None = None
    """Given by an official split. Otherwise the trainer takes its own from `train`."""

    @property
    def known(self) -> Rows:
        """Every row that a model may learn from."""
        return self.train if self.validation is None else np.r_[self.train, self.validation]


def stratified_folds(targets: Rows, groups: Rows, number: int, seed: int) -> list[Fold]:
    """Split whole groups into folds, with the classes spread evenly where that can be done.

    Args:
        targets: Each row's class number.
        groups: Each row's group. There must be at least `number` groups.
        number: How many folds to make.
        seed: Seeds the shuffling.

    Returns:
        The folds, none of them empty. Each row is tested once.
    """
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold

    each_row_is_a_group = len(np.unique(groups)) == len(groups)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of rare classes, which `cv` reports in its own words.
        if np.bincount(targets).max() >= number:
            stratifier = StratifiedKFold if each_row_is_a_group else StratifiedGroupKFold
            splitter = stratifier(number, shuffle=True, random_state=seed)
            folds = [Fold(train, test) for train, test in splitter.split(targets, targets, groups)]
            if all(len(fold.test) for fold in folds):
                return folds
    splitter = GroupKFold(number, shuffle=True, random_state=seed)
    return [Fold(train, test) for train, test in splitter.split(targets, targets, groups)]


def leave_one_out(groups: Rows) -> list[Fold]:
    """Test each group in turn.

    Args:
        groups: Each row's group.

    Returns:
        A fold for each group, which trains on all the others.
    """
    return [
        Fold(train=np.flatnonzero(groups != group), test=np.flatnonzero(groups == group))
        for group in np.unique(groups)
    ]


def fold_testing(rows: Rows, groups: Rows) -> Fold:
    """Make the fold that tests given rows.

    Args:
        rows: The rows to test.
        groups: Each row's group, in the whole dataset.

    Returns:
        A fold that trains on everything outside the groups of `rows`.
    """
    return Fold(train=np.flatnonzero(~np.isin(groups, groups[rows])), test=rows)


def inner_folds(rows: Rows, targets: Rows, groups: Rows, number: int, seed: int) -> list[Fold]:
    """Split training rows for validation.

    Validation can only steer training if each part has seen every class. With too few groups for
    that it goes by clip, which flatters the inner score and never touches a test fold.

    Args:
        rows: The training rows.
        targets: Each row's class number, in the whole dataset.
        groups: Each row's group, in the whole dataset.
        number: How many folds are wanted. One means a fifth held out.
        seed: Seeds the shuffling.

    Returns:
        At most `number` folds of rows of the whole dataset, those that test most classes first.
        If the rows cannot be split, one fold that both trains on and tests them all.

    Raises:
        EngageError: The rows have only one class.
    """
    if len(np.unique(targets[rows])) < 2:
        raise EngageError(
            f"Training needs two classes, and its {count(len(rows), 'clip')} have one. "
            "Label more recordings, or group them otherwise."
        )
    parts = _HOLDOUT_PARTS if number == 1 else number
    by_group = groups[rows]
    by_clip = np.arange(len(rows))
    for grouping in (by_group, by_clip):
        folds = _folds_with_every_class(rows, targets, grouping, parts, seed)
        cannot_be_finer = len(grouping) == len(np.unique(grouping))
        if folds and (len(folds) > 1 or number == 1 or cannot_be_finer):
            return folds[:number]
    return [Fold(train=rows, test=rows)]


def _folds_with_every_class(
    rows: Rows, targets: Rows, grouping: Rows, most_parts: int, seed: int
) -> list[Fold]:
    """Split `rows` by their `grouping`, and keep the folds that train on all their classes."""
    parts = min(most_parts, len(np.unique(grouping)))
    if parts < 2:
        return []
    folds = [
        Fold(train=rows[fold.train], test=rows[fold.test])
        for fold in stratified_folds(targets[rows], grouping, parts, seed)
    ]
    folds.sort(key=lambda fold: -len(np.unique(targets[fold.test])))
    classes = set(targets[rows].tolist())
    return [fold for fold in folds if set(targets[fold.train].tolist()) == classes]


def leaked_share(folds: list[Fold], groups: Rows) -> float:
    """Measure how far folds fail to keep groups apart.

    Args:
        folds: The folds of a split.
        groups: Each row's group.

    Returns:
        The share of test clips that have a clip of their group on the training side.
    """
    leaked = 0
    tested = 0
    for fold in folds:
        leaked += int(np.isin(groups[fold.test], groups[fold.known]).sum())
        tested += len(fold.test)
    return leaked / tested
