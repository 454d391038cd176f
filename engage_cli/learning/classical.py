"""Fitting, storing and running a scikit-learn classifier on the examples' summaries."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from engage_cli.formats.common import Json
from engage_cli.learning.estimator_logits import estimator_logits
from engage_cli.learning.linear import Blocks, moments
from engage_cli.learning.resampling import rebalance
from engage_cli.learning.stored_estimator import read_estimator
from engage_cli.models.base import Estimator
from engage_cli.runtime.arrays import Floats, Rows
from engage_cli.runtime.errors import UsageError, some

_UNSEEN = -30.0
_ROWS_AT_ONCE = 1024
"""An SVM holds the distance from each of them to each of its support vectors."""


@dataclass(frozen=True)
class Classifier:
    class_name: str
    estimator: Any
    """scikit-learn's own, or once it was saved, an object with the same attributes."""
    scales: dict[str, Floats]
    """For each block that it reads, (2, features): the mean and the spread."""
    classes: int
    archive: bytes | None = None
    """The skops archive that it was read from."""

    def features(self, blocks: Blocks, rows: Rows) -> Floats:
        parts = [
            (blocks[name][rows] - own[0]) / own[1] for name, own in sorted(self.scales.items())
        ]
        return np.asarray(np.nan_to_num(np.concatenate(parts, 1)))

    def __call__(self, blocks: Blocks, rows: Rows) -> Floats:
        logits = np.full((len(rows), self.classes), _UNSEEN)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            logits[part, self.estimator.classes_] = estimator_logits(
                self.class_name, self.estimator, self.features(blocks, rows[part])
            )
        return logits

    @cached_property
    def arrays(self) -> dict[str, Floats]:
        import skops.io

        archive = self.archive or skops.io.dumps(self.estimator)
        return {"skops": np.frombuffer(archive, np.uint8), **self.scales}


def load_classifier(arrays: dict[str, Floats], classes: int) -> Classifier:
    scales = {name: scale for name, scale in arrays.items() if name != "skops"}
    archive = arrays["skops"].tobytes()
    try:
        classifier = Classifier(*read_estimator(archive), scales, classes, archive)
        # Arrays that do not fit each other show now, where the file can be named.
        classifier(scales, np.arange(1))
    except (AttributeError, EOFError, IndexError) as error:
        raise ValueError("the archive holds no whole classifier") from error
    return classifier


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
    estimator = kind.build(recipe, seed)
    fitted = Classifier(type(estimator).__name__, estimator, scales, classes)
    x, y = rebalance(fitted.features(blocks, rows), targets[rows], recipe, seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of convergence, and of many classes for few clips.
        estimator.fit(x.clip(0, 1) if frequencies else x, y)
    return fitted
