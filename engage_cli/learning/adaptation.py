"""Fitting a model to a labelled source, so that it suits an unlabelled target.

Either the source's features are moved (`alignment`), or a network gets a second stage of training
with a further loss (`objectives`).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from engage_cli.evaluation.folds import Fold
from engage_cli.learning import alignment, objectives
from engage_cli.learning.examples import Example
from engage_cli.learning.fit import Method, Task, fit, training_on
from engage_cli.learning.inference import infer
from engage_cli.learning.linear import moments
from engage_cli.learning.model import Model
from engage_cli.models import architecture
from engage_cli.models.base import Network
from engage_cli.models.image_nets import ADAPTATION_PAPER, ImageNet
from engage_cli.models.recipe import Recipe
from engage_cli.runtime.arrays import Floats, Rows
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.reporter import Progress, silent
from engage_cli.runtime.wording import some

METHODS = (*alignment.METHODS, "jan", "wasserstein")

# The second stage of training.
_MOST_EPOCHS = 30
_WASSERSTEIN_RATE = 1e-4
_PAPER_JAN_STEPS = 20_000
_PAPER_WASSERSTEIN_EPOCHS = 300
_PAPER_WASSERSTEIN_RATE = 1e-3
_PAPER_WASSERSTEIN_I3D_RATE = 5e-4


def prepared(method: Method, how: str) -> Method:
    """Add the choices that a way of adapting implies.

    Args:
        method: What to train.
        how: One of `METHODS`.

    Returns:
        The method to give to `fit_adapted`.

    Raises:
        UsageError: `how` is unknown, or does not suit the architecture.
    """
    kind = architecture(method.arch)
    if how not in METHODS:
        raise UsageError(f"--method must be one of {some(METHODS)}, not {how!r}.")
    choices = method.choices.copy()
    if how in alignment.METHODS:
        if choices.get("finetune_scene") or method.arch == "posec3d":
            raise UsageError(f"{how} needs fixed features. Use --method jan or wasserstein.")
        if issubclass(kind, ImageNet):
            choices["freeze"] = True
    elif issubclass(kind, Network):
        choices["linear"] = False  # It would outvote the networks, and it is not adapted.
    else:
        raise UsageError(f"{how} adapts a network, and {method.arch} is none. Use coral.")
    return replace(method, choices=choices)


def fit_adapted(
    source: Sequence[Example],
    target: Sequence[Example],
    make_task: Callable[[Sequence[Example]], Task],
    method: Method,
    how: str,
    progress: Progress = silent,
    before: Model | None = None,
) -> tuple[Model, Task]:
    """Train a model for the target.

    Args:
        source: The labelled examples.
        target: The unlabelled ones.
        make_task: Packs examples, of which the first are the source's, with their labels.
        method: From `prepared`.
        how: One of `METHODS`.
        progress: Is told how far each training is.
        before: The source's own model, if that is trained already.

    Returns:
        The model, and its task, whose last rows are the target's.

    Raises:
        EngageError: Training failed.
    """
    fold = training_on(len(source))
    if how in alignment.METHODS:
        task = make_task([*alignment.align(source, target, how), *target])
        model, _ = fit(task, fold, method, progress)
    else:
        task = make_task([*source, *target])
        # Only the paper's JAN begins anew. In a short run, or without a backbone, its loss keeps
        # a new network from learning.
        if how == "jan" and _is_papers_setup(task, method):
            before = None
        elif before is None:
            before, _ = fit(task, fold, method, progress)
        objective = objectives.jan if how == "jan" else objectives.Wasserstein
        adaptation = objectives.Adaptation(objective, np.arange(len(source), len(task.data)))
        second_stage = _second_stage(task, fold, method, how)
        model, _ = fit(task, fold, second_stage, progress, adaptation, before)
    model.description["training"]["adapted"] = {"method": how, "clips": len(target)}
    return model, task


def _is_papers_setup(task: Task, method: Method) -> bool:
    """Say whether an image network is trained on pixels, under the paper's preset."""
    on_pixels = task.data.pixels is not None and issubclass(architecture(method.arch), ImageNet)
    return on_pixels and method.preset == "paper"


def _second_stage(task: Task, fold: Fold, method: Method, how: str) -> Method:
    """Choose the optimiser and the length of the second stage. The user's choices win."""
    recipe = method.recipes(task, fold)[0]
    if how == "jan":
        stage = _jan_stage(task, fold, method, recipe)
    else:
        stage = _wasserstein_stage(method, recipe)
    return replace(method, choices=stage | method.choices)


def _jan_stage(task: Task, fold: Fold, method: Method, recipe: Recipe) -> Recipe:
    epochs = min(_MOST_EPOCHS, recipe["epochs"])
    if method.preset == "paper":
        steps_an_epoch = math.ceil(len(fold.train) / recipe["batch_size"])
        epochs = math.ceil(_PAPER_JAN_STEPS / steps_an_epoch)
    if _is_papers_setup(task, method):  # Its optimiser suits only so many steps on pixels.
        return {**ADAPTATION_PAPER, "epochs": epochs}
    return {"schedule": "annealed", "epochs": epochs}


def _wasserstein_stage(method: Method, recipe: Recipe) -> Recipe:
    rate = _WASSERSTEIN_RATE
    epochs = min(_MOST_EPOCHS, recipe["epochs"])
    if method.preset == "paper":
        rate = _PAPER_WASSERSTEIN_I3D_RATE if method.arch == "i3d" else _PAPER_WASSERSTEIN_RATE
        epochs = _PAPER_WASSERSTEIN_EPOCHS
    return {
        "optimiser": "rmsprop",
        "lr": rate,
        "schedule": "constant",
        "backbone_lr": 1.0,
        "head_lr": 1.0,
        "epochs": epochs,
    }


def aligned_points(model: Model, task: Task, rows: Rows, how: str) -> Floats:
    """Give the features that a way of adapting draws together, to show how well it did.

    Args:
        model: From before or after adapting.
        task: That model's.
        rows: Which of its examples.
        how: One of `METHODS`.

    Returns:
        (rows, features): the summaries, or else the last hidden layer of the first network.
    """
    if how not in alignment.METHODS:
        return np.stack(infer(model.networks[0], task.data, rows).hidden)
    blocks = []
    for block in task.data.summary.values():
        mean, spread = moments(block)
        # Each block has the same total variance, however many features it has.
        blocks.append(np.nan_to_num((block[rows] - mean) / spread) / len(mean) ** 0.5)
    return np.hstack(blocks)
