"""The training loop, for every network."""

import copy
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from engage_cli.evaluation.folds import Fold
from engage_cli.evaluation.metrics import confusion, matrix_scores
from engage_cli.formats.common import Json
from engage_cli.learning.calibration import balanced_weights, log_loss
from engage_cli.learning.dataset import Dataset
from engage_cli.learning.objectives import Objective, statistics_kept
from engage_cli.learning.optimisers import Schedule, make_optimiser
from engage_cli.models.base import Batch, Network, value_of
from engage_cli.runtime.arrays import Floats, Rows
from engage_cli.runtime.device import Batcher, training_precision
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.mps import keep_inputs_contiguous
from engage_cli.runtime.reporter import Meter, Progress

_MIN_DELTA = 1e-4
_SAMPLE_CLIPS = 512
_CPU_CLIPS = 8
"""Pictures may take so many of a CPU's cache-sized budgets, or batch norm would see single ones."""


def _pieces(network: Network, data: Dataset, rows: Rows, budget: float) -> list[Rows]:
    token, clip = network.working_bytes()
    if not network.training:
        clip *= data.most_frames / 8
    elif data.device.type == "cpu":
        clip /= _CPU_CLIPS
    return list(data.pieces(rows, budget / token, budget / clip))


def infer(network: Network, data: Dataset, rows: Rows) -> dict[str, list[Floats]]:
    """Give each field of the network's `Output` that it has, for each row."""
    batcher = Batcher(data.device)

    def run_all(rows: Rows) -> dict[str, list[Floats]]:
        found: dict[str, list[Floats]] = defaultdict(list)
        for batch in data.batches(_pieces(network, data, rows, batcher.budget)):
            for name, part in network(batch)._asdict().items():
                if part is not None:
                    found[name] += list(part.float().cpu().numpy())
        return found

    network.eval()
    # Alike clips together, so that one crowded clip does not pad all the others.
    order = np.lexsort((data.steps[rows], data.counts[rows]))
    with torch.no_grad():
        found = batcher.retry(run_all, rows[order])
    return {name: [own[i] for i in np.argsort(order)] for name, own in found.items()}


@dataclass(frozen=True)
class Adaptation:
    """A further loss, on batches of unlabelled rows."""

    objective: Callable[[Network], Objective]
    rows: Rows


