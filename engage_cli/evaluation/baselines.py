"""What a model must beat: the majority class, and a linear probe on one frame."""

import warnings

import numpy as np

from engage_cli.evaluation.folds import Fold
from engage_cli.evaluation.metrics import class_shares
from engage_cli.runtime.arrays import Floats, Rows


def majority(targets: Rows, classes: int, clips: int) -> Floats:
    """Give the shares of `targets` as the probabilities of so many clips.

    They must be the same in every fold. A class that is tested more is trained on less, so each
    fold's own majority would score below chance once the folds are pooled.
    """
    return np.tile(class_shares(targets, classes), (clips, 1))


def probe(frames: Floats, targets: Rows, classes: int, fold: Fold) -> Floats:
    """Logistic regression on standardised features. If it does as well, motion adds nothing."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(
        StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=300)
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", UserWarning)  # Of many classes for few clips.
        model.fit(frames[fold.known], targets[fold.known])
    probabilities = np.zeros((len(fold.test), classes))
    probabilities[:, model.classes_] = model.predict_proba(frames[fold.test])
    return probabilities
