"""A linear model on a clip's summary: discriminant analysis with shrinkage.

With a few dozen clips it beats any network. It has a closed form in which every shrinkage costs
one product, so inner validation is cheap; scikit-learn's would start anew for each.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from engage_cli.evaluation.folds import Fold
from engage_cli.learning.calibration import balanced_weights, fit_scales, log_loss, log_softmax
from engage_cli.runtime.arrays import Floats, Rows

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


def _discriminants(x: Floats, targets: Rows, classes: int) -> Iterator[tuple[Floats, Floats]]:
    """Yield weights and bias for each shrinkage, with equal priors as the class weights give."""
    counts = np.bincount(targets, minlength=classes)
    centres = np.eye(classes)[targets].T @ x / np.maximum(counts, 1)[:, None]
    within = (x - centres[targets]) / np.sqrt(len(x))
    if len(x) < x.shape[1]:
        _, singular, axes = np.linalg.svd(within, full_matrices=False)
        variance, axes = singular**2, axes.T
    else:
        variance, axes = np.linalg.eigh(within.T @ within)
    for shrinkage in _SHRINKAGES:
        weight = centres - (centres @ axes * (variance / (variance + shrinkage))) @ axes.T
        # The training clips' scores get unit spread, so that the candidates can be averaged.
        weight /= max(float((x @ weight.T).std()), 1e-12)
        yield weight, np.where(counts, -0.5 * (centres * weight).sum(1), -30.0)


def _candidates(blocks: Blocks, rows: Rows, targets: Rows, classes: int) -> list[Linear]:
    known = {name: moments(block[rows]) for name, block in blocks.items()}
    centred = np.concatenate([np.nan_to_num(blocks[n][rows] - known[n][0]) for n in blocks], 1)
    mean, spread = (np.concatenate(part) for part in zip(*known.values(), strict=True))
    widths = [block.shape[1] for block in blocks.values()]
    block_of = np.repeat(list(blocks), widths)
    motions = _MOTION_WEIGHTS if "motion" in blocks and len(blocks) > 1 else (1.0,)
    models = []
    for motion in motions:
        # Each block has the same total variance, however many features it has.
        scale = (
            np.where(block_of == "motion", motion, 1) / spread / np.repeat(np.sqrt(widths), widths)
        )
        for weight, bias in _discriminants(centred * scale, targets[rows], classes):
            table = np.vstack([mean, weight * scale])
            models.append(Linear({"bias": bias, **{n: table[:, block_of == n] for n in blocks}}))
    return models


def fit_linear(
    blocks: Blocks, rows: Rows, targets: Rows, classes: int, folds: list[Fold]
) -> tuple[Linear, Floats]:
    """Give the model on all rows, and its logits on the folds' held-out rows.

    The candidates are averaged by their validation loss, the more sharply the more clips there
    are. Picking the best of them on a few dozen clips would mostly pick noise.
    """
    truth = np.concatenate([targets[fold.test] for fold in folds])
    weights = balanced_weights(truth, classes)[truth]
    by_fold = [
        [m(blocks, fold.test) for m in _candidates(blocks, fold.train, targets, classes)]
        for fold in folds
    ]
    held_out: Floats = np.concatenate(by_fold, 1)
    losses = [
        log_loss(own * fit_scales([own], truth, weights)[0], truth, weights) for own in held_out
    ]
    shares = np.exp(log_softmax(-np.sqrt(len(truth)) * np.array([losses]))[0])
    models = _candidates(blocks, rows, targets, classes)
    arrays = {
        name: np.tensordot(shares, [m.arrays[name] for m in models], 1) for name in models[0].arrays
    }
    return Linear(arrays), np.tensordot(shares, held_out, 1)
