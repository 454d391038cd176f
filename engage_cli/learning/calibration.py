"""Scaling logits on held-out clips, so that a probability of 0.8 is right 8 times in 10."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from engage_cli.evaluation.metrics import class_shares
from engage_cli.runtime.arrays import Floats, Rows

_SCALES = (0.02, 20.0)
"""Never zero: a model that has learnt nothing keeps its order of classes, at flat probabilities."""
_NEVER = -30.0
"""The offset of a class that training did not have."""


def log_softmax(logits: Floats) -> Floats:
    shifted = logits.astype(np.float64) - logits.max(1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(1, keepdims=True)))


def balanced_weights(targets: Rows, classes: int) -> Floats:
    """Give the paper's inverse-frequency class weights, and 0 to a class that is not there."""
    counts = np.bincount(targets, minlength=classes)
    return np.asarray((counts > 0) * len(targets) / np.maximum(counts, 1) / (counts > 0).sum())


def log_loss(logits: Floats, truth: Rows, weights: Floats) -> float:
    return -float(np.average(log_softmax(logits)[np.arange(len(truth)), truth], weights=weights))


def fit_scales(
    parts: Sequence[Floats], truth: Rows, weights: Floats, prices: ArrayLike = 0.0
) -> list[float]:
    """Give the likeliest weights for a sum of the parts' logits. For one part, 1/temperature.

    `prices` adds to the loss for each unit of each weight.
    """
    from scipy.optimize import minimize

    stacked = np.stack(parts).astype(np.float64)
    classes = stacked.shape[2]
    # Platt's soft targets: a handful of right answers is no ground for certainty.
    doubt = 1 / (len(truth) + 2)
    wanted = np.where(np.eye(classes)[truth] > 0, 1 - doubt, doubt / (classes - 1))
    share = (weights / weights.sum())[:, None]

    def loss(scales: Floats) -> tuple[float, Floats]:
        logs = log_softmax(np.tensordot(scales, stacked, 1))
        slope = (stacked * (np.exp(logs) - wanted) * share).sum((1, 2))
        return float((scales * prices).sum() - (wanted * logs * share).sum()), slope + prices

    found = minimize(loss, np.full(len(parts), 0.5), jac=True, bounds=[_SCALES] * len(parts))
    return [round(float(scale), 6) for scale in found.x]


def fit_offsets(logits: Floats, truth: Rows, shares: Floats) -> list[float]:
    """Give what to add to each class's logit, so that its mean probability is its share.

    For a model that weighs every class alike, that is the share's logarithm. Some classifiers take
    no class weights, or heed them only in part, so it is fitted from there on held-out `logits`.
    """
    from scipy.optimize import minimize

    start = np.log(np.maximum(shares, np.exp(_NEVER)))
    held_out = class_shares(truth, len(shares))
    if ((held_out > 0) != (shares > 0)).any():  # These clips cannot speak for every class.
        return [round(float(offset), 6) for offset in start]
    weights = shares[truth] / held_out[truth] / len(truth)
    # A weak pull, for classes so far apart that any offset would do.
    pull = 0.25 / len(truth)

    def loss(change: Floats) -> tuple[float, Floats]:
        logs = log_softmax(logits + start + change)
        misfit = -weights @ logs[np.arange(len(truth)), truth]
        slope = weights @ np.exp(logs) - shares
        return float(misfit + pull * change @ change / 2), slope + pull * change

    found = minimize(loss, np.zeros(len(shares)), jac=True)
    return [round(float(offset), 6) for offset in start + found.x]


def blend(network: Floats, linear: Floats | None, truth: Rows, weights: Floats) -> dict[str, float]:
    """Weigh the two parts of a model by their held-out logits.

    The networks' epoch was chosen on these same clips, which flatters them. So they get weight
    only for a gain of more than about one standard error, and the sum is then calibrated anew.
    """
    if linear is None:
        return {"network": fit_scales([network], truth, weights)[0]}
    spread = (network - network.mean(1, keepdims=True)).std()
    a, b = fit_scales([network, linear], truth, weights, [spread / np.sqrt(len(truth)), 0.0])
    (common,) = fit_scales([a * network + b * linear], truth, weights)
    return {"network": round(a * common, 6), "linear": round(b * common, 6)}
