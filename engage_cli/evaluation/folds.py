"""Stratified folds that keep each group on one side."""

import warnings
from typing import NamedTuple

import numpy as np

from engage_cli.runtime.arrays import Rows
from engage_cli.runtime.errors import EngageError, count


class Fold(NamedTuple):
    train: Rows
    test: Rows
    validation: Rows | None = None
    """Given by an official split. Otherwise the trainer takes its own from `train`."""

    @property
    def known(self) -> Rows:
        """Every row that a model may learn from."""
        return self.train if self.validation is None else np.r_[self.train, self.validation]


def stratified_folds(targets: Rows, groups: Rows, number: int, seed: int) -> list[Fold]:
    """Give `number` folds, none of them empty. There must be at least that many groups."""
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold

    alone = len(np.unique(groups)) == len(groups)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of rare classes, which `cv` reports in its own words.
        if np.bincount(targets).max() >= number:
            kind = StratifiedKFold if alone else StratifiedGroupKFold
            splitter = kind(number, shuffle=True, random_state=seed)
            folds = [Fold(*pair) for pair in splitter.split(targets, targets, groups)]
            if all(len(fold.test) for fold in folds):
                return folds
    splitter = GroupKFold(number, shuffle=True, random_state=seed)
    return [Fold(*pair) for pair in splitter.split(targets, targets, groups)]


def leave_one_out(groups: Rows) -> list[Fold]:
    return [
        Fold(np.flatnonzero(groups != g), np.flatnonzero(groups == g)) for g in np.unique(groups)
    ]


def testing(rows: Rows, groups: Rows) -> Fold:
    """Give the fold that tests `rows`, and trains on everything outside their groups."""
    return Fold(np.flatnonzero(~np.isin(groups, groups[rows])), rows)


def inner_folds(rows: Rows, targets: Rows, groups: Rows, number: int, seed: int) -> list[Fold]:
    """Split training rows for validation. One fold means a fifth held out.

    `targets` and `groups` are of the whole dataset, and so are the rows that come back.
    """
    if len(np.unique(targets[rows])) < 2:
        raise EngageError(
            f"Training needs two classes, and its {count(len(rows), 'clip')} have one. "
            "Label more recordings, or group them otherwise."
        )
    wanted, classes = (5 if number == 1 else number), set(targets[rows].tolist())
    # Validation can only steer training if each part has seen every class. With too few groups
    # for that it goes by clip, which flatters the inner score and never touches a test fold.
    for own in (groups[rows], np.arange(len(rows))):
        parts = min(wanted, len(np.unique(own)))
        if parts < 2:
            continue
        folds = stratified_folds(targets[rows], own, parts, seed)
        folds = [Fold(rows[fold.train], rows[fold.test]) for fold in folds]
        folds.sort(key=lambda fold: -len(np.unique(targets[fold.test])))
        whole = [fold for fold in folds if set(targets[fold.train].tolist()) == classes]
        if whole and (len(whole) > 1 or number == 1 or len(own) == len(np.unique(own))):
            return whole[:number]
    return [Fold(rows, rows)]


def leak(folds: list[Fold], groups: Rows) -> float:
    """Give the share of test clips that have a clip of their group on the training side."""
    leaked = tested = 0
    for fold in folds:
        leaked += int(np.isin(groups[fold.test], groups[fold.known]).sum())
        tested += len(fold.test)
    return leaked / tested
