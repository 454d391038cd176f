"""Fitting, storing and running a scikit-learn classifier on the examples' summaries."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from engage_cli.formats.common import Json
from engage_cli.learning.linear import Blocks, moments
from engage_cli.learning.resampling import rebalance
from engage_cli.models.base import Estimator
from engage_cli.runtime.arrays import Floats, Rows
from engage_cli.runtime.errors import UsageError, some

_TREE = "sklearn.tree._tree.Tree"
_UNSEEN = -30.0


@dataclass(frozen=True)
class Classifier:
    estimator: Any
    scales: dict[str, Floats]
    """For each block that it reads, (2, features): the mean and the spread."""
    classes: int

    def features(self, blocks: Blocks, rows: Rows) -> Floats:
        parts = [
            (blocks[name][rows] - own[0]) / own[1] for name, own in sorted(self.scales.items())
        ]
        return np.asarray(np.nan_to_num(np.concatenate(parts, 1)))

    def __call__(self, blocks: Blocks, rows: Rows) -> Floats:
        features, logits = self.features(blocks, rows), np.full((len(rows), self.classes), _UNSEEN)
        if hasattr(self.estimator, "predict_proba"):
            own = np.log(self.estimator.predict_proba(features) + 1e-3)
        else:
            own = self.estimator.decision_function(features)
        logits[:, self.estimator.classes_] = own if own.ndim == 2 else np.c_[-own, own]
        return logits

    @cached_property
    def arrays(self) -> dict[str, Floats]:
        import skops.io

        return {"skops": np.frombuffer(skops.io.dumps(self.estimator), np.uint8), **self.scales}


def load_classifier(arrays: dict[str, Floats], classes: int) -> Classifier:
    import skops.io

    scales = {name: own for name, own in arrays.items() if name != "skops"}
    estimator = skops.io.loads(arrays["skops"].tobytes(), trusted=[_TREE])
    width = sum(own.shape[1] for own in scales.values())
    # skops leaves trees to the caller's trust, since scikit-learn follows their indices unchecked.
    for tree in (
        one.tree_ for one in getattr(estimator, "estimators_", [estimator]) if hasattr(one, "tree_")
    ):
        inner, children = tree.children_left != -1, np.c_[tree.children_left, tree.children_right]
        onwards = (children > np.c_[: tree.node_count]) & (children < tree.node_count)
        features = tree.feature[inner]
        if (
            not tree.node_count
            or not onwards[inner].all()
            or ((features < 0) | (features >= width)).any()
        ):
            raise ValueError("a tree points outside itself")
    return Classifier(estimator, scales, classes)


def fit_classifier(
    kind: type[Estimator],
    recipe: Json,
    blocks: Blocks,
    rows: Rows,
    targets: Rows,
    classes: int,
    seed: int,
) -> Classifier:
    """Fit to `rows` alone. They are all that the undersampling and the synthesis see."""
    names = recipe["cues"] or list(blocks)
    if unknown := set(names) - set(blocks):
        raise UsageError(f"--cues {some(sorted(unknown))}: these features have {some(blocks, 12)}.")
    # Frequencies share a scale already, and the paper takes distances between them as they are.
    frequencies = "actions" in blocks
    scales = {
        name: np.c_[[0.0, 1.0]].repeat(blocks[name].shape[1], 1)
        if frequencies
        else np.stack(moments(blocks[name][rows]))
        for name in names
    }
    fitted = Classifier(kind.build(recipe, seed), scales, classes)
    x, y = rebalance(fitted.features(blocks, rows), targets[rows], recipe, seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of convergence, and of many classes for few clips.
        fitted.estimator.fit(x.clip(0, 1) if frequencies else x, y)
    return fitted
