"""A recipe's optimiser, and how its learning rate falls."""

import math
from collections.abc import Callable

import torch
from torch.optim import Optimizer, lr_scheduler

from engage_cli.formats.common import Json
from engage_cli.models.base import Network

_SHARES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "annealed": lambda done: float((1 + 10 * done) ** -0.75),  # RevGrad's, which JAN takes over.
}


def make_optimiser(network: Network) -> Optimizer:
    recipe, named = (
        network.recipe,
        [pair for pair in network.named_parameters() if pair[1].requires_grad],
    )
    groups = [
        {"params": own, "lr": recipe["lr"] * share}
        for pretrained, share in ((False, recipe["head_lr"]), (True, recipe["backbone_lr"]))
        if (own := [p for name, p in named if name.startswith("backbone.") == pretrained])
    ]
    decay = recipe["weight_decay"]
    if recipe["optimiser"] == "sgd":
        return torch.optim.SGD(groups, momentum=recipe["momentum"], weight_decay=decay)
    if recipe["optimiser"] == "rmsprop":
        return torch.optim.RMSprop(groups)
    # Without weight decay this is plain Adam.
    return torch.optim.AdamW(groups, weight_decay=decay, fused=True)


class Schedule:
    def __init__(self, optimiser: Optimizer, recipe: Json) -> None:
        self._groups, self._recipe = optimiser.param_groups, recipe
        self._rates, self._done = [group["lr"] for group in self._groups], 0.0
        self._plateau = lr_scheduler.ReduceLROnPlateau(
            optimiser, factor=0.5, patience=10, min_lr=1e-7
        )

    def before_step(self, part: float) -> None:
        """Take the step's share of an epoch."""
        recipe = self._recipe
        if recipe["schedule"] == "plateau":
            return
        share = _SHARES[recipe["schedule"]](self._done)
        self._done += part / recipe["epochs"]
        if self._done < recipe["warm_up"]:
            share *= self._done / recipe["warm_up"]
        for group, rate in zip(self._groups, self._rates, strict=True):
            group["lr"] = rate * share

    def after_epoch(self, validation_loss: float) -> None:
        if self._recipe["schedule"] == "plateau":
            self._plateau.step(validation_loss)