class _Learner:
    def __init__(
        self,
        network: Network,
        data: Dataset,
        rows: Rows,
        targets: Rows,
        levels: list[float],
        adaptation: Adaptation | None,
    ):
        if data.device.type == "mps":
            keep_inputs_contiguous(network)
        recipe = network.recipe
        self.network, self.data, self.rows, self.levels = network, data, rows, levels
        self.classes, self.targets = targets[rows], torch.from_numpy(targets).to(data.device)
        weights = balanced_weights(self.classes, len(levels))
        weighted = recipe["balance"] == "weights" and not recipe["regress"]
        self.weights = (
            torch.from_numpy(weights if weighted else weights * 0 + 1).float().to(data.device)
        )
        self.adaptation = adaptation
        self.objective = adaptation.objective(network) if adaptation else None
        self.optimiser = make_optimiser(network)
        self.schedule = Schedule(self.optimiser, recipe)
        self.batcher = Batcher(data.device)

    def _order(self, random: np.random.Generator) -> Rows:
        """Oversampling repeats the rarer classes' own rows until all are as many."""
        if self.network.recipe["balance"] != "oversample":
            return random.permutation(self.rows)
        own = [random.permutation(self.rows[self.classes == c]) for c in np.unique(self.classes)]
        return random.permutation(
            np.concatenate([np.resize(one, max(map(len, own))) for one in own])
        )

    def epoch(self, random: np.random.Generator, stepped: Callable[[float], None]) -> float:
        """`stepped` is called after each step, with its share of the epoch."""
        self.network.train()
        order = self._order(random)
        waiting = deque(np.array_split(order, -(-len(order) // self.network.recipe["batch_size"])))
        losses, share = list[torch.Tensor](), 1 / len(waiting)

        def finish(waiting: deque[Rows]) -> None:
            """Starts again at the batch that did not fit, if memory runs out."""
            steps = [
                _pieces(self.network, self.data, rows, self.batcher.budget) for rows in waiting
            ]
            flat = [piece for pieces in steps for piece in pieces]
            batches = self.data.batches(flat, random)
            unlabelled = self.adaptation.rows if self.adaptation else None
            others = [] if unlabelled is None else [random.choice(unlabelled, len(p)) for p in flat]
            targets = self.data.batches(others, random)
            for pieces in steps:
                losses.append(self._step(pieces, batches, targets, share))
                waiting.popleft()
                stepped(share)

        self.batcher.retry(finish, waiting)
        return float(torch.stack(losses).mean())

    def _step(
        self, pieces: list[Rows], batches: Iterator[Batch], others: Iterator[Batch], share: float
    ) -> torch.Tensor:
        """Take one step. A batch too large for memory is summed from pieces, to the same end."""
        self.optimiser.zero_grad()
        recipe = self.network.recipe
        wanted = [self.targets[piece] for piece in pieces]
        total, losses = self.weights[torch.cat(wanted)].sum(), []
        for targets, batch in zip(wanted, batches, strict=False):
            with training_precision(self.data.device):
                with statistics_kept(self.network) if self.objective else nullcontext():
                    output = self.network(batch)
                further = self.objective(batch, output, next(others)) if self.objective else 0.0
            if recipe["regress"]:
                levels = output.logits.new_tensor(self.levels)[targets]
                loss = (value_of(output.logits, self.levels) - levels).square().sum() / total
            else:
                how = {"reduction": "sum", "label_smoothing": recipe["smoothing"]}
                loss = F.cross_entropy(output.logits, targets, self.weights, **how) / total
            (loss + further * len(targets) / sum(map(len, pieces))).backward()
            losses.append(loss.detach())
        if recipe["gradient_norm"]:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), recipe["gradient_norm"])
        self.schedule.before_step(share)
        self.optimiser.step()
        return torch.stack(losses).sum()


@dataclass(frozen=True)
class Trained:
    networks: list[Network]
    logits: Floats
    """On the folds' held-out rows, fold after fold."""
    merit: float
    """Their macro F1, or for a regression the negative of its error."""
    loss: float
    epoch: int
    history: list[Json]


def train_networks(
    start: Callable[[], Network] | list[Network],
    data: Dataset,
    targets: Rows,
    levels: list[float],
    folds: list[Fold],
    seed: int,
    progress: Progress,
    adaptation: Adaptation | None = None,
) -> Trained:
    """Train a network on each fold, in step, and stop them all at the epoch that is best overall.

    Stopping each by its own few validation clips would pick a lucky epoch, and overrate it. An
    adaptation keeps its last epoch, since the source's labels cannot say which suits the target.
    """
    random, classes = np.random.default_rng(seed), len(levels)
    torch.manual_seed(seed)
    networks = start if isinstance(start, list) else []
    for fold in folds if callable(start) else ():
        networks.append(start().to(data.device))  # type: ignore[operator]
        networks[-1].prepare(data.batch(random.permutation(fold.train)[:_SAMPLE_CLIPS]))
    pairs, recipe = list(zip(networks, folds, strict=True)), networks[0].recipe
    learners = [_Learner(net, data, fold.train, targets, levels, adaptation) for net, fold in pairs]
    truth = np.concatenate([targets[fold.test] for fold in folds])
    weights = balanced_weights(truth, classes)[truth]
    best: Trained | None = None
    history: list[Json] = []
    improved, meter = 0, Meter(progress, recipe["epochs"] * len(learners))
    for epoch in range(1, recipe["epochs"] + 1):
        meter.status = f"epoch {epoch}"
        if history:
            meter.status += f", validation macro-F1 {history[-1]['validation_macro_f1']:.2f}"
        train_loss = float(np.mean([learner.epoch(random, meter.add) for learner in learners]))
        logits = np.concatenate([infer(net, data, fold.test)["logits"] for net, fold in pairs])
        if not np.isfinite(logits).all():
            break
        loss = log_loss(logits, truth, weights)
        merit = f1 = matrix_scores(confusion(truth, logits.argmax(1), classes))["macro_f1"]
        if recipe["regress"]:
            loss = float(np.mean((value_of(logits, levels) - np.array(levels)[truth]) ** 2))
            merit = -loss
        scores = {"train_loss": train_loss, "validation_loss": loss, "validation_macro_f1": f1}
        history.append({"epoch": epoch, **{name: round(v, 5) for name, v in scores.items()}})
        if best is None or adaptation or merit > best.merit + _MIN_DELTA:
            improved = epoch
        if (
            best is None
            or improved == epoch
            or (merit > best.merit - _MIN_DELTA and loss < best.loss)
        ):
            best = Trained(copy.deepcopy(networks), logits, merit, loss, epoch, history)
        if epoch - improved >= recipe["patience"]:
            break
        for learner in learners:
            learner.schedule.after_epoch(loss)
    if best is None:
        raise EngageError("Training diverged in its first epoch. Use a smaller --lr.")
    meter.finish()
    return best
