"""The training loop of the paper's section 4.1, for every architecture."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from engage_cli.formats.common import Json
from engage_cli.learning.calibration import Floats, balanced_weights, log_loss
from engage_cli.learning.dataset import Dataset
from engage_cli.learning.folds import Fold, Rows
from engage_cli.learning.metrics import confusion, matrix_scores
from engage_cli.models.base import Architecture
from engage_cli.runtime.device import Batcher, training_precision
from engage_cli.runtime.errors import EngageError

_MIN_DELTA = 1e-4
_ADAPT_CLIPS = 512


def token_bytes(recipe: Json) -> float:
    """Estimate the memory that training takes for one step of one student."""
    return float(100 * recipe["width"] * recipe["layers"])


def infer(network: Architecture, data: Dataset, rows: Rows) -> tuple[Floats, list[Floats], Floats]:
    """Give logits, each clip's attention over its own students, and the gate."""

    batcher = Batcher(data.device)

    def run_all(rows: Rows) -> list[tuple[Floats, Floats, Floats]]:
        found = []
        for piece in data.pieces(rows, batcher.budget / token_bytes(network.recipe)):
            logits, attention, gate = (part.cpu().numpy() for part in network(data.batch(piece)))
            found += [
                (logits[i], attention[i, :n], gate[i]) for i, n in enumerate(data.counts[piece])
            ]
        return found

    network.eval()
    # Alike clips together, so that one crowded clip does not pad all the others.
    order = np.lexsort((data.steps[rows], data.counts[rows]))
    with torch.no_grad():
        found = batcher.retry(run_all, rows[order])
    logits, attention, gate = zip(*(found[i] for i in np.argsort(order)), strict=True)
    return np.stack(logits), list(attention), np.stack(gate)


class _Learner:
    def __init__(
        self, network: Architecture, data: Dataset, rows: Rows, targets: Rows, classes: int
    ):
        recipe = network.recipe
        self.network, self.data, self.rows = network, data, rows
        self.targets = torch.from_numpy(targets).to(data.device)
        weights = balanced_weights(targets[rows], classes)
        self.weights = torch.from_numpy(weights).float().to(data.device)
        # Without weight decay this is the paper's Adam.
        self.optimiser = torch.optim.AdamW(
            network.parameters(), recipe["lr"], weight_decay=recipe["weight_decay"], fused=True
        )
        self.schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(
            self.optimiser, factor=0.5, patience=10, min_lr=1e-7
        )
        self.batcher = Batcher(data.device)

    def epoch(self, random: np.random.Generator) -> float:
        self.network.train()
        order = random.permutation(self.rows)
        batches = np.array_split(order, -(-len(order) // self.network.recipe["batch_size"]))
        return float(torch.stack([self.batcher.retry(self._step, rows) for rows in batches]).mean())

    def _step(self, rows: Rows) -> torch.Tensor:
        """Take one step. A batch too large for memory is summed from pieces, to the same end."""
        self.optimiser.zero_grad()
        total, losses = self.weights[self.targets[rows]].sum(), []
        most = self.batcher.budget / token_bytes(self.network.recipe)
        for piece in self.data.pieces(rows, most):
            with training_precision(self.data.device):
                logits = self.network(self.data.batch(piece)).logits
            loss = (
                F.cross_entropy(logits, self.targets[piece], self.weights, reduction="sum") / total
            )
            loss.backward()
            losses.append(loss.detach())
        self.optimiser.step()
        return torch.stack(losses).sum()


@dataclass(frozen=True)
class Trained:
    networks: list[Architecture]
    logits: Floats
    """On the folds' held-out rows, fold after fold."""
    macro_f1: float
    loss: float
    epoch: int
    history: list[Json]


def train_networks(
    build: Callable[[], Architecture],
    data: Dataset,
    targets: Rows,
    classes: int,
    folds: list[Fold],
    seed: int,
    on_epoch: Callable[[Json], None],
) -> Trained:
    """Train a network on each fold, in step, and stop them all at the epoch that is best overall.

    Stopping each by its own few validation clips would pick a lucky epoch, and overrate it.
    """
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    learners = []
    for fold in folds:
        network = build().to(data.device)
        network.adapt(data.batch(random.permutation(fold.train)[:_ADAPT_CLIPS]))
        learners.append(_Learner(network, data, fold.train, targets, classes))
    networks = [learner.network for learner in learners]
    truth = np.concatenate([targets[fold.test] for fold in folds])
    weights = balanced_weights(truth, classes)[truth]
    best: Trained | None = None
    history: list[Json] = []
    improved = 0
    for epoch in range(1, networks[0].recipe["epochs"] + 1):
        train_loss = float(np.mean([learner.epoch(random) for learner in learners]))
        held_out = [
            infer(net, data, fold.test)[0] for net, fold in zip(networks, folds, strict=True)
        ]
        logits = np.concatenate(held_out)
        if not np.isfinite(logits).all():
            break
        loss = log_loss(logits, truth, weights)
        f1 = matrix_scores(confusion(truth, logits.argmax(1), classes))["macro_f1"]
        scores = {"train_loss": train_loss, "validation_loss": loss, "validation_macro_f1": f1}
        history.append({"epoch": epoch, **{name: round(v, 5) for name, v in scores.items()}})
        on_epoch(history[-1])
        if best is None or f1 > best.macro_f1 + _MIN_DELTA:
            improved = epoch
        if (
            best is None
            or improved == epoch
            or (f1 > best.macro_f1 - _MIN_DELTA and loss < best.loss)
        ):
            best = Trained(copy.deepcopy(networks), logits, f1, loss, epoch, history)
        if epoch - improved >= networks[0].recipe["patience"]:
            break
        for learner in learners:
            learner.schedule.step(loss)
    if best is None:
        raise EngageError("Training diverged in its first epoch. Use a smaller --lr.")
    return best
