"""A linear model on a clip's summary: discriminant analysis with shrinkage.

With a few dozen clips it beats any network. It has a closed form in which every shrinkage costs
one product, so choosing by inner validation is free; scikit-learn's would start anew for each.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engage_cli.learning.calibration import balanced_weights, fit_scales, log_loss
from engage_cli.learning.folds import Fold, Rows

Floats = NDArray[Any]
Blocks = Mapping[str, Floats]

_SHRINKAGES = (0.3, 0.03, 0.003)
_MOTION_WEIGHTS = (0.4, 1.6)
"""Beside appearance, whose blocks weigh 1. Which of the two tells more depends on the labels."""


def moments(block: Floats) -> tuple[Floats, Floats]:
    """Give each feature's mean and spread, ignoring NaN. No spread is near zero."""
    known = np.ma.masked_invalid(block.astype(np.float64))
    spread = known.std(0).filled(0)
    return known.mean(0).filled(0), np.maximum(spread, 0.1 * spread.mean() + 1e-3)


@dataclass(frozen=True)
class Linear:
    arrays: dict[str, Floats]
    """`bias`, and for each block (1 + classes, features): its mean, then each class's weights."""

    def __call__(self, blocks: Blocks, rows: Rows) -> Floats:
        logits = self.arrays["bias"]
        for name, own in sorted(self.arrays.items()):
            if name != "bias":
                logits = logits + np.nan_to_num(blocks[name][rows] - own[0]) @ own[1:].T
        return logits


def _solve(blocks: Blocks, rows: Rows, targets: Rows, classes: int, motion: float) -> list[Linear]:
    """Give a model for each shrinkage, with equal priors as the networks' class weights have."""
    means, scales = [], []
    for name, block in blocks.items():
        mean, spread = moments(block[rows])
        means.append(mean)
        # Each block has the same total variance, however many features it has.
        scales.append((motion if name == "motion" else 1) / (spread * np.sqrt(len(spread))))
    mean, scale, own = np.concatenate(means), np.concatenate(scales), targets[rows]
    x = np.nan_to_num(np.concatenate([b[rows] for b in blocks.values()], 1) - mean) * scale
    counts = np.bincount(own, minlength=classes)
    centres = np.eye(classes)[own].T @ x / np.maximum(counts, 1)[:, None]
    within = (x - centres[own]) / np.sqrt(len(x))
    if len(x) < x.shape[1]:
        _, singular, axes = np.linalg.svd(within, full_matrices=False)
        variance, axes = singular**2, axes.T
    else:
        variance, axes = np.linalg.eigh(within.T @ within)
    models, ends = [], np.cumsum([len(part) for part in means])
    for shrinkage in _SHRINKAGES:
        weight = (centres - (centres @ axes * (variance / (variance + shrinkage))) @ axes.T).T
        # Scaled so that the training clips' scores have unit spread, whatever their number.
        weight /= max(float((x @ weight).std()), 1e-12)
        bias = np.where(counts, -0.5 * (centres * weight.T).sum(1), -30.0)
        parts = np.split(np.vstack([mean, weight.T * scale]), ends[:-1], 1)
        models.append(Linear({"bias": bias, **dict(zip(blocks, parts, strict=True))}))
    return models


def fit_linear(
    blocks: Blocks, rows: Rows, targets: Rows, classes: int, folds: list[Fold]
) -> tuple[Linear, Floats, dict[str, float]]:
    """Give the model on all rows, its logits on the folds' held-out rows, and what was chosen."""
    truth = np.concatenate([targets[fold.test] for fold in folds])
    weights = balanced_weights(truth, classes)[truth]
    tried = []
    for motion in _MOTION_WEIGHTS if "motion" in blocks and len(blocks) > 1 else (1.0,):
        solved = [_solve(blocks, fold.train, targets, classes, motion) for fold in folds]
        for index in range(len(_SHRINKAGES)):
            held_out = [own[index](blocks, f.test) for own, f in zip(solved, folds, strict=True)]
            logits = np.concatenate(held_out)
            loss = log_loss(logits * fit_scales([logits], truth, weights)[0], truth, weights)
            tried.append((loss, motion, index, logits))
    _, motion, index, logits = min(tried, key=lambda one: one[0])
    chosen = {"shrinkage": _SHRINKAGES[index], "motion_weight": motion}
    return _solve(blocks, rows, targets, classes, motion)[index], logits, chosen
