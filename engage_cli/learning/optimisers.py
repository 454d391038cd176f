"""A recipe's optimiser, and how its learning rate falls."""

import math
from collections.abc import Callable

import torch
from torch.optim import Optimizer, lr_scheduler

from engage_cli.models.base import Network
from engage_cli.models.recipe import Recipe

_ANNEALING_SPEED = 10
_ANNEALING_POWER = -0.75
"""These two are RevGrad's, which JAN takes over."""
_PLATEAU_FACTOR = 0.5
_PLATEAU_EPOCHS = 10
"""After so many epochs without a better validation loss, the rate falls by that factor."""
_LEAST_RATE = 1e-7

_RATE_SHARES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "annealed": lambda done: float((1 + _ANNEALING_SPEED * done) ** _ANNEALING_POWER),
}
"""For each schedule, the share of the full rate by the share of the training that is done."""


def make_optimiser(network: Network) -> Optimizer:
    """Make the optimiser that a network's recipe names.

    Args:
        network: Its parameters under `backbone` are pretrained, and get a rate of their own.

    Returns:
        An optimiser of the parameters that are not frozen.
    """
    recipe = network.recipe
    new, pretrained = [], []
    for name, parameter in network.named_parameters():
        if not parameter.requires_grad:
            continue
        if name.startswith("backbone."):
            pretrained.append(parameter)
        else:
            new.append(parameter)
    groups = []
    if new:
        groups.append({"params": new, "lr": recipe["lr"] * recipe["head_lr"]})
    if pretrained:
        groups.append({"params": pretrained, "lr": recipe["lr"] * recipe["backbone_lr"]})

    decay = recipe["weight_decay"]
    if recipe["optimiser"] == "sgd":
        return torch.optim.SGD(groups, momentum=recipe["momentum"], weight_decay=decay)
    if recipe["optimiser"] == "rmsprop":
        return torch.optim.RMSprop(groups)
    # Without weight decay this is plain Adam.
    return torch.optim.AdamW(groups, weight_decay=decay, fused=True)


class Schedule:
    """Sets an optimiser's rates: at each step, or for "plateau" by the validation loss.

    Args:
        optimiser: With its rates at their full values.
        recipe: Gives `schedule`, `warm_up` and `epochs`.
    """

    def __init__(self, optimiser: Optimizer, recipe: Recipe) -> None:
        self._recipe = recipe
        self._groups = optimiser.param_groups
        self._full_rates = [group["lr"] for group in self._groups]
        self._share_done = 0.0
        self._plateau = lr_scheduler.ReduceLROnPlateau(
            optimiser, factor=_PLATEAU_FACTOR, patience=_PLATEAU_EPOCHS, min_lr=_LEAST_RATE
        )

    def before_step(self, share_of_epoch: float) -> None:
        """Set the rates for the next step.

        Args:
            share_of_epoch: How much of an epoch that step is.
        """
        recipe = self._recipe
        if recipe["schedule"] == "plateau":
            return
        rate_share = _RATE_SHARES[recipe["schedule"]](self._share_done)
        self._share_done += share_of_epoch / recipe["epochs"]
        if self._share_done < recipe["warm_up"]:
            rate_share *= self._share_done / recipe["warm_up"]
        for group, full_rate in zip(self._groups, self._full_rates, strict=True):
            group["lr"] = full_rate * rate_share

    def after_epoch(self, validation_loss: float) -> None:
        """Lower the rates if the schedule is "plateau" and the loss has stopped falling.

        Args:
            validation_loss: After the epoch.
        """
        if self._recipe["schedule"] == "plateau":
            self._plateau.step(validation_loss)
