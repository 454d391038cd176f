"""The losses that adapt a network to unlabelled examples: JAN's, and the Wasserstein critic's."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from engage_cli.models.base import Batch, Network, Output

Objective = Callable[[Batch, Output, Batch], Tensor]
"""Takes a source batch, the network's output for it, and a target batch of the same size."""

TRADE_OFF = 0.5
_WIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0)
_PROBABILITY_WIDTH = 1.68
_CLIP, _CRITIC_STEPS, _CRITIC_RATE = 0.01, 5, 5e-4


@contextmanager
def statistics_kept(network: Network) -> Iterator[None]:
    """Keep a source batch out of the batch norms' running statistics.

    Each domain is normalised by its own batch in training. A blend of the two would fit neither.
    """
    norms = {own: own.momentum for own in network.modules() if isinstance(own, _BatchNorm)}
    for norm in norms:
        norm.momentum = 0.0
    try:
        yield
    finally:
        for norm, momentum in norms.items():
            norm.momentum = momentum


def _kernel(both: Tensor, widths: Sequence[float] | None) -> Tensor:
    """A sum of Gaussians. By default their widths are about the mean squared distance."""
    squares = both.square().sum(1)
    distance = (squares[:, None] + squares - 2 * both @ both.T).clamp_min(0)
    usual = distance.detach().sum() / (len(both) * (len(both) - 1)) + 1e-12
    own = [usual * width for width in _WIDTHS] if widths is None else widths
    return torch.stack([(-distance / width).exp() for width in own]).sum(0)


def jmmd(source: Sequence[Tensor], target: Sequence[Tensor]) -> Tensor:
    """The joint maximum mean discrepancy (Long et al., 2017, equation 9) of two layers.

    Each side is the bottleneck's activations and the classes' probabilities.
    """
    hidden, probabilities = (torch.cat(pair) for pair in zip(source, target, strict=True))
    joint = _kernel(hidden, None) * _kernel(probabilities, [_PROBABILITY_WIDTH])
    n = len(source[0])
    return joint[:n, :n].mean() + joint[n:, n:].mean() - 2 * joint[:n, n:].mean()


def jan(network: Network) -> Objective:
    """Equation 1's second term."""

    def loss(_: Batch, source: Output, target: Batch) -> Tensor:
        sides = [(own.hidden.float(), own.logits.softmax(1)) for own in (source, network(target))]
        with torch.autocast(source.logits.device.type, enabled=False):
            return TRADE_OFF * jmmd(*sides)

    return loss


class Wasserstein:
    """The second stage (equations 4 and 5). The classifier and a copy of the network stay."""

    def __init__(self, network: Network) -> None:
        self.network, self.source = network, copy.deepcopy(network).eval()
        network.head.requires_grad_(False)
        width, device = network.head.weight.shape[1], network.head.weight.device
        self.critic = nn.Sequential(nn.Linear(width, 256), nn.ReLU(), nn.Linear(256, 1)).to(device)
        self.optimiser = torch.optim.RMSprop(self.critic.parameters(), _CRITIC_RATE)

    def __call__(self, source: Batch, _: Output, target: Batch) -> Tensor:
        with torch.no_grad():
            fixed = self.source(source).hidden.float()
        adapted = self.network(target).hidden.float()
        with torch.autocast(fixed.device.type, enabled=False):
            for _step in range(_CRITIC_STEPS):
                self.optimiser.zero_grad()
                (self.critic(fixed).mean() - self.critic(adapted.detach()).mean()).backward()
                self.optimiser.step()
                for weight in self.critic.parameters():
                    weight.data.clamp_(-_CLIP, _CLIP)
            loss: Tensor = self.critic(adapted).mean()
        return loss
