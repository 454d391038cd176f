"""The losses that adapt a network to unlabelled examples: JAN's, and the Wasserstein critic's."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from engage_cli.models.base import Batch, Network, Output
from engage_cli.runtime.arrays import Rows

Objective = Callable[[Batch, Output, Batch], Tensor]
"""Takes a source batch, the network's output for it, and a target batch of the same size."""

_TRADE_OFF = 0.5
"""The weight of JAN's loss beside that of the labels."""
_RELATIVE_WIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0)
"""Of the Gaussians on the hidden layer, as multiples of the mean squared distance."""
_PROBABILITY_WIDTH = 1.68
"""Of the Gaussian on the probabilities."""
_TINY = 1e-12
"""Keeps a width from being zero."""

_CRITIC_WIDTH = 256
_CRITIC_RATE = 5e-4
_CRITIC_STEPS = 5
"""For each step of the network."""
_CRITIC_WEIGHT_LIMIT = 0.01
"""Clipping its weights to this keeps the critic's slope bounded."""


@dataclass(frozen=True)
class Adaptation:
    """A further loss in training, on batches of unlabelled rows."""

    objective: Callable[[Network], Objective]
    rows: Rows


@contextmanager
def statistics_kept(network: Network) -> Iterator[None]:
    """Keep a source batch out of the batch norms' running statistics.

    Each domain is normalised by its own batch in training. A blend of the two would fit neither.

    Args:
        network: Whose statistics stay as they are within the block.
    """
    momenta = {
        module: module.momentum for module in network.modules() if isinstance(module, _BatchNorm)
    }
    for norm in momenta:
        norm.momentum = 0.0
    try:
        yield
    finally:
        for norm, momentum in momenta.items():
            norm.momentum = momentum


def _squared_distances(points: Tensor) -> Tensor:
    squares = points.square().sum(1)
    return (squares[:, None] + squares - 2 * points @ points.T).clamp_min(0)


def _gaussians(distances: Tensor, widths: Sequence[Tensor | float]) -> Tensor:
    return torch.stack([(-distances / width).exp() for width in widths]).sum(0)


def _hidden_kernel(points: Tensor) -> Tensor:
    distances = _squared_distances(points)
    pairs = len(points) * (len(points) - 1)
    mean_distance = distances.detach().sum() / pairs + _TINY
    return _gaussians(distances, [mean_distance * width for width in _RELATIVE_WIDTHS])


def _probability_kernel(points: Tensor) -> Tensor:
    return _gaussians(_squared_distances(points), [_PROBABILITY_WIDTH])


def jmmd(source: Sequence[Tensor], target: Sequence[Tensor]) -> Tensor:
    """Measure the joint maximum mean discrepancy of two layers (Long et al., 2017, equation 9).

    Args:
        source: The bottleneck's activations (B, H), and the probabilities (B, classes).
        target: The same of the target.

    Returns:
        A scalar, which is 0 if both sides are the same.
    """
    hidden, probabilities = (torch.cat(pair) for pair in zip(source, target, strict=True))
    joint = _hidden_kernel(hidden) * _probability_kernel(probabilities)
    of_source = slice(len(source[0]))
    of_target = slice(len(source[0]), None)
    within = joint[of_source, of_source].mean() + joint[of_target, of_target].mean()
    return within - 2 * joint[of_source, of_target].mean()


def jan(network: Network) -> Objective:
    """Make the second term of JAN's equation 1.

    Args:
        network: The network that is trained.

    Returns:
        The loss, which draws the two domains' layers together.
    """

    def layers(output: Output) -> tuple[Tensor, Tensor]:
        return output.hidden.float(), output.logits.softmax(1)

    def loss(source: Batch, source_output: Output, target: Batch) -> Tensor:
        target_output = network(target)
        source_layers = layers(source_output)
        target_layers = layers(target_output)
        with torch.autocast(source_output.logits.device.type, enabled=False):
            return _TRADE_OFF * jmmd(source_layers, target_layers)

    return loss


class Wasserstein:
    """The second stage of Wasserstein adaptation (equations 4 and 5), as an `Objective`.

    A critic learns to tell the target's hidden layer from the source's, and the network to fool it.

    Args:
        network: Trained on the source. Its head is frozen, and a fixed copy reads the source.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self.source_network = copy.deepcopy(network).eval()
        network.head.requires_grad_(False)
        self.critic = nn.Sequential(
            nn.Linear(network.head.weight.shape[1], _CRITIC_WIDTH),
            nn.ReLU(),
            nn.Linear(_CRITIC_WIDTH, 1),
        ).to(network.head.weight.device)
        self.optimiser = torch.optim.RMSprop(self.critic.parameters(), _CRITIC_RATE)

    def __call__(self, source: Batch, source_output: Output, target: Batch) -> Tensor:
        """Train the critic on a pair of batches, and give its verdict on the target's.

        Args:
            source: A labelled batch.
            source_output: Not used, since the fixed copy reads the source.
            target: An unlabelled batch.

        Returns:
            The network's loss, a scalar.
        """
        with torch.no_grad():
            source_hidden = self.source_network(source).hidden.float()
        target_hidden = self.network(target).hidden.float()
        with torch.autocast(source_hidden.device.type, enabled=False):
            for _ in range(_CRITIC_STEPS):
                self._train_critic(source_hidden, target_hidden.detach())
            loss: Tensor = self.critic(target_hidden).mean()
        return loss

    def _train_critic(self, source_hidden: Tensor, target_hidden: Tensor) -> None:
        self.optimiser.zero_grad()
        (self.critic(source_hidden).mean() - self.critic(target_hidden).mean()).backward()
        self.optimiser.step()
        for weight in self.critic.parameters():
            weight.data.clamp_(-_CRITIC_WEIGHT_LIMIT, _CRITIC_WEIGHT_LIMIT)
