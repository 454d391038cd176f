"""What a model must beat: the majority class, and a linear probe on one frame."""

import warnings

import numpy as np

from engage_cli.evaluation.folds import Fold
from engage_cli.evaluation.metrics import class_shares
from engage_cli.runtime.arrays import Floats, Rows

_PROBE_ITERATIONS = 300


def majority(targets: Rows, classes: int, clips: int) -> Floats:
    """Give every clip the classes' shares as its probabilities.

    The shares must be the same in every fold. A class that is tested more is trained on less, so
    each fold's own majority would score below chance once the folds are pooled.

    Args:
        targets: The class numbers from which the shares are counted.
        classes: How many classes there are.
        clips: How many clips to predict.

    Returns:
        (clips, classes), with all rows alike.
    """
    return np.tile(class_shares(targets, classes), (clips, 1))


def probe(frames: Floats, targets: Rows, classes: int, fold: Fold) -> Floats:
    """Predict a fold by logistic regression on one frame's standardised features.

    If this does as well as a model, then motion adds nothing.

    Args:
        frames: (clips, features), of the whole dataset.
        targets: Each clip's class number.
        classes: How many classes there are.
        fold: The rows to learn from, and those to predict.

    Returns:
        (test rows, classes). Probabilities, with every class weighing alike.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(
        StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=_PROBE_ITERATIONS)
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", UserWarning)  # Of many classes for few clips.
        model.fit(frames[fold.known], targets[fold.known])
    probabilities = np.zeros((len(fold.test), classes))
    probabilities[:, model.classes_] = model.predict_proba(frames[fold.test])
    return probabilities
