"""The steps of one network's training. `trainer` decides how many epochs it gets."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from engage_cli.learning.calibration import balanced_weights
from engage_cli.learning.dataset import Dataset
from engage_cli.learning.inference import pieces_that_fit
from engage_cli.learning.objectives import Adaptation, statistics_kept
from engage_cli.learning.optimisers import Schedule, make_optimiser
from engage_cli.models.base import Batch, Network, value_of
from engage_cli.runtime.arrays import Rows
from engage_cli.runtime.device import Batcher, training_precision
from engage_cli.runtime.mps import keep_inputs_contiguous


class Learner:
    """A network with its optimiser and its training rows.

    Args:
        network: On the dataset's device. Its recipe says how it is trained.
        data: The dataset.
        rows: Which of its examples to train on.
        targets: The class of every labelled row of the dataset.
        levels: Each class's place on the scale, from 0 to 1.
        adaptation: A further loss on unlabelled rows, if any.
    """

    def __init__(
        self,
        network: Network,
        data: Dataset,
        rows: Rows,
        targets: Rows,
        levels: list[float],
        adaptation: Adaptation | None,
    ) -> None:
        if data.device.type == "mps":
            keep_inputs_contiguous(network)
        self._network = network
        self._recipe = network.recipe
        self._data = data
        self._rows = rows
        self._class_of_row = targets[rows]
        self._targets = torch.from_numpy(targets).to(data.device)
        self._levels = levels
        class_weights = np.ones(len(levels))
        if self._recipe["balance"] == "weights" and not self._recipe["regress"]:
            class_weights = balanced_weights(self._class_of_row, len(levels))
        self._class_weights = torch.from_numpy(class_weights).float().to(data.device)
        self._adaptation = adaptation
        # The objective may freeze parameters, so it comes before the optimiser.
        self._objective = adaptation.objective(network) if adaptation else None
        self._optimiser = make_optimiser(network)
        self.schedule = Schedule(self._optimiser, self._recipe)
        self._batcher = Batcher(data.device)

    def epoch(self, random: np.random.Generator, stepped: Callable[[float], None]) -> float:
        """Train on every row once.

        Args:
            random: Draws the order of the rows, the frames and the unlabelled rows.
            stepped: Is called after each step, with its share of the epoch.

        Returns:
            The mean loss of the steps, without that of an adaptation.

        Raises:
            EngageError: The device's memory is too small even for one example.
        """
        self._network.train()
        order = self._shuffled(random)
        steps = math.ceil(len(order) / self._recipe["batch_size"])
        share_of_epoch = 1 / steps
        losses: list[Tensor] = []

        def take_steps(waiting: deque[Rows]) -> None:
            """If memory runs out, this is called again with the batches that are left."""
            pieces_by_step = [
                pieces_that_fit(self._network, self._data, rows, self._batcher.budget)
                for rows in waiting
            ]
            all_pieces = [piece for pieces in pieces_by_step for piece in pieces]
            labelled = self._data.batches(all_pieces, random)
            unlabelled = self._data.batches(self._unlabelled_like(all_pieces, random), random)
            for pieces in pieces_by_step:
                losses.append(self._step(pieces, labelled, unlabelled, share_of_epoch))
                waiting.popleft()
                stepped(share_of_epoch)

        self._batcher.retry(take_steps, deque(np.array_split(order, steps)))
        return float(torch.stack(losses).mean())

    def _shuffled(self, random: np.random.Generator) -> Rows:
        """Give an epoch's rows. Oversampling repeats a rarer class's until all are as many."""
        if self._recipe["balance"] != "oversample":
            return random.permutation(self._rows)
        by_class = [
            random.permutation(self._rows[self._class_of_row == target])
            for target in np.unique(self._class_of_row)
        ]
        most = max(map(len, by_class))
        return random.permutation(np.concatenate([np.resize(rows, most) for rows in by_class]))

    def _unlabelled_like(self, pieces: list[Rows], random: np.random.Generator) -> list[Rows]:
        """Draw as many unlabelled rows as each piece has labelled ones, if this is adaptation."""
        if not self._adaptation:
            return []
        return [random.choice(self._adaptation.rows, len(piece)) for piece in pieces]

    def _step(
        self,
        pieces: list[Rows],
        labelled: Iterator[Batch],
        unlabelled: Iterator[Batch],
        share_of_epoch: float,
    ) -> Tensor:
        """Take one step. A batch too large for memory is summed from pieces, to the same end."""
        self._optimiser.zero_grad()
        targets_by_piece = [self._targets[piece] for piece in pieces]
        total_weight = self._class_weights[torch.cat(targets_by_piece)].sum()
        total_rows = sum(map(len, pieces))
        losses = []
        for targets in targets_by_piece:
            logits, further_loss = self._forward(next(labelled), unlabelled)
            loss = self._summed_loss(logits, targets) / total_weight
            (loss + further_loss * len(targets) / total_rows).backward()
            losses.append(loss.detach())
        if largest_norm := self._recipe["gradient_norm"]:
            torch.nn.utils.clip_grad_norm_(self._network.parameters(), largest_norm)
        self.schedule.before_step(share_of_epoch)
        self._optimiser.step()
        return torch.stack(losses).sum()

    def _forward(self, batch: Batch, unlabelled: Iterator[Batch]) -> tuple[Tensor, Tensor | float]:
        """Give the logits, and an adaptation's loss or else 0."""
        with training_precision(self._data.device):
            with statistics_kept(self._network) if self._objective else nullcontext():
                output = self._network(batch)
            if not self._objective:
                return output.logits, 0.0
            return output.logits, self._objective(batch, output, next(unlabelled))

    def _summed_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        if self._recipe["regress"]:
            true_levels = logits.new_tensor(self._levels)[targets]
            errors: Tensor = value_of(logits, self._levels) - true_levels
            return errors.square().sum()
        return F.cross_entropy(
            logits,
            targets,
            self._class_weights,
            reduction="sum",
            label_smoothing=self._recipe["smoothing"],
        )
