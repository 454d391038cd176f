"""The training loop, for every network: epochs, validation and early stopping."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch

from engage_cli.evaluation.folds import Fold
from engage_cli.evaluation.metrics import confusion, matrix_scores
from engage_cli.evaluation.results import Epoch
from engage_cli.learning.calibration import HeldOut, held_out_of, log_loss
from engage_cli.learning.dataset import Dataset
from engage_cli.learning.inference import infer
from engage_cli.learning.learner import Learner
from engage_cli.learning.objectives import Adaptation
from engage_cli.models.base import Network, value_of
from engage_cli.runtime.arrays import Floats, Rows
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.reporter import Meter, Progress

Start = Callable[[], Network] | list[Network]
"""What builds a new network, or a network for each fold whose training goes on."""

_LEAST_GAIN = 1e-4
"""Merits that differ by less are a tie."""
_SAMPLE_CLIPS = 512
"""A new network takes its inputs' statistics from so many training clips."""
_HISTORY_DECIMALS = 5


@dataclass(frozen=True)
class Trained:
    """The networks as they were at the best epoch."""

    networks: list[Network]
    logits: Floats
    """On the folds' held-out rows, fold after fold."""
    merit: float
    """Their macro F1, or for a regression the negative of its error."""
    loss: float
    epoch: int
    history: list[Epoch]
    """Of every epoch, also those after the best."""


class _Validation(NamedTuple):
    merit: float
    loss: float
    macro_f1: float


def train_networks(
    start: Start,
    data: Dataset,
    targets: Rows,
    levels: list[float],
    folds: list[Fold],
    seed: int,
    progress: Progress,
    adaptation: Adaptation | None = None,
) -> Trained:
    """Train a network on each fold, in step, and stop them all at the epoch that is best overall.

    Stopping each by its own few validation clips would pick a lucky epoch, and overrate it.

    Args:
        start: Where the networks come from. Their recipe says how they are trained.
        data: The dataset.
        targets: The class of every labelled row of it.
        levels: Each class's place on the scale, from 0 to 1.
        folds: For each network, the rows to train on and those to validate on.
        seed: Of the new weights and of the order of the rows.
        progress: Is told how far the training is.
        adaptation: A further loss on unlabelled rows. With it the last epoch is kept, since the
            source's labels cannot say which suits the target.

    Returns:
        The networks, with their held-out logits and their learning curve.

    Raises:
        EngageError: The first epoch diverged, or the device's memory is too small.
    """
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    networks = start if isinstance(start, list) else _new_networks(start, data, folds, random)
    recipe = networks[0].recipe
    learners = [
        Learner(network, data, fold.train, targets, levels, adaptation)
        for network, fold in zip(networks, folds, strict=True)
    ]
    held_out = held_out_of(folds, targets, len(levels))
    meter = Meter(progress, recipe["epochs"] * len(learners))

    best: Trained | None = None
    history: list[Epoch] = []
    last_gain = 0
    for epoch in range(1, recipe["epochs"] + 1):
        meter.status = _status(epoch, history)
        train_loss = float(np.mean([learner.epoch(random, meter.add) for learner in learners]))
        logits = _held_out_logits(networks, data, folds)
        if not np.isfinite(logits).all():
            break
        scores = _validate(logits, held_out, levels, recipe["regress"])
        history.append(_point_of_curve(epoch, train_loss, scores))

        # A better merit restarts the patience. A tie with a lower loss is kept, but does not.
        if best is None or adaptation or scores.merit > best.merit + _LEAST_GAIN:
            last_gain = epoch
        if best is None or last_gain == epoch or _wins_a_tie(scores, best):
            best = Trained(copy.deepcopy(networks), logits, scores.merit, scores.loss, epoch, [])
        if epoch - last_gain >= recipe["patience"]:
            break
        for learner in learners:
            learner.schedule.after_epoch(scores.loss)

    if best is None:
        raise EngageError("Training diverged in its first epoch. Use a smaller --lr.")
    meter.finish()
    return replace(best, history=history)


def _new_networks(
    build: Callable[[], Network], data: Dataset, folds: list[Fold], random: np.random.Generator
) -> list[Network]:
    networks = []
    for fold in folds:
        network = build().to(data.device)
        sample = random.permutation(fold.train)[:_SAMPLE_CLIPS]
        network.prepare(data.batch(sample))
        networks.append(network)
    return networks


def _held_out_logits(networks: list[Network], data: Dataset, folds: list[Fold]) -> Floats:
    logits = []
    for network, fold in zip(networks, folds, strict=True):
        logits += infer(network, data, fold.test).logits
    return np.stack(logits)


def _validate(logits: Floats, held_out: HeldOut, levels: list[float], regress: bool) -> _Validation:
    truth, weights = held_out
    macro_f1 = matrix_scores(confusion(truth, logits.argmax(1), len(levels)))["macro_f1"]
    if regress:
        error = float(np.mean((value_of(logits, levels) - np.array(levels)[truth]) ** 2))
        return _Validation(merit=-error, loss=error, macro_f1=macro_f1)
    return _Validation(merit=macro_f1, loss=log_loss(logits, truth, weights), macro_f1=macro_f1)


def _wins_a_tie(scores: _Validation, best: Trained) -> bool:
    return scores.merit > best.merit - _LEAST_GAIN and scores.loss < best.loss


def _point_of_curve(epoch: int, train_loss: float, scores: _Validation) -> Epoch:
    return {
        "epoch": epoch,
        "train_loss": round(train_loss, _HISTORY_DECIMALS),
        "validation_loss": round(scores.loss, _HISTORY_DECIMALS),
        "validation_macro_f1": round(scores.macro_f1, _HISTORY_DECIMALS),
    }


def _status(epoch: int, history: list[Epoch]) -> str:
    if not history:
        return f"epoch {epoch}"
    return f"epoch {epoch}, validation macro-F1 {history[-1]['validation_macro_f1']:.2f}"
