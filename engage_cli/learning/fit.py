"""From labelled examples to a model. Every choice is made by validation inside the given rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from engage_cli import __version__
from engage_cli.formats.common import Json
from engage_cli.learning.calibration import balanced_weights, blend
from engage_cli.learning.dataset import Dataset
from engage_cli.learning.examples import APPEARANCE
from engage_cli.learning.folds import Fold, Rows, inner_folds, leak
from engage_cli.learning.linear import fit_linear
from engage_cli.learning.model import Model
from engage_cli.learning.novelty import fit_novelty
from engage_cli.learning.trainer import Trained, train_networks
from engage_cli.models import architecture
from engage_cli.steps.settings import resolve


@dataclass(frozen=True)
class Method:
    """What to train. `choices` override parts of the architecture's recipe."""

    arch: str = "dualengage"
    preset: str | None = None
    """If None, that of the features."""
    choices: Json = field(default_factory=dict)
    seed: int = 0

    def recipes(self, task: "Task", fold: Fold) -> list[Json]:
        preset = resolve({"preset": self.preset}, preset=task.settings["preset"])["preset"]
        return architecture(self.arch).recipes(preset, len(fold.train), self.choices)

    def most_epochs(self, task: "Task", fold: Fold) -> int:
        return sum(recipe["epochs"] for recipe in self.recipes(task, fold))


@dataclass(frozen=True)
class Task:
    """Labelled examples, with a class and a group for each row of `data`."""

    data: Dataset
    targets: Rows
    groups: Rows
    classes: list[str]
    inputs: list[str]
    settings: Json
    ordinal: bool = False

    def inner(self, fold: Fold, number: int, seed: int) -> list[Fold]:
        if fold.validation is not None:
            return [Fold(fold.train, fold.validation)]
        return inner_folds(fold.train, self.targets, self.groups, number, seed)


def fit(
    task: Task, fold: Fold, method: Method, on_epoch: Callable[[Json], None] = lambda _: None
) -> tuple[Model, list[Json]]:
    """Train on `fold.train`, never reading `fold.test`. Give the model and its learning curve."""
    data, targets, rows, classes = task.data, task.targets, fold.train, len(task.classes)
    kind, recipes = architecture(method.arch), method.recipes(task, fold)
    folds = task.inner(fold, recipes[0]["inner_folds"], method.seed)
    shapes = {**data.widths, "steps": int(data.steps[rows].max()), "classes": classes}
    candidates: list[Trained] = [
        train_networks(
            partial(kind, r, shapes), data, targets, classes, folds, method.seed, on_epoch
        )
        for r in recipes
    ]
    best = max(candidates, key=lambda one: (round(one.macro_f1, 4), -one.loss))
    recipe, linear, held_out = best.networks[0].recipe, None, None
    if recipe["linear"]:
        unused = () if recipe["appearance"] else APPEARANCE
        blocks = {name: block for name, block in data.summary.items() if name not in unused}
        linear, held_out = fit_linear(blocks, rows, targets, classes, folds)
    truth = np.concatenate([targets[inner.test] for inner in folds])
    calibration = blend(best.logits, held_out, truth, balanced_weights(truth, classes)[truth])
    description = {
        "arch": method.arch,
        "classes": task.classes,
        "ordinal": task.ordinal,
        "inputs": task.inputs,
        "settings": task.settings,
        "recipe": recipe,
        "shapes": shapes,
        "calibration": calibration,
        "training": {
            "clips": len(rows),
            "groups": len(np.unique(task.groups[rows])),
            "preset": method.preset or task.settings["preset"],
            "validated_by_group": not leak(folds, task.groups),
            "seed": method.seed,
            "epoch": best.epoch,
            "version": __version__,
        },
    }
    return Model(
        description, best.networks, linear, fit_novelty(data.summary, rows, folds)
    ), best.history
