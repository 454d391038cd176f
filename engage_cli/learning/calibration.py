"""Scaling logits on held-out clips, so that a probability of 0.8 is right 8 times in 10."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from engage_cli.evaluation.folds import Fold
from engage_cli.evaluation.metrics import class_shares
from engage_cli.formats.schema.model import Calibration
from engage_cli.runtime.arrays import Floats, Rows

NEVER = -30.0
"""The logit, or the offset, of a class that training did not have."""
_SCALE_BOUNDS = (0.02, 20.0)
"""Never zero: a model that has learnt nothing keeps its order of classes, at flat probabilities."""
_FIRST_SCALE = 0.5
"""Where the search for each scale begins."""
_OFFSET_PULL = 0.25
"""A weak pull on the offsets, in clips, for classes so far apart that any offset would do."""
_DECIMALS = 6


def log_softmax(logits: Floats) -> Floats:
    """Turn logits into log probabilities.

    Args:
        logits: (rows, classes).

    Returns:
        (rows, classes) in float64.
    """
    shifted = logits.astype(np.float64) - logits.max(1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(1, keepdims=True)))


def balanced_weights(targets: Rows, classes: int) -> Floats:
    """Give the paper's inverse-frequency class weights.

    Args:
        targets: Each row's class.
        classes: How many classes there are.

    Returns:
        (classes,), with 0 for a class that no row has.
    """
    counts = np.bincount(targets, minlength=classes)
    occurs = counts > 0
    return np.where(occurs, len(targets) / np.maximum(counts, 1) / occurs.sum(), 0.0)


class HeldOut(NamedTuple):
    """The test rows of some folds, fold after fold."""

    truth: Rows
    """Each row's class."""
    weights: Floats
    """Each row's weight, so that every class counts alike."""


def held_out_of(folds: Sequence[Fold], targets: Rows, classes: int) -> HeldOut:
    """Collect the classes of the rows that the folds hold out.

    Args:
        folds: Whose test rows to take.
        targets: The class of every row of the dataset.
        classes: How many classes there are.

    Returns:
        Their classes and weights.
    """
    truth = np.concatenate([targets[fold.test] for fold in folds])
    return HeldOut(truth, balanced_weights(truth, classes)[truth])


def log_loss(logits: Floats, truth: Rows, weights: Floats) -> float:
    """Measure how unlikely the true classes are.

    Args:
        logits: (rows, classes).
        truth: Each row's class.
        weights: Each row's weight.

    Returns:
        The weighted mean of the negative log probabilities.
    """
    of_true_class = log_softmax(logits)[np.arange(len(truth)), truth]
    return -float(np.average(of_true_class, weights=weights))


def fit_scales(
    parts: Sequence[Floats], truth: Rows, weights: Floats, prices: ArrayLike = 0.0
) -> list[float]:
    """Find the likeliest factors for a sum of logits.

    Args:
        parts: The logits of each part of a model, (rows, classes).
        truth: Each row's class.
        weights: Each row's weight.
        prices: What each unit of each factor adds to the loss.

    Returns:
        A factor for each part. For a single part that is 1 / temperature.
    """
    from scipy.optimize import minimize

    stacked = np.stack(parts).astype(np.float64)
    classes = stacked.shape[2]
    # Platt's soft targets: a handful of right answers is no ground for certainty.
    doubt = 1 / (len(truth) + 2)
    wanted = np.where(np.eye(classes)[truth] > 0, 1 - doubt, doubt / (classes - 1))
    row_shares = (weights / weights.sum())[:, None]

    def loss_and_slope(scales: Floats) -> tuple[float, Floats]:
        logs = log_softmax(np.tensordot(scales, stacked, 1))
        loss = (scales * prices).sum() - (wanted * logs * row_shares).sum()
        slope = (stacked * (np.exp(logs) - wanted) * row_shares).sum((1, 2))
        return float(loss), slope + prices

    first_scales = np.full(len(parts), _FIRST_SCALE)
    best = minimize(loss_and_slope, first_scales, jac=True, bounds=[_SCALE_BOUNDS] * len(parts))
    return _rounded(best.x)


def fit_offsets(logits: Floats, truth: Rows, shares: Floats) -> list[float]:
    """Find what to add to each class's logit, so that its mean probability is its share.

    For a model that weighs every class alike, that is the share's logarithm. Some classifiers take
    no class weights, or heed them only in part, so it is fitted from there.

    Args:
        logits: Calibrated, of held-out rows, (rows, classes).
        truth: Each row's class.
        shares: How common each class is in training.

    Returns:
        An offset for each class.
    """
    from scipy.optimize import minimize

    log_shares = np.log(np.maximum(shares, np.exp(NEVER)))
    held_out_shares = class_shares(truth, len(shares))
    if ((held_out_shares > 0) != (shares > 0)).any():  # These clips cannot speak for every class.
        return _rounded(log_shares)
    weights = shares[truth] / held_out_shares[truth] / len(truth)
    pull = _OFFSET_PULL / len(truth)

    def loss_and_slope(change: Floats) -> tuple[float, Floats]:
        logs = log_softmax(logits + log_shares + change)
        misfit = -weights @ logs[np.arange(len(truth)), truth]
        slope = weights @ np.exp(logs) - shares
        return float(misfit + pull * change @ change / 2), slope + pull * change

    best = minimize(loss_and_slope, np.zeros(len(shares)), jac=True)
    return _rounded(log_shares + best.x)


def blend(network_logits: Floats, summary_logits: Floats | None, held_out: HeldOut) -> Calibration:
    """Weigh the networks and the model of summaries against each other.

    The networks' epoch was chosen on these same clips, which flatters them. So they get weight
    only for a gain of more than about one standard error, and the sum is then calibrated anew.

    Args:
        network_logits: On the held-out rows, (rows, classes).
        summary_logits: The same from the model of summaries, if there is one.
        held_out: The classes and weights of those rows.

    Returns:
        The factor of each part's logits.
    """
    truth, weights = held_out
    if summary_logits is None:
        return {"network": fit_scales([network_logits], truth, weights)[0]}
    spread = (network_logits - network_logits.mean(1, keepdims=True)).std()
    standard_error = spread / np.sqrt(len(truth))
    network_scale, summary_scale = fit_scales(
        [network_logits, summary_logits], truth, weights, prices=[standard_error, 0.0]
    )
    blended = network_scale * network_logits + summary_scale * summary_logits
    (common_scale,) = fit_scales([blended], truth, weights)
    return {
        "network": round(network_scale * common_scale, _DECIMALS),
        "linear": round(summary_scale * common_scale, _DECIMALS),
    }


def _rounded(values: Floats) -> list[float]:
    return [round(float(value), _DECIMALS) for value in values]
