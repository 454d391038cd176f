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
        for pretrained, share in ((False, 1.0), (True, recipe["backbone_lr"]))
        if (own := [p for name, p in named if name.startswith("backbone.") == pretrained])
    ]
    decay = recipe["weight_decay"]
    if recipe["optimiser"] == "sgd":
        return torch.optim.SGD(groups, momentum=recipe["momentum"], weight_decay=decay)
    if recipe["optimiser"] == "rmsprop":
        return torch.optim.RMSprop(groups)
    # Without weight decay this is plain Adam.
    return torch.optim.AdamW(groups, weight_decay=decay, fused=True)


def make_schedule(optimiser: Optimizer, recipe: Json) -> Callable[[float], None]:
    """Give what to call after each epoch, with the validation loss."""
    if recipe["schedule"] == "plateau":
        return lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=10, min_lr=1e-7).step
    share = _SHARES[recipe["schedule"]]
    schedule = lr_scheduler.LambdaLR(optimiser, lambda epoch: share(epoch / recipe["epochs"]))
    return lambda _: schedule.step()
