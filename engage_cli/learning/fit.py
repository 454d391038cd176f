"""From labelled examples to a model. Every choice is made by validation inside the given rows."""

import copy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from engage_cli import __version__
from engage_cli.evaluation.folds import Fold, inner_folds, leak
from engage_cli.evaluation.metrics import class_shares
from engage_cli.formats.common import Json
from engage_cli.formats.schema.values import Scale
from engage_cli.labels.classes import even_scale
from engage_cli.learning.calibration import balanced_weights, blend, fit_offsets, fit_scales
from engage_cli.learning.classical import Classifier, fit_classifier
from engage_cli.learning.dataset import Dataset
from engage_cli.learning.examples import APPEARANCE
from engage_cli.learning.linear import Linear, fit_linear
from engage_cli.learning.model import Model
from engage_cli.learning.novelty import fit_novelty
from engage_cli.learning.trainer import Adaptation, train_networks
from engage_cli.models import architecture
from engage_cli.models.base import TRAINING, Estimator, Network
from engage_cli.runtime.arrays import Rows
from engage_cli.runtime.errors import UsageError, some
from engage_cli.runtime.reporter import Progress, part_of, silent
from engage_cli.steps.settings import resolve


@dataclass(frozen=True)
class Method:
    """What to train. `choices` override parts of the architecture's recipe."""

    arch: str = "dualengage"
    preset: str | None = None
    """If None, that of the features."""
    choices: Json = field(default_factory=dict)
    seed: int = 0

    def __post_init__(self) -> None:
        if unknown := sorted(set(self.choices) - set(architecture(self.arch).defaults)):
            raise UsageError(f"{self.arch} has no setting {some(unknown)}.")

    def recipes(self, task: "Task", fold: Fold) -> list[Json]:
        preset = resolve({"preset": self.preset}, preset=task.settings["preset"])["preset"]
        choices = {**self.choices, **task.choices}
        if choices.get("regress"):
            if not task.scale:
                raise UsageError("--regress needs classes in an order. Give it by --classes.")
            choices["linear"] = False
        return architecture(self.arch).recipes(preset, len(fold.train), choices)


@dataclass(frozen=True)
class Task:
    """Labelled examples, with a class and a group for each row of `data`."""

    data: Dataset
    targets: Rows
    groups: Rows
    classes: list[str]
    inputs: list[str]
    settings: Json
    scale: Scale = field(default_factory=dict)
    """Empty if the classes have no order."""
    by_track: bool = False
    choices: Json = field(default_factory=dict)
    """With which the examples were read: the user's, and those that follow from the features."""

    def inner(self, fold: Fold, number: int, seed: int) -> list[Fold]:
        if fold.validation is not None:
            return [Fold(fold.train, fold.validation)]
        return inner_folds(fold.train, self.targets, self.groups, number, seed)


def fit(
    task: Task,
    fold: Fold,
    method: Method,
    progress: Progress = silent,
    adaptation: Adaptation | None = None,
    start: Model | None = None,
) -> tuple[Model, list[Json]]:
    """Train on `fold.train`, never reading `fold.test`. Give the model and its learning curve.

    With `start`, training goes on from that model's networks.
    """
    data, targets, rows, classes = task.data, task.targets, fold.train, len(task.classes)
    kind, recipes, seed = architecture(method.arch), method.recipes(task, fold), method.seed
    folds = task.inner(fold, recipes[0]["inner_folds"], seed)
    places = task.scale or even_scale(task.classes)
    levels = [places[name] for name in task.classes]
    shapes = {
        **data.widths,
        "steps": int(data.steps[rows].max()),
        "classes": classes,
        "levels": levels,
    }
    truth = np.concatenate([targets[inner.test] for inner in folds])
    weights, best, recipe = balanced_weights(truth, classes)[truth], None, recipes[0]
    linear: Linear | Classifier | None = None
    if issubclass(kind, Estimator):
        *inner, linear = (
            fit_classifier(kind, recipe, data.summary, own, targets, classes, seed)
            for own in (*(one.train for one in folds), rows)
        )
        logits = [own(data.summary, one.test) for own, one in zip(inner, folds, strict=True)]
        calibration = {"linear": fit_scales([np.concatenate(logits)], truth, weights)[0]}
        calibrated = calibration["linear"] * np.concatenate(logits)
        progress(1, "")
    else:
        assert issubclass(kind, Network)
        starts = (
            [_continued(start, recipe)] if start else [partial(kind, r, shapes) for r in recipes]
        )
        each = part_of(progress, len(starts))
        candidates = [
            train_networks(own, data, targets, levels, folds, seed, each, adaptation)
            for own in starts
        ]
        best = max(candidates, key=lambda one: (round(one.merit, 4), -one.loss))
        recipe, held_out = best.networks[0].recipe, None
        if recipe["linear"] and data.summary:
            unused = () if recipe.get("appearance", True) else APPEARANCE
            blocks = {name: block for name, block in data.summary.items() if name not in unused}
            linear, held_out = fit_linear(blocks, rows, targets, classes, folds)
        calibration = blend(best.logits, held_out, truth, weights)
        calibrated = calibration["network"] * best.logits
        if held_out is not None:
            calibrated = calibrated + calibration["linear"] * held_out
    shares = class_shares(targets[rows], classes)
    description = {
        "arch": method.arch,
        "classes": task.classes,
        "ordinal": bool(task.scale),
        "scale": task.scale or None,
        "class_shares": shares.round(6).tolist(),
        "class_offsets": fit_offsets(calibrated, truth, shares),
        "by_track": task.by_track,
        "inputs": task.inputs,
        "settings": task.settings,
        "choices": _unnamed(task.choices),
        "recipe": _unnamed(recipe),
        "shapes": shapes,
        "calibration": calibration,
        "training": {
            "clips": len(rows),
            "seconds": float(np.median([data.headers[row]["seconds"] for row in rows])),
            "groups": len(np.unique(task.groups[rows])),
            "preset": method.preset or task.settings["preset"],
            "validated_by_group": not leak(folds, task.groups),
            "seed": seed,
            "epoch": best.epoch if best else None,
            "version": __version__,
        },
    }
    model = Model(
        description, best.networks if best else [], linear, fit_novelty(data.summary, rows, folds)
    )
    return model, best.history if best else []


def _unnamed(recipe: Json) -> Json:
    """A model does not tell where its checkpoint lay."""
    return {**recipe, "init": Path(recipe["init"]).name} if recipe.get("init") else recipe


def _continued(model: Model, recipe: Json) -> list[Network]:
    """Copy the networks, with the recipe's way of training."""
    networks = copy.deepcopy(model.networks)
    for network in networks:
        network.recipe = {**network.recipe, **{key: recipe[key] for key in TRAINING}}
    return networks
